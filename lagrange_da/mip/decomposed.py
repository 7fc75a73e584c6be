"""A MIP as a model: its relaxed rows, and a block for each component of the other rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import Flags, Floats, Ints, floats, is_whole, sign_of
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.core.oracle import Rows
from lagrange_da.core.text import listed
from lagrange_da.core.tolerance import LAST_DIGITS, NEAR, RESIDUE, allowance, exact_sum
from lagrange_da.formats.mip import MipArrays
from lagrange_da.mip.bounds import single_rows, with_rows_as_bounds
from lagrange_da.mip.detection import components, detect, lazy_rows
from lagrange_da.mip.fit import Fit
from lagrange_da.mip.implied import RowFit, finite_bounds, slack_bounds
from lagrange_da.mip.linking import Copied, with_copies
from lagrange_da.mip.own_oracles import Fits, Given, own_fits
from lagrange_da.mip.recognition import recognise
from lagrange_da.mip.revision import limits_of, revised_mip
from lagrange_da.model.expression import Expression
from lagrange_da.model.model import BaseModel, check_rows
from lagrange_da.model.revision import soften
from lagrange_da.model.stated import OPEN, Changes, Stated
from lagrange_da.model.written import Written, with_slack
from lagrange_da.oracles.row_diagram import Budget
from lagrange_da.problem.flat import AsRead

BOUND = -2  # in `row_block`, a row that became a bound; -1 is one in no block
LINKING = -2  # in `column_block`, a variable in several blocks; -1 is one in none


class Decomposed(BaseModel):
    """A solution is `{name: value}` for the nonzero variables; the relaxed rows are "linking".

    relaxed: per row of the MIP, whether it is priced; None has that detected.
    part: as in `Cut`. The rows that equate the copies of linking variables are "copies".
    oracles: the user's own for some blocks, each with the names of its variables.
    penalty: of shape (2, rows). Soft rows are relaxed, and `mip` then holds only the hard sides.
    """

    family_imported = True
    fixed: Mapping[str, float] = {}  # the source's variables that became constants, by name

    def __init__(
        self,
        mip: MipArrays,
        relaxed: Flags | None,
        part: Ints | None = None,
        oracles: Given | None = None,
        penalty: Floats | None = None,
    ) -> None:
        super().__init__(mip.sense, constant=mip.constant)
        self.sides = np.array([mip.row_lower, mip.row_upper])
        self.penalty = np.full_like(self.sides, np.inf) if penalty is None else penalty
        soft = np.isfinite(self.sides) & np.isfinite(self.penalty)
        hard, soft = np.where(soft, OPEN, self.sides), soft.any(axis=0)
        mip = mip._replace(row_lower=hard[0], row_upper=hard[1])
        self.mip, self._number = mip, {name: j for j, name in enumerate(mip.names)}
        self._fit = RowFit(mip)
        how = "detected" if relaxed is None else "as asked"
        if relaxed is None and (cut := detect(mip)) is not None:
            relaxed, part = cut
        if oracles and relaxed is None:
            raise InputError("no blocks were detected for the oracles; say which rows to relax")
        self._unsplit, self.cut, self.own_oracles = relaxed is None, (relaxed, part), oracles or ()
        if relaxed is None:
            relaxed = ~single_rows(mip.matrix)
            self.notes.append(
                "No useful decomposition was found, so HiGHS solves the whole model. "
                "All rows are relaxed for their prices, which prove no more than the LP does."
            )
        relaxed, part = relaxed | soft, part if part is None else np.where(soft, -1, part)
        bounded, spent = with_rows_as_bounds(self._fit.tightened(), ~relaxed)
        lower, upper = (
            finite_bounds(bounded) if mip.integer.any() else slack_bounds(bounded, ~relaxed)
        )
        copied = with_copies(bounded._replace(lower=lower, upper=upper), ~relaxed & ~spent, part)
        self._original, self._copies = copied.origin, np.bincount(copied.origin)
        row_block, column_block = components(copied.mip.matrix, ~copied.kept)
        self.row_block = np.where(spent, BOUND, row_block[: len(spent)])
        self.column_block = np.where(self._copies > 1, LINKING, column_block[: len(lower)])
        broken = (np.diff(mip.matrix.indptr) == 0) & ((mip.row_lower > 0) | (mip.row_upper < 0))
        self.linking_rows = np.flatnonzero(relaxed | broken)
        fits = own_fits(copied, bounded, row_block, column_block, oracles) if oracles else []
        self._build(copied, row_block, column_block, fits)
        self.own_groups, self.own_constant = len(self.relaxed_rows), self.constant
        if not self._unsplit:
            names = [mip.row_names[i] for i in self.linking_rows]
            some = f": {listed(names)}" if names else ""
            self.notes.insert(0, f"Relaxed {len(names)} of {len(relaxed)} rows ({how}){some}")
        if lazy := int(self.lazy_masks.get("linking", np.zeros(0)).sum()):
            self.notes.append(f"{lazy:,} rows of the file's lazy sections are priced once broken")
        if shared := self.linking_variables:
            self.notes.append(
                f"{len(shared)} linking variable{'s' * (len(shared) > 1)}, in "
                f"{self._copies[self._copies > 1].sum()} copies that relaxed rows hold equal: "
                f"{listed(shared)}"
            )

    def _build(self, copied: Copied, row_block: Ints, column_block: Ints, fits: Fits) -> None:
        """fits: those of the user's oracles."""
        mip, height = copied.mip, len(self.linking_rows)
        equalities, keys, shared = copied.equalities()
        linking = mip.matrix[self.linking_rows]
        linking = sp.csc_array(sp.vstack([linking, equalities]) if keys else linking)
        taken = np.zeros(len(mip.cost), bool)
        for _, (columns,) in fits:
            taken[columns] = True
        if fits:  # They may not say that they have no extra costs.
            integral = is_whole(np.append(self.mip.cost, self.constant))
            self.integer_objective = integral and bool(mip.integer[mip.cost != 0].all())
        fits += _fit_blocks(mip, linking, row_block, column_block, shared, taken)
        self._offset, terms, pieces, kinds = np.zeros(len(mip.cost)), {}, [], Counter[str]()
        for fit, members in sorted(fits, key=lambda each: type(each[0].oracle).__name__):
            first, spread = members[0], fit.matrix()
            named = first[(self._copies[self._original[first]] > 1).argmin()]
            name = f"the block of {mip.names[self._original[named]]}"
            cost = mip.cost[first] @ spread
            block = self.add_block(fit.oracle, cost, copies=len(members), name=name)
            terms[block.token] = linking[:, first] @ spread
            kinds[fit.kind] += len(members)
            for columns in members:
                self._offset[columns] = fit.offset
                pieces.append((columns, fit))
        self.kinds = kinds  # of the blocks' oracles, counted
        self._digits, self._remainders = _side_by_side(pieces, len(mip.cost))
        self.constant = exact_sum(mip.cost, self._offset, self.constant)
        self._relax_file_rows(
            {token: term[:height] for token, term in terms.items()} if keys else terms,
            linking[:height] if keys else linking,
        )
        if keys:
            ties = {token: tie for token, term in terms.items() if (tie := term[height:]).nnz}
            self.relax(Expression(ties, np.zeros(len(keys))) == 0, name="copies", keys=keys)
        if not self._unsplit:
            described = ", ".join(f"{count} x {kind}" for kind, count in kinds.items())
            twins = f"; {len(fits)} distinct" if len(fits) < kinds.total() else ""
            self.notes.append(f"Blocks: {described}{twins}")
            if kinds.total() == 1 and "MIP" in kinds:
                self.notes.append("The other rows do not fall apart: this is no useful split.")

    def _relax_file_rows(self, terms: dict[Any, Any], linking: Any) -> None:
        """A limit that the offsets use up but for rounding leaves zero, and not a trace below."""
        used, error = linking @ self._offset, allowance(abs(linking) @ np.abs(self._offset), True)
        lower, upper = (
            np.where(np.abs(limit - used) <= error, used, limit)
            for limit in self.sides[:, self.linking_rows]
        )
        keys = [self.mip.row_names[i] for i in self.linking_rows]
        rows, lazy = Expression(terms, used).between(lower, upper), lazy_rows(self.mip)
        self.relax(rows, name="linking", keys=keys, lazy=lazy[self.linking_rows])
        soften(self, "linking", self.penalty[:, self.linking_rows])

    def family_limits(self) -> list[Stated]:
        return limits_of(self)

    def family_revised(self, changes: Changes, costs: Any) -> Self:
        return revised_mip(self, changes, costs)

    def laid_out_like(self, other: "Decomposed") -> bool:
        """Whether the model's vector means the same in both."""
        shapes = ([(b.size, b.copies) for b in each.blocks] for each in (self, other))
        if next(shapes) != next(shapes) or not np.array_equal(self._offset, other._offset):
            return False
        return not (
            (self._digits != other._digits).nnz or (self._remainders != other._remainders).nnz
        )

    def family_mip(self) -> Written:
        """In the file's own variables and rows, unless some were added."""
        if len(self.relaxed_rows) > self.own_groups or any(map(callable, self.separators.values())):
            return super().family_mip()
        constant = self.mip.constant + self.constant - self.own_constant
        mip = self.mip._replace(row_lower=self.sides[0], row_upper=self.sides[1], constant=constant)
        # A row that became a bound goes with the block of its variable, or makes one.
        block, single = self.row_block.copy(), np.flatnonzero(self.row_block == BOUND)
        column = mip.matrix.indices[mip.matrix.indptr[single]]
        home = self.column_block[column]
        block[single] = np.where(
            home >= 0, home, self.column_block.max() + block.max() + 2 + column
        )
        return Written(
            with_slack(mip, self.penalty), block, lambda x: self._named(x[: len(self._number)])
        )

    def family_as_read(self) -> AsRead | None:
        if not self.as_read or not self.mip.integer.any():
            return None
        mip = self._fit.tightened()
        lower = np.where(mip.integer, np.ceil(mip.lower - RESIDUE), mip.lower)
        upper = np.where(mip.integer, np.floor(mip.upper + RESIDUE), mip.upper)

        def vector(x: Floats) -> Floats:
            x = np.where(mip.integer, np.rint(x), x).clip(lower, upper)
            return self.encode(dict(zip(mip.names, x.tolist(), strict=True)))

        rows = Rows(mip.matrix, mip.row_lower, mip.row_upper)
        return AsRead(rows, lower, upper, mip.integer, mip.cost, mip.constant, vector)

    def searches(self) -> Sequence[str]:
        return ("highs",) if self._unsplit else ()

    @property
    def split(self) -> bool:
        """Whether a decomposition was given or found."""
        return not self._unsplit

    @property
    def linking_variables(self) -> list[str]:
        return [self.mip.names[j] for j in np.flatnonzero(self._copies > 1)]

    @property
    def as_read(self) -> bool:
        """Whether no rows have been added to the file's, and none are soft."""
        return len(self.relaxed_rows) == self.own_groups and not (
            self.separators or self.family_penalties
        )

    def decode(self, x: Floats) -> dict[str, float]:
        values = self._offset + self._digits @ x
        if self._remainders.nnz:
            taken = self._remainders @ x
            values = np.where(np.abs(values - taken) <= 10 * LAST_DIGITS * taken, 0, values - taken)
        return self._named(values)

    def decode_direction(self, ray: Floats) -> dict[str, float]:
        return self._named(self._digits @ ray - self._remainders @ ray)

    def _named(self, values: Floats) -> dict[str, float]:
        """A linking variable is the mean of its copies, whose cost is then just theirs."""
        if len(values) > len(self._copies):
            apart = np.bincount(self._original, values - values[self._original])
            values = values[: len(apart)] + apart / self._copies
        return {self.mip.names[j]: float(values[j]) for j in np.flatnonzero(values)}

    def _values(self, solution: Any) -> Floats:
        if not isinstance(solution, Mapping):
            raise InputError("a solution of a MIP is a dict from names to values")
        for name in solution.keys() - self._number.keys():
            raise unknown("variable", name, self._number)
        values = np.zeros(len(self._number))
        values[[self._number[name] for name in solution]] = floats([*solution.values()], "solution")
        return values

    def _rounded(self, x: Floats) -> Floats:
        """With the integer variables whole where they nearly are."""
        return np.where(self.mip.integer & (np.abs(x - np.rint(x)) <= NEAR), np.rint(x), x)

    def encode(self, solution: Any) -> Floats:
        left = self._rounded(self._values(solution))[self._original] - self._offset
        digits, x = self._digits, np.zeros(self.size)
        places = np.diff(digits.indptr)
        x[digits.indices[digits.indptr[:-1][places == 1]]] = left[places == 1]
        for j in np.flatnonzero((places > 1) & (left != 0)):
            span = slice(*digits.indptr[j : j + 2])
            for value, k in sorted(zip(digits.data[span], digits.indices[span], strict=True))[::-1]:
                x[k] = value <= left[j]
                left[j] -= value * x[k]
            x[k] += left[j] / value  # A value that no digits make stays wrong, and is not repaired.
        return x

    def check(self, solution: Any) -> float:
        """The objective of a solution, from the file's own rows; an `InputError` if it is none."""
        mip, x = self.mip, self._rounded(self._values(solution))
        wrong = np.maximum(x - mip.upper, mip.lower - x) > NEAR
        for j in np.flatnonzero(wrong | (mip.integer & (x != np.rint(x))))[:1]:
            raise InputError(f"variable {mip.names[j]} cannot be {x[j]:g}")
        for i, excess in self._fit.broken(x):
            raise InputError(f"row {mip.row_names[i]} is broken by {excess:g}")
        first = 0 if "linking" in self.family_penalties else self.own_groups
        paid = 0.0 if self.as_read else check_rows(self, self.encode(solution), first)
        return exact_sum(mip.cost, x, mip.constant) + sign_of(self.sense) * paid


