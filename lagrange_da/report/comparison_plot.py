"""The figure of a comparison."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from lagrange_da.core.arrays import sign_of
from lagrange_da.report.plots import Target, column, literal, saved
from lagrange_da.report.result import Result

FLOOR = 1e-4  # in percent: distances below it are drawn on a linear scale, down to zero


def plot_comparison(results: Mapping[str, Result], path: Target) -> Figure:
    """Each method's best dual value above, and its distance from the best of all below."""
    figure = Figure(figsize=(8.5, 6), layout="constrained")
    values, distances = figure.subplots(2, 1, sharex=True)
    sign = sign_of(next(iter(results.values())).sense)
    curves = [np.fmax.accumulate(sign * column(r.history, "dual")) for r in results.values()]
    best = np.fmax.reduce(np.concatenate(curves))
    lines = []
    for curve, marker in zip(curves, cycle("osD^v<>P")):
        calls = np.arange(1, len(curve) + 1)
        style = {"where": "post", "marker": marker, "markevery": [-1], "fillstyle": "none"}
        lines += values.step(calls, sign * curve, **style)
        distances.step(calls, 100 * (best - curve) / (abs(best) or 1), **style)
    values.set(ylabel=f"proven {'lower' if sign > 0 else 'upper'} bound", xscale="log")
    values.ticklabel_format(axis="y", useOffset=False)
    distances.set_yscale("symlog", linthresh=FLOOR)
    distances.set(xlabel="oracle calls", ylabel="distance from the best bound (%)")
    distances.set_ylim(-FLOOR / 3, 2 * max(distances.get_ylim()[1], FLOOR))
    for axis in (distances.xaxis, distances.yaxis):
        axis.set_major_formatter("{x:g}")
    for axes in (values, distances):
        axes.grid(alpha=0.3)
    figure.legend(lines, [literal(method) for method in results], loc="outside right upper")
    return saved(figure, path)
