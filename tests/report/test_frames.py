"""A result in a notebook."""

import numpy as np
import pytest

import lagrange_da as ld


def solved(name="items"):
    model = ld.Model("max")
    x = model.add_block(ld.Box(2), {"a": 3, "<b>": 2}, keys=["a", "<b>"], name=name)
    y = model.add_block(ld.Box((2, 2)), [[-1, 1], [-1, -1]], copies=2, name="grid")
    model.relax(2 * x <= {"a": 2, "<b>": 1}, name=name)
    model.relax(y.sum() <= 9, name="loose")
    return ld.solve(model)


def test_the_solution_and_the_prices_are_tables(tmp_path):
    result = solved()
    rows = [("items", 0, "a", 1), ("grid", 0, (0, 1), 1), ("grid", 1, (0, 1), 1)]
    assert [*result.solution_table().itertuples(index=False, name=None)] == rows
    result.save(tmp_path / "run.json")
    for each in (result, ld.Result.load(tmp_path / "run.json")):
        prices = each.price_table()
        assert prices.rows.tolist() == ["items", "items", "loose"] and prices.key[1] == "<b>"
        assert prices.shadow_price.tolist() == np.asarray(result.shadow_prices).tolist()
    assert each.solution_table().value.tolist() == result.solution.tolist()


def test_a_familys_solution_is_a_table_and_none_is_an_error():
    result = ld.solve(ld.families.MultidimensionalKnapsack([5, 4, 3], [[1, 1, 1]], [2]))
    assert result.solution_table().value.tolist() == [0, 1]
    model = ld.Model()
    model.relax(model.add_block(ld.Box(1)) >= 2)
    result = ld.solve(model)
    assert "infeasible" in result._repr_html_()
    with pytest.raises(ld.InputError, match="no solution"):
        result.solution_table()


def test_the_summary_keeps_users_text_as_text():
    page = solved("<script>")._repr_html_()
    assert "optimal" in page and "&lt;script&gt;[&lt;b&gt;]" in page
    assert "<script>" not in page and "<b>" not in page
