"""Oracles as the solver calls them: from a kernel, in place, and without their fixed variables."""

import math
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import (
    FEW,
    Flags,
    Floats,
    Ints,
    dot,
    flat,
    floats,
    priced_costs,
    whole_number,
)
from lagrange_da.core.cached import cached_property
from lagrange_da.core.calls import Call, call_answer, run, through_python
from lagrange_da.core.errors import InputError
from lagrange_da.core.jit import helper
from lagrange_da.core.labels import (
    Aligner,
    Axes,
    Labels,
    arranged,
    as_keys,
    flattened,
    is_labelled,
    padded,
)
from lagrange_da.core.oracle import EMPTY, NO_ANSWER, UNBOUNDED, Answer, NoSolution, Oracle, Rows
from lagrange_da.core.restriction_calls import Restrictions
from lagrange_da.core.tolerance import NEAR
from lagrange_da.oracles.listed import Listed
from lagrange_da.oracles.penalised import Penalised, is_binary

# What `Native.solve` returns when it has written no solution.
IS_EMPTY = (-math.inf, 0.0)
IS_SILENT = (math.nan, 0.0)
IS_UNBOUNDED = (math.nan, -math.inf)

# What an oracle around another one takes over from it.
TRAITS = "linear", "trusted", "thread_safe", "integral", "effort", "combinable"


