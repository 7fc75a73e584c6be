"""How far a solution of a block without `restrict` can move, as far as its own check tells."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import overdue
from lagrange_da.oracles.native import Native


@dataclass(frozen=True)
class Settings:
    widest: int = 1000  # variables in a block that is tried one variable at a time
    nudge: float = 1e-3  # of the way, which tells a path from a jump
    halvings: int = 12  # in finding where a path ends
    lure: float = 1e6  # times the largest cost, to draw out each variable's extremes


SETTINGS = Settings()


class Leeway:
    """One block's moves. What limited a variable once is tried first the next time."""

    def __init__(self, oracle: Native, costs: Floats) -> None:
        self._ends: list[Floats] = []
        self._reached: dict[tuple[int, int], float] = {}
        for sign in (1, -1) if oracle.size <= SETTINGS.widest else ():
            x, lure = np.zeros(oracle.size), SETTINGS.lure * (np.abs(costs).max() + 1)
            if oracle.solve(costs + sign * lure, x)[0] >= 0 and np.isfinite(x).all():
                self._ends.append(x)

    def moves(self, oracle: Native, x: Floats, extra: float) -> list[tuple[int, float, float]]:
        """Each continuous variable that can move alone: how far, and at what extra cost."""
        found, tried = list[tuple[int, float, float]](), x.copy()

        def extra_at(j: int, value: float) -> float | None:
            tried[j] = value
            answer, tried[j] = oracle.contains(tried), x[j]
            return None if answer is None else answer.extra_cost

        for side, ends in enumerate(self._ends):
            hint = None  # where the last variable stopped: its neighbours are often alike
            for j in np.flatnonzero((ends != x) & ~oracle.domain()[2]).tolist():
                if overdue():
                    return found
                way = ends[j] - x[j]
                if extra_at(j, x[j] + SETTINGS.nudge * way) is None:
                    continue
                reach = self._reached.get((side, j), x[j])
                if (reach - x[j]) * way <= 0 or (there := extra_at(j, reach)) is None:
                    hint = reach = _reach(partial(extra_at, j), x[j], ends[j], hint)
                    self._reached[side, j], there = reach, extra_at(j, reach)
                if there is not None:
                    found.append((j, reach - x[j], there - extra))
        return found


def _reach(extra_at: Callable, start: float, end: float, hint: float | None) -> float:
    """How far toward `end` the solutions go without a jump; they do go a nudge of the way."""
    nudge = SETTINGS.nudge * (end - start)
    near, far = start + nudge, end - nudge
    if extra_at(far) is not None:
        return end if extra_at(end) is not None else far
    between = hint is not None and (hint - near) * (far - hint) > 0
    if hint is not None and between and extra_at(hint) is not None:
        near = hint + nudge
        if extra_at(near) is None:
            return hint
    for _ in range(SETTINGS.halvings):
        half = (near + far) / 2
        near, far = (near, half) if extra_at(half) is None else (half, far)
    return near


def connected(oracle: Native, x: Floats, other: Floats) -> bool:
    """Whether the points between two of a block's solutions seem to be solutions too."""
    if (x != other)[oracle.domain()[2]].any():
        return False
    shares = SETTINGS.nudge, 1 - SETTINGS.nudge, 0.5
    return oracle.convex or all(oracle.contains(x + s * (other - x)) is not None for s in shares)
