"""The model: blocks that oracles solve, tied together by relaxed rows."""

import math
from collections.abc import Callable, Generator, Hashable, Sequence
from itertools import count
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import (
    MAX_ENTRIES,
    MAX_ROWS,
    MAX_VARIABLES,
    Flags,
    Floats,
    checksum,
    floats,
    sign_of,
    whole_number,
    within_limit,
)
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.labels import Axes, arranged, as_keys, is_labelled
from lagrange_da.core.oracle import Oracle
from lagrange_da.core.rows import RowGroup, check_limits
from lagrange_da.core.tolerance import RowTolerance, exact_sum
from lagrange_da.formats.mip_writer import write_mip
from lagrange_da.formats.numbers import FilePath
from lagrange_da.model import outline
from lagrange_da.model.block import Block
from lagrange_da.model.constraint import Constraint
from lagrange_da.model.matching import row_keys
from lagrange_da.model.revision import outdated_hooks, revised_copy, soften, stated_rows
from lagrange_da.model.stated import Changes, Stated, read_penalty, revised
from lagrange_da.model.written import Written, written_out
from lagrange_da.oracles.checked import as_native
from lagrange_da.problem.cuts import CUTS
from lagrange_da.problem.flat import AsRead

MAX_COPIES = 1_000_000_000  # of one block
GROWING = {
    "blocks",
    "block_starts",
    "relaxed_rows",
    "lazy_masks",
    "separators",
    "family_penalties",
    "notes",
}


