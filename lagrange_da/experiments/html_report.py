"""An experiment as one HTML file. Users' names stand in escaped HTML and never in an image."""

import base64
import io
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from html import escape
from typing import Any

from matplotlib.figure import Figure

from lagrange_da.core.text import number, percent, printable
from lagrange_da.experiments.figures import (
    HEIGHT,
    MAX_CURVES,
    WIDTH,
    draw_curves,
    draw_profiles,
    pens_for,
)
from lagrange_da.experiments.measures import SHIFT, Row, grouped, in_words, summary

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.2rem } h3 { margin: 1.4rem 0 0; font-size: 1rem } p { color: #555 }
img { width: 100% } .wide { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #ddd; text-align: right }
th:first-child, td:first-child, .text td, .text th { text-align: left }
.legend { position: sticky; top: 0; background: #fff; padding: .4rem 0 }
.legend span { display: inline-block; margin-right: 1.2rem }
"""


def page(title: str, rows: list[Row], tolerance: float) -> str:
    """The report on some `scored` records, each with its instance, method and seed."""
    near, instances, pens = percent(tolerance), grouped(rows, "instance"), pens_for(rows)
    versions = sorted({f"{k} {v}" for row in rows for k, v in row.get("versions", {}).items()})
    failed = [[r["instance"], r["method"], r["seed"], r["error"]] for r in rows if "error" in r]
    parts = [
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<link rel="icon" href="data:,">{_tag("title", title)}<style>{STYLE}</style></head><body>',
        _tag("h1", title),
        f"<p>Runs: {len(rows)}. Instances: {len(instances)}. Methods: {len(pens)}.",
        f"Failed runs: {len(failed)}.</p><h2>Summary</h2>",
        _table(in_words(summary(rows))),
        f"<p><i>Best bound</i> and <i>best solution</i> count the runs that came within {near} of",
        "the best that any run found on the instance. Runs without a solution are in no mean.",
        f"<i>Seconds</i> is a geometric mean, shifted by {SHIFT:g} s. A method <i>wins</i> an",
        "instance and seed if it is ahead of all others, by solution, then bound, then time to a",
        "proof; and it <i>loses</i> if any is ahead of it. After ± is the standard deviation over",
        "the seeds.</p>",
    ]
    if failed:
        header = ["instance", "method", "seed", "error"]
        parts += ["<h2>Failed runs</h2>", _table([header, *failed], "text")]
    parts += [
        '<div><h2>Performance profiles</h2><div class="legend">',
        *(_key(method, **pen) for method, pen in pens.items()),
        f"</div><p>The share of instances and seeds on which a method came within {near} of the",
        "best, in at most so many times the effort of the quickest method. Higher is better.</p>",
        _image(partial(draw_profiles, rows=rows, pens=pens), "Performance profiles"),
        "<h2>Convergence</h2><p>One line per run, and a dot where it ended. Lower is better.</p>",
    ]
    for name, runs in list(instances.items())[:MAX_CURVES]:
        parts += [
            _tag("h3", name),
            _image(partial(draw_curves, runs=runs, pens=pens), "Convergence curves"),
        ]
    if len(instances) > MAX_CURVES:
        parts.append(f"<p>Only the first {MAX_CURVES} instances are drawn.</p>")
    header = ["instance", "method", "seed", "status", "bound", "objective", "gap", "seconds"]
    parts += [
        "</div><h2>Runs</h2>",
        _table([header, *map(_run, rows)], "text"),
        _tag("p", ", ".join(versions)),
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _run(r: Row) -> list[Any]:
    values = [number(r.get("bound")), number(r.get("objective")), percent(r.get("gap"))]
    return [
        r["instance"],
        r["method"],
        r["seed"],
        r["status"],
        *values,
        number(r.get("seconds"), 3),
    ]


def _tag(name: str, text: Any) -> str:
    return f"<{name}>{escape(printable(text))}</{name}>"


def _table(rows: Iterable[Sequence[Any]], kind: str = "") -> str:
    lines = ("".join(_tag("td" if i else "th", c) for c in row) for i, row in enumerate(rows))
    body = "\n".join(f"<tr>{line}</tr>" for line in lines)
    return f'<div class="wide {kind}"><table>{body}</table></div>'


def _key(method: str, color: str, dashes: Sequence[float]) -> str:
    pattern = " ".join(str(2.5 * length) for length in dashes)
    line = f'<path d="M0 5H36" stroke="{color}" stroke-width="2.5" stroke-dasharray="{pattern}"/>'
    return f'<span><svg width="40" height="10">{line}</svg>{escape(printable(method))}</span>'


def _image(draw: Callable[[Any], None], description: str) -> str:
    figure, file = Figure(figsize=(WIDTH, HEIGHT)), io.BytesIO()
    margins = {"left": 0.07, "right": 0.985, "bottom": 0.17, "top": 0.9, "wspace": 0.3}
    draw(figure.subplots(1, 3, gridspec_kw=margins))
    figure.savefig(file, format="svg")
    data = base64.b64encode(file.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/svg+xml;base64,{data}">'
