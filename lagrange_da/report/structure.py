"""The picture of a decomposition."""

from os import PathLike
from typing import Any

import numpy as np

from lagrange_da.core.errors import InputError
from lagrange_da.mip.decomposed import BOUND, LINKING, Decomposed
from lagrange_da.mip.model import Model

CELLS = 400  # along an axis, at most; a larger matrix shares them
COLOURS = ["white", "#fdeedd", "#dce9f5", "tab:orange", "#14507d"]


def plot_structure(model: Model, path: str | PathLike[str] | None = None) -> Any:
    """Draw the matrix of a model from `Model.read` or `Model.from_ortools`, ordered by block.

    The relaxed rows are on top, linking variables on the left, and variables in no block on the
    right. Rows that became bounds are left out. Returns the figure, and saves it to `path`.
    """
    from matplotlib.colors import ListedColormap
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    from lagrange_da.report.plots import saved

    if not isinstance(model, Decomposed):
        raise InputError("only a mip, from an MPS or LP file or OR-Tools, has a structure to draw")
    drawn, linking = np.flatnonzero(model.row_block != BOUND), model.column_block == LINKING
    rows, count = model.row_block[drawn], int(model.row_block.max(initial=-1)) + 1
    columns = np.where(model.column_block == -1, count, model.column_block)
    height, width = (min(max(len(each), 1), CELLS) for each in (rows, columns))
    y, x = (
        np.argsort(np.argsort(blocks, kind="stable")) * cells // max(len(blocks), 1)
        for blocks, cells in ((rows, height), (columns, width))
    )
    row_of, column_of = np.full(height, -1), np.zeros(width, int)  # the block of each cell
    row_of[y], column_of[x] = rows, columns
    image = np.where(
        (row_of[:, None] < 0) | (column_of == LINKING), 1, 2 * (row_of[:, None] == column_of)
    )
    entries = model.mip.matrix[drawn].tocoo()
    image[y[entries.row], x[entries.col]] = 3 + ((rows[entries.row] >= 0) & ~linking[entries.col])

    figure = Figure(figsize=(7.5, 6), layout="constrained")
    axes, extent = figure.subplots(), (0, len(columns), max(len(rows), 1), 0)
    colours = ListedColormap(COLOURS)
    axes.imshow(image, colours, vmin=0, vmax=4, extent=extent, aspect="auto", interpolation="none")
    relaxed = int((rows < 0).sum())
    title = f"{count:,} block{'s' * (count != 1)}; "
    title += f"{relaxed:,} of {len(model.row_block):,} rows relaxed"
    if shared := int(linking.sum()):
        title += f"; {shared:,} linking variable{'s' * (shared != 1)}"
    axes.set(title=title, xlabel="variables, by block", ylabel="rows, by block")
    axes.locator_params(integer=True)
    label = "relaxed rows and linking variables" if shared else "relaxed rows"
    keys = [Patch(color=COLOURS[3], label=label), Patch(color=COLOURS[4], label="blocks")]
    figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False)
    return saved(figure, path)
