"""What a table leaves to a guess is refused, by every family in the same way."""

import pandas as pd
import pytest

import lagrange_da as ld
from lagrange_da.families.registry import FAMILIES

OPTIONS = {
    "assignment": {"keys": ["who", "what"]},
    "gap": {"keys": ["who", "what"]},
    "path": {"keys": ["who", "what"], "source": "Ana", "target": "y"},
    "knapsack": {"keys": "who"},
    "allocation": {"unit": "who", "option": "what"},
}
ROWS = [("Ana", "x", 10, 1), ("Ana", "y", 2, 2), ("Bo", "x", 1, 4), ("Bo", "y", 20, 2)]


def built(kind, rows=ROWS, cost="amount", **more):
    frame = pd.DataFrame(rows, columns=["who", "what", cost, "kg"])
    given = {"cost": cost, "limits": {"kg": 9}} | OPTIONS[kind] | more
    return FAMILIES[kind].from_table(frame, **given)


@pytest.mark.parametrize("kind", OPTIONS)
def test_a_name_against_the_usual_sense_needs_the_sense(kind):
    usual = built(kind).sense
    for name in {"min": ["profit", "NetRevenue"], "max": ["cost", "unit_costs"]}[usual]:
        with pytest.raises(ld.InputError, match="--sense"):
            built(kind, cost=name)
        assert built(kind, cost=name, sense=usual).sense == usual


@pytest.mark.parametrize("kind", OPTIONS)
@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS, ("Total", None, 33, 9)],
        [*ROWS, (None, None, 33, 9)],
        [*ROWS, ("All", "all", 0, 9)],
        [("Grand total", "-", 33, 9), *ROWS],
        [*ROWS[:2], ("Ana Total", "-", 12, 3), *ROWS[2:]],
    ],
)
def test_a_row_of_totals_is_named_as_such(kind, rows):
    with pytest.raises(ld.InputError, match="row of totals"):
        built(kind, rows)


@pytest.mark.parametrize("kind", OPTIONS)
def test_a_firm_named_total_is_data(kind):
    assert len(built(kind, [*ROWS, ("Total", "x", 5, 1)]).origin.table) == 5
    assert len(built(kind, [*ROWS, ("Total", "x", 33, 1)], exact_names=True).origin.table) == 5


@pytest.mark.parametrize("kind", ["allocation", "assignment", "gap", "path"])
def test_two_spellings_of_a_name_are_refused(kind):
    rows = [*ROWS, ("ana", "x", 3, 1)]
    with pytest.raises(ld.InputError, match="'Ana' and 'ana'"):
        built(kind, rows)
    assert len(built(kind, rows, exact_names=True).origin.table) == 5


@pytest.mark.parametrize(("kind", "most"), [("knapsack", 33), ("allocation", 30)])
def test_numbers_that_no_limit_uses_must_be_ignored_by_name(kind, most):
    with pytest.raises(ld.InputError, match="--limit kg=VALUE.*--ignore kg"):
        built(kind, limits=None)
    for said in ({"limits": None, "ignore": ["KG"]}, {"limits": {}}):
        assert ld.solve(built(kind, **said), threads=1).objective == most
    with pytest.raises(ld.InputError, match="both needed and ignored"):
        built(kind, ignore=["kg"])


def test_two_columns_that_may_be_the_load_are_not_chosen_between():
    frame = pd.DataFrame(ROWS, columns=["agent", "job", "cost", "weight"]).assign(
        size=9, capacity=9
    )
    with pytest.raises(ld.InputError, match="both 'weight' and 'size'"):
        FAMILIES["gap"].from_table(frame)
    assert FAMILIES["gap"].from_table(frame, ignore=["size"]).load.tolist() == [[1, 2], [4, 2]]


def test_a_named_index_is_a_column_and_stays_the_index(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["customer", "offer", "profit", "kg"]).set_index("customer")
    problem = FAMILIES["allocation"].from_table(frame, limits={"kg": 9})
    assert problem.chosen([0, 1]).equals(frame.iloc[[0, 3]])
    for name, read in (("c.csv", pd.read_csv), ("c.parquet", pd.read_parquet)):
        problem.write_chosen([0, 1], tmp_path / name)
        assert read(tmp_path / name).customer.tolist() == ["Ana", "Bo"]
