"""Allocations from long tables: in memory, from the command line, and on Dask."""

import itertools
import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lagrange_da as ld
from lagrange_da.cli.main import main
from lagrange_da.families import Allocation

TABLE = """customer,offer,region,profit,spend,sales
Ann,call,North,5,3,0.5
Bob,mail,South,2,1,0.25
Cy,visit,North,9,7,0.75
Ann,none,North,0,0,0
Bob,call,South,6,4,0.5
Di,none,South,0,0,0
Cy,none,North,0,0,0
Ann,visit,North,8,6,1
Di,visit,South,7,6,1.5
Bob,none,South,0,0,0
Cy,mail,North,3,1,0.125
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("offers.csv").write_text(TABLE)
    Path("budgets.csv").write_text("Region;Budget\nSouth;4,5\nNorth;10\n")


@pytest.fixture
def run(monkeypatch, capsys):
    def command(*words):
        monkeypatch.setattr(sys, "argv", ["lagrange-da", *words])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return command


def best(fits, frame=None):
    frame = pd.read_csv("offers.csv") if frame is None else frame
    plans = (
        frame.loc[[*rows]] for rows in itertools.product(*frame.groupby("customer").groups.values())
    )
    return max(plan.profit.sum() for plan in plans if fits(plan))


def spent(plan):
    return plan.groupby("region").spend.sum()


def within_budgets(plan):
    return spent(plan).North <= 10 and spent(plan).South <= 4.5


BUDGETS = {"North": 10, "South": 4.5}


@pytest.mark.parametrize(
    ("limits", "fits"),
    [
        ({}, lambda p: True),
        ({"Spend": 9}, lambda p: p.spend.sum() <= 9),
        ({"spend": 9, "sales >=": 1.8}, lambda p: p.spend.sum() <= 9 and p.sales.sum() >= 1.8),
        ({"spend ==": 12}, lambda p: p.spend.sum() == 12),
        ({"spend": (3, 4)}, lambda p: 3 <= p.spend.sum() <= 4),
        ({"spend>=": 3, "spend<=": 4}, lambda p: 3 <= p.spend.sum() <= 4),
        ({"spend per region": 6}, lambda p: spent(p).max() <= 6),
        ({"spend per region": BUDGETS}, within_budgets),
        ({"spend per region": pd.Series(BUDGETS)}, within_budgets),
        ({"spend per region": "budgets.csv"}, within_budgets),
        ({"count per offer": 1}, lambda p: p.offer.is_unique),
        ({"spend/sales": 5.2}, lambda p: p.spend.sum() <= 5.2 * p.sales.sum()),
        ({"spend/sales": (5.3, 5.8)}, lambda p: 5.3 <= p.spend.sum() / (p.sales.sum() or 1) <= 5.8),
        ({"spend/count per region": 2.5}, lambda p: spent(p).max() <= 5),
    ],
)
def test_limits_of_every_kind(limits, fits):
    problem = Allocation.from_table("offers.csv", unit="customer", cost="profit", limits=limits)
    result = ld.solve(problem, threads=1)
    chosen = problem.chosen(result.solution).astype({"spend": float, "sales": float})
    assert (result.status, result.objective) == ("optimal", best(fits))
    assert fits(chosen) and chosen.customer.tolist() == ["Ann", "Bob", "Cy", "Di"]


def test_frames_and_parquet_give_the_same_and_choosing_nothing_may_be_allowed():
    frame = pd.read_csv("offers.csv").query("offer != 'none'")
    frame.set_index("customer").to_parquet("offers.parquet")
    for table in (frame, frame.astype({"customer": "category", "spend": "f4"}), "offers.parquet"):
        problem = Allocation.from_table(table, limits={"spend per region": 5}, optional=True)
        result = ld.solve(problem)
        assert result.objective == best(lambda p: spent(p).max() <= 5) and -1 in result.solution
        assert result.multipliers["limits", "spend per region", "North"] >= 0
        problem.write_chosen(result.solution, "chosen.parquet")
        assert pd.read_parquet("chosen.parquet").profit.sum() == result.objective


@pytest.mark.parametrize(
    ("change", "limits", "message"),
    [
        (("Cy,mail", "Cy,visit"), {}, "line 12 repeats an option of customer 'Cy'.* line 4"),
        (("6,4,0.5", "6,,0.5"), {"spend": 1}, "line 6, column 'spend': an empty cell"),
        (("Di,none", "Di,"), {}, "line 7, column 'offer': a name is missing"),
        (("Di,none", ",none"), {}, "line 7, column 'customer': a name is missing"),
        (("Di,none,South", "Di,none,East"), {"spend per region": BUDGETS}, "group 'East'"),
        (("", ""), {"spend per region": BUDGETS | {"Nort": 1}}, "no group 'Nort'"),
        (("", ""), {"spend": BUDGETS}, "name the groups"),
        (("", ""), {"spend per zone": 1}, "no column 'zone'"),
        (("", ""), {"spend": 1, "spend >=": 2}, "cannot be met together: 2 <= spend <= 1"),
        (("", ""), {"spend": 1, "Spend <=": 2}, "two upper limits"),
        (("customer", "who"), {}, "--unit"),
    ],
)
def test_bad_tables_are_named(change, limits, message):
    Path("bad.csv").write_text(TABLE.replace(*change))
    with pytest.raises(ld.InputError, match=message):
        Allocation.from_table("bad.csv", limits=limits)


def test_a_ratio_needs_a_denominator_that_cannot_turn_negative():
    frame = pd.read_csv("offers.csv").eval("sales = 0.75 - sales")
    with pytest.raises(ld.InputError, match="Add the limit 'sales>=0'"):
        Allocation.from_table(frame, limits={"spend/sales >=": 3})
    problem = Allocation.from_table(frame, limits={"spend/sales >=": 3, "sales >=": 0})
    wanted = best(lambda p: p.spend.sum() >= 3 * p.sales.sum() >= 0, frame)
    assert ld.solve(problem, threads=1).objective == wanted


def test_the_commands_solve_respond_and_sweep(run):
    given = "--unit", "customer", "--limit", "spend per region=budgets.csv", "--limit", "sales>=1"
    status, out, _ = run(
        "solve", "allocation", "offers.csv", *given, "--save", "run", "-o", "c.csv"
    )
    wanted = best(lambda p: within_budgets(p) and p.sales.sum() >= 1)
    assert status == 0 and "Ann -> " in out and pd.read_csv("c.csv").profit.sum() == wanted
    assert run("verify", "allocation", "offers.csv", "run", *given)[0] == 0

    new = pd.read_csv("offers.csv")[::-1].eval("profit = 1.3 * profit")
    new.to_csv("new.csv", index=False)
    prices = ld.Result.load("run").multipliers
    by_region = {name: prices["limits", "spend per region", name] for name in BUDGETS}
    net = new.profit - new.region.map(by_region) * new.spend - prices["limits", "sales"] * new.sales
    _, out, _ = run("respond", "allocation", "new.csv", "run", *given, "--json", "-o", "r.csv")
    rows = net.groupby(new.customer).idxmax()
    assert json.loads(out)["objective"] == pytest.approx(new.profit[rows].sum())
    assert sorted(pd.read_csv("r.csv").offer) == sorted(new.offer[rows])

    sweep = "--limit", "spend=1", "--row", "spend", "--values", "4:12:3", "--plot", "f.png"
    assert run("frontier", "allocation", "offers.csv", *sweep, "-o", "f.csv")[0] == 0
    each = [best(lambda p, most=most: p.spend.sum() <= most) for most in (4, 8, 12)]
    assert pd.read_csv("f.csv").objective.tolist() == each and Path("f.png").exists()

    _, out, err = run(
        "solve", "allocation", "offers.csv", "--limit", "spend=2", "--limit", "sales>=3"
    )
    assert "infeasible" in out and "cannot be met together: spend <= 2, sales >= 3" in err
    assert run("solve", "allocation", "offers.csv", *given, "-o", "budgets.csv")[0] == 2


def many(customers=9000):
    Allocation.generate(customers, 4, 2, 3).write("many.csv")
    limits = {"spend": 0.9 * customers, "use_2": customers, "spend per region": 0.31 * customers}
    return pd.read_csv("many.csv"), limits


def saved(frame, parts):
    Path("parts").mkdir()
    for k, rows in enumerate(np.array_split(np.arange(len(frame)), parts)):
        frame.iloc[rows].to_parquet(f"parts/{k}.parquet", index=False)
    return "parts"


def holds(decisions, limits, objective):
    assert decisions.unit.is_unique and len(decisions) == 9000
    assert decisions.profit.sum() == pytest.approx(objective)
    assert spent(decisions).max() <= limits["spend per region"] + 1e-6
    assert decisions.spend.sum() <= limits["spend"] + 1e-6


def test_a_units_rows_may_lie_in_any_files():
    frame, limits = many()
    whole = ld.solve(Allocation.from_table(frame, limits=limits), gap=1e-4)
    problem = Allocation.from_table(saved(frame.sample(frac=1, random_state=0), 3), limits=limits)
    result = ld.solve(problem, gap=1e-4, save="run")
    assert result.gap <= 1e-4 and result.objective <= whole.bound >= whole.objective <= result.bound
    holds(problem.chosen(result.solution).compute(), limits, result.objective)
    assert ld.verify(Allocation.from_table("parts", limits=limits), "run").ok


def test_the_data_stays_on_the_workers_and_a_killed_one_loses_nothing():
    from distributed import Client

    frame, limits = many()
    problem = Allocation.from_table(os.path.abspath(saved(frame, 4)), limits=limits)
    calm = ld.solve(problem, gap=1e-4)
    quiet = {"dashboard_address": None, "silence_logs": 50, "set_as_default": False}
    with Client(n_workers=2, threads_per_worker=1, **quiet) as client:

        def kill(state):
            if state.round == 1:
                os.kill(min(client.run(os.getpid).values()), 9)

        result = ld.solve(problem, gap=1e-4, executor=client, callback=kill)
        problem.write_chosen(result.solution, os.path.abspath("decisions"))
    assert (result.objective, result.bound) == (calm.objective, calm.bound)
    assert len(result.solution["changes"]) < 500
    holds(pd.read_parquet("decisions"), limits, result.objective)
    with pytest.raises(ld.InputError, match="new or empty folder"):
        problem.write_chosen(result.solution, "parts")
