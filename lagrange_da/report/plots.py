"""Figures. They are made without pyplot, so they need no display and leave no state behind."""

import io
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.figure import Figure

from lagrange_da.core.errors import InputError
from lagrange_da.formats.files import is_stream, replacing
from lagrange_da.report.run_data import Record

Target = str | PathLike[str] | None
DPI = 120


def literal(text: Any) -> str:
    """Text that matplotlib will not read as a formula."""
    return str(text).replace("$", r"\$")


def saved(figure: Figure, path: Target) -> Figure:
    """The figure, written to `path` if there is one."""
    if isinstance(path, str | PathLike):
        image = _drawn(figure, path)
        with replacing(image_file(path), binary=True) as file:
            file.write(image)
    elif path is not None:  # an open file
        figure.savefig(path, dpi=DPI)
    return figure


def image_file(path: str | PathLike[str]) -> Path:
    """Where a figure goes: a name without an ending gets that of the default format."""
    if _format(path) or is_stream(path):
        return Path(path)
    return Path(f"{str(Path(path)).rstrip('.')}.{rcParams['savefig.format']}")


def check_format(path: str | PathLike[str]) -> None:
    """Refuse an ending that is no format, or one that needs a program which is missing."""
    trial = Figure(figsize=(0.1, 0.1))
    trial.text(0, 0, "0")
    _drawn(trial, path)


def _format(path: str | PathLike[str]) -> str | None:
    return Path(path).suffix[1:].lower() or None


def _drawn(figure: Figure, path: str | PathLike[str]) -> bytes:
    image = io.BytesIO()
    try:
        figure.savefig(image, format=_format(path), dpi=DPI)
    except (ValueError, RuntimeError) as error:
        raise InputError(f"cannot draw {path}: {error}") from None
    return image.getvalue()


def column(history: Sequence[Record], name: str) -> Any:
    """One field of a history, with NaN for what is missing."""
    return np.array([getattr(record, name) for record in history], dtype=float)


def plot_run(history: Sequence[Record], sense: str, title: str, path: Target) -> Figure:
    """Both bounds above, and the gap below, over time."""
    figure = Figure(figsize=(7.5, 5.5), layout="constrained")
    values, gaps = figure.subplots(2, 1, sharex=True, height_ratios=[2, 1])
    seconds, bound, objective, gap = (
        column(history, n) for n in ("seconds", "bound", "objective", "gap")
    )
    side = "lower" if sense == "min" else "upper"
    ends = {"marker": "o", "markevery": [-1], "where": "post"} if history else {}
    values.step(seconds, objective, label="best solution", color="tab:orange", **ends)
    values.step(seconds, bound, label=f"proven {side} bound", color="tab:blue", **ends)
    both = np.isfinite(objective) & np.isfinite(bound)
    if both.any():  # The first bounds are far off, and would flatten all the rest.
        reach = np.abs(objective[both][0] - bound[both][-1])
        if reach > 0:
            low, high = sorted([objective[both][0], bound[both][-1]])
            values.set_ylim(
                low - reach * (0.5 if sense == "min" else 0.1),
                high + reach * (0.1 if sense == "min" else 0.5),
            )
    values.set(ylabel="objective", title=literal(title))
    values.ticklabel_format(axis="y", useOffset=False)
    values.legend()
    gaps.step(seconds, 100 * gap, color="black", **ends)
    positive = gap[gap > 0]
    if positive.size and positive.max() > 20 * positive.min():
        gaps.set_yscale("log")
        gaps.yaxis.set_major_formatter("{x:g}")
    else:
        gaps.set_ylim(bottom=0)
    gaps.set(xlabel="seconds", ylabel="gap (%)")
    for axes in (values, gaps):
        axes.grid(alpha=0.3)
    return saved(figure, path)


def plot_frontier(table: Any, row: Any, path: Target) -> Figure:
    """The objectives and their bounds above, and the price below, over a row's limit."""
    figure, table = Figure(figsize=(7.5, 5.5), layout="constrained"), table.sort_values("limit")
    values, prices = figure.subplots(2, 1, sharex=True, height_ratios=[2, 1])
    values.plot(table.limit, table.bound, "_--", label="proven bound", color="tab:blue")
    values.plot(table.limit, table.objective, "o", label="best solution", color="tab:orange")
    values.set(ylabel="objective")
    values.legend()
    prices.plot(table.limit, table.price, ".-", color="black")
    prices.set(xlabel=f"limit on {literal(row)}", ylabel="price")
    for axes in (values, prices):
        axes.grid(alpha=0.3)
    return saved(figure, path)
