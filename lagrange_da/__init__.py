"""Lagrangian relaxation by dual averaging: a solution, a proven bound, and the prices behind it.

The public names are these, and those of `families` and `learn`. They are imported on first use,
so that `lagrange-da --help` is quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

_PUBLIC = {
    "averaging.domains": "Ball Simplex",
    "averaging.regularizers": "Entropy Euclidean L1",
    "core.errors": "InputError OracleError",
    "core.oracle": "EMPTY NO_ANSWER UNBOUNDED Answer Oracle",
    "core.rule": "Round Rule",
    "dual.rules.baselines": "Polyak Subgradient Volume",
    "dual.rules.dual_averaging": "DualAveraging",
    "dual.rules.one_lambda": "OneLambda",
    "experiments.compare": "compare",
    "experiments.conflict": "conflict",
    "experiments.decompositions": "decompositions",
    "experiments.one_row": "bisection secant",
    "experiments.outcome": "load_experiment",
    "experiments.prices": "frontier respond",
    "experiments.runner": "experiment",
    "mip.model": "Model",
    "model.relaxation": "Relaxation Relaxed",
    "oracles.assignment": "Assignment",
    "oracles.box": "Box Choice",
    "oracles.cp_sat": "CpSat",
    "oracles.compiled": "Compiled",
    "oracles.diagnosis": "check_oracle",
    "oracles.gated": "Gated",
    "oracles.lot_sizing": "LotSizing",
    "oracles.dynamic_program": "DynamicProgram",
    "oracles.mip": "Mip",
    "problem.program": "Program",
    "dual.node": "Node",
    "oracles.knapsack": "Knapsack",
    "oracles.shortest_path": "ShortestPath",
    "oracles.spanning_tree": "SpanningTree",
    "search.context": "Search",
    "oracles.resources": "Resource",
    "report.result": "Result",
    "report.state": "State",
    "report.structure": "plot_structure",
    "report.verify": "verify",
    "solver": "Solver solve",
}
_HOME = {name: module for module, names in _PUBLIC.items() for name in names.split()}

if TYPE_CHECKING:  # the same names, for editors and type checkers
    from lagrange_da.averaging.domains import Ball as Ball
    from lagrange_da.averaging.domains import Simplex as Simplex
    from lagrange_da.averaging.regularizers import L1 as L1
    from lagrange_da.averaging.regularizers import Entropy as Entropy
    from lagrange_da.averaging.regularizers import Euclidean as Euclidean
    from lagrange_da.core.errors import InputError as InputError
    from lagrange_da.core.errors import OracleError as OracleError
    from lagrange_da.core.oracle import EMPTY as EMPTY
    from lagrange_da.core.oracle import NO_ANSWER as NO_ANSWER
    from lagrange_da.core.oracle import UNBOUNDED as UNBOUNDED
    from lagrange_da.core.oracle import Answer as Answer
    from lagrange_da.core.oracle import Oracle as Oracle
    from lagrange_da.core.rule import Round as Round
    from lagrange_da.core.rule import Rule as Rule
    from lagrange_da.dual.node import Node as Node
    from lagrange_da.dual.rules.baselines import Polyak as Polyak
    from lagrange_da.dual.rules.baselines import Subgradient as Subgradient
    from lagrange_da.dual.rules.baselines import Volume as Volume
    from lagrange_da.dual.rules.dual_averaging import DualAveraging as DualAveraging
    from lagrange_da.dual.rules.one_lambda import OneLambda as OneLambda
    from lagrange_da.experiments.compare import compare as compare
    from lagrange_da.experiments.conflict import conflict as conflict
    from lagrange_da.experiments.decompositions import decompositions as decompositions
    from lagrange_da.experiments.one_row import bisection as bisection
    from lagrange_da.experiments.one_row import secant as secant
    from lagrange_da.experiments.outcome import load_experiment as load_experiment
    from lagrange_da.experiments.prices import frontier as frontier
    from lagrange_da.experiments.prices import respond as respond
    from lagrange_da.experiments.runner import experiment as experiment
    from lagrange_da.mip.model import Model as Model
    from lagrange_da.model.relaxation import Relaxation as Relaxation
    from lagrange_da.model.relaxation import Relaxed as Relaxed
    from lagrange_da.oracles.assignment import Assignment as Assignment
    from lagrange_da.oracles.box import Box as Box
    from lagrange_da.oracles.box import Choice as Choice
    from lagrange_da.oracles.compiled import Compiled as Compiled
    from lagrange_da.oracles.cp_sat import CpSat as CpSat
    from lagrange_da.oracles.diagnosis import check_oracle as check_oracle
    from lagrange_da.oracles.dynamic_program import DynamicProgram as DynamicProgram
    from lagrange_da.oracles.gated import Gated as Gated
    from lagrange_da.oracles.knapsack import Knapsack as Knapsack
    from lagrange_da.oracles.lot_sizing import LotSizing as LotSizing
    from lagrange_da.oracles.mip import Mip as Mip
    from lagrange_da.oracles.resources import Resource as Resource
    from lagrange_da.oracles.shortest_path import ShortestPath as ShortestPath
    from lagrange_da.oracles.spanning_tree import SpanningTree as SpanningTree
    from lagrange_da.problem.program import Program as Program
    from lagrange_da.report.result import Result as Result
    from lagrange_da.report.state import State as State
    from lagrange_da.report.structure import plot_structure as plot_structure
    from lagrange_da.report.verify import verify as verify
    from lagrange_da.search.context import Search as Search
    from lagrange_da.solver import Solver as Solver
    from lagrange_da.solver import solve as solve
else:
    __all__ = sorted(_HOME)

    def __getattr__(name: str) -> Any:
        if name in ("families", "learn"):
            return importlib.import_module(f"{__name__}.{name}")
        if name not in _HOME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOME[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "families", "learn"]
