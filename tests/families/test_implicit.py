"""A user's own problem whose variables are not written out, against enumeration."""

import itertools
import math

import numpy as np
import pytest

import lagrange_da as ld
from lagrange_da.families import Answer, Implicit, Pricer, run_rounds

UNITS, OPTIONS = 5, 3
EACH = np.arange(UNITS)
PLANS = np.array(list(itertools.product(range(OPTIONS), repeat=UNITS)))


class Plain(Pricer):
    integer_objective, largest = True, 1000

    def respond(self, prices):
        menu = self.problem
        priced = menu.sign * menu.value + np.tensordot(prices, menu.use, 1)
        pick = priced.argmin(axis=1)
        return Answer(pick, *menu.totals(pick), vector=np.eye(OPTIONS)[pick].ravel())


class Searching(Plain):
    thread_safe = True

    def heuristics(self):
        return [self.guess]

    def searches(self):
        return [self.everything]

    def guess(self, search):
        search.offer(search.average.reshape(UNITS, OPTIONS).argmax(axis=1))
        yield UNITS

    def everything(self, search):
        for plan in PLANS:
            search.offer(plan)
            yield UNITS
        search.prove(self.problem.sign * math.inf)


class Menu(Implicit):
    """One option for each unit, under an upper and a lower limit."""

    def __init__(self, seed, pricer=Searching):
        super().__init__("max" if seed % 2 else "min")
        rng, self.sign, self.pricer = np.random.default_rng(seed), (-1) ** seed, pricer
        self.value = rng.integers(-9, 30, (UNITS, OPTIONS))
        self.use = rng.integers(0, 9, (2, UNITS, OPTIONS))
        self.most, self.least = rng.integers(10, 26, 2)

    def totals(self, pick):
        return self.value[EACH, pick].sum(), self.use[:, EACH, pick].sum(axis=1)

    def check(self, solution):
        objective, (spend, reach) = self.totals(solution)
        if spend > self.most or reach < self.least:
            raise ld.InputError("a limit is broken")
        return objective

    def family_pricer(self, threads, executor):
        sides = {"lower": [-np.inf, self.least], "upper": [self.most, np.inf]}
        return self.pricer(self, **sides, name="limits", keys=["spend", "reach"])


class Written(Menu):
    def family_blocks(self):
        x = self.add_block(ld.Choice((UNITS, OPTIONS)), self.value).reshape(-1)
        used = self.use.reshape(2, -1) @ x
        self.relax(used.between([-np.inf, self.least], [self.most, np.inf]), name="limits")

    def decode(self, x):
        return x.reshape(UNITS, OPTIONS).argmax(axis=1)

    def encode(self, solution):
        return np.eye(OPTIONS)[solution].ravel()

    family_pricer = Menu.family_pricer


def optimum(menu, allowed=lambda plan: True):
    totals = (menu.totals(plan) for plan in PLANS if allowed(plan))
    values = [value for value, use in totals if use[0] <= menu.most and use[1] >= menu.least]
    return (min if menu.sense == "min" else max)(values, default=None)


@pytest.mark.parametrize("seed", range(16))
def test_it_is_solved_saved_verified_and_started_from(seed, tmp_path):
    menu, path = Menu(seed), tmp_path / "run.json"
    result = ld.solve(menu, save=path, threads=1 + seed % 3)
    assert result.objective == optimum(menu) and ld.verify(Menu(seed), path).ok
    assert result.status == ("infeasible" if result.objective is None else "optimal")
    again = ld.solve(Menu(seed, Plain), start=path, max_rounds=1)
    assert again.objective == result.objective and "blocks" not in vars(menu)
    if result.objective is not None:
        assert again.root_bound == pytest.approx(result.root_bound)
        assert result.multipliers["limits", "spend"] >= 0 >= result.multipliers["limits", "reach"]
        menu.value = menu.value + 1
        assert not ld.verify(menu, path).ok


