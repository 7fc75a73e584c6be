"""The problem that is checked is the problem as it stands, and no promise is taken on trust."""

import numpy as np
import pytest
from helpers import Listed, RestrictableListed, packings, subsets

import lagrange_da as ld
from lagrange_da import families

COST, HOURS = np.array([[1, 4, 6], [2, 3, 7]]), np.array([[5, 3, 1], [6, 4, 1]])


def project(oracles, cost=COST, **options):
    """One option of each of two tasks within six hours: 8 at the usual costs."""
    model = ld.Model(**options)
    x = [model.add_block(oracle, cost=row) for oracle, row in zip(oracles, cost, strict=True)]
    model.relax(HOURS[0] @ x[0] + HOURS[1] @ x[1] <= 6, name="hours")
    return model, x


def pick():
    return Listed(np.eye(3))


FAMILIES = {
    "gap": lambda: families.GeneralizedAssignment.generate(2, 6, "C"),
    "knapsack": lambda: families.MultidimensionalKnapsack.generate(8, 2),
    "assignment": lambda: families.ConstrainedAssignment.generate(3),
    "cover": lambda: families.SetCover.generate(5, 12, 3),
    "path": lambda: families.ConstrainedPath.generate(3, 3),
}


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_row_added_to_a_family_is_honoured_everywhere(kind, tmp_path):
    problem = FAMILIES[kind]()
    before = ld.solve(problem, threads=1)
    used = sum(before.value(block) @ block for block in problem.blocks)
    problem.relax(used <= before.value(used) - 1, name="another")
    with pytest.raises(ld.InputError, match="another"):
        problem.check(before.solution)
    assert not ld.verify(problem, before).ok
    with pytest.raises(ld.InputError, match="added"):
        problem.write(tmp_path / "problem.txt")
    after = ld.solve(problem, threads=1, start=before)
    assert after.status == "infeasible" or after.value(used) < before.value(used)
    with pytest.raises(ld.InputError, match="another block"):
        problem.add_block(ld.Box(1))


def test_a_familys_arrays_cannot_be_changed_behind_its_blocks():
    problem = FAMILIES["gap"]()
    problem.capacity[0] += 50
    with pytest.raises(ld.InputError, match="`capacity` was changed"):
        ld.solve(problem)


def test_a_path_that_a_subclass_refuses_hides_no_other():
    class Detour(families.ConstrainedPath):
        def check(self, solution):
            if 0 in solution:
                raise ld.InputError("arc 0 is closed")
            return super().check(solution)

    problem = Detour([0, 0, 1], [1, 1, 2], [1, 2, 1], [[1, 2, 1]], [9], 0, 2)
    result = ld.solve(problem, threads=1)
    assert (result.status, result.objective) == ("optimal", 3)


@pytest.mark.parametrize(
    "change",
    [
        lambda model, x: model.relax(x[0][0] <= 0),
        lambda model, x: model.add_block(ld.Box(1), -1),
        lambda model, x: setattr(model, "constant", 5),
        lambda model, x: x[0].cost.fill(0),
    ],
)
def test_a_change_during_a_run_is_an_error(change):
    model, x = project([pick(), pick()])
    with pytest.raises(ld.InputError, match="changed during its run"):
        ld.solve(model, callback=lambda state: state.round == 1 and change(model, x) and None)


def test_a_change_to_a_relaxations_limits_is_an_error():
    problem = ld.Relaxation(lambda p: ld.Relaxed(None, 1.0 * (p[0] > 1), [p[0] <= 1]), upper=[0.5])
    with pytest.raises(ld.InputError, match="changed during its run"):
        ld.solve(problem, callback=lambda state: problem.upper.fill(1))


def test_an_oracle_that_changed_between_runs_keeps_no_old_solution():
    oracles = [pick(), pick()]
    model, _ = project(oracles)
    before = ld.solve(model)
    oracles[0].points = oracles[0].points[1:]
    assert (before.objective, ld.solve(model, start=before).objective) == (8, 9)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("parent", ["ready-made", "own", "instance"])
def test_an_overriding_minimize_is_never_lost(seed, parent):
    rng = np.random.default_rng(seed)
    (weight, other), profit = rng.integers(2, 7, (2, 6)), rng.integers(3, 12, 6)
    profit[:2] += 9
    every = packings(weight, 14)
    apart = every[every[:, :2].sum(axis=1) <= 1]

    def minimize(costs):
        return apart[(apart @ costs).argmin()]

    class Own(Listed):
        def restrict(self, lower, upper):
            return RestrictableListed(self.points).restrict(lower, upper)

        def contains(self, x):
            return weight @ x <= 14

    if parent == "instance":
        oracle = ld.Knapsack(weight, 14)
        oracle.minimize = minimize
    else:
        base, given = (Own, [every]) if parent == "own" else (ld.Knapsack, [weight, 14])
        oracle = type("Apart", (base,), {"minimize": staticmethod(minimize)})(*given)
    model = ld.Model("max")
    model.relax(other @ model.add_block(oracle, profit) <= 10)
    result = ld.solve(model, threads=1, heuristic=lambda state: [1, 1, 0, 0, 0, 0])
    assert (result.status, result.objective) == (
        "optimal",
        max((apart @ profit)[apart @ other <= 10]),
    )
    if parent != "own":
        assert oracle.restrict([1, 1, 0, 0, 0, 0], 1).minimize(-1.0 * profit) is ld.EMPTY


