"""On a first run, a second process compiles the kernels that this one will need last.

They meet only in the cache on disk: whatever is not there in time is compiled here as usual.
A *rehearsal* is a function that calls some kernels on tiny data. A family with kernels in place
of blocks has its own, as `REHEARSALS` in its module `kernels`.
"""

import contextlib
import subprocess
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numba import config

from lagrange_da.averaging.bundle import Bundle
from lagrange_da.core.kernel_folder import in_kernel_folder
from lagrange_da.dual.node import ascend
from lagrange_da.mip.model import Model
from lagrange_da.model.instance import ModelInstance
from lagrange_da.oracles.box import Box
from lagrange_da.oracles.knapsack import Knapsack
from lagrange_da.search.heuristics.belief_kernels import Graph, reinforce, sweep
from lagrange_da.search.heuristics.node_dive import raise_while_room
from lagrange_da.search.tree.branching import children
from lagrange_da.search.tree.descent import Limits, descend
from lagrange_da.search.tree.pseudocosts import NOT_KEPT

Rehearsal = Callable[[], None]


def start_warm_up(problem: Any) -> None:
    """Start that process, if this problem's rehearsals have not been held for this cache yet."""
    python = Path(sys.executable or "").name.startswith("python")
    if python and not config.DISABLE_JIT and (due := [*filter(claim, rehearsals(problem))]):
        names = [f"{each.__module__}:{each.__name__}" for each in due]
        command, home = [sys.executable, "-m", __name__, *names], Path(__file__).parents[1]
        quiet = subprocess.DEVNULL
        with contextlib.suppress(OSError):
            child = subprocess.Popen(command, cwd=home, stdin=quiet, stdout=quiet, stderr=quiet)
            threading.Thread(target=child.wait, daemon=True).start()


def claim(rehearsal: Rehearsal) -> bool:
    """True only the first time that any process asks, and if there is a cache."""
    try:
        with in_kernel_folder() as folder:
            (folder / f"{rehearsal.__module__}.{rehearsal.__name__}").touch(exist_ok=False)
    except (RuntimeError, OSError):
        return False
    return True


def rehearsals(problem: Any) -> list[Rehearsal]:
    """What the second process does for this problem, in order."""
    if not isinstance(problem, Model):
        return []
    package = type(problem).__module__.rpartition(".")[0]
    own = getattr(sys.modules.get(f"{package}.kernels"), "REHEARSALS", None)
    if own is not None and package.startswith("lagrange_da."):
        return [_bundle, *own]
    # A family that writes its blocks out on demand is not made to.
    blocks = vars(problem).get("blocks", ())
    packs = any(isinstance(block.oracle, Knapsack) for block in blocks)
    return [_nodes, *(_knapsacks, _beliefs) * packs, _descents]


def _bundle() -> None:
    ones = np.ones(1)
    bundle = Bundle(2, -ones, ones, ones, 1.0)
    bundle.add(bundle.vacancy()[0], 0 * ones, ones, 0.0)
    bundle.propose()


def _nodes() -> None:
    model = Model()
    x, y = model.add_block(Box(2), 1), model.add_block(Box(2), 1)
    model.relax(x + y >= 1)
    program = ModelInstance(model).program
    node = ascend(program, np.zeros(2), 1.0, 3, np.inf)
    program.restrict(program.lower, program.upper)
    children(node, np.inf)
    raise_while_room(program.matrix, program.limits, np.arange(1), node.x, node.x)


def _knapsacks() -> None:
    ones = np.ones(2)
    knapsack = Knapsack(ones, 1)
    knapsack.compact(0 * ones, ones)
    knapsack.rises(ones, 0 * ones)


def _beliefs() -> None:
    pair, one, odds = np.arange(2), np.ones(1, np.int64), np.ones(1)
    graph, table = Graph(pair, one, one, 0 * one, pair, 0 * one), np.zeros((2, 99), np.float32)
    reinforce(graph, odds, odds, 0.0, np.ones(1))
    sweep(graph, 0 * one, odds, np.ones(1), odds, np.full(3, 0.5), table)


def _descents() -> None:
    model = Model()
    x, y = model.add_block(Knapsack([1, 1], 1), 1), model.add_block(Box(2), 1)
    model.relax(x + y >= 1)
    node = ascend(ModelInstance(model).program, np.zeros(2), 1.0, 3, np.inf)
    descend(node, Limits(9.0, 9.0, 1.0, 1.0, 1.0, 0, 1, 1.0), NOT_KEPT, ())


GENERAL = _bundle, _nodes, _knapsacks, _beliefs, _descents

if __name__ == "__main__":
    for name in sys.argv[1:]:
        module, function = name.split(":")
        getattr(import_module(module), function)()