@pytest.mark.parametrize("seed", range(6))
def test_without_searches_its_bounds_enclose_the_optimum(seed):
    menu = Menu(seed, Plain)
    result, best = ld.solve(menu, max_rounds=100), optimum(menu)
    if best is None:
        assert result.objective is None
        return
    assert menu.sign * result.bound <= menu.sign * best
    assert result.objective is None or menu.check(result.solution) == result.objective
    assert result.average().sum() == pytest.approx(UNITS)
    assert ld.respond(menu, result).solution.shape == (UNITS,)


@pytest.mark.parametrize("kind", ["heuristics", "searches"])
def test_one_kind_of_search_alone_is_enough_on_any_threads(kind):
    alone = type("Alone", (Plain,), {"thread_safe": True, kind: lambda self: [search]})

    def search(search):
        yield from Searching.everything(Plain(menu), search)

    menu = Menu(3, alone)
    for options in ({"threads": 1}, {"threads": 3}, {"threads": 2, "time_limit": 60}):
        result = ld.solve(menu, **options)
        assert (result.status, result.objective) == ("optimal", optimum(menu))


def test_added_rows_and_a_further_check_are_honoured_through_its_blocks():
    menu = Written(3)
    first = ld.solve(menu).solution[0]
    assert "blocks" not in vars(menu)
    best = optimum(menu, lambda plan: plan[0] != first)
    menu.relax(menu.blocks[0][0, first] <= 0)
    assert ld.solve(menu, threads=1).objective == best

    class Wary(Written):
        def check(self, solution):
            return super().check(solution)

    assert ld.solve(wary := Wary(3), threads=1).objective == optimum(wary)
    assert "blocks" in vars(wary)
    with pytest.raises(ld.InputError, match="family_blocks"):
        Menu(3).blocks  # noqa: B018


def test_a_pricer_may_steer_by_rounds_of_its_own():
    closed = []

    class Steering(Plain):
        def steer(self, rounds):
            inner = run_rounds(self.twin(), rounds.prices)
            rounds.steer(next(each for each in inner if each.converged).prices)
            yield
            for plan in PLANS:
                rounds.offer(plan, "plans")

        def twin(self):
            return Plain(self.problem, lower=self.lower, upper=self.upper)

        def close(self):
            closed.append(self)

    menu = Menu(3, Steering)
    result, slow = ld.solve(menu, max_rounds=2), ld.solve(Menu(3, Plain), bound_only=True)
    assert result.root_bound == pytest.approx(slow.root_bound, rel=1e-5)
    assert result.objective == optimum(menu) and len(closed) == 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (tuple, "must return an Answer"),
        (lambda a: a._replace(usage=1.0), "2 number"),
        (lambda a: a._replace(usage=[np.nan, 0]), "its usage"),
        (lambda a: a._replace(objective=a.objective + 0.5), "integer_objective"),
        (lambda a: a._replace(objective=a.objective - 1), "check of its solution"),
        (lambda a: a._replace(suboptimality=-1), "at least 0"),
    ],
)
def test_a_wrong_answer_is_caught(spoil, message):
    class Wrong(Plain):
        def respond(self, prices):
            return spoil(super().respond(prices))

    menu = Menu(3, Wrong)
    menu.most, menu.least = 99, 0
    with pytest.raises(ld.OracleError, match=message):
        ld.solve(menu, max_rounds=50)


def test_a_pricer_that_turns_the_prices_round_is_caught():
    class Turned(Plain):
        def respond(self, prices):
            return super().respond(-prices)

    with pytest.raises(ld.OracleError):
        ld.solve(Menu(3, Turned), max_rounds=100)


def test_what_is_missing_or_changed_is_named():
    class Changing(Plain):
        def changed(self, thorough):
            return True

    class Named(Plain):
        def searches(self):
            return ["tree"]

    turned = Menu(3)
    turned.sense = "min"
    for problem, message in [
        (Implicit(), "family_pricer"),
        (Menu(3, Pricer), "respond"),
        (Menu(3, Named), "functions of a Search"),
        (Menu(3, Changing), "changed during its run"),
        (turned, "`sense` was changed"),
    ]:
        with pytest.raises(ld.InputError, match=message):
            ld.solve(problem)
