import datetime
import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import lagrange_da as ld
from lagrange_da.cli.main import main
from lagrange_da.families import GeneralizedAssignment
from lagrange_da.families.registry import FAMILIES

INSTANCE, RUN = (Path(__file__).with_name(f"format-1.{end}") for end in ("txt", "json"))
MIP = "min\n 3 a + 2 b + 4 c\nst\n need: 2 a + b + 3 c >= 4\n own: a + c <= 1\nbin\n a b c\nend\n"


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def edited(**fields):
    Path("edited.json").write_text(json.dumps(json.loads(RUN.read_text()) | fields))
    return "edited.json"


def keyed(keys, solution=None, slack=None):
    """Each row has its own best price, so that a mix-up shows."""

    def oracle(prices):
        x = np.arange(1, len(keys) + 1) - prices
        objective = prices @ prices / 2
        bound = None if slack is None else objective + prices @ x - slack
        return ld.Relaxed(solution, objective, x, bound)

    return ld.Relaxation(oracle, upper=np.full(len(keys), 0.5), keys=keys)


def test_format_1_opens_verifies_and_starts():
    run, problem = ld.Result.load(RUN), GeneralizedAssignment.read(INSTANCE)
    assert problem.check(run.solution) == run.objective
    assert run.multipliers["each_job_once"].shape == (30,)
    assert run.to_dict().items() >= json.loads(RUN.read_text()).items()
    assert run.plot().axes and ld.verify(problem, run).ok
    again = ld.solve(problem, start=RUN, max_rounds=1, bound_only=True)
    assert (again.objective, again.root_bound) == pytest.approx((run.objective, run.root_bound))
    assert again.bound < run.bound  # which came from the search


@pytest.mark.parametrize(
    "fields",
    [{"format": 4}, {"format": "1"}, {"bound": "7"}, {"bound": 1e999}, {"multipliers": [1]}]
    + [{name: [{}]} for name in ("rows", "history", "notes", "status", "multipliers", "rounds")],
)
def test_wrong_fields_are_named(fields):
    with pytest.raises(ld.InputError, match=next(iter(fields))):
        ld.Result.load(edited(**fields))


@pytest.mark.parametrize("content", [b"", b"[1]", b"\x89PNG", b'{"format": 1, "sta'])
def test_other_files_are_refused(content):
    Path("x").write_bytes(content)
    with pytest.raises(ld.InputError, match="not a saved run"):
        ld.Result.load("x")


def test_prices_follow_their_keys_and_an_odd_solution_loses_nothing_else():
    keys = [("a", np.int64(1)), datetime.date(2020, 1, 2), frozenset("xy"), 2.0, "2"]
    first = ld.solve(keyed(keys, object()), max_rounds=400, gap=0, rule="subgradient", save="r")
    run = ld.Result.load("r")
    assert (run.solution, run.objective) == (None, first.objective)
    assert all(run.multipliers["rows", key] == first.multipliers["rows", key] for key in keys)
    new = keyed(["new", "2", 2, keys[2], keys[1], ("a", 1)])
    prices = ld.Solver(new, start="r").step().prices
    assert prices.tolist() == [0, *first.multipliers.tolist()[::-1]]
    found = ld.solve(keyed(keys, object()), start=9, max_rounds=1, save="r")
    assert found.solution is not None and "JSON cannot" in ld.Result.load("r").notes[-1]


def test_numpy_scalars_are_saved_as_numbers():
    run = ld.Result.load(RUN)
    fields = {"rounds": np.int64(3), "seconds": np.float32(2), "dual_converged": np.True_}
    fields |= {"root_exact": np.False_, "bound": np.longdouble(7), "nodes": np.array(4)}
    history = [run.history[0]._replace(round=np.int32(1), dual=np.float32(0.5))]
    replace(run, **fields, history=history, solution={"a": np.longdouble(1)}).save("r")
    loaded = ld.Result.load("r")
    assert all(getattr(loaded, name) == value for name, value in fields.items())
    assert (loaded.solution, loaded.history[0].dual) == ({"a": 1}, 0.5)


@pytest.mark.parametrize("depth", [70, 400, 800])
def test_deep_nesting_is_no_crash(depth):
    nested = json.loads("[" * depth + "1" + "]" * depth)
    run = edited(solution=nested, solution_is_array=False)
    report = ld.verify(GeneralizedAssignment.read(INSTANCE), run)
    assert report.checks["solution"].outcome == "FAILED"
    rows = [{"name": "r", "shape": [1], "keys": [{"set": [nested]}]}]
    if depth > 100:
        with pytest.raises(ld.InputError, match=r"edited\.json"):
            ld.Result.load(edited(rows=rows, multipliers=[0]))


def test_a_long_history_keeps_its_ends():
    run = ld.Result.load(RUN)
    history = [run.history[0]._replace(round=k, objective=-k) for k in range(1, 5001)]
    kept = replace(run, history=history).to_dict()["history"]
    assert len(kept) <= 300 and (kept[0][0], kept[-1][0]) == (1, 5000)


