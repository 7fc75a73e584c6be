"""The functions of numpy that have a meaning for expressions. All others are refused."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from lagrange_da.core.arrays import shape_of, whole_number
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Axes, Labels, flattened, meet, reorder
from lagrange_da.model.constraint import Constraint
from lagrange_da.model.expression import FUNCTIONS, Expression, labelled
from lagrange_da.model.indexing import positions
from lagrange_da.model.terms import Terms, check_entries, check_nonzeros, stacked


def _operand(values: Any, axes: Axes = ()) -> Expression:
    """An expression, a list with some in it, or a constant that meets these axes."""
    if isinstance(values, Expression):
        return values
    if _holds_expression(values):
        return _stack(values)
    return labelled(Terms({}), *meet(values, axes, "a term", False))


def _holds_expression(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return any(map(_holds_expression, values))
    return isinstance(values, Expression)


def _relabelled(a: Expression, axis: int, labels: Labels | None) -> Expression:
    axes = (*a.axis_labels[:axis], labels, *a.axis_labels[axis + 1 :])
    return labelled(a.linear, a.constant, axes)


def _ravel(a: Expression) -> Expression:
    return labelled(a.linear, a.constant.ravel(), (flattened(a.shape, a.axis_labels),))


def _along(a: Expression, axis: int, part: Any) -> Expression:
    return a[(*[slice(None)] * axis, part)]


def _mask(a: Expression, condition: Any) -> tuple[Any, Axes]:
    if isinstance(condition, Expression | Constraint):
        raise InputError("a condition must be constant: one on variables is not linear")
    values, axes = a.meet(condition, "a condition", infinite=True)
    return np.asarray(values != 0, float), axes


def _sum(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: float = 0,
    where: Any = True,
) -> Expression:
    a = _operand(a)
    total = (a if where is True else a.scaled(*_mask(a, where))).sum(axis)
    if keepdims:
        gone = range(len(a.shape)) if axis is None else normalize_axis_tuple(axis, len(a.shape))
        total = total[tuple(None if k in gone else slice(None) for k in range(len(a.shape)))]
    return total + initial


def _mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Expression:
    a = _operand(a)
    count = np.broadcast_to(_mask(a, where)[0], a.shape).sum(axis, keepdims=keepdims)
    if not np.all(count):
        raise InputError("np.mean needs at least one entry")
    return _sum(a, axis, keepdims=keepdims, where=where) / count


def _dot(a: Any, b: Any, out: None = None) -> Expression:
    if not all(shape_of(each) or isinstance(each, dict) for each in (a, b)):
        return a * b if isinstance(a, Expression) else b * a
    return a @ b if isinstance(a, Expression) else b.__rmatmul__(a)


def _cumsum(a: Expression, axis: Any = None, dtype: Any = None, out: None = None) -> Expression:
    if axis is None or not a.shape:
        a, axis = _ravel(a), axis or 0
    axis = normalize_axis_index(axis, len(a.shape))
    check_nonzeros(a.size * (a.shape[axis] + 1) // 2)
    places = np.moveaxis(positions(a.shape), axis, 0)
    rows, columns = (places[each].ravel() for each in np.tril_indices(len(places) if a.size else 0))
    adder = sp.csr_array((np.ones(len(rows)), (rows, columns)), (a.size, a.size))
    return labelled(a.linear.mapped(adder), a.constant.cumsum(axis), a.axis_labels)


def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    entire = a = _operand(a)
    axis = normalize_axis_index(axis, len(a.shape))
    if whole_number(n, "n") and (prepend is not None or append is not None):
        edge = np.zeros((*a.shape[:axis], 1, *a.shape[axis + 1 :]))
        parts = [each for each in (prepend, a, append) if each is not None]
        entire = _concatenate([p if shape_of(p) else _operand(p) + edge for p in parts], axis)
    for _ in range(n):
        entire = _along(entire, axis, slice(1, None)) - _along(entire, axis, slice(-1))
    return _relabelled(entire, axis, a.axis_labels[axis]) if entire.shape == a.shape else entire


def _concatenate(
    arrays: Any, axis: Any = 0, out: None = None, *, dtype: Any = None, casting: Any = None
) -> Expression:
    parts = [*map(_operand, arrays)]
    if axis is None:
        parts, axis = [*map(_ravel, parts)], 0
    check_entries([sum(part.size for part in parts)])
    count = len(parts[0].shape)
    if not count or any(len(part.shape) != count for part in parts):
        raise InputError("arrays to be joined need the same number of axes, and at least one")
    axis = normalize_axis_index(axis, count)
    along = [part.axis_labels[axis] for part in parts if part.shape[axis]]
    parts, axes = _in_one_order([_relabelled(part, axis, None) for part in parts])
    try:
        constant = np.concatenate([part.constant for part in parts], axis)
    except ValueError as error:
        raise InputError(f"the arrays cannot be joined: {error}") from None
    ends = np.cumsum([part.shape[axis] for part in parts])[:-1]
    rows = [each.ravel() for each in np.split(positions(constant.shape), ends, axis)]
    joined = labelled(stacked([part.linear for part in parts], rows), constant, axes)
    return _relabelled(joined, axis, _end_to_end(along))


def _in_one_order(parts: list[Expression]) -> tuple[list[Expression], Axes]:
    """On each axis, that of the first labels; those of variables come before those of data."""
    first, ordered = None, []
    axes: Axes = (None,) * len(parts[0].shape)
    for part in sorted(parts, key=lambda each: not each.coefficients):
        if any(part.axis_labels):
            first = part if first is None else first
            axes = tuple(a or b for a, b in zip(axes, part.axis_labels, strict=True))
    for part in parts:
        if first is not None and part.coefficients:
            part = first.match(part, axes)
        elif first is not None:  # Data is never a selection.
            values, own = part.constant, part.axis_labels
            for axis, (given, ours) in enumerate(zip(own, axes, strict=True)):
                values = reorder(values, axis, given, ours, "a term")
            part = labelled(part.linear, values, own)
        ordered.append(part)
    return ordered, axes


def _end_to_end(parts: list[Any]) -> Labels | None:
    if not parts or not all(parts):
        return None
    labels = [label for part in parts for label in part]
    if all(part.source is parts[0].source or part.source == parts[0].source for part in parts):
        return parts[0].selection(labels)
    return Labels(labels, parts[0].role, all(part.undirected for part in parts))


def _stack(
    arrays: Any, axis: int = 0, out: None = None, *, dtype: Any = None, casting: Any = None
) -> Expression:
    parts = [*map(_operand, arrays)]
    if len({len(part.shape) for part in parts}) > 1:
        raise InputError("arrays to be stacked need the same shape")
    axis = normalize_axis_index(axis, len(parts[0].shape) + 1)
    return _concatenate([_along(part, axis, None) for part in parts], axis)


def _at_least(count: int, arrays: Any) -> list[Expression]:
    parts = map(_operand, arrays)
    return [e[(None,) * (count - len(e.shape))] if len(e.shape) < count else e for e in parts]


def _hstack(tup: Any, *, dtype: Any = None, casting: Any = None) -> Expression:
    parts = _at_least(1, tup)
    return _concatenate(parts, int(len(parts[0].shape) > 1))


def _vstack(tup: Any, *, dtype: Any = None, casting: Any = None) -> Expression:
    return _concatenate(_at_least(2, tup))


def _flip(m: Expression, axis: Any = None) -> Expression:
    axes = range(len(m.shape))
    flipped = axes if axis is None else normalize_axis_tuple(axis, len(axes))
    return m[tuple(slice(None, None, -1 if k in flipped else None) for k in axes)]


def _roll(a: Expression, shift: Any, axis: Any = None) -> Expression:
    """The labels stay in place, as in pandas' `shift`: aligning would otherwise undo it."""
    return a.picked(np.roll(positions(a.shape), shift, axis), a.axis_labels)


def _where(condition: Any, x: Any, y: Any) -> Expression:
    ranks = [isinstance(e, Expression) and 1 + any(e.axis_labels) for e in (x, y)]
    lead, other = (y, x) if ranks[1] > ranks[0] else (x, y)
    mask, axes = _mask(lead := _operand(lead), condition)
    mask = np.asarray(1 - mask) if ranks[1] > ranks[0] else mask
    total = lead.scaled(mask, axes)
    rest = total.match(_operand(other, total.axis_labels))
    return total + rest.scaled(np.asarray(1 - mask), ())


FUNCTIONS |= {
    np.sum: _sum,
    np.mean: _mean,
    np.dot: _dot,
    np.cumsum: _cumsum,
    np.diff: _diff,
    np.concatenate: _concatenate,
    np.stack: _stack,
    np.hstack: _hstack,
    np.vstack: _vstack,
    np.flip: _flip,
    np.roll: _roll,
    np.where: _where,
}
