"""Our objects as the first release stored them, since it keyed runs by a hash of just that.

A model no longer shows how scipy laid out its rows then, so the likely layouts are tried in turn.
Each holds all of the data: a wrong guess finds no record, and never that of another problem.
"""

import itertools
from abc import ABCMeta
from collections import namedtuple
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.experiments.meaning import PATH, State, kept, lineage, meaning, users_attributes
from lagrange_da.mip.model import Model
from lagrange_da.model.block import Block
from lagrange_da.model.expression import Expression
from lagrange_da.oracles.path_structure import lay_out

GUESSES = 300  # layouts that are tried for one problem
WORK = 30_000  # matrices in all guesses together, beyond those that treat all matrices alike

STYLES = [*itertools.product((1, -1), (np.int32, np.int64))]  # order in a row, and type of indices
TUPLES = {
    "Boxes": "lower upper counts",
    "Knapsacks": "start weight capacity whole",
    "Pairs": "start variable column columns",
    "Network": "start head edge order source target",
    "RowGroup": "name start shape keys",
    "MipArrays": "sense constant cost lower upper integer matrix row_lower row_upper names "
    "row_names",
}
FAMILY_ATTRIBUTES = (
    "cost load capacity forbidden matrix graph tail head source target use limit lower upper "
    "_rounding profit weight row column _cube origin "
    "mip _number _whole row_block column_block _linking _offset _digits"
)


@cache
def _kind(name: str) -> Any:
    if name in TUPLES:
        return namedtuple(name, TUPLES[name], module="lagrange_da")
    return ABCMeta(name, (), {"__module__": "lagrange_da"})


def _keys(labels: Any) -> tuple | None:
    return tuple(labels) if labels is not None and getattr(labels, "strict", True) else None


class Layout:
    """One guess, for one hash.

    styles: of the matrices, by group of rows or, if `by_matrix`, one after another.
    switch: whether blocks with keys had been asked for one, which left a table on them; for an
        imported model, whether it came from OR-Tools and not from a file.
    in_order: whether each sum named its blocks in the model's order.
    """

    def __init__(
        self,
        styles: Sequence[tuple] = (),
        by_matrix: bool = False,
        switch: bool = False,
        in_order: bool = False,
    ) -> None:
        self._styles, self._by_matrix = itertools.cycle(styles or [()]), by_matrix
        self._switch, self._in_order = switch, in_order
        self._identities: dict[Any, Any] = {}
        self._starts: dict[Any, tuple[int, Block]] = {}
        self.groups = self.matrices = 0  # that it has met
        self.switchable = False

    def __call__(self, item: Any) -> State | None:
        kinds = lineage(item)
        if "Implicit" in kinds:  # The first release had none.
            return meaning(item)
        if isinstance(item, Model):
            return self._model(item)
        if isinstance(item, Block):
            return self._block(item)
        if isinstance(item, Expression):
            terms, keys = self._terms(item), _keys(item.keys)
            return {"_terms": terms, "_constant": np.array(item.constant + 0.0), "keys": keys}
        if "Relaxation" in kinds:
            if kept(item, "_axes")[0] is not item.keys:  # Labelled limits went by position then.
                return meaning(item)
            names = ["_given", "lower", "upper", "oracle", "sense", "integer_objective", "name"]
            state = {name: kept(item, name) for name in names} | {"keys": _keys(item.keys)}
            return state | users_attributes(item)
        for name in kinds & ORACLES.keys():
            return ORACLES[name](item) | users_attributes(item)
        return None

    def _model(self, model: Model) -> State:
        self._starts |= model.block_starts
        rows = {
            name: (_kind("RowGroup")(name, group.start, group.shape, _keys(group.keys)), each)
            for name, (group, each) in model.relaxed_rows.items()
        }
        names = ["sense", "constant", "integer_objective", "blocks", "notes", "size"]
        count = sum(len(each.lower) for _, each in rows.values())
        own = {name: getattr(model, name) for name in names}
        own |= {"_rows": rows, "_row_count": count, "_starts": dict(model.block_starts)}
        state: State = {"separators": model.separators} if model.separators else {}
        users = users_attributes(model)
        then = {name.lstrip("_"): name for name in FAMILY_ATTRIBUTES.split()}
        for name, value in vars(model).items():
            if name == "sense":
                state |= own
            elif name in users or name.lstrip("_") in then:
                state[name if name in users else then[name.lstrip("_")]] = value
        if "Decomposed" in lineage(model):
            state["_digits"] = _styled(state["_digits"], 1, np.int64)
            state["mip"], self.switchable = _kind("MipArrays")(*state["mip"][:-1]), True
            if not self._switch:
                state["mip"] = state["mip"]._replace(matrix=_as_read(state["mip"].matrix))
        if "ConstrainedPath" in lineage(model):
            limits = np.nan_to_num([state["lower"], state["limit"]], posinf=0, neginf=0)
            sizes = np.maximum(np.abs(limits).max(axis=0), np.abs(state["use"]).max(axis=1))
            state["_rounding"] = 2e-12 * sizes
        return state

    def _identity(self, token: Any, size: int) -> Any:
        if token not in self._identities:
            self._identities[token] = sp.eye_array(size, format="csr")
        return self._identities[token]

    def _block(self, block: Block) -> State:
        keys = _keys(block.keys)
        state = {
            "_token": block.token,
            "_terms": {block.token: self._identity(block.token, block.size)},
        }
        state |= {"_constant": np.zeros(block.shape), "keys": keys, "_engine": _engine(block)}
        state |= {"copies": block.copies, "name": block.name, "cost": block.cost + 0.0}
        self.switchable |= keys is not None
        if keys and self._switch:
            state["_index"] = {key: i for i, key in enumerate(keys)}
        return state

    def _terms(self, expression: Expression) -> dict[Any, Any]:
        terms, style = dict(expression.coefficients), next(self._styles)
        self.groups, self.matrices = self.groups + 1, self.matrices + len(terms)
        if self._in_order and terms.keys() <= self._starts.keys():
            terms = {t: terms[t] for t in sorted(terms, key=lambda t: self._starts[t][0])}
        for place, (token, matrix) in enumerate(terms.items()):
            style = next(self._styles) if place and self._by_matrix else style
            size = matrix.shape[1]
            if matrix.shape[0] == matrix.nnz == size and (matrix.diagonal() == 1).all():
                if matrix.format == "csr":
                    terms[token] = self._identity(token, size)
            elif style:
                terms[token] = _styled(matrix, *style)
        return terms