Imported = TypeVar("Imported", bound=Decomposed)


def _fit_blocks(
    mip: MipArrays, linking: Any, row_block: Ints, column_block: Ints, shared: Flags, taken: Flags
) -> Fits:
    """Each distinct block's oracle, and the columns of each of its copies."""
    count = column_block.max() + 1
    mixed = np.random.default_rng(0).random(linking.shape[0]) @ linking
    # In this order, the columns of identical blocks line up.
    by_column = np.lexsort((mip.upper, mip.lower, mip.cost, mixed, column_block))
    by_row = np.argsort(row_block, kind="stable")
    column_cuts = column_block[by_column].searchsorted(np.arange(count + 1))
    row_cuts = row_block[by_row].searchsorted(np.arange(count + 1))
    matrix = sp.csr_array(mip.matrix[by_row][:, by_column])
    traits, budget = (mip.lower, mip.upper, mip.integer, mip.cost, shared), Budget()
    distinct: dict[Any, tuple[Fit, list[Ints]]] = {}
    firsts: dict[tuple, Rows | frozenset] = {}
    for k in range(count):
        span, height = slice(*column_cuts[k : k + 2]), slice(*row_cuts[k : k + 2])
        columns, own = by_column[span], by_row[height]
        if taken[columns[0]]:
            continue
        part = matrix[height, span].sorted_indices()
        rows, links = Rows(part, mip.row_lower[own], mip.row_upper[own]), linking[:, columns]
        variables: list[Any] = [trait[columns] for trait in traits]
        arrays = *variables, links.indptr, links.indices, links.data
        outline = tuple(array.tobytes() for array in arrays)
        # Most blocks have no twin, so the first one's rows are not made a set until one comes.
        if (first := firsts.setdefault(outline, rows)) is not rows and type(first) is Rows:
            firsts[outline] = _as_set(first)
        own_set = None if first is rows else _as_set(rows)
        key = outline, None if own_set == firsts[outline] else own_set
        if key not in distinct:
            variables += [np.argsort(columns), budget]
            distinct[key] = recognise(rows, *variables), []
        distinct[key][1].append(columns)
    loose = np.flatnonzero((column_block < 0) & ~taken)
    if loose.size:
        nothing = Rows(sp.csr_array((0, loose.size)), np.zeros(0), np.zeros(0))
        variables = [trait[loose] for trait in traits]
        distinct[None] = recognise(nothing, *variables), [loose]
    return list(distinct.values())


def _side_by_side(pieces: list[tuple[Ints, Fit]], height: int) -> tuple[Any, Any]:
    """From the model's vector to the columns: its digits, and what it takes off the remainders."""
    row = np.concatenate([columns[fit.owner] for columns, fit in pieces])
    place_value = np.concatenate([fit.place_value for _, fit in pieces])
    remainders = [-1 if fit.remainder is None else own[fit.remainder] for own, fit in pieces]
    remainder = np.repeat(remainders, [len(fit.owner) for _, fit in pieces])
    takers, shape = np.flatnonzero(remainder >= 0), (height, len(row))
    taken = sp.csr_array((np.ones(len(takers)), (remainder[takers], takers)), shape)
    return sp.csr_array((place_value, (row, np.arange(len(row)))), shape), taken


def _as_set(rows: Rows) -> frozenset:
    matrix, lower, upper = rows
    pairs = np.column_stack([matrix.indices, matrix.data])
    data, cuts = pairs.tobytes(), (matrix.indptr.astype(int) * 2 * pairs.itemsize).tolist()
    entries = map(data.__getitem__, map(slice, cuts, cuts[1:]))
    return frozenset(zip(entries, lower.tolist(), upper.tolist(), strict=True))
