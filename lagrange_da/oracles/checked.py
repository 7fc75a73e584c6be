"""A user's Python oracle as the solver calls it: replies are checked, and gaps filled in."""

import copy
import inspect
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import (
    MAX_VARIABLES,
    Flags,
    Floats,
    dot,
    flat,
    floats,
    whole_number,
    within_limit,
)
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.oracle import EMPTY, UNBOUNDED, Answer, NoSolution, Oracle, Rows
from lagrange_da.core.tolerance import NEAR, RESIDUE, disagreement
from lagrange_da.oracles.listed import Listed
from lagrange_da.oracles.native import (
    IS_EMPTY,
    IS_SILENT,
    IS_UNBOUNDED,
    Native,
    as_domain,
    in_order,
    is_native,
)
from lagrange_da.oracles.penalised import Penalised, inherited, is_binary
from lagrange_da.oracles.probing import Claim

REMEMBERED = 2_000_000  # numbers, per block, in the answers that need no second check
OVERHEAD = 500  # the work of any call into Python


def as_native(oracle: Any, name: str) -> Native:
    """The oracle itself if it is ready-made and unchanged, otherwise a checking wrapper."""
    if is_native(oracle):
        return oracle
    if not has(oracle, "minimize") or not hasattr(oracle, "size"):
        raise InputError(
            f"the oracle of {name} needs a `size` and a method `minimize(costs)`; "
            f"got {type(oracle).__name__}"
        )
    return Checked(oracle, name)


def has(oracle: Any, ability: str) -> bool:
    """Whether an oracle has a method that is not just `Oracle`'s placeholder."""
    method, placeholder = getattr(oracle, ability, None), getattr(Oracle, ability)
    function = getattr(method, "__func__", method)
    return callable(method) and function is not getattr(placeholder, "__func__", placeholder)


def _own(oracle: Any, ability: str) -> bool:
    """The same, unless it is a parent's that was written for another `minimize`."""
    plain = not isinstance(oracle, Oracle) and ability in ("tighten", "formulation")
    return not plain and has(oracle, ability) and not inherited(oracle, ability)


def _takes(oracle: Any, method: str, count: int) -> bool:
    """False for a method of this name that must mean something else."""
    return _binds(getattr(getattr(oracle, method), "__func__", None), count)


@lru_cache(256)
def _binds(function: Any, count: int) -> bool:
    try:
        return not inspect.isfunction(function) or bool(
            inspect.signature(function).bind(*range(count + 1))
        )
    except TypeError:
        return False


