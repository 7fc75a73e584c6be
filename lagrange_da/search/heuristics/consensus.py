"""Where rows say that blocks' copies of a variable agree, try one block's values on all."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from lagrange_da.core.arrays import Ints
from lagrange_da.problem.program import Program
from lagrange_da.search.context import Search
from lagrange_da.search.strategy import Role, Strategy
from lagrange_da.search.tree.branching import backtrack
from lagrange_da.search.work import WAIT, Work

NODES = 10  # for what other rows still tie together, once the copies are fixed


def agreeing(program: Program) -> tuple[Ints, Ints, Ints]:
    """The variables in rows of the form `a - b == 0`, a label that those made equal share, and
    those rows."""
    rows = np.flatnonzero((program.limits[:2] == 0).all(axis=0))
    if not len(rows):
        return rows, rows, rows
    matrix = sp.csr_array(program.sparse())
    rows = rows[np.diff(matrix.indptr)[rows] == 2]
    ends, entries = (a.reshape(-1, 2) for a in (matrix[rows].indices, matrix[rows].data))
    tying = (entries.sum(axis=1) == 0) & program.restrictable[ends].all(axis=1)
    members, ends = np.unique(ends[tying], return_inverse=True)
    graph = sp.coo_array((np.ones(ends.size // 2), ends.reshape(-1, 2).T), (len(members),) * 2)
    return members, connected_components(graph, directed=False)[1].astype(np.int64), rows[tying]


def consensus(search: Search) -> Work:
    """Fix all copies at their mean, and then at each block's own answer, commonest first."""
    program, tried = search.program, set[bytes]()
    members, label, _ = agreeing(program)
    block, integer = program.group[members], program.integer[members]
    while len(members):
        root = search.root()
        yield root.work
        mean = (np.bincount(label, root.average[members]) / np.bincount(label))[label]
        mean, own = np.where(integer, np.rint(mean), mean), []
        for each in np.unique(block):
            if search.over:
                return
            values = np.zeros(label.max() + 1)
            values[label] = mean
            values[label[block == each]] = root.x[members[block == each]]
            own.append(values[label])
        candidates, times = np.unique(own, axis=0, return_counts=True)
        for values in (mean, *candidates[np.argsort(-times, kind="stable")]):
            if values.tobytes() in tried:
                continue
            tried.add(values.tobytes())
            lower, upper = program.lower.copy(), program.upper.copy()
            lower[members] = upper[members] = values
            yield program.size
            if (rest := program.restrict(lower, upper)) is not None:
                node = search.child(root, rest)
                yield node.work
                if len(rest.rows):
                    yield from backtrack(search, node, NODES)
        yield WAIT


CONSENSUS = Strategy(
    "consensus",
    consensus,
    Role.FIRST_SOLUTION,
    weight=lambda form, _: form.copies == 1 and len(agreeing(form.program)[0]) > 0,
)
