"""Oracle calls that each rule needs to come near the dual optimum, from zero prices.

    python benchmarks/rules.py DATA_FOLDER [--rules A,B] [--variants plain,rows,costs] [--only A,B]

Every problem goes through `ld.Relaxation`. Polyak and volume are told the best published objective,
or else the dual optimum plus 1%. The subgradient method gets its best of several steps, and Polyak
the better of aiming at that target and 5% beyond it.
"""

import argparse
import math
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from duals import HOME, TRAINING, Dual, duals

import lagrange_da as ld

STEPS = (1e-1, 1e-2, 1, 1e-3, 10)  # c in c / sqrt(t), in units of |target| / |first violation|^2
MARGINS = (0, 0.05)  # by which Polyak aims beyond the target; the second is Beasley's
VARIANTS = ("plain", "rows", "costs")
BASELINES = ("subgradient", "polyak", "volume")
Run = tuple[str, str]  # a rule and a variant


class Goal(NamedTuple):
    """Shares of the dual optimum to come within, and the calls that "never" counts as."""

    levels: tuple[float, ...]
    never: int


SHIPPED, FURTHER = Goal((1e-3, 1e-4), 5000), Goal((1e-3,), 3000)


class Count(NamedTuple):
    """The calls to each level, and the milliseconds a round that were not the oracle's."""

    reached: list[int]
    ms: float


def calls(dual: Dual, rule: Any, variant: str, goal: Goal, limit: int) -> Count:
    """One run, of at most `limit` rounds."""
    unit = 1e6 if variant == "costs" else 1.0
    powers = np.random.default_rng(1).uniform(-6, 6, len(dual.lower))
    scale = 10**powers if variant == "rows" else 1.0
    reached, inside = [goal.never] * len(goal.levels), 0.0

    def oracle(prices: np.ndarray) -> ld.Relaxed:
        nonlocal inside
        began = time.perf_counter()
        objective, usage = dual.answer(prices * scale / unit)
        answer = ld.Relaxed(None, unit * objective, scale * usage)
        inside += time.perf_counter() - began
        return answer

    def watch(state: ld.State) -> bool:
        bound = state.bound / unit
        bound = np.ceil(bound - 1e-6) if dual.family == "gap" else bound
        for k, level in enumerate(goal.levels):
            if bound >= dual.optimum - level * abs(dual.optimum):
                reached[k] = min(reached[k], state.round)
        return reached[-1] < goal.never

    relaxed = ld.Relaxation(oracle, lower=dual.lower * scale, upper=dual.upper * scale)
    result = ld.solve(relaxed, rule=rule, max_rounds=limit, callback=watch, bound_only=True)
    return Count(reached, 1e3 * (result.seconds - inside) / result.rounds)


def tries(dual: Dual, rule: str) -> list[Any]:
    """The settings of a baseline, among which it gets its best."""
    target = dual.optimum + 0.01 * abs(dual.optimum) if dual.record is None else dual.record
    if rule == "volume":
        return [ld.Volume(target)]
    if rule == "polyak":
        return [ld.Polyak(target + margin * abs(target)) for margin in MARGINS]
    usage = dual.answer(np.zeros(len(dual.lower)))[1]
    violation = usage - np.clip(usage, dual.lower, dual.upper)
    unit = abs(target) / (violation @ violation)
    return [*(ld.Subgradient(c * unit, schedule="sqrt") for c in STEPS), ld.Subgradient()]


def count(dual: Dual, rule: str, variant: str, goal: Goal) -> Count:
    if rule not in BASELINES:
        calls(dual, rule, variant, goal, 20)  # loads the kernels
        return calls(dual, rule, variant, goal, goal.never)
    best = [goal.never] * len(goal.levels)  # Each level may have another winner.
    for each in tries(dual, rule):
        best = [*map(min, best, calls(dual, each, variant, goal, max(best)).reached)]
    return Count(best, math.nan)


def measure(folder: Path, runs: list[Run], goal: Goal, name: str) -> tuple[int, list[Count]]:
    """An instance's rows, and its count in each run."""
    dual = next(duals(folder, lambda each, _: each == name))
    return len(dual.lower), [count(dual, *run, goal) for run in runs]


def line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def summary(calls: np.ndarray, goal: Goal) -> str:
    """No mean can hold a run that never arrived, so those are counted in its place."""
    never = np.count_nonzero(calls >= goal.never)
    return f"{never} never" if never else f"{np.exp(np.log(calls).mean()):.0f}"


def table(names: list[str], results: Iterable, runs: list[Run], goal: Goal) -> None:
    timed = [k for k, run in enumerate(runs) if run[0] not in BASELINES and run[1] == "plain"]
    heads = [
        rule if variant == "plain" else f"{rule}, {variant} rescaled" for rule, variant in runs
    ]
    levels = " / ".join(f"{100 * level:g}%" for level in goal.levels)
    print(f"Calls to {levels}; never is over {goal.never}; ms a round outside the oracle.\n")
    line("instance", "rows", *heads, *(f"ms, {heads[k]}" for k in timed))
    print("|---" * (2 + len(runs) + len(timed)) + "|")
    found = {}
    for name, (rows, counts) in zip(names, results, strict=True):
        found[name] = [count.reached for count in counts]
        cells = [" / ".join(str(n) if n < goal.never else "never" for n in c) for c in found[name]]
        line(name, rows, *cells, *(f"{counts[k].ms:.2f}" for k in timed))
    training = [name for name in names if name in TRAINING]
    others = [name for name in names if name not in TRAINING]
    for label, group in (("all", names), ("training", training), ("others", others)):
        if group:
            by_run = np.transpose([found[name] for name in group], (1, 2, 0))
            cells = [" / ".join(summary(calls, goal) for calls in each) for each in by_run]
            line(f"geometric mean, {label} ({len(group)})", "", *cells, *[""] * len(timed))
    print()


def main() -> None:
    def words(text: str) -> list[str]:
        return [word for word in text.split(",") if word]

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rules", type=words, default=["dual-averaging", "bundle", *BASELINES])
    parser.add_argument("--variants", type=words, default="plain,rows", help="not for baselines")
    parser.add_argument("--only", type=words, default=[], help="names of instances or families")
    parser.add_argument("--jobs", type=int, default=1, help="processes; more than 1 skews the ms")
    given = parser.parse_args()
    families: dict[str, str] = {}
    list(duals(given.folder, lambda name, family: bool(families.update({name: family}))))
    unknown = {*given.only} - {*families, *families.values()} | {*given.variants} - {*VARIANTS}
    if unknown:
        parser.error(f"no such instance, family or variant: {', '.join(sorted(unknown))}")
    chosen = [name for name in families if not given.only or {name, families[name]} & {*given.only}]
    runs = [
        (rule, variant)
        for rule in given.rules
        for variant in (["plain"] if rule in BASELINES else given.variants)
    ]
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        for goal in (SHIPPED, FURTHER):
            if names := [name for name in chosen if (families[name] in HOME) == (goal is SHIPPED)]:
                each = partial(measure, given.folder, runs, goal)
                table(names, (pool.map if given.jobs > 1 else map)(each, names), runs, goal)


if __name__ == "__main__":
    main()