def test_the_old_solution_is_rechecked():
    run, old = ld.Result.load(RUN), GeneralizedAssignment.read(INSTANCE)
    options = {"start": run, "max_rounds": 1, "bound_only": True}
    cheaper = ld.solve(GeneralizedAssignment(old.cost - 1, old.load, old.capacity), **options)
    assert cheaper.bound <= cheaper.objective == run.objective - 30
    tighter = ld.solve(GeneralizedAssignment(old.cost, old.load, old.capacity - 30), **options)
    assert tighter.objective is None and "no longer holds: agent" in tighter.notes[-1]


def test_false_claims_fail():
    run, problem = ld.Result.load(RUN), GeneralizedAssignment.read(INSTANCE)
    assert "rests on the search" in ld.verify(problem, run).checks["bound"].detail
    for check, fields in [
        ("solution", {"objective": run.objective + 1}),
        ("solution", {"solution": [0] * 30}),
        ("solution", {"solution": {"a": None}}),
        ("root_bound", {"root_bound": run.root_bound + 0.01}),
        ("root_bound", {"root_bound": run.root_bound - 0.01}),
        ("root_bound", {"multipliers": [0] * 30}),
        ("bound", {"bound": run.objective + 1}),
        ("bound", {"status": "infeasible", "bound": None}),
        ("claims", {"status": "optimal", "bound": run.root_bound, "gap": None}),
        ("claims", {"gap": 0.5}),
    ]:
        report = ld.verify(problem, edited(**fields))
        assert not report.ok and report.checks[check].outcome == "FAILED", fields


@pytest.mark.parametrize(("beyond", "outcome"), [(1e-15, "not rechecked"), (1e-9, "FAILED")])
def test_a_block_that_is_unbounded_at_the_multipliers(beyond, outcome):
    model = ld.Model()
    model.relax(model.add_block(ld.Box(1, 0, np.inf, integer=False), 1) >= 2)
    run = replace(ld.solve(model), root_bound=2.0)
    run.multipliers[:] = -1 - beyond
    assert ld.verify(model, run).checks["root_bound"].outcome == outcome


def test_an_inexact_bound_is_called_so():
    run = ld.solve(keyed("ab", slack=1), max_rounds=5)
    weaker, stronger = (ld.verify(keyed("ab", slack=s), run).checks["root_bound"] for s in (2, 0))
    assert weaker.outcome == "not rechecked"
    assert stronger.outcome == "ok" and "not reproduced exactly" in stronger.detail


def test_a_process_killed_in_a_long_round_leaves_its_solution():
    script = """if True:
        import time, lagrange_da as ld
        replies = [ld.Relaxed("fits", 5, [0], exact=False), ld.Relaxed("no", 0, [2], exact=False)]
        oracle = lambda prices: replies.pop() if replies else time.sleep(60)
        ld.solve(ld.Relaxation(oracle, upper=[1]), save="r")"""
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        while process.poll() is None and not (Path("r").exists() and ld.Result.load("r").solution):
            time.sleep(0.05)
        process.kill()
    assert (ld.Result.load("r").solution, ld.Result.load("r").stop) == ("fits", None)


@pytest.mark.parametrize("family", [*FAMILIES, "mip"])
def test_the_commands_save_start_and_verify(family, monkeypatch, capsys):
    def command(words):
        monkeypatch.setattr(sys, "argv", ["lagrange-da", *words.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, capsys.readouterr().out

    given = "mip i.lp --relax need" if family == "mip" else f"{family} i.txt"
    given += " --limit spend=1000" * (family == "allocation")
    Path("i.lp").write_text(MIP)
    if family != "mip":
        command(f"generate {family} -o i.txt" + " --agents 3 --jobs 20" * (family == "gap"))
    _, out = command(f"solve {given} --max-rounds 200 --json --save r")
    assert out == Path("r").read_text()
    _, out = command(f"solve {given} --max-rounds 2 --json --save r --start r")
    assert "earlier solution holds" in out
    assert command(f"verify {given} r")[0] == 0
    Path("r").write_text(json.dumps(json.loads(out) | {"root_bound": -7}))
    assert command(f"verify {given} r")[0] == 1
    assert command(f"verify {given} missing")[0] == 2


def test_a_solution_that_cannot_be_rechecked_stays_on_disk_until_it_is_matched(tmp_path):
    def solved(worth, **options):
        offer = ld.Relaxed(f"worth {worth}", worth, [1])
        problem = ld.Relaxation(
            lambda _: ld.Relaxed("", 99, [2], exact=False), upper=[1], sense="max"
        )
        result = ld.solve(problem, heuristic=lambda _: offer, max_rounds=2, save=path, **options)
        assert result.objective == worth
        return {file.name: ld.Result.load(file).objective for file in path.parent.iterdir()}

    (path := tmp_path / "runs" / "run.json").parent.mkdir()
    assert solved(10) == {"run.json": 10}
    assert solved(7, start=path) == {"run.json": 7, "run.earlier-1.json": 10}
    assert "run.earlier-1.json" in ld.Result.load(path).notes[-1]
    assert solved(8, start=path) == {"run.json": 8, "run.earlier-1.json": 10}
    assert sorted(solved(5, start=ld.Result.load(path)).values()) == [5, 8, 10]
    ld.solve(keyed("a"), start=path, max_rounds=1).save(path)
    assert ld.Result.load(path.with_name("run.earlier-3.json")).objective == 5
