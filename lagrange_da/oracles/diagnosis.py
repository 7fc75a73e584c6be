"""Trying an oracle on costs and bounds of our own, and setting its replies against each other."""

import contextlib
import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats, whole_number
from lagrange_da.core.deadline import overdue
from lagrange_da.core.errors import CAUSES, OracleError
from lagrange_da.core.jit import now
from lagrange_da.core.tolerance import NEAR, RowTolerance, disagreement
from lagrange_da.oracles.checked import Checked, as_native
from lagrange_da.oracles.listed import Listed
from lagrange_da.oracles.native import Native

ENUMERATED = 1024  # points of a domain, up to which each is put to the oracle's own check
CHECKED = 40  # answers that are put to that check otherwise
RISES = 4  # answers whose rises are tested, by forcing at most
FORCED = 12  # this many variables away from each
LISTS = 24  # questions that are also put to `columns`, and to a `pair`,
LIMITS = 3, 60  # with these limits in turn
FLOOR = 1e-3  # the size that random costs are taken to have at least, for what counts as a tie
# Trying the claims that a run rests on takes at most
SECONDS = 0.1, 0.08  # so long, or this share of the run's time,
TRIALS = 120  # and so many calls of each block,
NUMBERS = 1_000_000  # with so many numbers in their answers.
BLOCKS = 4  # At least so many blocks share that time.


class Trial(NamedTuple):
    """A question, and the least value that the reply claims: infinite for no solution."""

    costs: Floats
    lower: Floats
    upper: Floats
    least: float
    x: Floats | None = None
    extra: float = 0.0
    pair: tuple[int, int, bool] | None = None  # It was put to the oracle of this `pair`.
    listed: Listed | None = None  # It was put to `columns`, and the claim is of all but these.


class Claimant(NamedTuple):
    """A block of a run, its priced costs, and the size of the terms that each was summed from."""

    oracle: Native
    costs: Floats
    sizes: Floats
    name: str


def check_oracle(oracle: Any, *, trials: int = 200, seed: int = 0) -> None:
    """Try any oracle on random costs and bounds. An `OracleError` says what it gets wrong.

    Its answers must lie within the bounds, pass its own check, have the value that it states, and
    never beat each other; nor may they contradict its `rises`, `tighten`, `formulation`, `columns`
    or `pair`.
    Finding nothing proves nothing: a solution that it never gives nor accepts cannot be missed.
    """
    native, rng = as_native(oracle, "the block").for_run(), np.random.default_rng(seed)
    made: list[Trial] = []
    for turn in range(whole_number(trials, "trials", 1)):
        bounds = _bounds(native, made, rng) if native.restrictable and turn % 3 else None
        made.append(_ask(native, _costs(native.size, turn, rng), bounds))
    answers = [trial for trial in made if trial.x is not None]
    for trial in [each for each in answers if each.costs.any()][:RISES]:
        made += _test_rises(native, trial, rng)
    points = [(trial.x, trial.extra) for trial in made if trial.x is not None]
    fresh = Checked(oracle, "the block") if isinstance(native, Checked) else native
    if isinstance(oracle, Native):
        fresh = native.for_run()
    more = [
        each
        for trial in answers[:LISTS]
        for each in _others(native, trial, answers, rng, formal=True)
    ]
    made += more
    points += (given := [point for each in more for point in _points(each)])
    if native.restrictable or callable(getattr(type(oracle), "contains", None)):
        _test_own_check(fresh, answers)
        for x, _ in (each for each in given[: 10 * CHECKED] if fresh.contains(each[0]) is None):
            raise OracleError(f"its `columns` or `pair` gives {_text(x)}, which it refuses")
        points += _accepted(fresh) if native.restrictable else []
    if points:
        solutions, extras = map(np.array, zip(*points, strict=True))
        for trial in made:
            _test_claim(native, trial, solutions, extras)
        if (rows := native.formulation()) is not None:
            tolerance = RowTolerance(*rows, native.domain()[2])
            for x in (x for x in solutions if not tolerance.met(x)):
                raise OracleError(f"its formulation cuts off its own answer {_text(x)}")


def trial_seconds(run: float) -> float:
    """How long the claims of a run of so many seconds may be tried."""
    return max(SECONDS[0], SECONDS[1] * run)


