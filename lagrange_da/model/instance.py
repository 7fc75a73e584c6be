"""A model made ready for one run: the flat problem, with the user's forms and checks."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import MAX_COST, Floats, Ints, floats, sign_of
from lagrange_da.core.counted import Counted, spelled
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.oracle import Rows
from lagrange_da.core.points import Solution
from lagrange_da.core.rows import RowGroup, count_of
from lagrange_da.core.tolerance import disagreement, size_of
from lagrange_da.model.constraint import Constraint
from lagrange_da.model.layout import Layout
from lagrange_da.model.model import BaseModel, has_own_form
from lagrange_da.model.revision import confirm_outdated, stated_objective, stated_rows
from lagrange_da.model.twins import twins
from lagrange_da.problem.flat import AsRead, FlatBlocks, FlatInstance
from lagrange_da.problem.instance import CHANGED
from lagrange_da.problem.slack import Slack


class ModelInstance(FlatInstance):
    """merged: identical blocks may become the copies of one. The run's vectors then have those
    side by side, and `visible` puts them back in the user's order."""

    _order: Ints | None = None  # for each entry of the run's vector, its place in the user's

    def __init__(
        self, model: BaseModel, threads: int = 1, executor: Any = None, merged: bool = False
    ) -> None:
        if not model.size:
            raise InputError("the model has no variables; add some with `add_block`")
        self.model, self.sign, self.imported = model, sign_of(model.sense), model.family_imported
        self._outline, self._checksum = self._present(), model.data_checksum()
        blocks, copies = model.blocks, [block.copies for block in model.blocks]
        if merged and not self.listed_searches() and (classes := twins(model)):
            blocks = [members[0] for members in classes]
            copies = [sum(block.copies for block in members) for members in classes]
            placed = (model.block_starts[block.token] for each in classes for block in each)
            self._order = np.concatenate([at + np.arange(b.size * b.copies) for at, b in placed])
        flat = FlatBlocks.of([b.oracle for b in blocks], copies, [b.name for b in blocks])
        blocks = [blocks[k] for k in flat.order]
        *starts, self.size = np.cumsum([0] + [block.size for block in blocks]).tolist()
        self._start_of = dict(zip((block.token for block in blocks), starts, strict=True))
        sides, penalty = self.stated() if model.family_penalties else (np.inf, None)
        soft = 0 if penalty is None else int((np.isfinite(sides) & np.isfinite(penalty)).sum())
        self.size += soft
        self.groups, rows, self._places_of_rows = self._relaxed()
        slack = None
        if penalty is not None and soft:
            slack = Slack(rows, penalty[:, self._places_of_rows], *flat.domain())
        super().__init__(
            flat,
            self.sign * np.concatenate([block.cost for block in blocks]) + 0.0,
            rows,
            constant=self.sign * model.constant,
            slack=slack,
            promised=bool(model.integer_objective),
            threads=threads,
            executor=executor,
        )

    def visible(self, vector: Any) -> Any:
        if (own := super().visible(vector)) is None or self._order is None:
            return own
        users = np.empty(len(self._order))
        users[self._order] = spelled(own)
        return users

    def in_run_order(self, vector: Floats) -> Floats:
        return vector if self._order is None else vector[self._order]

    def listed_searches(self) -> Sequence[Any]:
        return () if "searches" in self.model.family_outdated else self.model.searches()

    def as_read(self) -> AsRead | None:
        return self.model.family_as_read()

    @property
    def declared(self) -> Sequence[RowGroup]:
        return [group for group, _ in self.model.relaxed_rows.values()]

    def stated(self) -> tuple[Floats, Floats | None]:
        groups, nothing = stated_rows(self.model), np.zeros((2, 0))
        sides = np.hstack([nothing, *(each.sides for each in groups)])
        soft = self.model.family_penalties
        return sides, np.hstack([each.penalty for each in groups]) if soft else None

    def usage_of(self, solution: Solution) -> Floats:
        layout, x = Layout(self.model.blocks), self.visible(solution.x)
        groups = self.model.relaxed_rows.values()
        used = (np.ravel(layout.evaluate(rows.expression, x)) for _, rows in groups)
        return np.concatenate([np.zeros(0), *used])

    def row_sizes(self) -> Floats:
        matrix, lower, upper = self.stacked([rows for _, rows in self.model.relaxed_rows.values()])
        sizes = size_of(lower, upper)
        np.maximum.at(sizes, matrix.indices, np.abs(matrix.data))
        return sizes

    def identity(self, solution: Solution) -> Hashable:
        if self.imported:  # A variable that is held in digits may have several spellings.
            solution = solution._replace(x=self.with_slack(self.model.encode(solution.shown)))
        return super().identity(solution)

    def _relaxed(self) -> tuple[list[RowGroup], Rows, Any]:
        """The rows that are priced from the start, and their places among the declared ones."""
        matrix, *sides = self.stacked([rows for _, rows in self.model.relaxed_rows.values()])
        return [*self.declared], Rows(matrix, *np.array(sides)), slice(None)

    def stacked(self, constraints: Sequence[Constraint], layout: Any = sp.csc_array) -> Rows:
        """Rows over the variables of a point, in this kind of sparse matrix."""
        sides = [(each.lower, each.upper) for each in constraints] or [(np.zeros(0),) * 2]
        lower, upper = map(np.concatenate, zip(*sides, strict=True)) if sides[1:] else sides[0]
        shape, first = (len(lower), self.size), 0
        rows, columns, values = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)], [np.zeros(0)]
        for constraint in constraints:
            each = np.arange(first, first := first + len(constraint.lower), dtype=np.int32)
            terms = constraint.expression.coefficients
            for token, term in terms.items():
                if (start := self._start_of.get(token)) is None:  # Its twin stands for it.
                    continue
                alone = type(term) is layout and len(terms) == len(constraints) == 1
                # CSR rows are only ever sliced. A CSC matrix meets scipy's sorting in place.
                steady = alone and (term.format == "csr" or term.has_canonical_format)
                if steady and term.data.all():
                    indices = term.indices + start if start else term.indices  # It may be huge.
                    return Rows(layout((term.data, indices, term.indptr), shape), lower, upper)
                if term.format == "csr":  # as most are; converting takes long for a small block
                    row, column = each.repeat(term.indptr[1:] - term.indptr[:-1]), term.indices
                else:
                    term = term.tocoo()
                    row, column = each[term.row], term.col
                rows.append(row)
                columns.append(column.astype(np.int32, copy=False) + start)
                values.append(term.data)
        where = np.concatenate(rows), np.concatenate(columns)
        matrix = layout((np.concatenate(values), where), shape)
        matrix.eliminate_zeros()
        return Rows(matrix, lower, upper)

    def _present(self) -> tuple:
        model = self.model
        sizes = len(model.blocks), len(model.relaxed_rows), len(model.separators)
        return *sizes, model.sense, model.constant, model.integer_objective

    def confirm(self, thorough: bool) -> None:
        if self._present() != self._outline or (
            thorough and self.model.data_checksum() != self._checksum
        ):
            raise InputError(CHANGED)

    def direction(self) -> Any:
        """The ray in the user's form."""
        assert self.ray is not None
        return self.model.decode_direction(spelled(self.visible(self.on_first_copies(self.ray))))

    def initial_prices(self, seconds: float) -> Floats | None:
        if "initial_prices" in self.model.family_outdated:
            return None
        if (given := self.model.initial_prices(seconds)) is None:
            return None
        return floats(given, "the initial prices", (count_of(self.declared),), most=MAX_COST)

    def admit(self, offer: Any) -> Solution | None:
        lifted = self.slack and isinstance(offer, np.ndarray) and offer.shape == (self.length,)
        if lifted or (isinstance(offer, Counted) and self._order is None):
            return self.inspect(offer)
        return self.inspect(self.in_run_order(self.model.encode(spelled(offer))))

    def confirm_best(self, solution: Solution) -> None:
        confirm_outdated(self.model, solution.shown)

    def accepted(self, solution: Solution) -> Solution | None:
        shown, objective = self.visible(solution.x), solution.objective
        if has_own_form(self.model):
            shown = self.model.decode(spelled(shown))
        try:
            stated = stated_objective(self.model, shown)
        except InputError:
            return None
        self.hold_to_promise(objective, settled=True)
        paid = self.slack.cost @ self.summed(solution.x)[-self.slack.size :] if self.slack else 0.0
        meant = np.array([objective, objective - paid])  # A check need not know of penalties.
        if stated is not None and min(abs(self.sign * stated - meant)) > disagreement(
            solution.terms
        ):
            raise OracleError(
                f"the model's `check` gives the objective {stated:g}, "
                f"but its blocks' costs give {self.sign * objective:g}"
            )
        return solution._replace(shown=shown, data=self._in_users_places(solution))

    def _in_users_places(self, solution: Solution) -> dict[int, Any]:
        """The payloads, by where the copies that they belong to start in the user's vector."""
        if self._order is None or not solution.data:
            return solution.data
        return {
            int(self._order[place + k * oracle.size]): solution.data[place]
            for oracle, _, count, place in self._answers_in(solution.x)
            for k in range(count * (place in solution.data))
        }