class Native(Oracle):
    """An `Oracle` that has `compact`, and either `kernel` or `solve`; the rest follows from those.

    It holds no state of a run, so it can serve several threads.
    """

    thread_safe = restrictable = linear = True
    trusted = True  # no code of the user's decides its answers
    separable = False  # each variable is chosen apart from all others
    integral = False  # its formulation describes the convex hull of its solutions
    combinable = True  # there is a way to tell whether a mix of its answers is a solution
    lists = False  # it has `listed`
    guesses_best = False  # even a guess of that begins with the best solution
    effort = 1.0
    _axes: Axes  # the labels of its data, if that has any

    def kernel(self) -> tuple[Any, tuple]:
        """A compiled `solve(data, costs, x)`, and its data."""
        return through_python, (id(self),)

    @cached_property
    def call(self) -> Call:
        """The kernel as other kernels can reach it."""
        return Call(*self.kernel())

    @property
    def restrictions(self) -> Restrictions | None:
        """With these, a tree over its blocks runs in compiled code."""
        return None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "call"}

    def solve(self, costs: Floats, x: Floats) -> tuple[float, float]:
        """Write an answer into `x`, and return its shortfall and its extra cost.

        The shortfall is how far the answer's value may lie above the minimum: 0 if exact,
        infinite if nothing is proved. An infinite entry of `x` marks an unbounded direction.
        """
        return run(self.call.address, costs, x)

    def solve_each(self, costs: Floats, x: Floats) -> Floats | None:
        """As `solve`, but returns each block's extra cost at one of its variables; None if there
        is no answer."""
        extras = np.zeros(self.size)
        shortfall, extras[0] = self.solve(costs, x)
        return extras if shortfall >= 0 else None

    def listed(self, costs: Floats, below: float, limit: int, exact: bool) -> Listed | None:
        """As `columns`, but in any order, and maybe with a few too many; None if it cannot say."""
        shortfall, extra = IS_SILENT if self.size else self.solve(costs, np.zeros(0))
        count = int(shortfall == 0)
        known = count or shortfall == -math.inf
        return Listed(np.zeros((count, self.size)), np.full(count, extra)) if known else None

    def _best_columns(
        self, costs: ArrayLike, below: float = math.inf, limit: int = 10, exact: bool = True
    ) -> list[Any]:
        """Up to `limit` distinct solutions that cost less than `below`, the best first. Unless
        `exact`, they are a quick guess, which may miss some."""
        costs = priced_costs(in_order(self, self.size, costs, "costs"), self.size, infinite=True)
        oracle, costs = self.forbidding(costs, "costs")
        asked = floats(below, "below", (), infinite=True).item(), whole_number(limit, "limit", 1)
        if not is_native(self) or (found := oracle.listed(costs, *asked, bool(exact))) is None:
            raise InputError(f"this {type(self).__name__} cannot list its solutions")
        pairs = zip(*found.best(costs, *asked), strict=True)
        return [Answer(x, extra_cost=float(extra)) if extra else x for x, extra in pairs]

    def paired(self, i: int, j: int, together: bool) -> "Native | None":
        """As `pair`; None without that."""
        return None

    def accept_combination(self, x: Floats, extra: float) -> None:
        """Accept from now on this mix of answers, as a `convex` oracle has promised."""

    def compact(self, lower: Floats, upper: Floats) -> "Native":
        """The oracle for the variables with `lower < upper`, once `tighten` has accepted these."""
        raise NotImplementedError

    def narrowed(self, lower: Floats, upper: Floats) -> "Native | None":
        """`tighten`, and then `compact` unless no solution is left."""
        return self.compact(lower, upper) if self.tighten(lower, upper) else None

    def openings(self) -> Flags | bool:
        """Per variable, whether it begins a piece that is chosen apart from all others."""
        return False

    def piece(self, columns: Ints) -> "Native":
        """The oracle for some of those pieces, whose variables these are."""
        raise NotImplementedError

    def domain(self) -> tuple[Floats, Floats, Flags]:
        """Each variable's lower bound, upper bound and integrality."""
        return np.zeros(self.size), np.ones(self.size), np.ones(self.size, bool)

    @property
    def kind(self) -> Hashable:
        """Equal for the oracles that `batch` can join, wherever they stand; otherwise None."""
        return None

    @property
    def author(self) -> Any:
        """Equal for the oracles whose answers the same code decides."""
        return type(self)

    @property
    def work(self) -> float:
        """The rough cost of a call, in the unit in which searches count their work."""
        return self.effort * self.size

    def contains(self, x: Floats) -> Answer | None:
        return Answer(x) if _in_domain(x, *self.domain()) and self.holds(x) else None

    def holds(self, x: Floats) -> bool:
        """Whether a point of the domain is a solution."""
        return self.tighten(x.copy(), x.copy())

    def minimize(self, costs: ArrayLike) -> Floats | Answer | NoSolution:
        """The solution that minimises `costs @ x`, as a flat vector of length `size`."""
        costs = in_order(self, self.size, costs, "costs")
        oracle, vector = self.forbidding(priced_costs(costs, self.size, infinite=True), "costs")
        x = np.zeros(self.size)
        shortfall, extra = oracle.solve(vector, x)
        if shortfall == -math.inf:
            return EMPTY
        if extra == -math.inf or np.isinf(x).any():
            return UNBOUNDED
        if math.isnan(shortfall):
            return NO_ANSWER
        if shortfall == 0 and extra == 0:
            return x
        return Answer(x, float(vector @ x) + extra - shortfall, extra, exact=shortfall == 0)

    def forbidding(self, costs: Floats, name: str, sign: int = 1) -> tuple["Native", Floats]:
        """The oracle that keeps the variables of infinite cost at zero, and the costs left."""
        barred = np.isinf(costs)
        if not barred.any():
            return self, costs
        for j in np.flatnonzero(costs == -np.inf)[:1]:
            raise InputError(
                f"{name}[{j}] is {-sign * np.inf}; only {sign * np.inf} may be given, to forbid it"
            )
        lower, upper, _ = self.domain()
        rest = np.where(barred, 0.0, costs)
        if not (lower[barred].any() or upper[barred].any()):
            return self, rest
        if not self.restrictable:
            raise InputError(
                f"{name}[{barred.argmax()}] is infinite, which forbids that variable, but the "
                "oracle has no `restrict` to keep it at zero. Add one, or give a large finite cost."
            )
        return Restricted(self, np.where(barred, 0, lower), np.where(barred, 0, upper)), rest

    def restrict(self, lower: ArrayLike, upper: ArrayLike) -> Any:
        """The same oracle for the solutions with `lower <= x <= upper`."""
        lower, upper = (
            in_order(self, self.size, lower, "lower"),
            in_order(self, self.size, upper, "upper"),
        )
        if is_native(self):
            return Restricted(self, lower, upper)
        if not is_binary(*self.domain()):
            raise InputError(f"{type(self).__name__} has its own `minimize`, but no `restrict`")
        return Penalised(self, lower, upper)

    def for_run(self) -> "Native":
        """This oracle, without what earlier runs have learnt of the user's code."""
        return self

    def probe(self, costs: Floats, last: bool) -> None:
        """Make sure that the user's code minimises: after the first round, and before a verdict."""