def try_claims(
    claimants: Sequence[Claimant], narrowed: bool, end: float, rng: np.random.Generator
) -> None:
    """The tests of `check_oracle` at costs near a run's, block by block until `end`.

    One block of each kind of oracle comes first.
    narrowed: the run may rest on answers within bounds too.
    """
    seen, turns = Counter[Hashable](), []
    for k in rng.permutation(len(claimants)):
        turns.append((seen[author := claimants[k].oracle.author], k))
        seen[author] += 1
    share = (end - now()) / max(min(len(claimants), BLOCKS), len(seen), 1)
    for earlier, k in sorted(turns, key=lambda turn: turn[0]):
        if (earlier and now() > end) or overdue():
            return
        try:
            _try_near(claimants[k], narrowed, now() + share, rng)
        except OracleError as error:
            name = claimants[k].name
            raise OracleError(f"the oracle of {name} is not exact: {error} {CAUSES}") from None


def _try_near(claimant: Claimant, narrowed: bool, end: float, rng: np.random.Generator) -> None:
    native, costs, floor = claimant.oracle.for_run(), claimant.costs, claimant.sizes.sum()
    if isinstance(native, Checked) and native.ours:
        return
    most, made = max(min(TRIALS, NUMBERS // max(native.size, 1)), 3), list[Trial]()
    narrowed &= native.restrictable
    for turn in range(most):
        tried = _varied(costs, made[0].x, rng) if made else costs
        with contextlib.suppress(OracleError):  # It need not cope with what the run never asked.
            made.append(
                _ask(native, tried, _bounds(native, made, rng) if narrowed and turn % 2 else None)
            )
        if not made or made[0].least == -math.inf or overdue() or (turn and now() > end):
            break
    else:
        made += _test_rises(native, made[0], rng, floor) if narrowed else []
    answers = [trial for trial in made if trial.x is not None]
    for trial in answers[: LISTS // 4] if narrowed else ():
        if trial is answers[0] or now() < end:
            made += _others(native, trial, answers, rng)
    points = [point for trial in made for point in _points(trial)]
    if isinstance(claimant.oracle, Checked):
        points += [(np.asarray(a.x), a.extra_cost) for a in claimant.oracle.answers[-most:]]
    if points:
        solutions, extras = map(np.array, zip(*points, strict=True))
        for trial in made:
            _test_claim(native, trial, solutions, extras, floor)


def _varied(costs: Floats, x: Floats | None, rng: np.random.Generator) -> Floats:
    """Costs of the same signs: all a little changed, or a few so much as to turn their variable."""
    if x is None or rng.random() < 0.6:
        return costs * np.exp(10 ** rng.uniform(-2.5, 0) * rng.normal(size=len(costs)))
    factor, pool = np.ones(len(costs)), np.flatnonzero((x != 0) == (rng.random() < 0.5))
    for j in rng.choice(pool, rng.integers(1, 3)) if len(pool) else ():
        factor[j] = (10 ** rng.uniform(0, 1.5)) ** (1 if (x[j] > 0) == (costs[j] > 0) else -1)
    return costs * factor


def _text(vector: Floats) -> str:
    return np.array2string(vector + 0.0, threshold=24, precision=6, max_line_width=10**6)


def _question(native: Native, costs: Floats, lower: Floats, upper: Floats) -> str:
    low, high, _ = native.domain()
    narrowed = (lower != low).any() or (upper != high).any()
    bounds = f" with lower {_text(lower)} and upper {_text(upper)}" if narrowed else ""
    return f"at the costs {_text(costs)}{bounds}"


def _costs(size: int, turn: int, rng: np.random.Generator) -> Floats:
    """Of either sign or of one, whole with ties and zeros, and small or large."""
    if turn % 20 == 19:
        return np.zeros(size)
    if turn % 5 == 4:
        return rng.integers(-4, 3, size).astype(float)
    shift = rng.choice([0.0, -1.0, -3.0, 1.0, 3.0], p=[0.3, 0.3, 0.25, 0.1, 0.05])
    return (rng.normal(size=size) + shift) * rng.choice([0.01, 1.0, 10.0, 1e3])


def _bounds(native: Native, made: list[Trial], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Fix some variables as in an earlier answer, and a few anyhow."""
    lower, upper, integer = native.domain()
    base = np.where(np.isfinite(lower), lower, np.minimum(upper, 0) - 3)
    anyhow = base + np.floor(rng.random(native.size) * (np.minimum(upper - base, 6) + 1))
    known = [trial.x for trial in made[-30:] if trial.x is not None]
    value = known[rng.integers(len(known))] if known else anyhow
    wild = integer & (rng.random(native.size) < rng.choice([0, 2 / max(native.size, 4), 0.5]))
    value, side = np.where(wild, anyhow, value), rng.random(native.size)
    held = wild | (integer & (rng.random(native.size) < rng.random()))
    return np.where(held & (side < 0.8), value, lower), np.where(held & (side > 0.2), value, upper)


def _ask(native: Native, costs: Floats, bounds: tuple[Floats, Floats] | None) -> Trial:
    lower, upper = bounds or native.domain()[:2]
    x = np.zeros(native.size)
    try:
        asked = native.restrict(lower, upper) if bounds else native
        shortfall, extra = asked.solve(costs.copy(), x)
    except Exception as error:
        said = error if isinstance(error, OracleError) else f"it raised {error!r}"
        raise OracleError(f"{_question(native, costs, lower, upper)}: {said}") from error
    if not shortfall >= 0 or not np.isfinite(x).all():
        return Trial(costs, lower, upper, math.inf if shortfall == -math.inf else -math.inf)
    return Trial(costs, lower, upper, float(costs @ x) + extra - shortfall, x, extra)


def _points(trial: Trial) -> list[tuple[Floats, float]]:
    if trial.listed is not None:
        return list(zip(*trial.listed, strict=True))
    return [] if trial.x is None else [(trial.x, trial.extra)]


def _others(
    native: Native,
    trial: Trial,
    answers: list[Trial],
    rng: np.random.Generator,
    formal: bool = False,
) -> Iterator[Trial]:
    """A trial's costs, put to `columns` and to a `pair`, as far as the oracle has those.

    formal: also test what no proof rests on, such as the columns' order.
    """
    costs, (lower, upper, integer) = trial.costs, native.domain()
    values = np.sort([costs @ each.x + each.extra for each in answers if each.x is not None])
    below = float(values[rng.integers(len(values))] + rng.choice([0.1, 2]) * np.abs(costs).mean())
    limit, exact = int(rng.choice(LIMITS)), rng.random() < 0.8
    if native.lists and (found := native.listed(costs, below, limit, exact)) is not None:
        values = found.x @ costs + found.extra
        said = f"at the costs {_text(costs)} its `columns`, below {below:.10g} and up to {limit},"
        if formal and len(np.unique(found.x, axis=0)) < len(values):
            raise OracleError(f"{said} gives a solution twice")
        noise = _noise(costs, found.x, found.extra)
        if formal and isinstance(native, Checked) and not isinstance(native.oracle, Native):
            if len(values) > limit or (values > below + noise).any():
                raise OracleError(f"{said} gives too many solutions, or one that costs more")
            if (np.diff(values) < -2 * noise[1:]).any():
                raise OracleError(f"{said} does not give the best first")
        full = min(np.sort(values)[limit - 1], below) if len(values) >= limit else below
        yield Trial(costs, lower, upper, full if exact else -math.inf, listed=found)
    binary = np.flatnonzero(integer & (lower == 0) & (upper == 1))
    if len(binary) > 1 and trial.x is not None:
        i, j = binary[np.argsort(-trial.x[binary] - 1.3 * rng.random(len(binary)))[:2]].tolist()
        pair = i, j, bool(trial.x[i] != trial.x[j] or rng.random() < 0.3)
        if (paired := native.paired(*pair)) is not None:
            reply = _ask(paired, costs, None)._replace(pair=pair)
            if reply.x is not None and not _keep(pair, reply.x):
                raise OracleError(f"its `pair{pair}` answers {_text(reply.x)}, which breaks that")
            yield reply


def _keep(pair: tuple[int, int, bool], x: Floats) -> Any:
    i, j, together = pair
    return x[..., i] == x[..., j] if together else x[..., i] + x[..., j] <= 1


def _noise(costs: Floats, x: Floats, extra: Any, floor: float = FLOOR) -> Any:
    return disagreement(np.maximum(np.abs(x), 1) @ np.abs(costs) + np.abs(extra) + floor)


def _test_claim(
    native: Native, trial: Trial, solutions: Floats, extras: Floats, floor: float = FLOOR
) -> None:
    """No solution within a trial's bounds may beat its reply, or be cut off by `tighten`."""
    inside = ((trial.lower <= solutions) & (solutions <= trial.upper)).all(axis=1)
    values = solutions @ trial.costs + extras
    inside &= trial.pair is None or _keep(trial.pair, solutions)
    if trial.listed is not None:
        listed = {(x + 0.0).tobytes() for x in trial.listed.x}
        inside &= np.array([(x + 0.0).tobytes() not in listed for x in solutions])
    better = inside & (values + _noise(trial.costs, solutions, extras, floor) < trial.least)
    if better.any():
        k = np.where(better, values, np.inf).argmin()
        claim = "there is no solution" if trial.x is None else f"{_text(trial.x)} is best"
        claim = claim if trial.listed is None else "no solution is missing from its `columns`"
        claim += "" if trial.pair is None else f" in its `pair{trial.pair}`"
        raise OracleError(
            f"{_question(native, *trial[:3])} it says that {claim}, with the value "
            f"{trial.least:.10g}. But its own solution {_text(solutions[k])} has {values[k]:.10g}. "
            "An oracle must minimise exactly, at costs of any sign and within any bounds."
        )
    lower, upper = trial.lower.copy(), trial.upper.copy()
    if inside.any() and native.restrictable and native.tighten(lower, upper):
        lost = ((solutions < lower - NEAR) | (solutions > upper + NEAR)).any(axis=1)
        for x in solutions[inside & lost][:1]:
            raise OracleError(f"its `tighten` cuts off its own solution {_text(x)}")


def _test_own_check(native: Native, answers: list[Trial]) -> None:
    for trial in answers[:CHECKED]:
        assert trial.x is not None
        verdict, said = native.contains(trial.x), f"{_question(native, *trial[:3])} it answers"
        if verdict is None:
            raise OracleError(
                f"{said} {_text(trial.x)}, but refuses that as a solution when asked about it "
                "alone, by `contains` or with `lower` and `upper` equal to it"
            )
        exact = trial.least >= trial.costs @ trial.x + trial.extra - _noise(trial.costs, trial.x, 0)
        differs = abs(verdict.extra_cost - trial.extra) > _noise(trial.costs, trial.x, trial.extra)
        if exact and differs:
            raise OracleError(
                f"{said} {_text(trial.x)} with a value of {trial.extra:.10g} above costs @ x, but "
                f"gives that solution the extra cost {verdict.extra_cost:.10g} when asked about it"
            )


def _accepted(native: Native) -> Iterator[tuple[Floats, float]]:
    """All solutions by the oracle's own check, if its domain is small."""
    lower, upper, integer = native.domain()
    if integer.all() and np.log(upper - lower + 1).sum() < math.log(ENUMERATED + 1):
        for steps in np.ndindex(*(upper - lower + 1).astype(int)):
            if (verdict := native.contains(lower + steps)) is not None:
                yield lower + steps, verdict.extra_cost


def _test_rises(
    native: Native, trial: Trial, rng: np.random.Generator, floor: float = FLOOR
) -> list[Trial]:
    """Force variables away from an answer. The trials are of use to the other tests too."""
    lower, upper, integer = native.domain()
    first, made = _ask(native, trial.costs, None), []
    if first.x is None or not native.restrictable:
        return [first]
    rise = native.rises(first.costs, first.x)
    for j in rng.permutation(np.flatnonzero(integer))[:FORCED]:
        for low, high in ((lower[j], first.x[j] - 1), (first.x[j] + 1, upper[j])):
            if low <= high:
                bounds = lower.copy(), upper.copy()
                bounds[0][j], bounds[1][j] = low, high
                made.append(forced := _ask(native, first.costs, bounds))
                if forced.x is None:
                    continue
                true = first.costs @ forced.x + forced.extra - first.least
                if rise[j] > max(true, 0) + _noise(first.costs, forced.x, forced.extra, floor):
                    raise OracleError(
                        f"{_question(native, *first[:3])} its `rises` gives {rise[j]:.10g} for "
                        f"variable {j}, but {_text(forced.x)} costs only {true:.10g} more"
                    )
    return [first, *made]
