"""Random small problems end at the enumerated optimum, and enclose it at every round.

SOUNDNESS=100000 pytest -n 2 tests/search/test_soundness.py runs that many.
"""

import dataclasses
import json
import os
from unittest import mock

import extreme_models
import numpy as np
import pytest
import random_models

import lagrange_da as ld
from lagrange_da.search.choice import STRATEGIES
from lagrange_da.search.tree import branching

MODELS, CHUNKS = int(os.environ.get("SOUNDNESS", 320)), 7
AWKWARD = (1980, 2914, 5330, 11054)
AWKWARD_SEARCHES = (60696, 152258, 3003230)
AWKWARD_SEARCHES += (2006110, 3000000, 3010760, 3011880, 3012800)  # lazy sections
AWKWARD_SEARCHES += (3004110, 4013125, 5026080, 5027258)  # on the edge of what verify accepts
AWKWARD_SEARCHES += (200600031,)  # The master gives up, and the dives never end.
EXTREME = (-243384, -245649, -250214)  # a continuous variable beside a limit's last digits
EXTREME += (-219079, -249157)  # out of HiGHS's range; an objective that cancels
EXTREME += (-230363, -1410037)  # whole values of variables that count as continuous
EXTREME += (-1510152,)  # A dive's node takes in a lazy row.
EXTREME += (-8517412,)  # a knapsack whose costs of 1e15 nearly cancel
NAMES = ["dives", "beliefs", "tree", "cores", "recombine", "repair", "propagation", "consensus"]
NAMES += ["highs", "sub_mips", "master", "scenarios"]  # The seeds above rest on this order.
NAMES += [each.name for each in STRATEGIES if each.name not in NAMES]
RULES = (None, None, None, None, "restarted", "volume", "polyak", "subgradient")
ROUNDS, NODES = 70, 60  # for a problem on which no verdict is owed


def draw(seed, folder):
    """Negative seeds are those of the models with awkward numbers."""
    return extreme_models.draw(-seed) if seed < 0 else random_models.draw(seed, folder)


def list_searches(problem, seed):
    """Give half of the models a few searches at random, suited or not. Returns whether a tree is
    among them."""
    rng = np.random.default_rng([seed, 1])
    if seed in AWKWARD or rng.random() < 0.5:
        return True
    names = [
        *rng.choice(NAMES, rng.integers(1, 4)).tolist(),
        *["tree"] * (rng.random() < 0.7),
    ]
    problem.searches = lambda: names
    return "tree" in names


def has_had_enough(solver):
    return sum(each.nodes for each in solver.dual.verdicts.credit.values()) > NODES


def hold_to_the_truth(seed, folder):
    """Small trees are not compiled by themselves, so half of them are made to be."""
    tree = branching.SETTINGS
    if seed // 7 % 2 and seed not in (*AWKWARD, *AWKWARD_SEARCHES, *EXTREME):
        tree = dataclasses.replace(tree, compiled_from=0, stretch=(1e4, 1e6)[seed // 14 % 2])
    with mock.patch.object(branching, "SETTINGS", tree):
        solve_and_check(seed, folder)


def solve_and_check(seed, folder):
    problem, optimum, noise, provable = draw(seed, folder)
    seed = abs(seed)
    sign, threads = (1 if problem.sense == "min" else -1), 1 + seed // 10 % 2
    rule = RULES[seed // 20 % len(RULES)]
    provable &= list_searches(problem, seed) and rule is None
    limits = {"max_rounds": 2000 if provable else ROUNDS}
    if seed % 3 == 0:  # Only against the clock do threads share a tree.
        limits = {"time_limit": 1000, "max_rounds": None if provable else ROUNDS}
    solver = ld.Solver(problem, seed=seed, threads=threads, rule=rule, **limits)
    while not solver.stop:
        solver.step()
        if not provable and has_had_enough(solver):
            solver.close()
    result = solver.result()
    truth = {np.inf: "infeasible", -np.inf: "unbounded"}.get(optimum, "optimal")
    undecided = () if provable else ("unknown", "feasible")
    assert result.status in (truth, *undecided), (result, optimum)
    slack = noise + 1e-9 * abs(optimum) if truth == "optimal" else 0
    for record in result.history:
        assert record.bound is None or sign * record.bound <= optimum + slack, (record, optimum)
        if record.objective is not None:
            assert truth != "infeasible" and sign * record.objective >= optimum - 1e3 * slack
    if result.status == "optimal":
        assert sign * result.objective == pytest.approx(optimum, rel=2e-6, abs=1e3 * noise)
    (folder / "run.json").write_text(json.dumps(result.to_dict(), allow_nan=False))
    loaded = ld.Result.load(folder / "run.json")
    assert (loaded.status, loaded.objective, loaded.bound) == (
        result.status,
        result.objective,
        result.bound,
    )
    report = ld.verify(problem, loaded)
    assert report.ok, str(report)


@pytest.mark.parametrize("chunk", range(CHUNKS))
def test_every_run_ends_at_the_truth(chunk, tmp_path):
    usual = *range(-MODELS // 2, MODELS // 2), *(random_models.SOFT + k for k in range(MODELS // 4))
    usual += tuple(random_models.DIAGRAMS + k for k in range(MODELS // 4))
    for seed in sorted({*usual, *AWKWARD, *AWKWARD_SEARCHES, *EXTREME}):
        if seed % CHUNKS == chunk:
            try:
                hold_to_the_truth(seed, tmp_path)
            except Exception as error:
                error.add_note(f"The seed is {seed}.")
                raise


@pytest.mark.parametrize("seed", EXTREME[:3])
def test_lazy_rows_get_the_same_room_as_others(seed, tmp_path, monkeypatch):
    relax = ld.Model.relax
    monkeypatch.setattr(
        ld.Model, "relax", lambda *given, lazy=False, **named: relax(*given, lazy=True, **named)
    )
    hold_to_the_truth(seed, tmp_path)
