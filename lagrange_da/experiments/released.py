"""What our own classes and functions are called in the keys of runs.

Folders of experiments hold these names in their keys, so they never change, wherever the code goes.
A move needs nothing here. A rename needs a line in `RENAMED`.
"""

import dataclasses
from typing import Any

# From today's name to the one in `NAMES`.
RENAMED = {"Checked": "Custom", "Mip": "MipBlock", "MipArrays": "Mip", "Native": "Engine"}
RENAMED |= {"BaseModel": "Model", "ImportedModel": "Decomposed", "RunData": "Result"}

NAMES = {
    "averaging.domains": "Ball Bounds Simplex",
    "averaging.regularizers": "Entropy Euclidean L1",
    "averaging.schedules": "Schedule",
    "core.engine": "Engine Restricted Rows",
    "core.errors": "InputError OracleError",
    "core.oracle": "Answer NoSolution Oracle",
    "core.rows": "RowGroup RowValues",
    "core.rule": "Round Rule",
    "dual.baselines": "Polyak Subgradient Volume",
    "dual.dual_averaging": "DualAveraging",
    "dual.one_lambda": "OneLambda",
    "experiments.compare": "compare",
    "experiments.one_row": "bisection secant",
    "experiments.runner": "experiment",
    "families.assignment": "ConstrainedAssignment",
    "families.base": "Family",
    "families.cover": "SetCover",
    "families.gap": "GeneralizedAssignment",
    "families.knapsack": "MultidimensionalKnapsack",
    "families.path": "ConstrainedPath",
    "families.registry": "read",
    "families.tables": "Origin _rows_of_jobs",
    "formats.mip": "Mip",
    "formats.tables": "Table",
    "learn.online": "OnlineGradientDescent OnlineLearner",
    "learn.svm": "KernelSVM",
    "model.decomposed": "Decomposed",
    "model.expression": "Block Constraint Expression",
    "model.model": "Model",
    "model.relaxation": "Relaxation Relaxed",
    "oracles.assignment": "Assignment",
    "oracles.assignment_kernels": "Pairs",
    "oracles.box": "Box",
    "oracles.box_kernels": "Boxes",
    "oracles.cp_sat": "CpSat",
    "oracles.custom": "Custom",
    "oracles.knapsack": "Knapsack",
    "oracles.knapsack_core": "Knapsacks",
    "oracles.mip_block": "MipBlock",
    "oracles.path_distances": "Network",
    "oracles.shortest_path": "ShortestPath",
    "primal.search": "Search",
    "model.layout": "Layout",
    "report.plain": "Spelt",
    "report.result": "Record Result",
    "report.state": "State",
    "report.structure": "plot_structure",
    "report.verify": "verify",
    "solver": "Solver solve",
}
_MODULES = {name: f"lagrange_da.{home}" for home, names in NAMES.items() for name in names.split()}

# A setting that is not listed here enters a key only where it differs from its default.
SETTINGS = {
    "Ball": "size radius",
    "Simplex": "size total",
    "Entropy": "",
    "Euclidean": "",
    "L1": "strength",
    "Polyak": "target",
    "Subgradient": "eta schedule horizon",
    "Volume": "target",
    "DualAveraging": "regularizer eta schedule horizon domain weights",
    "OneLambda": "secant sweep",
}


def is_ours(item: Any) -> bool:
    """Whether a class or a function belongs to this package."""
    return str(item.__module__).split(".")[0] == "lagrange_da"


def lasting_name(item: Any) -> tuple[str, str]:
    """The module and the qualified name that stand for a class or a function."""
    if not is_ours(item):
        return item.__module__, item.__qualname__
    outer, dot, inner = item.__qualname__.partition(".")
    outer = RENAMED.get(outer, outer)
    return _MODULES.get(outer, "lagrange_da"), outer + dot + inner


def lasting_state(item: Any, state: Any) -> Any:
    """What is pickled of an object, without the later settings that it leaves at their defaults."""
    for kind in filter(is_ours, type(item).__mro__):
        if (listed := SETTINGS.get(lasting_name(kind)[1])) is not None and isinstance(state, dict):
            later = {f.name: f.default for f in dataclasses.fields(kind)}
            later = {name: value for name, value in later.items() if name not in listed.split()}
            return {
                name: value
                for name, value in state.items()
                if name not in later or repr(value) != repr(later[name])
            } or None
    return state
