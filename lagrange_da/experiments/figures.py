"""The figures of an experiment: performance profiles, and convergence curves."""

import math
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lagrange_da.core.errors import unknown
from lagrange_da.core.text import one_line
from lagrange_da.experiments.measures import Row, distance, grouped, profile
from lagrange_da.report.plots import Target, literal, saved

KINDS = "profiles", "convergence"
MAX_CURVES = 40  # instances whose convergence is drawn
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222"]
DASHES = [(1, 0), (4, 1.5), (1, 1.5), (5, 1.5, 1, 1.5)]
WIDTH, HEIGHT = 11, 3  # of a row of three panels, in inches
Pens = dict[str, Any]


def pens_for(rows: list[Row]) -> Pens:
    return {
        method: {"color": COLOURS[i % len(COLOURS)], "dashes": DASHES[i % len(DASHES)]}
        for i, method in enumerate(grouped(rows, "method"))
    }


def figure(rows: list[Row], kind: str, instance: Any, path: Target) -> Figure:
    """One that stands by itself, with the names of its methods and instances."""
    instances, pens = grouped(rows, "instance"), pens_for(rows)
    if kind not in KINDS:
        raise unknown("figure", kind, KINDS)
    if instance is not None and instance not in instances:
        raise unknown("instance", instance, instances)
    names = [*instances][:MAX_CURVES] if instance is None else [instance]
    count = len(names) if kind == "convergence" else 1
    made = Figure(figsize=(WIDTH, HEIGHT * count + 0.5), layout="constrained")
    if kind == "profiles":
        draw_profiles(made.subplots(1, 3), rows if instance is None else instances[instance], pens)
    else:
        for part, name in zip(made.subfigures(count, squeeze=False)[:, 0], names, strict=True):
            part.suptitle(literal(one_line(name)))
            draw_curves(part.subplots(1, 3), instances[name], pens)
    lines, labels = [Line2D([], [], **pen) for pen in pens.values()], map(one_line, pens)
    made.legend(lines, [*map(literal, labels)], loc="outside lower center", ncols=min(len(pens), 5))
    return saved(made, path)


def _finish(panels: Any) -> None:
    for axes in panels:
        axes.grid(alpha=0.25)
        axes.minorticks_off()
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}%")


def draw_profiles(panels: Any, rows: list[Row], pens: Pens) -> None:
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
            shares = [
                100 * sum(value <= step for value in values) / max(len(values), 1) for step in steps
            ]
            axes.step(steps, shares, where="post", **pens[method])
        axes.set_xscale("log", base=2)
        axes.set(title=title, xlabel="times the quickest", xlim=(1, end), ylim=(-3, 103))
    _finish(panels)


def draw_curves(panels: Any, runs: list[Row], pens: Pens) -> None:
    views = [(0, 2, "bound"), (1, 2, "bound"), (1, 3, "objective")]  # places in a curve's points
    for axes, (x, y, name) in zip(panels, views, strict=True):
        top = 0.0
        for run in runs:
            if points := [p for p in run.get("curve", ()) if None not in (p[x], p[y])]:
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
    _finish(panels)