def layouts(first: Layout) -> Iterator[Layout]:
    """The other guesses, the likeliest first, for a value that `first` has been used on."""
    alike = [((), False), *(([style], False) for style in STYLES if first.matrices)]
    by_group = ((each, False) for each in itertools.product(STYLES, repeat=min(first.groups, 4)))
    by_matrix = ((each, True) for each in itertools.product(STYLES, repeat=min(first.matrices, 4)))
    mixed = (each for each in itertools.chain(by_group, by_matrix) if len(set(each[0])) > 1)
    tried = itertools.islice(mixed, min(GUESSES, WORK // (first.matrices + 1)))
    flags = [False, True][: 1 + first.switchable], [False, True][: 1 + (first.matrices > 1)]
    for guess in itertools.chain(alike, tried):
        yield from (Layout(*guess, *each) for each in itertools.product(*flags))


def _styled(matrix: Any, way: int, index: type) -> Any:
    rows = sp.csr_array(matrix, copy=True).sorted_indices()
    row = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    order = np.lexsort((way * rows.indices, row))
    arrays = rows.data[order], rows.indices[order].astype(index), rows.indptr.astype(index)
    return sp.csr_array(arrays, rows.shape)


def _as_read(matrix: Any) -> Any:
    columns = sp.csc_array(matrix)
    arrays = columns.data, columns.indices.astype(np.int64), columns.indptr.astype(np.int64)
    rows = sp.csr_array(sp.csc_array(arrays, matrix.shape))
    rows.sum_duplicates()
    return rows


def _engine(block: Block) -> Any:
    given, size = block.given, block.size
    if block.forbidden is not None and block.oracle is not given:
        return "restricted", given, block.forbidden  # No guess is made.
    owner = getattr(given.minimize, "__module__", "")
    if str(owner).startswith("lagrange_da.") and "CpSat" not in lineage(given):
        return given
    custom = _kind("Custom")()
    lower, upper, integer = map(np.array, block.oracle.domain())
    vars(custom).update(oracle=given, name=block.name, _full=size)
    custom.restrictable = hasattr(given, "restrict")
    custom.thread_safe = bool(getattr(given, "thread_safe", False))
    vars(custom).update(_lower=lower, _upper=upper, _integer=integer, _free=np.ones(size, bool))
    vars(custom).update(size=size, _origin=custom, _seen={})
    return custom


def _box(box: Any) -> State:
    (lower, upper, integer), (matrix, least, most) = box.domain(), box.formulation()
    counts = np.array([[0, box.size, *each] for each in zip(least, most, strict=True)], np.int64)
    if matrix.nnz != box.size * len(counts):
        return meaning(box) or {}
    packed = _kind("Boxes")(lower, upper, counts.reshape(-1, 4))
    state = {"shape": getattr(box, "shape", None), "packed": packed, "integer": integer}
    return state | {"size": box.size, "lower": lower, "upper": upper, "separable": not len(counts)}


def _knapsack(knapsack: Any) -> State:
    matrix, _, capacity = knapsack.formulation()
    if len(capacity) != 1 or not knapsack.domain()[2].all():
        return meaning(knapsack) or {}
    weight = matrix.toarray()[0]
    whole = np.array([(weight % 1 == 0).all()], np.int64)
    packed = _kind("Knapsacks")(np.array([0, len(weight)]), weight, np.array(capacity), whole)
    return {"packed": packed, "size": len(weight)}


def _assignment(assignment: Any) -> State:
    matrix, least, _ = assignment.formulation()
    rows = len(least) // 2 if least.all() else int(least.sum())
    ends = sp.csc_array(matrix).sorted_indices().indices.astype(np.int64)
    row, column, columns = ends[::2], ends[1::2] - rows, len(least) - rows
    order = np.argsort(row * columns + column, kind="stable")
    start = row[order].searchsorted(np.arange(rows + 1))
    state = {"shape": assignment.shape} if "shape" in vars(assignment) else {}
    state |= {"packed": _kind("Pairs")(start, order, column[order], columns), "_row": row[order]}
    state |= {"_rows": rows, "size": len(order)}
    return state | ({"keys": list(assignment.keys)} if assignment.keys else {})


def _path(path: Any) -> State:
    tail, head, source, target, directed = (getattr(path, name) for name in PATH)
    nodes = int(max(tail.max(initial=source), head.max(initial=target))) + 1
    state = {} if path.keys is None else {"_names": kept(path, "_names"), "keys": tuple(path.keys)}
    state |= {"tail": tail, "head": head, "directed": directed, "size": path.size}
    packed = _kind("Network")(*lay_out(tail, head, directed, nodes, source, target), source, target)
    return state | {"source": source, "target": target, "_nodes": nodes, "packed": packed}


ORACLES = {"Box": _box, "Knapsack": _knapsack, "Assignment": _assignment, "ShortestPath": _path}