def test_a_fractional_answer_ends_the_rounding_and_a_fractional_solution_is_an_error():
    model, _ = project([pick(), pick()], [[0.5, 4, 6], [2, 3, 7.5]], integer_objective=True)
    first = ld.solve(model, max_rounds=1)
    assert first.bound == 2.5 and "not rounded" in first.notes[-1]
    model, x = project([pick(), pick()], [[1, 4, 6.5], [2, 3, 7]], integer_objective=True)
    with pytest.raises(ld.OracleError, match="integer_objective"):
        ld.solve(model, heuristic=lambda state: {x[0]: [0, 0, 1], x[1]: [0, 0, 1]})


class Backward(Listed):
    def minimize(self, costs):
        return super().minimize(-costs)


@pytest.mark.parametrize("rounds", [1, None])
@pytest.mark.parametrize("points", [np.eye(3), subsets(3) * [0, 0, 1]])
@pytest.mark.parametrize("sense", ["min", "max"])
def test_one_block_with_the_wrong_sign_is_caught_before_any_verdict(rounds, points, sense):
    model = ld.Model(sense)
    x, y = model.add_block(pick(), COST[0]), model.add_block(Backward(points), COST[1], name="odd")
    model.relax(x.sum() + y.sum() <= 9)
    with pytest.raises(ld.OracleError, match="odd.*sign"):
        ld.solve(model, max_rounds=rounds)


def test_a_function_that_maximises_is_caught_though_its_first_answer_fits():
    def oracle(prices):
        k = (COST[0] + prices[0] * HOURS[0]).argmax()
        return ld.Relaxed(k, COST[0, k], [HOURS[0, k]])

    with pytest.raises(ld.OracleError, match="sign"):
        ld.solve(ld.Relaxation(oracle, upper=[3]))


def test_a_probe_accuses_no_oracle_that_needs_positive_costs():
    class Positive(Listed):
        def minimize(self, costs):
            assert (costs >= 0).all()
            return super().minimize(costs)

    model = ld.Model()
    model.relax(model.add_block(Positive([[1, 1]]), [1, 2]).sum() <= 2)
    assert ld.solve(model).status == "optimal"


def test_an_infinite_cost_without_restrict_names_the_cause():
    with pytest.raises(ld.InputError, match=r"\[2\] is infinite.*`restrict`"):
        ld.Model("max").add_block(pick(), cost=[0, 2, -np.inf])


@pytest.mark.parametrize("parts", [3, 7, 11])
@pytest.mark.parametrize("total", [1, 1e-5, 2e6, 1e9, 3e13])
def test_equal_shares_fit_exactly_and_one_more_does_not(parts, total):
    loads = [[total / parts] * (parts + 1)]
    assert ld.Knapsack(loads[0], total).minimize(-np.ones(parts + 1)).sum() == parts
    problem = families.GeneralizedAssignment(np.ones((1, parts)), [loads[0][1:]], [total])
    assert ld.solve(problem, threads=1).objective == problem.check([0] * parts) == parts


def test_one_unit_too_many_never_fits_however_large_the_numbers():
    problem = families.MultidimensionalKnapsack([1, 1], [[5e13, 5e13 + 1]], [1e14])
    with pytest.raises(ld.InputError):
        problem.check([0, 1])
    assert ld.solve(problem, threads=1).objective == 1


def test_a_large_coefficient_lets_no_small_amount_through():
    model = ld.Model("max")
    amount, opened = (
        model.add_block(ld.Box(1, 0, 1e-3, integer=False), 1e6),
        model.add_block(ld.Box(1), -1e4),
    )
    model.relax(amount - 1e9 * opened <= 0)
    assert ld.solve(model, threads=1, max_rounds=100).objective == 0


def test_starting_prices_that_run_away_are_left_out():
    load = 10**7 + np.array([[10, 17, 24], [19, 27, 14], [14, 22, np.inf]])
    problem = families.GeneralizedAssignment(np.eye(3) + 0.5, load, [-1, 20000041, 10000014])
    assert ld.solve(problem, threads=1).status == "infeasible"


def test_an_oracle_built_on_a_ready_made_one_bears_the_prices_of_infeasibility():
    class Wrapper:
        size, minimize = 2, ld.Knapsack([1, 1], 1).minimize

    model = ld.Model()
    model.relax(model.add_block(Wrapper(), 1.5).sum() >= 2)
    assert ld.solve(model, bound_only=True).status == "infeasible"


@pytest.mark.parametrize("most, status", [(1, "unbounded"), (-1, "infeasible")])
def test_an_unbounded_problem_needs_a_point_and_a_ray(most, status, tmp_path):
    model = ld.Model("max")
    x, y = model.add_block(ld.Box(2, 0, np.inf), [1, 0]), model.add_block(ld.Box(1))
    model.relax(3 * x[0] - 2 * x[1] + y.sum() == 1)
    model.relax(y <= most)
    result = ld.solve(model, threads=1, save=tmp_path / "run.json")
    assert (result.status, result.stop, result.bound) == (status, status, None)
    assert ld.verify(model, tmp_path / "run.json").ok
    if status == "unbounded":
        assert ld.Result.load(tmp_path / "run.json").direction.tolist() == [2, 3, 0]
        model.relax(x[1] <= 9)
        assert ld.solve(model).objective == 6


def test_copies_count_toward_the_limits_where_each_must_be_held_apart():
    model = ld.Model()
    x = model.add_block(ld.Box(10), copies=10**6)
    model.relax(np.ones((430, 10)) @ x <= 1)
    model.searches = lambda: ["tree"]
    with pytest.raises(ld.InputError, match="each copy.*limit"):
        ld.solve(model, solutions=2)
