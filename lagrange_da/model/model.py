"""The model: blocks that oracles solve, tied together by relaxed rows."""

import math
from collections.abc import Callable, Generator, Hashable, Sequence
from typing import Any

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
    is_finite,
    sign_of,
    whole_number,
    within_limit,
)
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.labels import arranged, as_keys, is_labelled
from lagrange_da.core.oracle import Oracle
from lagrange_da.core.rows import RowGroup, check_limits
from lagrange_da.core.tolerance import RowTolerance
from lagrange_da.model.block import Block
from lagrange_da.model.constraint import Constraint
from lagrange_da.model.matching import row_keys
from lagrange_da.oracles.checked import as_native
from lagrange_da.problem.cuts import CUTS
from lagrange_da.problem.flat import AsRead


class BaseModel:
    """All of `ld.Model` but the constructors that import one, which `mip/model.py` adds."""

    family_imported = False  # it is a MIP that was written for another solver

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
        self._row_count = self._entries = 0
        self.block_starts: dict[Any, tuple[int, Block]] = {}  # by the block's token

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
        copies: how many identical blocks this stands for. They are solved once a round.
        """
        name = f"block {len(self.blocks)}" if name is None else name
        native = as_native(oracle, name)
        copies = whole_number(copies, "copies", 1)
        within_limit(self.size + max(native.size, 1) * copies, MAX_VARIABLES, "variables")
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
        label = f"the cost of {name}"
        cost = block.read_cost(cost)
        if not is_finite(cost):
            sign, block.forbidden = sign_of(self.sense), np.flatnonzero(np.isinf(cost))
            block.oracle, finite = native.forbidding(sign * cost, label, sign)
            cost = sign * finite
        block.cost = cost
        self.block_starts[block.token] = (self.size, block)
        self.blocks.append(block)
        self.size += native.size * copies
        return block

    def relax(
        self,
        rows: Constraint,
        name: str | None = None,
        *,
        keys: Sequence[Hashable] | None = None,
        lazy: ArrayLike = False,
    ) -> None:
        """Price `rows`, such as `A @ x <= b`, `sum(x) == 1` or `x.between(a, b)`.

        name, keys: index `result.multipliers`, and match the rows to those of an earlier run.
            By default the keys are the rows' labels.
        lazy: price a row only once it is broken, for large sets of which few bind. One flag, or
            one per row.
        """
        if not isinstance(rows, Constraint):
            raise InputError(
                f"relax needs a comparison of the model's variables, not {type(rows).__name__}"
            )
        name = _unused(self, f"rows_{len(self.relaxed_rows)}" if name is None else str(name))
        expression, axes = rows.expression, rows.expression.axis_labels
        if not all(token in self.block_starts for token in expression.coefficients):
            raise InputError(f"{name} uses a block of another model")
        check_limits(rows.lower, rows.upper, name)
        within_limit(self._row_count + expression.size, MAX_ROWS, "relaxed rows")
        terms = expression.coefficients.items()
        entries = self._entries + sum(
            term.nnz * self.block_starts[t][1].copies for t, term in terms
        )
        within_limit(entries, MAX_ENTRIES, "nonzero coefficients, counting each copy of a block,")
        keys = row_keys(expression.shape, axes, as_keys(keys, expression.size), name)
        lazy = arranged(lazy, axes if any(axes) or len(axes) != 1 else (keys,), "lazy")
        if lazy is not False and (mask := floats(lazy, "lazy", expression.shape) != 0).any():
            self.lazy_masks[name] = mask.ravel()
        self.relaxed_rows[name] = (RowGroup(name, self._row_count, expression.shape, keys), rows)
        self._row_count, self._entries = self._row_count + expression.size, entries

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

    def data_checksum(self) -> int:
        """A checksum of the numbers that can be changed in place."""
        limits = (
            side for _, rows in self.relaxed_rows.values() for side in (rows.lower, rows.upper)
        )
        return checksum(*(block.cost for block in self.blocks), *limits)

    def family_instance(self, threads: int, executor: Any) -> Any:
        """For a family whose rounds need no blocks: its `Instance`."""

    def family_as_read(self) -> AsRead | None:
        """For an imported MIP: its own rows, if they are all that the model holds."""
        return None

    def family_with_limit(self, moving: Flags, limit: float) -> Any:
        """A plain model of these blocks and rows, in which some sides of shape (2, rows) have this
        limit. A subclass's checks and searches are left behind, as they know the old one."""
        plain = BaseModel(
            self.sense, constant=self.constant, integer_objective=self.integer_objective
        )
        plain.blocks, plain.block_starts, plain.size = self.blocks, self.block_starts, self.size
        plain.lazy_masks, plain.separators = self.lazy_masks, self.separators
        for name, (group, rows) in self.relaxed_rows.items():
            sides = np.where(moving[:, group.span], limit, [rows.lower, rows.upper])
            plain.relaxed_rows[name] = group, Constraint(rows.expression, *sides)
        return plain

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

        The names are "dives", "tree", "cores", "recombine", "repair", "propagation", "consensus",
        "beliefs", "sub_mips", "master", "scenarios" and "highs". The first search gets most of the
        time, and a later one that is listed twice gets most of a second thread. With none listed,
        they are chosen to suit the blocks.
        """
        return ()


def _unused(model: BaseModel, name: str) -> str:
    if name in model.relaxed_rows or name in model.separators:
        raise InputError(f"rows named {name!r} have been relaxed already")
    return name


def check_rows(model: BaseModel, x: Floats, first: int) -> None:
    """Refuse a vector that breaks one of the groups of rows from the `first` on."""
    for group, rows in list(model.relaxed_rows.values())[first:]:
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
        for i in np.flatnonzero(tolerance.broken(point))[:1]:
            used = (matrix @ point)[i]
            excess = max(used - rows.upper[i], rows.lower[i] - used)
            raise InputError(f"row {group.label(i)} is broken by {excess:g}")