class Checked(Native):
    """Wraps any object with `size` and `minimize`. With `origin`, only the free variables show."""

    trusted = False

    def __init__(
        self, oracle: Any, name: str, bounds: tuple | None = None, origin: "Checked | None" = None
    ) -> None:
        self.oracle, self.name, self._parent = oracle, name, origin
        self._wider: Any = oracle  # the one that is asked for restrictions
        self._full = whole_number(oracle.size, f"the size of {name}")
        within_limit(self._full, MAX_VARIABLES, "variables")
        self.restrictable = origin.restrictable if origin else has(oracle, "restrict")
        self._lower, self._upper, self._integer = bounds or self._declared_domain()
        self._free: Any = np.flatnonzero(self._lower < self._upper) if bounds else slice(None)
        self.size = int((self._lower < self._upper).sum()) if bounds else self._full
        traits = origin or (
            oracle if isinstance(oracle, Oracle) and not isinstance(oracle, Native) else Oracle
        )
        self.thread_safe = bool(getattr(oracle, "thread_safe", False))
        self.linear, self.effort = traits.linear or _own(oracle, "formulation"), traits.effort
        self.convex = origin.convex if origin else getattr(oracle, "convex", False) is True
        self.combinable = self.restrictable or self.convex or has(self._origin.oracle, "contains")
        self._seen: dict[bytes, Answer] = {}
        self._combinations: dict[bytes, Answer] = {}  # that count on its promise, in any run
        self._costs: dict[bytes, Floats] = {}  # at which it gave these answers, in any run
        self._first: Claim | None = None
        self.ours = getattr(oracle.minimize, "__module__", "") == "lagrange_da.oracles.cp_sat"
        self._cleared = self.ours  # It has been seen to prefer the cheaper of two answers.
        self._penalised = not origin and self.restrictable and self._restrict_forgets()
        if self._penalised:
            self.restrictable = is_binary(self._lower, self._upper, self._integer)

    @property
    def _origin(self) -> "Checked":
        return self._parent or self

    @property
    def author(self) -> Any:
        return getattr(self.oracle.minimize, "__code__", type(self.oracle))

    @property
    def work(self) -> float:
        return self.effort * self.size + OVERHEAD

    def _restrict_forgets(self) -> bool:
        """Whether `restrict` is a parent's, and gives an oracle without this one's `minimize`."""
        if not inherited(self.oracle, "restrict"):
            return False
        if isinstance(self.oracle, Native):
            return True
        narrowed = self.oracle.restrict(self._lower.copy(), self._upper.copy())
        return type(narrowed) is not type(self.oracle) or "minimize" in vars(self.oracle)

    def for_run(self) -> "Checked":
        fresh = Checked(self.oracle, self.name)
        if fresh.size != self.size:
            raise InputError(f"the size of {self.name} has changed since it was added")
        fresh._costs, fresh._combinations = self._costs, self._combinations
        return fresh

    def _declared_domain(self) -> tuple[Floats, Floats, Flags]:
        oracle = self.oracle
        if isinstance(oracle, Native):
            return oracle.domain()
        if not hasattr(oracle, "upper") and not hasattr(oracle, "integer"):
            if not self.restrictable:
                return as_domain(self._full, -np.inf, np.inf, False, "a block")
            if not hasattr(oracle, "lower"):
                return as_domain(self._full, 0, 1, True, "a block")

        def declared(attribute: str, usual: int) -> Floats:
            name, given = f"{attribute} of {self.name}", getattr(oracle, attribute, usual)
            return flat(in_order(oracle, self._full, given, name), name, self._full, infinite=True)

        return declared("lower", 0), declared("upper", 1), declared("integer", 1) != 0

    @classmethod
    def batch(cls, oracles: Sequence["Checked"]) -> Native | None:
        inner = [each.oracle for each in oracles]
        if not all(_own(each, "batch") for each in inner):
            return None
        name = f"the batch of {oracles[0].name} and others"
        if (given := type(inner[0]).batch(inner)) is None:
            return None
        joint = Checked(given, name)
        if joint.size != sum(each.size for each in oracles):
            raise OracleError(f"{name} has size {joint.size}, not the sum of its blocks' sizes")
        domains = zip(*(each.domain() for each in oracles), strict=True)
        joint._lower, joint._upper, joint._integer = map(np.concatenate, domains)
        return joint

    def domain(self) -> tuple[Floats, Floats, Flags]:
        free = self._free
        return self._lower[free].copy(), self._upper[free].copy(), self._integer[free]

    def _spread(self, values: Floats, others: Any) -> Floats:
        full = np.empty(self._full)
        full[:], full[self._free] = others, values
        return full

    def _ask(self, costs: Floats) -> tuple[Answer, float] | NoSolution | None:
        """The oracle's checked answer to costs on all of its variables, and its shortfall."""
        reply = self.oracle.minimize(costs.copy())
        if reply is None or isinstance(reply, NoSolution):
            return reply
        answer = reply if isinstance(reply, Answer) else Answer(reply, exact=True)
        x, extra, bound = self._read(answer)
        value = dot(costs, x) + extra
        if not bound <= value and not (
            bound <= value + disagreement(dot(np.abs(costs), np.abs(x)) + abs(extra)) + RESIDUE
        ):
            raise OracleError(
                f"the oracle of {self.name} claims the bound {bound:g}, above the value "
                f"{value:g} of its own answer. A bound covers `costs @ x + extra_cost`, minimised."
            )
        checked, origin = Answer(x, extra_cost=extra, data=answer.data), self._origin
        shortfall = 0.0 if answer.exact else max(value - bound, 0.0)
        origin.remember(checked, costs)
        if origin._first is None and self is origin and costs.any():
            self._first = Claim(costs.copy(), x, value, value - shortfall)
        elif origin._first is not None and not origin._cleared:
            origin._cleared = origin._first.beats(x, extra, self.name) and self is origin
        return checked, shortfall

    def _read(self, answer: Answer) -> tuple[Floats, float, float]:
        """Its checked vector, extra cost and bound."""
        try:
            given = in_order(self.oracle, self._full, answer.x, "its answer")
            x = self._inside(floats(given, "its answer"))
            extra = answer.extra_cost and floats(answer.extra_cost, "its extra_cost", ()).item()
            bound = -np.inf if answer.bound is None else float(answer.bound)
        except (ValueError, TypeError) as error:
            raise OracleError(f"the oracle of {self.name} failed: {error}") from None
        if extra and self.linear:
            raise OracleError(f"the oracle of {self.name} is linear, but gave an extra cost")
        return x, extra, bound

    @property
    def lists(self) -> bool:  # type: ignore[override]
        return _own(self.oracle, "columns") and _takes(self.oracle, "columns", 4)

    def listed(self, costs: Floats, below: float, limit: int, exact: bool) -> Listed | None:
        if not self.lists:
            return super().listed(costs, below, limit, exact)
        reply = self.oracle.columns(self._spread(costs, 0.0), below, limit, exact)
        if reply is None or (isinstance(reply, NoSolution) and reply is not EMPTY):
            return None
        if not isinstance(reply := () if reply is EMPTY else reply, Iterable):
            raise OracleError(f"`columns` of {self.name} must return a list of solutions")
        found = []
        for each in reply:
            answer = each if isinstance(each, Answer) else Answer(each)
            x, extra, _ = self._read(answer)
            found.append(np.append(x[self._free], extra))
            if answer.data is not None or not self.restrictable:  # No other check would know it.
                self._origin.remember(Answer(x, extra_cost=extra, data=answer.data))
        table = np.array(found).reshape(len(found), self.size + 1)
        return Listed(np.ascontiguousarray(table[:, :-1]), table[:, -1])

    def paired(self, i: int, j: int, together: bool) -> "Checked | None":
        if not (_own(self.oracle, "pair") and _takes(self.oracle, "pair", 3)):
            return None
        narrowed = self.oracle.pair(int(i), int(j), bool(together))
        if getattr(narrowed, "size", None) != self._full:
            raise OracleError(f"`pair` of {self.name} must return an oracle of the same size")
        twin = copy.copy(self)
        twin.oracle = twin._wider = narrowed
        twin._parent = self._origin
        twin.restrictable = self.restrictable and has(narrowed, "restrict")
        return twin

    def _inside(self, x: Floats) -> Floats:
        """An answer, moved into the domain if that takes next to nothing."""
        if x.size != self._full:
            raise OracleError(
                f"the oracle of {self.name} returned shape {x.shape}, but its size is {self._full}"
            )
        x = x.ravel()
        clean = np.minimum(
            np.maximum(np.where(self._integer, np.rint(x), x), self._lower), self._upper
        )
        for j in (np.abs(clean - x) > NEAR).nonzero()[0]:
            raise OracleError(
                f"the oracle of {self.name} returned {x[j]:g} for variable {j}, which must be "
                f"{'whole and ' * bool(self._integer[j])}in [{self._lower[j]:g}, "
                f"{self._upper[j]:g}]. Does it ignore the bounds given to `restrict`, or lack "
                "the attributes `lower`, `upper` and `integer`?"
            )
        return clean + 0.0

    def probe(self, costs: Floats, last: bool) -> None:
        origin = self._origin
        compared_elsewhere = origin._first is None and len(origin._seen) > 1  # by a Dask worker
        if not last or origin._cleared or compared_elsewhere:
            return
        if origin._first is None:
            origin._ask(self._spread(costs, 0.0))
        if (first := origin._first) is None or first.least == -math.inf:
            return
        for tried in first.probes():
            try:
                reply = origin.oracle.minimize(tried)
                answer = reply if isinstance(reply, Answer) else Answer(reply)
                other, extra = flat(answer.x, "x", self._full), float(answer.extra_cost)
            except Exception:
                continue
            if first.beats(other, extra, self.name) or (other != first.x).any():
                origin._cleared = True
                return

    @property
    def latest(self) -> Answer | None:
        return next(reversed(self._seen.values()), None)

    @property
    def answers(self) -> list[Answer]:
        """Those that it is known to have given, the latest last."""
        return list(self._seen.copy().values())

    def remember(self, answer: Answer, costs: Floats | None = None) -> None:
        """Note an answer of the oracle, which then needs no second check."""
        key = np.asarray(answer.x).tobytes()
        known = self._seen.pop(key, answer)
        self._seen[key] = known if known.extra_cost < answer.extra_cost else answer
        if costs is not None and not self.restrictable:
            self._costs[key] = costs.copy()
        for memory in (self._seen, self._costs, self._combinations):
            if len(memory) > max(REMEMBERED // max(self._full, 100), 10):
                memory.pop(next(iter(memory)), None)

    def solve(self, costs: Floats, x: Floats) -> tuple[float, float]:
        reply = self._ask(self._spread(costs, 0.0))
        if not isinstance(reply, tuple):
            return IS_EMPTY if reply is EMPTY else IS_UNBOUNDED if reply is UNBOUNDED else IS_SILENT
        x[:] = np.asarray(reply[0].x)[self._free]
        return reply[1], reply[0].extra_cost

    def _bounds(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        return self._spread(lower, self._lower), self._spread(upper, self._upper)

    def tighten(self, lower: Floats, upper: Floats) -> bool:
        oracle = self._origin.oracle
        if not self.restrictable or not _own(oracle, "tighten"):
            return True
        low, high = self._bounds(lower, upper)
        possible = oracle.tighten(low, high)
        lower[:], upper[:] = np.maximum(lower, low[self._free]), np.minimum(upper, high[self._free])
        return possible is not False and possible is not np.False_ and bool((lower <= upper).all())

    def compact(self, lower: Floats, upper: Floats) -> "Checked":
        (low, high), origin = self._bounds(lower, upper), self._origin
        narrowed = self._wider
        if origin.restrictable and origin._penalised:
            narrowed = Penalised(narrowed, low, high)
        elif origin.restrictable:
            narrowed = narrowed.restrict(low.copy(), high.copy())
        if getattr(narrowed, "size", None) != self._full:
            raise OracleError(f"`restrict` of {self.name} must return an oracle of the same size")
        rest = Checked(narrowed, self.name, (low, high, self._integer), origin)
        rest._wider = self._wider
        return rest

    def rises(self, costs: Floats, x: Floats, limit: float = math.inf) -> Floats:
        if not _own(self.oracle, "rises"):
            return np.zeros(self.size)
        rise = self.oracle.rises(self._spread(costs, 0.0), self._spread(x, self._lower), limit)
        return floats(rise, f"the rises of {self.name}", (self._full,), infinite=True)[self._free]

    def formulation(self) -> Rows | None:
        oracle = self._origin.oracle
        if not _own(oracle, "formulation") or (given := oracle.formulation()) is None:
            return None
        matrix = sp.csr_array(given[0], dtype=float)
        if matrix.shape[1:] != (self._full,):
            raise OracleError(f"the formulation of {self.name} needs a column for each variable")
        used = matrix @ self._spread(np.zeros(self.size), self._lower)
        sides = (
            flat(side, "a row's limits", len(used), infinite=True) - used for side in given[1:]
        )
        return Rows(matrix[:, self._free], *sides)

    def accept_combination(self, x: Floats, extra: float) -> None:
        full = self._spread(x, self._lower) + 0.0
        if self._origin.contains(full) is None:
            self._origin._combinations[full.tobytes()] = Answer(full, extra_cost=extra)

    def contains(self, x: Floats) -> Answer | None:
        if self._parent is not None:
            return self._parent.contains(self._spread(x, self._lower))
        key = (x + 0.0).tobytes()
        if (known := self._seen.get(key) or self._combinations.get(key)) is not None:
            return known
        if (x < self._lower).any() or (x > self._upper).any():
            return None
        if (x != np.rint(x))[self._integer].any():
            return None
        if has(self.oracle, "contains"):
            verdict = self.oracle.contains(x.copy())
            if not verdict:
                return None
            # A parent's check knows nothing of what a subclass's `minimize` rules out.
            if _own(self.oracle, "contains") or not (self.restrictable or set(x) <= {0, 1}):
                if not isinstance(verdict, Answer):
                    return Answer(x)
                extra = floats(verdict.extra_cost, f"the extra_cost of {self.name}", ()).item()
                return Answer(x, extra_cost=extra, data=verdict.data)
        if self.restrictable:
            reply = self.compact(x, x)._ask(np.zeros(self._full))
        else:  # Costs at which it was given before, or that make zeros and ones the only best.
            reply = self._ask(self._costs.get(key, 1e9 * (1 - 2 * (x > 0))))
        return reply[0] if isinstance(reply, tuple) and np.array_equal(reply[0].x, x) else None
