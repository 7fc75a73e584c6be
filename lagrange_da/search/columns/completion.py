"""Completing a point: solving for the variables that are left once the integer ones are fixed.

Where every block has a formulation, HiGHS does that. Otherwise the blocks' answers are mixed by
column generation, and a block's own check has the last word on its mix.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import seconds_left
from lagrange_da.dual.node import Node, ascend
from lagrange_da.oracles.highs import MAX_PRESOLVED, HighsModel
from lagrange_da.problem.instance import BEYOND
from lagrange_da.problem.parts import Part
from lagrange_da.problem.program import Program
from lagrange_da.search.columns.generation import Smoothing, ask_blocks, generate
from lagrange_da.search.columns.leeway import Leeway, connected
from lagrange_da.search.columns.master import RestrictedMaster, Solved
from lagrange_da.search.columns.pool import Batch, Pool
from lagrange_da.search.work import Work


@dataclass(frozen=True)
class Settings:
    few_rows: int = 25  # with more, column generation crawls, so the surest rows are settled first:
    certain: float = 1e-4  # all those whose variables are so near to their bounds,
    share: float = 0.4  # or this share of them, as far as they are
    doubt: float = 0.3  # this near
    most_rows: int = 80  # with more, column generation is tried only if no more can be settled
    rounds: int = 40  # after each such step
    passes: int = 150  # of column generation, at most
    smoothing: float = 0.7  # the share of earlier prices in those that oracles are first asked
    raises: tuple = (1e2, 1e3)  # of the penalty, while the best mix needs slack
    nudges: tuple = (0.0, -1e-9, 1e-9)  # of a mix that float error has put just outside its block
    hopeless: int = 3  # completions in which no block could move, after which none is tried
    first_work: float = 1e7  # after which a completion is given up, lest it starve the rounds;
    more_work: float = 1.5  # the next may then take so many times more
    lure: float = 1e3  # times a block's costs, to hold its integer variables without `restrict`


SETTINGS = Settings()
Offer = Callable[[Program, Floats], bool]


def load(program: Program, **options: Any) -> HighsModel | None:
    """The program inside HiGHS, if its blocks can be written as rows."""
    rows = program.formulation()
    if rows is None:
        return None
    loaded = HighsModel(rows, program.lower, program.upper, program.integer, **options)
    return loaded.set_cost(program.cost)


def _better_mixed(program: Program) -> bool:
    """An LP too large to presolve takes HiGHS seconds, and is slow to load and to leave at the
    deadline. If few rows join its blocks, column generation solves it in short steps."""
    return (
        program.size > MAX_PRESOLVED
        and len(program.rows) <= SETTINGS.most_rows
        and program.group[-1] >= len(program.rows)
        and not program.integer.any()
        and all(part.oracle.combinable and part.oracle.restrictable for part in program.parts)
    )


def _without_fixed_blocks(program: Program) -> Program:
    """Blocks with no variable left need no formulation: all that they add is their own cost."""
    parts, constant, nothing = [], program.constant, np.zeros(0)
    for part in program.parts:
        shortfall, extra = (1, 0) if part.oracle.size else part.oracle.solve(nothing, nothing)
        if shortfall == 0:
            constant += part.copies * extra
        else:
            parts.append(part)
    return replace(program, parts=parts, constant=constant)


def _holding(program: Program, costs: Floats, base: Floats, loose: list[Part]) -> Floats:
    """Costs that keep these blocks' integer variables at the bounds where `base` has them."""
    for _, span, _ in loose:
        side = 1.0 * (base[span] == program.lower[span]) - (base[span] == program.upper[span])
        costs[span] += (
            SETTINGS.lure * (np.abs(costs[span]).sum() + 1) * side * program.integer[span]
        )
    return costs


def _master(program: Program, prices: Floats, base: Floats) -> RestrictedMaster:
    """Blocks with a formulation stand in it as written, with their integers as in `base`."""
    own = [part.oracle.formulation() for part in program.parts]
    pooled = np.repeat([rows is None for rows in own], [part.oracle.size for part in program.parts])
    stated = [rows for rows in own if rows is not None]
    master = RestrictedMaster(Pool.of_groups(program, pooled), prices, stated)
    held = base[master.written][master.integer]
    master.set_bounds(np.flatnonzero(master.integer), held, held)
    return master


