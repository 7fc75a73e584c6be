"""A model printed, and written out for another solver."""

import highspy
import numpy as np
import pytest
from helpers import Listed, subsets
from what_if import Case, some_soft

import lagrange_da as ld
from lagrange_da import families


def by_highs(path):
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("mip_rel_gap", 0)
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    highs.run()
    solved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return highs.getObjectiveValue() if solved else None


@pytest.mark.parametrize("seed", range(48))
def test_a_written_model_has_the_same_optimum_here_and_for_highs(seed, tmp_path):
    case = Case(seed, some_soft if seed % 8 > 3 else None, written=True)
    case.model.write(path := tmp_path / f"m.{('mps', 'lp')[seed // 2 % 2]}")
    back = ld.Model.read(path, dec=tmp_path / "m.dec")
    assert case.holds(ld.solve(back))
    assert by_highs(path) == pytest.approx([*case.objectives(), None][0])
    back.write(again := tmp_path / "again.lp.gz")
    assert case.holds(ld.solve(ld.Model.read(again, dec=tmp_path / "again.dec")))


@pytest.mark.parametrize(
    "problem",
    [
        families.GeneralizedAssignment.generate(3, 8),
        families.MultidimensionalKnapsack.generate(10, 2),
        families.SetCover.generate(8, 15, 3),
        families.ConstrainedAssignment.generate(3),
        families.Allocation.generate(6, 3),
        families.FacilityLocation.generate(6, 3),
        families.ConstrainedPath([0, 0, 1], [1, 2, 2], [1, 5, 1], [3, 1, 3], 4, 0, 2),
    ],
    ids=lambda problem: problem.kind,
)
def test_a_family_is_written_by_the_ending_of_the_name(problem, tmp_path):
    problem.write(tmp_path / "m.mps")
    assert by_highs(tmp_path / "m.mps") == pytest.approx(ld.solve(problem).objective)


@pytest.mark.parametrize("suffix", ["mps", "lp"])
def test_any_labels_and_all_digits_survive(suffix, tmp_path):
    keys = ["a b", "a_b", "é: <=", "x" * 400, ("t", 1)]
    model = ld.Model("max", constant=-0.1)
    lower, upper = [-np.inf, -3, 0, 2, 0], [-1, 3, np.inf, 2, 1]
    x = model.add_block(
        ld.Box(5, lower, upper), cost=[1, -1 / 3, 0.1 + 0.2, 1, 0], keys=keys, name="1"
    )
    for name in ("end", "e1", "Bounds", "BLOCK", "objective", ""):
        model.relax(x[2] <= 7, name=name)
    model.relax(0 * x <= np.array([1, 1, 1, 1, np.inf]))
    model.write(path := tmp_path / f"m.{suffix}")
    back = ld.Model.read(path, dec=tmp_path / "m.dec")
    assert sorted(back.mip.cost) == sorted(x.cost)
    assert ld.solve(back).objective == pytest.approx(4) == by_highs(path)


def test_what_cannot_be_written_is_refused_and_leaves_no_file(tmp_path):
    model = ld.Model()
    x = model.add_block(ld.Box(2))
    with pytest.raises(ld.InputError, match=r"\.mps or \.lp"):
        model.write(tmp_path / "m.txt")
    model.relax_lazily(lambda value: x.sum() <= 1, name="cuts")
    with pytest.raises(ld.InputError, match="'cuts' come from a function"):
        model.write(tmp_path / "m.lp")
    model = ld.Model()
    model.add_block(Listed(subsets(2)), name="mine")
    with pytest.raises(ld.InputError, match="mine cannot be written out"):
        model.write(tmp_path / "m.lp")
    assert not [*tmp_path.iterdir()]


def test_a_printed_model_shows_its_blocks_rows_and_sizes():
    model = ld.Model("max")
    x = model.add_block(ld.Knapsack([1, 2, 3], 4), copies=5, name="<van>\x1b")
    model.relax(x <= [1, 2, 3], name="stock", penalty=7)
    model.relax(x.sum() == 4, name="all", lazy=True)
    lines = [" ".join(line.split()) for line in str(model).splitlines()]
    assert lines[0] == "Model (max): 15 variables in 5 blocks, 4 relaxed rows"
    assert {r"<van>\x1b Knapsack 3 5", "stock 3 <= 1 .. 3 penalty 7", "all 1 == 4 1 lazy"} <= {
        *lines
    }
    assert "&lt;van&gt;" in model._repr_html_() and "<van>" not in model._repr_html_()


def test_large_problems_print_briefly_and_are_not_written_out_for_it():
    assert "(30)" in str(families.GeneralizedAssignment.generate(30, 40))
    sites = families.FacilityLocation.generate(9, 3)
    assert "capacity" in str(sites) and sites.direct


def test_the_price_table_has_usage_limits_and_slack_as_they_were_written():
    model = ld.Model("max")
    x = model.add_block(ld.Box(2, upper=3), cost=[2, 1], keys=["a", "b"])
    model.relax(x.sum() + 10 <= 14, name="total")
    model.relax(x.between(0, [5, 2]), name="each", lazy=True)
    table = ld.solve(model).price_table()[["rows", "usage", "lower", "upper", "slack"]]
    assert table.to_numpy().tolist() == [
        ["total", 14, -np.inf, 14, 0],
        ["each", 3, 0, 5, 2],
        ["each", 1, 0, 2, 1],
    ]
