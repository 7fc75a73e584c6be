"""Other solvers as methods, measures, kept runs, the summary and the figures."""

import math

import numpy as np
import pytest
from what_if import Case, some_soft

import lagrange_da as ld
from lagrange_da import families
from lagrange_da.experiments import measures

PEERS = [{"solver": "highs"}, {"solver": "cp-sat"}]
KNAPSACK = families.MultidimensionalKnapsack([9, 7, 6, 2], [[5, 4, 4, 1]], [8])


def test_the_peers_agree_with_enumeration():
    cases = [Case(seed, some_soft if seed % 4 == 3 else None, written=True) for seed in range(16)]
    instances = [{"name": k, "problem": case.model} for k, case in enumerate(cases)]
    table = ld.experiment({"instances": instances, "methods": PEERS}).table
    for row in table.itertuples():
        best = [*cases[int(row.instance)].objectives(), math.nan][0]
        assert row.objective == pytest.approx(best, abs=1e-5, nan_ok=True), row.error
        proved = "infeasible" if math.isnan(best) else "optimal"
        assert row.status == proved or (row.method, row.status) == ("cp-sat", "feasible")
        assert not (row.bound - best) * (1 if row.sense == "min" else -1) > 1e-5
    assert (table.status == "optimal").mean() > 0.6


def test_cp_sat_proves_nothing_of_continuous_variables():
    model = ld.Model("max")
    model.relax(3 * model.add_block(ld.Box(1, 0, 9, integer=False), 1) <= 4)
    instances = [model, families.FacilityLocation.generate(5, 3)]
    table = ld.experiment({"instances": instances, "methods": ["auto", *PEERS]}).table
    assert table.status.tolist() == ["optimal", "optimal", "feasible"] * 2
    assert (
        table.objective[:2].tolist() == pytest.approx([4 / 3] * 2)
        and table.bound[[2, 5]].isna().all()
    )
    assert table.objective[4] == pytest.approx(table.objective[3])


def test_what_cannot_be_written_out_fails_with_the_reason():
    problem = ld.Relaxation(lambda _: ld.Relaxed(None, 0, [0]), upper=[1])
    assert "written out" in ld.experiment({"instances": problem, "methods": "highs"}).table.error[0]


@pytest.mark.parametrize(
    ("reply", "status", "objective", "error"),
    [
        (lambda problem: [0, 3], "feasible", 11, None),
        (lambda problem: (0, 3), "feasible", 11, None),
        (lambda problem: ([1, 2], 13.2), "optimal", 13, None),
        (lambda problem: (None, 20), "unknown", None, None),
        (lambda problem: None, "unknown", None, None),
        (ld.solve, "optimal", 13, None),
        (lambda problem: [0, 1], "failed", None, "does not hold: row 0 has 9"),
        (lambda problem: "best", "failed", None, "does not hold"),
        (lambda problem: ([1, 2], 12), "failed", None, "beyond its own solution"),
        (
            lambda problem: ld.solve(problem.replace(limits={"limits": 9})),
            "failed",
            None,
            "not hold",
        ),
    ],
)
def test_a_users_solver_is_checked_like_ours(reply, status, objective, error):
    def mine(problem, seed, time_limit, more):
        assert (seed, time_limit, more) == (4, 5, 6)
        return reply(problem)

    plan = {"instances": KNAPSACK, "methods": {"solver": mine, "settings": {"more": 6}}, "seeds": 4}
    (row,) = ld.experiment(plan | {"solve": {"time_limit": 5, "max_rounds": 9}}).table.itertuples()
    assert row.status == status and row.objective == pytest.approx(
        objective or math.nan, nan_ok=True
    )
    assert row.error is None if error is None else error in row.error


def test_measures_become_columns_and_kept_runs_verify(tmp_path):
    def measure(result):
        return {"items": np.int64(len(result.solution)), "gap": "mine"}

    plan = {
        "instances": KNAPSACK,
        "methods": ["auto", *PEERS],
        "solve": {"measure": measure, "keep": True},
    }
    ld.experiment(plan, tmp_path)
    table = ld.load_experiment(tmp_path).table
    assert table["items"].tolist() == [2] * 3 and table["measure.gap"].tolist() == ["mine"] * 3
    assert table.rule_taken[0] == "bundle"
    for path in table.kept:
        assert ld.Result.load(tmp_path / path).solution.tolist() == [1, 2]
        assert ld.verify(KNAPSACK, tmp_path / path).ok
    (tmp_path / table.kept[0]).unlink()
    assert ld.experiment(plan, tmp_path).ran == 1
    with pytest.raises(ld.InputError, match="needs a folder"):
        ld.experiment(plan)


def test_a_measure_that_fails_leaves_the_outcome():
    (row,) = ld.experiment(
        {"instances": KNAPSACK, "solve": {"measure": lambda r: 1}}
    ).table.itertuples()
    assert row.objective == 13 and "dict of columns" in row.error


def test_the_summary_by_hand():
    def record(method, seed, status, objective, bound, seconds, *found):
        gap = objective and bound and (objective - bound) / objective
        curve = [[1, at, None, value] for at, value in found]
        return dict(locals(), instance="i", sense="min")

    runs = [
        record("a", 0, "optimal", 100, 100, 3, (1, 200), (2, 100)),
        record("a", 1, "feasible", 125, 100, 8, (4, 125)),
        record("b", 0, "optimal", 100, 100, 7, (7, 100)),
        record("b", 1, "unknown", None, 90, 10),
    ]
    a, b = measures.summary(measures.scored(runs, 0.01))
    names = "solved no_solution mean_gap seconds primal_integral wins losses".split()  # noqa: SIM905
    assert [a[name] for name in names] == pytest.approx([1, 0, 0.1, 5, (1.5 + 5.2) / 2, 2, 0])
    assert [b[name] for name in names] == pytest.approx([1, 1, 0, 7, 7, 0, 2])
    assert a["seconds_spread"] == pytest.approx(np.std([3, 8], ddof=1))
    assert math.isnan(b["mean_gap_spread"])


def test_the_figures_are_saved_as_vectors_with_names_as_text(tmp_path):
    methods = [{"name": r"$\bad$", "rule": "volume"}, "highs"]
    done = ld.experiment(
        {"instances": {"name": r"$\worse$", "problem": KNAPSACK}, "methods": methods}
    )
    assert done.summary().solved.tolist() == [1, 1]
    for kind, name, opening in (("profiles", "a.pdf", b"%PDF"), ("convergence", "a.svg", b"<?xml")):
        assert len(done.plot(kind, tmp_path / name).legends[0].texts) == 2
        assert (tmp_path / name).read_bytes().startswith(opening)
    with pytest.raises(ld.InputError, match="there are: 'profiles', 'convergence'"):
        done.plot("pie")