def _withdraw(master: RestrictedMaster, block: int) -> bool:
    """Take away a block's moves or, once it has none, all answers but its first."""
    own = (master.pool.owner == block) & (master.upper[master.first :] > 0)
    moves = np.flatnonzero(own & master.pool.move)
    gone = moves if len(moves) else np.flatnonzero(own)[1:]
    master.set_bounds(master.first + gone, 0, 0)
    return len(gone) > 0


class Completer:
    """Solves programs that have nothing left to branch on, for one search.

    work: what that has cost since it was last set to zero.
    """

    def __init__(self) -> None:
        self.work = self._end = 0.0
        self._allowed = SETTINGS.first_work
        self._leeway: dict[int, Leeway] = {}
        self._failures = 0  # in a row, to move any block that has no `restrict`

    def written(self, program: Program, offer: Offer) -> float | None:
        """Offer the best solution and return a bound, if HiGHS is to be given the program."""
        rest = _without_fixed_blocks(program)
        if _better_mixed(rest) or (loaded := load(rest)) is None:
            return None
        x, bound, _ = loaded.run(seconds_left())
        self.work += loaded.work / 4
        if x is not None:
            offer(program, x.clip(program.lower, program.upper))
        return bound + rest.constant

    def may_combine(self, program: Program) -> bool:
        """Whether any of a program's blocks has solutions between its answers."""
        return any(
            oracle.combinable
            and (oracle.restrictable or self._failures < SETTINGS.hopeless)
            and not program.integer[span].all()
            for oracle, span, _ in program.parts
        )

    def mixed(self, top: Node, base: Floats, offer: Offer, cutoff: float) -> float:
        """Offer a good mix of answers, and return a bound.

        base: the solutions around which the blocks without `restrict` are moved.
        """
        self._end = self.work + self._allowed + SETTINGS.passes * top.program.work
        bound = self._mixed(top, base, offer, cutoff)
        if self.work >= self._end:
            self._allowed *= SETTINGS.more_work
        return bound

    def _mixed(self, top: Node, base: Floats, offer: Offer, cutoff: float) -> float:
        chain = [top]
        while len(chain[-1].program.rows) > SETTINGS.few_rows and seconds_left() > 0:
            if (node := self._narrowed(chain[-1], cutoff)) is None:
                break
            if node.bound > cutoff:
                return top.bound
            chain.append(node)
        for node in reversed(chain):
            if node is not chain[-1] and len(node.program.rows) > SETTINGS.most_rows:
                break
            bound, fitted = self._combine(
                node, base[top.program.places(node.program)], offer, cutoff
            )
            if node is top:
                return max(bound, top.bound)
            if fitted:
                break
        return top.bound

    def _narrowed(self, node: Node, cutoff: float) -> Node | None:
        """The node without the rows that its average meets with all their variables at bounds."""
        program, average = node.program, node.average
        lower, upper, matrix = program.lower, program.upper, program.sparse()
        nearest = np.where(average - lower <= upper - average, lower, upper)
        width = np.where(upper - lower < np.inf, upper - lower, np.abs(average).max() + 1e-9)
        away = np.where(program.restrictable, np.abs(average - nearest) / width, np.inf)
        used, (low, high, slack) = matrix @ np.where(away < np.inf, nearest, 0), program.limits
        doubt = np.where(np.maximum(used - high, low - used) > slack, np.inf, 0)
        np.maximum.at(doubt, matrix.indices, away.repeat(np.diff(matrix.indptr)))
        count = max(SETTINGS.share * len(doubt), (doubt <= SETTINGS.certain).sum())
        count = min(count, (doubt <= SETTINGS.doubt).sum(), len(doubt) - SETTINGS.few_rows)
        order, count = np.argsort(doubt, kind="stable"), int(count)
        while count:
            fixed = abs(matrix).T @ np.bincount(order[:count], minlength=len(doubt)) > 0
            rest = program.restrict(*(np.where(fixed, nearest, side) for side in (lower, upper)))
            if rest is not None and len(rest.rows) < len(doubt):
                child = ascend(
                    rest, node.prices_for(rest), 2 * node.radius, SETTINGS.rounds, cutoff
                )
                self.work += child.work
                return child
            count //= 2
        return None

    def _combine(self, node: Node, base: Floats, offer: Offer, cutoff: float) -> tuple[float, bool]:
        """A bound for the node's program, and whether its rows could be met."""
        program = node.program
        if not program.size:
            return node.bound, offer(program, base)
        if (bound := self.written(program, offer)) is not None:
            return bound, bound < math.inf
        master, bound = _master(program, node.prices, base), node.bound
        loose = [
            part
            for part in program.parts
            if part.oracle.size
            and not part.oracle.restrictable
            and master.pool.block[part.span.start] >= 0
        ]
        before = self.work
        if not self._seed(master, node, base, loose):
            return bound, False
        self._end += self.work - before
        prices, pricing = node.prices, partial(self._price, master, base, loose)
        for factor in (1, *SETTINGS.raises):
            master.set_penalty(factor * master.penalty)
            smoothing = Smoothing(prices, SETTINGS.smoothing)
            for work in generate(master, pricing, smoothing, SETTINGS.passes, work_left=self._left):
                self.work += work
            if (lp := master.solved) is None:
                break
            prices = lp.prices
            bound = max(bound, ascend(program, prices, 0.0, 1, math.inf).bound)
            if lp.fits:
                return bound, self._hand_in(master, loose, offer)
            if bound > cutoff or loose:
                break
            if factor > 1 and prices.any():  # The prices on the slack may prove that none fits.
                far = prices * (1e6 * BEYOND / np.abs(prices).max())
                if (bound := max(bound, ascend(program, far, 0.0, 1, math.inf).bound)) > cutoff:
                    break
        return bound, False

    def _left(self) -> float:
        return self._end - self.work

    def _seed(self, master: RestrictedMaster, node: Node, base: Floats, loose: list[Part]) -> bool:
        """Give each block a first answer, and its moves; False if a block has none."""
        pool = master.pool
        self.work += pool.program.work
        if (answer := ask_blocks(pool, node.costs)) is None:
            return False
        (x, extra), moves = answer, []
        for oracle, span, _ in loose:
            if seconds_left() <= 0:
                return False
            if (own := oracle.contains(base[span])) is None:
                base[span] = x[span]
                own = oracle.contains(x[span])
            if own is None or pool.block[span.start] != pool.block[span.stop - 1]:
                continue
            x[span], extra[pool.block[span.start]] = base[span], own.extra_cost
            if oracle.combinable and not oracle.convex:
                key = int(pool.program.group[span.start])
                if key not in self._leeway:
                    self._leeway[key] = Leeway(oracle, node.costs[span])
                found = self._leeway[key].moves(oracle, base[span], own.extra_cost)
                moves += [(span.start + j, *rest) for j, *rest in found]
                self.work += 3 * oracle.size * oracle.work
        master.add(pool.split(x, extra))
        if moves:
            index, length, more = np.array(moves).T
            index = index.astype(np.int64)
            master.add(Batch(pool.block[index], more, np.arange(len(index)), index, length), True)
        self._failures = 0 if moves else self._failures + bool(loose)
        return True

    def _price(
        self, master: RestrictedMaster, base: Floats, loose: list[Part], prices: Floats, lp: Solved
    ) -> Work:
        """A block without `restrict` takes only the answers that it can mix with `base`."""
        pool = master.pool
        answer = ask_blocks(pool, _holding(pool.program, master.costs_at(prices), base, loose))
        yield pool.program.work
        if answer is None:
            return False
        x, batch = answer[0], pool.split(*answer)
        wanted = master.improving(batch, lp, 1e-9)
        for oracle, span, _ in loose:
            own = pool.block[span]
            if wanted[own].any() and not (
                oracle.combinable and connected(oracle, base[span], x[span])
            ):
                wanted[own] = False
        if added := master.add(batch.only(wanted)):
            self._failures = 0
        return added

    def _hand_in(self, master: RestrictedMaster, loose: list[Part], offer: Offer) -> bool:
        """Offer the LP's point. A block that refuses its part of it is given less room."""
        program, block = master.pool.program, master.pool.block
        while True:
            if master.solved is None or not master.solved.fits:
                return False
            x, extra = master.point(master.solved)
            refusing = [
                int(block[span.start])
                for oracle, span, _ in loose
                if not oracle.convex and oracle.contains(x[span]) is None
            ]
            if not any([_withdraw(master, each) for each in refusing]):  # noqa: C419
                break
            master.solve()
        for oracle, span, _ in program.parts:
            if oracle.convex and oracle.size and block[span.start] >= 0:
                oracle.accept_combination(x[span], float(extra[np.unique(block[span])].sum()))
        inner = (block >= 0) & ~program.integer & (program.lower < x) & (x < program.upper)
        return any(
            offer(
                program,
                (x + nudge * inner * np.abs(x).clip(0, 1)).clip(program.lower, program.upper),
            )
            for nudge in SETTINGS.nudges
        )
