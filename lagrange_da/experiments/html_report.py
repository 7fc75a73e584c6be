"""An experiment as one HTML file. Users' names stand in escaped HTML and never in an image."""

import base64
import io
import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from matplotlib.figure import Figure

from lagrange_da.core.text import number, percent, printable
from lagrange_da.experiments.measures import Row, distance, grouped, profile, scored, summary

MAX_CURVES = 40  # instances whose convergence is drawn
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222"]
DASHES = [(1, 0), (4, 1.5), (1, 1.5), (5, 1.5, 1, 1.5)]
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


def page(title: str, records: list[Row], tolerance: float) -> str:
    """The report on some runs' records, each with its instance, method and seed."""
    rows, near = scored(records, tolerance), percent(tolerance)
    instances = grouped(rows, "instance")
    pens: dict[str, Any] = {
        method: {"color": COLOURS[i % len(COLOURS)], "dashes": DASHES[i % len(DASHES)]}
        for i, method in enumerate(grouped(rows, "method"))
    }
    versions = sorted({f"{k} {v}" for row in rows for k, v in row.get("versions", {}).items()})
    failed = [[r["instance"], r["method"], r["seed"], r["error"]] for r in rows if "error" in r]
    parts = [
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<link rel="icon" href="data:,">{_tag("title", title)}<style>{STYLE}</style></head><body>',
        _tag("h1", title),
        f"<p>Runs: {len(rows)}. Instances: {len(instances)}. Methods: {len(pens)}.",
        f"Failed runs: {len(failed)}.</p><h2>Summary</h2>",
        _table(summary(rows)),
        f"<p><i>Best bound</i> and <i>best solution</i> count the runs that came within {near} of",
        "the best that any run found on the instance. <i>Bound behind</i> is the distance from",
        "that best bound. It and the columns after it are medians, in which a missing value",
        "counts as the worst.</p>",
    ]
    if failed:
        header = ["instance", "method", "seed", "error"]
        parts += ["<h2>Failed runs</h2>", _table([header, *failed], "text")]
    parts += [
        '<div><h2>Performance profiles</h2><div class="legend">',
        *(_key(method, **pen) for method, pen in pens.items()),
        f"</div><p>The share of instances and seeds on which a method came within {near} of the",
        "best, in at most so many times the effort of the quickest method. Higher is better.</p>",
        _profiles(rows, pens),
        "<h2>Convergence</h2><p>One line per run, and a dot where it ended. Lower is better.</p>",
    ]
    for name, runs in list(instances.items())[:MAX_CURVES]:
        parts += [_tag("h3", name), _curves(runs, pens)]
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


def _panels() -> tuple[Figure, Any]:
    figure = Figure(figsize=(11, 3))
    margins = {"left": 0.07, "right": 0.985, "bottom": 0.17, "top": 0.9, "wspace": 0.3}
    return figure, figure.subplots(1, 3, gridspec_kw=margins)


def _image(figure: Figure, description: str) -> str:
    for axes in figure.axes:
        axes.grid(alpha=0.25)
        axes.minorticks_off()
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}%")
    file = io.BytesIO()
    figure.savefig(file, format="svg")
    data = base64.b64encode(file.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/svg+xml;base64,{data}">'


def _profiles(rows: list[Row], pens: dict[str, Any]) -> str:
    figure, panels = _panels()
    costs = {
        "bound_rounds": "Rounds to the best bound",
        "bound_seconds": "Seconds to the best bound",
        "objective_seconds": "Seconds to the best solution",
    }
    for axes, (cost, title) in zip(panels, costs.items(), strict=True):
        ratios = profile(rows, cost)
        end = 2 * max((r for each in ratios.values() for r in each if r < math.inf), default=1)
        for method, values in ratios.items():
            steps = sorted({1.0, end, *(value for value in values if value < math.inf)})
            shares = [100 * sum(value <= step for value in values) / len(values) for step in steps]
            axes.step(steps, shares, where="post", **pens[method])
        axes.set_xscale("log", base=2)
        axes.set(title=title, xlabel="times the quickest", xlim=(1, end), ylim=(-3, 103))
    return _image(figure, "Performance profiles")


def _curves(runs: list[Row], pens: dict[str, Any]) -> str:
    figure, panels = _panels()
    views = [(0, 2, "bound"), (1, 2, "bound"), (1, 3, "objective")]  # places in a curve's points
    for axes, (x, y, name) in zip(panels, views, strict=True):
        top = 0.0
        for run in runs:
            if points := [point for point in run.get("curve", ()) if point[y] is not None]:
                behind = [100 * distance(point[y], run[f"best_{name}"]) for point in points]
                top = max(top, *behind)
                ends = {"where": "post", "marker": "o", "markersize": 4, "markevery": [-1]}
                axes.step([max(p[x], 1e-6) for p in points], behind, **ends, **pens[run["method"]])
        what = "bound" if name == "bound" else "solution"
        if not axes.lines:
            axes.text(0.5, 0.5, f"no run found a {what}", ha="center", transform=axes.transAxes)
            axes.set_axis_off()
            continue
        axes.set_xscale("log")
        decade = 10 ** math.floor(math.log10(axes.dataLim.x0))
        axes.set_xlim(decade / 1.2, 1.2 * max(axes.dataLim.x1, 10 * decade))
        axes.set_yscale("symlog", linthresh=0.01, linscale=0.5)
        axes.set(title=f"Behind the best {what}", xlabel="seconds" if x else "rounds")
        axes.set_ylim(-0.002, max(2 * top, 0.1))
    return _image(figure, "Convergence curves")
