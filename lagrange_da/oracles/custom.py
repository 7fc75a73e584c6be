"""A user's oracle as an engine: every reply is checked, and the optional parts are filled in."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Flags, Floats, dot, flat, floats, whole_number
from lagrange_da.core.engine import IS_EMPTY, IS_SILENT, IS_UNBOUNDED, TOLERANCE, Engine
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.oracle import EMPTY, UNBOUNDED, Answer, NoSolution

REMEMBERED = 2_000_000  # numbers, per block, in the answers that need no second check


def as_engine(oracle: Any, name: str) -> Engine:
    """The oracle itself if it is ready-made and unchanged, otherwise a checking wrapper."""
    if isinstance(oracle, Engine) and type(oracle).minimize is Engine.minimize:
        return oracle
    if not callable(getattr(oracle, "minimize", None)) or not hasattr(oracle, "size"):
        raise InputError(
            f"the oracle of {name} needs a `size` and a method `minimize(costs)`; "
            f"got {type(oracle).__name__}"
        )
    return Custom(oracle, name)


class Custom(Engine):
    """Wraps any object with `size` and `minimize`; with `bounds`, only its free variables show."""

    linear = False
    effort = 20.0

    def __init__(self, oracle: Any, name: str, bounds: tuple | None = None) -> None:
        self.oracle, self.name = oracle, name
        self._full = whole_number(oracle.size, f"the size of {name}")
        self.restrictable = bounds is not None or hasattr(oracle, "restrict")
        self.thread_safe = bool(getattr(oracle, "thread_safe", False))
        self._lower, self._upper, self._integer = bounds or self._declared_domain()
        self._free = self._lower < self._upper if bounds else np.ones(self._full, bool)
        self.size = int(self._free.sum())
        self._origin = self
        self._seen: dict[bytes, Answer] = {}

    def _declared_domain(self) -> tuple[Floats, Floats, Flags]:
        oracle, shape = self.oracle, (self._full,)
        if isinstance(oracle, Engine):
            return oracle.domain()
        if not self.restrictable and not any(hasattr(oracle, a) for a in ("upper", "integer")):
            return np.full(shape, -np.inf), np.full(shape, np.inf), np.zeros(shape, bool)
        lower, upper, integer = (
            flat(getattr(oracle, a, usual), f"{a} of {self.name}", self._full, infinite=True)
            for a, usual in (("lower", 0), ("upper", 1), ("integer", 1))
        )
        return lower, upper, integer != 0

    @classmethod
    def batch(cls, oracles: Sequence["Custom"]) -> Engine | None:
        inner = [each.oracle for each in oracles]
        if len(inner) < 2 or isinstance(inner[0], Engine) or not hasattr(inner[0], "batch"):
            return None
        name = f"the batch of {oracles[0].name} and others"
        joint = Custom(type(inner[0]).batch(inner), name)
        if joint.size != sum(each.size for each in oracles):
            raise OracleError(f"{name} has size {joint.size}, not the sum of its blocks' sizes")
        return joint

    def domain(self) -> tuple[Floats, Floats, Flags]:
        return self._lower[self._free], self._upper[self._free], self._integer[self._free]

    def _spread(self, values: Floats, others: Any) -> Floats:
        full = np.where(self._free, 0.0, others)
        full[self._free] = values
        return full

    def _ask(self, costs: Floats) -> tuple[Answer, float] | NoSolution | None:
        """The oracle's checked answer to costs on all of its variables, and its shortfall."""
        reply = self.oracle.minimize(costs.copy())
        if reply is None or isinstance(reply, NoSolution):
            return reply
        answer = reply if isinstance(reply, Answer) else Answer(reply, exact=True)
        try:
            x = floats(answer.x, "its answer")
            extra = floats(answer.extra_cost, "its extra_cost", ()).item()
            bound = -np.inf if answer.bound is None else float(answer.bound)
        except (ValueError, TypeError) as error:
            raise OracleError(f"the oracle of {self.name} failed: {error}") from None
        if x.size != self._full:
            raise OracleError(
                f"the oracle of {self.name} returned shape {x.shape}, but its size is {self._full}"
            )
        x = x.ravel()
        clean = np.clip(np.where(self._integer, np.rint(x), x), self._lower, self._upper)
        wrong = np.flatnonzero(np.abs(clean - x) > TOLERANCE)
        if wrong.size:
            j = wrong[0]
            raise OracleError(
                f"the oracle of {self.name} returned {x[j]:g} for variable {j}, which must be "
                f"{'whole and ' * bool(self._integer[j])}in [{self._lower[j]:g}, "
                f"{self._upper[j]:g}]. Does it ignore the bounds given to `restrict`, or lack "
                "the attributes `lower`, `upper` and `integer`?"
            )
        value = dot(costs, clean) + extra
        if not bound <= value + 1e-6 * (dot(np.abs(costs), np.abs(clean)) + abs(extra)) + 1e-9:
            raise OracleError(
                f"the oracle of {self.name} claims the bound {bound:g}, above the value "
                f"{value:g} of its own answer. A bound covers `costs @ x + extra_cost`, minimised."
            )
        checked = Answer(clean, extra_cost=extra, data=answer.data)
        self._origin.remember(checked)
        return checked, 0.0 if answer.exact else max(value - bound, 0.0)

    @property
    def latest(self) -> Answer | None:
        return next(reversed(self._seen.values()), None)

    def remember(self, answer: Answer) -> None:
        """Note an answer of the oracle, which then needs no second check."""
        key = (np.asarray(answer.x) + 0.0).tobytes()
        known = self._seen.pop(key, answer)
        self._seen[key] = known if known.extra_cost < answer.extra_cost else answer
        if len(self._seen) > max(REMEMBERED // max(self._full, 100), 10):
            del self._seen[next(iter(self._seen))]

    def solve(self, costs: Floats, x: Floats) -> tuple[float, float]:
        reply = self._ask(self._spread(costs, 0.0))
        if not isinstance(reply, tuple):
            return IS_EMPTY if reply is EMPTY else IS_UNBOUNDED if reply is UNBOUNDED else IS_SILENT
        x[:] = np.asarray(reply[0].x)[self._free]
        return reply[1], reply[0].extra_cost

    def compact(self, lower: Floats, upper: Floats) -> "Custom":
        low, high = self._spread(lower, self._lower), self._spread(upper, self._upper)
        origin = self._origin
        narrowed = origin.oracle.restrict(low.copy(), high.copy())
        if getattr(narrowed, "size", None) != self._full:
            raise OracleError(f"`restrict` of {self.name} must return an oracle of the same size")
        rest = Custom(narrowed, self.name, (low, high, self._integer))
        rest._origin = origin
        return rest

    def rises(self, costs: Floats, x: Floats, limit: float = math.inf) -> Floats:
        if not hasattr(self.oracle, "rises"):
            return np.zeros(self.size)
        rise = self.oracle.rises(self._spread(costs, 0.0), self._spread(x, self._lower), limit)
        return floats(rise, f"the rises of {self.name}", (self._full,), infinite=True)[self._free]

    def inspect(self, x: Floats) -> Answer | None:
        known = self._seen.get((x + 0.0).tobytes())
        if known is not None:
            return known
        if (x < self._lower).any() or (x > self._upper).any():
            return None
        if (x != np.rint(x))[self._integer].any():
            return None
        if hasattr(self.oracle, "contains"):
            verdict = self.oracle.contains(x.copy())
            if isinstance(verdict, Answer):
                extra = floats(verdict.extra_cost, f"the extra_cost of {self.name}", ()).item()
                return Answer(x, extra_cost=extra, data=verdict.data)
            return Answer(x) if verdict else None
        if self.restrictable:
            reply = self.compact(x, x)._ask(np.zeros(self._full))
        else:  # Costs that make this vector, if it is of zeros and ones, the only best answer.
            reply = self._ask(1e9 * (1 - 2 * (x > 0)))
        return reply[0] if isinstance(reply, tuple) and np.array_equal(reply[0].x, x) else None