class BaseModel:
    """All of `ld.Model` but the constructors that import one, which `mip/model.py` adds."""

    family_imported = False  # it is a MIP that was written for another solver
    family_delegates: tuple[str, ...] = ()  # the methods of ours that call a user's
    family_outdated: frozenset[str] = frozenset()  # methods that `replace` has set aside

    def __init__(
        self, sense: str = "min", *, constant: float = 0.0, integer_objective: bool = False
    ) -> None:
        sign_of(sense)
        self.sense = sense
        self.constant = floats(constant, "constant", ()).item()
        self.integer_objective = integer_objective
        self.blocks: list[Block] = []
        self.notes: list[str] = []  # for the log and `result.notes`
        self.size = 0  # of the model's vector
        self.relaxed_rows: dict[str, tuple[RowGroup, Constraint]] = {}
        self.lazy_masks: dict[str, Flags] = {}  # of those rows, the ones priced only once broken
        self.separators: dict[str, Callable[..., Any] | str] = {}  # of `relax_lazily`
        self.family_penalties: dict[str, Floats] = {}  # of soft groups, with shape (2, rows)
        self._variables = self._entries = 0  # with the copies of a block counted once
        self.block_starts: dict[Any, tuple[int, Block]] = {}  # by the block's token

    def __copy__(self) -> Self:
        """Nothing that is added to the copy reaches this model."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        for name in GROWING & vars(self).keys():
            vars(twin)[name] = vars(self)[name].copy()
        return twin

    def __repr__(self) -> str:
        return outline.text(self)

    def _repr_html_(self) -> str:
        return outline.html(self)

    def add_block(
        self,
        oracle: Oracle | Any,
        cost: Any = 0.0,
        *,
        shape: tuple[int, ...] | None = None,
        keys: Sequence[Hashable] | None = None,
        copies: int = 1,
        name: str | None = None,
    ) -> Block:
        """Add the variables that `oracle` chooses, and return them for use in expressions.

        cost: the objective's coefficients in the model's sense, so profits when it maximises:
            one number, an array of the block's shape, or a dict by key. An infinitely bad
            one keeps its variable at zero.
        shape, keys: how the variables are indexed; by default the oracle's own, if it has them.
        copies: how many identical blocks this stands for. They are a count: nothing is stored or
            solved for each.
        """
        name = f"block {len(self.blocks)}" if name is None else name
        native = as_native(oracle, name)
        copies = whole_number(copies, "copies", 1)
        within_limit(copies, MAX_COPIES, "copies")
        within_limit(variables := self._variables + max(native.size, 1), MAX_VARIABLES, "variables")
        if shape is None and native is oracle:
            shape = getattr(oracle, "shape", (native.size,))
        else:
            shape = getattr(oracle, "shape", (native.size,)) if shape is None else shape
            shape = tuple(map(int, shape if type(shape) is tuple else np.atleast_1d(shape)))
        if math.prod(shape) != native.size:
            raise InputError(f"{name} has {native.size} variables, which is not shape {shape}")
        keys = getattr(oracle, "keys", None) if keys is None else keys
        if keys is not None and len(shape) != 1:
            raise InputError(f"{name} has shape {shape}, but only a vector can have keys")
        block = Block(oracle, native, shape, as_keys(keys, native.size), copies, name)
        block.set_cost(block.read_cost(cost), sign_of(self.sense))
        self.block_starts[block.token] = (self.size, block)
        self.blocks.append(block)
        self.size, self._variables = self.size + native.size * copies, variables
        return block

    def relax(
        self,
        rows: Constraint,
        name: str | None = None,
        *,
        keys: Sequence[Hashable] | None = None,
        lazy: ArrayLike = False,
        penalty: Any = None,
    ) -> None:
        """Price `rows`, such as `A @ x <= b`, `sum(x) == 1` or `x.between(a, b)`.

        name, keys: index `result.multipliers`, and match the rows to those of an earlier run.
            By default the keys are the rows' labels.
        lazy: price a row only once it is broken, for large sets of which few bind. One flag, or
            one per row.
        penalty: makes the rows soft. Each unit by which one is missed counts so much against the
            objective, in either sense. One number, data by row, or a tuple of two such: (a unit
            below, a unit above). An infinite one keeps its side hard.
        """
        if not isinstance(rows, Constraint):
            raise InputError(
                f"relax needs a comparison of the model's variables, not {type(rows).__name__}"
            )
        numbered = (f"rows_{k}" for k in count(len(self.relaxed_rows)))
        usual = next(each for each in numbered if each not in self.relaxed_rows)
        name = _unused(self, usual if name is None else str(name))
        start = next(reversed(self.relaxed_rows.values()))[0].span.stop if self.relaxed_rows else 0
        expression, axes = rows.expression, rows.expression.axis_labels
        if not all(token in self.block_starts for token in expression.coefficients):
            raise InputError(f"{name} uses a block of another model")
        check_limits(rows.lower, rows.upper, name)
        within_limit(start + expression.size, MAX_ROWS, "relaxed rows")
        entries = self._entries + sum(term.nnz for term in expression.coefficients.values())
        within_limit(entries, MAX_ENTRIES, "nonzero coefficients")
        keys = row_keys(expression.shape, axes, as_keys(keys, expression.size), name)
        axes = axes if any(axes) or len(axes) != 1 else (keys,)
        lazy, penalty = (
            arranged(lazy, axes, "lazy"),
            read_penalty(penalty, expression.shape, axes, name),
        )
        if lazy is not False and (mask := floats(lazy, "lazy", expression.shape) != 0).any():
            self.lazy_masks[name] = mask.ravel()
        self.relaxed_rows[name] = (RowGroup(name, start, expression.shape, keys), rows)
        self._entries = entries
        soften(self, name, penalty)

    def relax_lazily(self, separate: Callable[..., Any] | str, name: str | None = None) -> None:
        """Price the rows that a function finds: lazy rows, or cutting planes.

        separate: `separate(value)` returns rows, a list of them, or None. Every true solution must
            meet them. `value(expression)` evaluates an averaged answer, or a candidate solution,
            which counts only if it breaks none of the rows returned for it.
            "covers" and "cliques" name built-in cuts on the relaxed rows.
        name: `result.multipliers[name]` holds the prices of those rows that have one.
        """
        if isinstance(separate, str) and separate not in CUTS:
            raise unknown("kind of cut", separate, CUTS)
        if not isinstance(separate, str) and not callable(separate):
            raise InputError(
                f"relax_lazily needs a function that returns rows, not {type(separate).__name__}; "
                "for rows that are written out, use relax(rows, lazy=True)"
            )
        usual = separate if isinstance(separate, str) else f"lazy_{len(self.separators)}"
        self.separators[_unused(self, usual if name is None else str(name))] = separate

    def replace(
        self, *, limits: Any = None, costs: Any = None, without: Any = None, penalties: Any = None
    ) -> Self:
        """A new problem with these changes. This one stays as it is, and its expressions read the
        new one's results too.

        limits: by the rows' name, a key, or (name, key). A value is one number, an array for all
            of these rows, or a dict or Series for some by key. It replaces the upper limit if the
            row has one, and both of an equality; a tuple is (lower, upper).
        costs: by block, all of its costs, or a dict of some by key. For a family, an array like
            the one that it was built from; for an imported model, a dict by variable.
        without: the names, keys or (name, key) pairs of rows that are to hold no longer.
        penalties: like `limits`, with the `penalty` of `relax`; None makes rows hard.
        """
        changes, functions = revised(
            self.family_limits(), limits, penalties, without, self.separators
        )
        return self.family_replaced(changes, costs, functions)

    def family_replaced(self, changes: Changes, costs: Any, functions: Sequence[str]) -> Self:
        """`replace`, once its arguments are read. functions: of `relax_lazily`, to leave out."""
        twin = self.family_revised(dict(changes), costs)
        twin.family_outdated |= self.family_outdated | outdated_hooks(
            self, changes, costs, bool(functions)
        )
        for name in functions:
            twin.separators.pop(name, None)
        return twin

    def write(self, path: FilePath) -> None:
        """Save as an MPS or LP file, by the name's ending, with a `.dec` file of the blocks beside
        it. Every block needs a `formulation`."""
        write_mip(path, *self.family_mip()[:2])

    def family_mip(self) -> Written:
        """The model as one MIP."""
        return written_out(self)

    def data_checksum(self) -> int:
        """A checksum of the numbers that can be changed in place."""
        limits = (
            side for _, rows in self.relaxed_rows.values() for side in (rows.lower, rows.upper)
        )
        return checksum(
            *(block.cost for block in self.blocks), *limits, *self.family_penalties.values()
        )

    def family_instance(self, threads: int, executor: Any) -> Any:
        """For a family whose rounds need no blocks: its `Instance`."""

    def family_as_read(self) -> AsRead | None:
        """For an imported MIP: its own rows, if they are all that the model holds."""
        return None

    def family_limits(self) -> list[Stated]:
        """All that `replace` can change: the relaxed rows, and any limits inside the blocks."""
        return stated_rows(self)

    def family_cost_axes(self) -> tuple[tuple[int, ...], Axes]:
        """The shape and the labels of one array that holds the costs of all blocks."""
        if len(self.blocks) == 1:
            return self.blocks[0].shape, self.blocks[0].axis_labels
        return (sum(block.size for block in self.blocks),), (None,)

    def family_revised(self, changes: Changes, costs: Any) -> Self:
        """A copy with those limits changed, and with the `costs` of `replace`."""
        return revised_copy(self, changes, costs)

    def decode_direction(self, ray: Floats) -> Any:
        """A direction in the model's vector, as `result.direction` shows it."""
        return ray

    def decode(self, x: Floats) -> Any:
        """The model's vector as `result.solution` shows it."""
        return x

    def encode(self, solution: Any) -> Floats:
        """The inverse of `decode`. A dict from blocks to their values is understood too."""
        if not isinstance(solution, dict):
            if len(self.blocks) == 1:
                solution = arranged(solution, self.blocks[0].axis_labels, "a solution")
            elif is_labelled(solution) and any(any(block.axis_labels) for block in self.blocks):
                raise InputError("labelled values of several blocks must be a dict by block")
            return floats(np.ravel(solution), "a solution", (self.size,))
        x = np.zeros(self.size)
        for block, values in solution.items():
            if getattr(block, "token", None) not in self.block_starts:
                raise InputError(f"a solution's keys must be the model's blocks, not {block!r}")
            start, size = self.block_starts[block.token][0], block.size * block.copies
            values = arranged(values, block.axis_labels, f"values of {block.name}")
            x[start : start + size] = floats(np.ravel(values), f"values of {block.name}", (size,))
        return x

    def check(self, solution: Any) -> float | None:
        """A second check, apart from blocks and rows: the objective, or an `InputError`."""
        return None

    def initial_prices(self, seconds: float) -> ArrayLike | None:
        """Prices to start from, one per relaxed row, found within about this many seconds."""
        return None

    def searches(self) -> Sequence[str | Callable[[Any], Generator[float, None, Any]]]:
        """What runs between the rounds: built-in searches by name, and functions of a `Search`.

        The manual's page on searches has the names. The first search gets most of the time, and a
        later one that is listed twice gets most of a second thread. With none listed, they are
        chosen to suit the blocks.
        """
        return ()