def _in_domain(x: Floats, lower: Floats, upper: Floats, integer: Flags) -> bool:
    inside = not ((x < lower - NEAR).any() or (x > upper + NEAR).any())
    return inside and bool((x == np.rint(x))[integer].all())


def labels_of(oracle: Any, size: int) -> Labels | None:
    """Those of an oracle's variables as a vector: its keys, or else those of its data."""
    keys = as_keys(getattr(oracle, "keys", None), size)
    return keys or flattened(getattr(oracle, "shape", (size,)), getattr(oracle, "_axes", ()))


def in_order(oracle: Any, size: int, values: Any, name: str) -> Any:
    """Labelled `values` in the order of an oracle's variables."""
    if not is_labelled(values):
        return values
    return arranged(values, getattr(oracle, "_axes", None) or (labels_of(oracle, size),), name)


def aligned_domain(shape: tuple[int, ...], lower: Any, upper: Any, integer: Any) -> tuple:
    """The three in one order, and then the labels of that order if any has them."""
    aligned, axes = Aligner(), ["rows", "columns"][: 1 + (len(shape) > 1)]
    given = {"lower": lower, "upper": upper, "integer": integer}
    domain = [aligned(values, name, ", ".join(axes)) for name, values in given.items()]
    return *domain, aligned.labels and padded(tuple(map(aligned.labels.get, axes)), len(shape))


def is_native(oracle: Any) -> bool:
    """Whether an oracle is one of ours, and has not been given another `minimize`."""
    method: Any = getattr(oracle, "minimize", None)
    return getattr(method, "__func__", None) is Native.minimize and method.__self__ is oracle


def as_domain(
    size: int, lower: Any, upper: Any, integer: Any, name: str
) -> tuple[Floats, Floats, Flags]:
    """Checked bounds and integrality, from one value or one per variable. Never write to them."""
    if size <= FEW and {type(lower), type(upper), type(integer)} <= {int, float, bool}:
        return _small_domain(size, lower, upper, integer, name)  # Models may have very many.
    return _domain(size, lower, upper, integer, name)


def _domain(size: int, lower: Any, upper: Any, integer: Any, name: str) -> tuple[Any, Any, Any]:
    discrete = flat(integer, "integer", size) != 0
    low, high = flat(lower, "lower", size, infinite=True), flat(upper, "upper", size, infinite=True)
    low = np.where(discrete, np.ceil(low), low) + 0.0
    high = np.where(discrete, np.floor(high), high)
    for j in ((low > high) | (low == np.inf) | (high == -np.inf)).nonzero()[0]:
        raise InputError(f"variable {j} of {name} has no value in [{low[j]:g}, {high[j]:g}]")
    return low, high, discrete


_small_domain = lru_cache(256)(_domain)


def joined(oracles: Sequence[Native]) -> Native | None:
    """One oracle for several of one kind, some of which may be restricted."""
    entires = [each.entire if isinstance(each, Restricted) else each for each in oracles]
    joint = type(entires[0]).batch(entires)
    if joint is None or not any(isinstance(each, Restricted) for each in oracles):
        return joint
    lower, upper, _ = map(np.concatenate, zip(*(each.domain() for each in oracles), strict=True))
    return Restricted(joint, lower, upper)


class View(NamedTuple):
    """An oracle at `rest`, whose variable k adds `times[k]` to `fixed` at our `place[k]`."""

    rest: int
    place: Ints
    fixed: Floats
    times: Floats


@helper
def answer_in_view(view: View, costs: Floats, x: Floats) -> tuple[float, float]:
    if not view.rest:
        return -np.inf, 0.0
    inner_costs, inner_x = np.empty(len(view.place)), np.zeros(len(view.place))
    for k in range(len(view.place)):
        inner_costs[k] = costs[view.place[k]] * view.times[k]
    outcome = call_answer(view.rest, inner_costs, inner_x)
    for j in range(len(x)):
        x[j] = view.fixed[j]
    for k in range(len(view.place)):
        x[view.place[k]] += inner_x[k] * view.times[k]
    return outcome


