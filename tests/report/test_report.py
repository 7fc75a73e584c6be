import json
import pickle
import sys

import numpy as np
import pytest

import lagrange_da as ld
from lagrange_da.core.text import percent
from lagrange_da.report.plots import plot_run
from lagrange_da.report.progress import Progress
from lagrange_da.report.run_data import Record
from lagrange_da.report.summary import summary

HISTORY = [
    Record(1, 0.0, 50, 50, None, 3),
    Record(2, 0.2, 90, 90, None, 2),
    Record(3, 0.3, 80, 90, 120, 2),
    Record(4, 0.5, 95, 95, 120, 1),
    Record(5, 0.6, 99, 99, 100, 1),
]


def budget(sense="max", name="budget", limit=3):
    """Maximise 3a + 2b with 2a + 2b <= 3, or minimise its negative: a unit of budget is worth 1."""
    model, sign = ld.Model(sense), 1 if sense == "max" else -1
    x = model.add_block(ld.Knapsack([1, 1], 2), [3 * sign, 2 * sign], keys=["a", "b"])
    model.relax(2 * x.sum() <= limit, name=name)
    return model, x


@pytest.mark.parametrize(("sense", "worth"), [("max", 1), ("min", -1)])
def test_prices_and_the_average_are_those_of_the_lp(sense, worth):
    model, x = budget(sense)
    result = ld.solve(model, bound_only=True)
    assert result.multipliers["budget"] == pytest.approx(1, abs=1e-3)
    assert result.shadow_prices["budget"] == pytest.approx(worth, abs=1e-3)
    assert result.average(x) == pytest.approx([1, 0.5], abs=1e-3)


def test_reading_a_solution_also_after_pickling():
    model, x = budget()
    result = ld.solve(model)
    assert (result.nonzeros(x), result.value(5 * x.sum() + 1)) == ({"a": 1}, 6)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    assert (result.history[-1].bound, len(result.history)) == (result.bound, result.rounds)
    with pytest.raises(ld.InputError, match="not from the model"):
        result.value(budget()[1])


def test_a_result_without_a_solution_can_be_shown(tmp_path):
    model, x = budget(limit=-1)
    result = ld.solve(model)
    assert "infeasible" in summary(result) and "infeasible" in repr(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["objective"] is None
    assert "infeasible" in result.plot(tmp_path / "run.png").axes[0].get_title()
    with pytest.raises(ld.InputError, match="status infeasible"):
        result.value(x)


def test_a_rows_name_stays_text():
    assert r"a\x1b[2J b" in summary(ld.solve(budget(name="a\x1b[2J\nb")[0]))


def test_the_plot_holds_both_bounds_and_the_gap(tmp_path):
    values, gaps = plot_run(HISTORY, "min", r"$\nonsense$", tmp_path / "run.png").axes
    drawn = {line.get_label(): line.get_ydata() for line in values.lines}
    np.testing.assert_array_equal(drawn["proven lower bound"], [50, 90, 90, 95, 99])
    np.testing.assert_array_equal(drawn["best solution"], [np.nan, np.nan, 120, 120, 100])
    assert gaps.lines[0].get_ydata()[2:] == pytest.approx([25, 2500 / 120, 1])
    assert values.get_ylim()[0] < 99 and values.get_ylim()[1] > 120


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_keeps_the_start_the_first_solution_and_the_end(terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with Progress() as progress:
        for record in HISTORY:
            progress.show(record, final=record is HISTORY[-1])
    err = capsys.readouterr().err
    kept = [line.rpartition("\r\x1b[K")[2].split() for line in err.split("\n")[1:-1]]
    assert [line[1:] for line in kept] == [
        ["1", "50", "-", "-"],
        ["3", "90", "120", "25%"],
        ["5", "99", "100", "1%"],
    ]
    assert ("20.83%" in err) == ("\x1b" in err) == terminal


def test_a_gap_over_an_objective_of_zero_is_shown_capped():
    gaps = None, 0.00125, 10, Record(1, 0, None, -5000, 0, None).gap
    assert [percent(gap) for gap in gaps] == ["-", "0.125%", "1000%", ">1000%"]