def has_own_form(model: BaseModel) -> bool:
    """Whether a `decode` or a `check` needs each solution as a vector."""
    methods = (getattr(getattr(model, name), "__func__", None) for name in ("decode", "check"))
    return [*methods] != [BaseModel.decode, BaseModel.check]


def _unused(model: BaseModel, name: str) -> str:
    if name in model.relaxed_rows or name in model.separators:
        raise InputError(f"rows named {name!r} have been relaxed already")
    return name


def check_rows(model: BaseModel, x: Floats, first: int) -> float:
    """Refuse a vector that breaks one of the groups of rows from the `first` on. Returns what it
    pays for missing soft ones."""
    paid = 0.0
    for name, (group, rows) in list(model.relaxed_rows.items())[first:]:
        terms, values, integer = (
            [sp.csr_array((len(rows.lower), 0))],
            [np.zeros(0)],
            [np.zeros(0, bool)],
        )
        for token, term in rows.expression.coefficients.items():
            start, block = model.block_starts[token]
            own = x[start : start + block.size * block.copies].reshape(block.copies, block.size)
            terms.append(term)
            values.append(own.sum(0))
            integer.append(block.oracle.domain()[2])
        matrix, point = sp.hstack(terms, format="csc"), np.concatenate(values)
        tolerance = RowTolerance(matrix, rows.lower, rows.upper, np.concatenate(integer))
        if len(broken := np.flatnonzero(tolerance.broken(point))):
            used = (matrix @ point)[broken]
            beyond = np.array([rows.lower[broken] - used, used - rows.upper[broken]])
            penalty = np.broadcast_to(model.family_penalties.get(name, np.inf), (2, group.size))
            excess, penalty = beyond.max(axis=0), penalty[beyond.argmax(axis=0), broken]
            for k in np.flatnonzero(np.isinf(penalty))[:1]:
                raise InputError(f"row {group.label(broken[k])} is broken by {excess[k]:g}")
            paid += float(penalty @ excess)
    return paid


def check_vector(model: BaseModel, x: Floats) -> float:
    """The objective of a model's vector by its blocks and rows; an `InputError` if it is none."""
    terms = [model.constant, sign_of(model.sense) * check_rows(model, x, 0)]
    for start, block in model.block_starts.values():
        for own in x[start : start + block.size * block.copies].reshape(block.copies, block.size):
            if block.oracle.contains(own) is None:
                raise InputError(f"the solution is not one that {block.name} allows")
            terms.append(exact_sum(block.cost, own))
    return math.fsum(terms)