class Restricted(Native):
    """An oracle within narrower bounds, still over all of its variables."""

    entire: Native

    def __init__(self, entire: Native, lower: ArrayLike, upper: ArrayLike) -> None:
        low, high, integer = entire.domain()
        self.size = entire.size
        self.entire = entire.entire if type(entire) is Restricted else entire
        for trait in (*TRAITS, "separable", "guesses_best"):
            setattr(self, trait, getattr(entire, trait))
        low = np.maximum(low, flat(lower, "lower", self.size, infinite=True))
        high = np.minimum(high, flat(upper, "upper", self.size, infinite=True))
        low, high = np.where(integer, np.ceil(low), low), np.where(integer, np.floor(high), high)
        self._asked = low.copy(), high.copy()
        self._rest = entire.narrowed(low, high) if (low <= high).all() else None
        self._domain, self._free = (low, high, integer), np.flatnonzero(low < high)
        self._fixed = np.where(low < high, 0.0, low)

    def __reduce__(self) -> tuple:
        return type(self), (self.entire, *self._asked)

    def domain(self) -> tuple[Floats, Floats, Flags]:
        return self._domain[0].copy(), self._domain[1].copy(), self._domain[2]

    @property
    def kind(self) -> Hashable:
        return None if self._rest is None else self.entire.kind

    @property
    def author(self) -> Hashable:
        return self.entire.author

    def openings(self) -> Flags | bool:
        return self._rest is not None and self.entire.openings()

    def piece(self, columns: Ints) -> Native:
        return Restricted(self.entire.piece(columns), *(side[columns] for side in self._asked))

    def for_run(self) -> Native:
        entire = self.entire.for_run()
        return self if entire is self.entire else type(self)(entire, *self._asked)

    def probe(self, costs: Floats, last: bool) -> None:
        if self._rest is not None:
            self._rest.probe(costs[self._free], last)

    def kernel(self) -> tuple[Any, tuple]:
        rest = 0 if self._rest is None else self._rest.call.address
        return answer_in_view, View(rest, self._free, self._fixed, np.ones(len(self._free)))

    @property
    def lists(self) -> bool:  # type: ignore[override]
        return self.entire.lists

    def listed(self, costs: Floats, below: float, limit: int, exact: bool) -> Listed | None:
        if self._rest is None:
            return Listed(np.zeros((0, self.size)), np.zeros(0))
        found = self._rest.listed(costs[self._free], below - dot(costs, self._fixed), limit, exact)
        return found and found.placed(self._free, self._fixed)

    columns = Native._best_columns

    def paired(self, i: int, j: int, together: bool) -> Native | None:
        entire = self.entire.paired(i, j, together)
        return entire and Restricted(entire, *self._asked)

    def tighten(self, lower: Floats, upper: Floats) -> bool:
        return self._rest is not None and self.entire.tighten(lower, upper)

    def compact(self, lower: Floats, upper: Floats) -> Native:
        return self.entire.compact(lower, upper)

    def narrowed(self, lower: Floats, upper: Floats) -> Native | None:
        if self._rest is None:
            return None
        low, high = lower[self._free], upper[self._free]
        rest = self._rest.narrowed(low, high)
        lower[self._free], upper[self._free] = low, high
        return rest

    def rises(self, costs: Floats, x: Floats, limit: float = math.inf) -> Floats:
        rise = np.full(self.size, np.inf)
        if self._rest is not None:
            rise[self._free] = self._rest.rises(costs[self._free], x[self._free], limit)
        return np.minimum(rise, 1e100)

    def formulation(self) -> Rows | None:
        return None if self._rest is None else self.entire.formulation()

    def contains(self, x: Floats) -> Answer | None:
        lower, upper, _ = self._domain
        outside = (x < lower - NEAR).any() or (x > upper + NEAR).any()
        return None if outside or self._rest is None else self.entire.contains(x)
