import itertools
import json
import os
import sys
from pathlib import Path

import pandas as pd
import pytest

import lagrange_da as ld
from lagrange_da.cli.main import main
from lagrange_da.families.registry import FAMILIES

FILES = {
    "roads.csv": "From;To;Cost;Time\nNA;1;1;3\n007;NA;1,5;3\n007;=x;4;1\n=x;1;3;1,5\n",
    "items.csv": "name,profit,kg\ntent,7,6\nstove,5,5\nrope,5,5\n",
    "total.csv": "name,profit,kg\ntent,7,6\nstove,5,5\nTotal,12,11\n",
    "pairs.csv": "worker,task,cost,risk\nA,x,1,5\nA,y,3,1\nB,x,4,1\nB,y,2,5\n",
    "jobs.csv": "job,agent,cost,load,capacity\nx,A,1,3,4\ny,A,1,3,\ny,B,5,2,9\nz,B,2,2,9\n",
    "twice.csv": "agent,job,cost,load,capacity\nA,x,1,3,4\nA,x,2,3,4\n",
    "clash.csv": "agent,job,cost,load,capacity\nA,x,1,3,4\nA,y,2,3,5\n",
    "drivers.csv": "driver,route,cost\nA,1,1\nA,2,3\nB,1,4\nB,2,2\n",
    "legs.csv": "nach,von,cost,note\nb,a,1,x\nc,b,1,y\na,c,1,z\n",
    "back.csv": "to,origin,cost\nb,a,1\n",
    "small.txt": "2 3\n4 5 6\n7 3 2\n2 3 4\n3 2 3\n5 5\n",
}
ROUTE = "path roads.csv --source 007 --target 1"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    os.link("items.csv", "linked.csv")

    def run(words, command="solve"):
        monkeypatch.setattr(sys, "argv", ["lagrange-da", command, *words.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("words", "objective", "solution"),
    [
        (ROUTE, 2.5, [1, 0]),
        (f"{ROUTE} --limit time=2,5", 7, [2, 3]),
        ("knapsack items.csv --limit kg=16", 17, [0, 1, 2]),
        ("knapsack items.csv --limit kg=10", 10, [1, 2]),
        ("assignment pairs.csv", 3, [0, 3]),
        ("assignment pairs.csv --limit risk=9", 7, [1, 2]),
        ("assignment pairs.csv --cost risk --sense max", 10, [0, 3]),
        ("gap jobs.csv", 8, [0, 1, 1]),
        ("gap jobs.csv --limit load=capacity", 8, [0, 1, 1]),
        ("gap jobs.csv --limit load=6", 4, [0, 0, 1]),
    ],
)
def test_tables_are_solved(run, words, objective, solution):
    result = json.loads(run(f"{words} --json")[1])
    assert (result["status"], result["objective"]) == ("optimal", objective)
    assert result["solution"] == solution


def test_the_summary_and_the_output_use_the_names(run):
    out = run(f"{ROUTE} --limit time=4 --output out.csv")[1]
    assert "\n  Time " in out and "  007 -> =x\n  =x -> 1" in out
    assert Path("out.csv").read_text() == "From;To;Cost;Time\n007;'=x;4;1\n'=x;1;3;1,5\n"


def test_output_without_a_table_or_a_solution(run):
    run("gap small.txt --output out.csv")
    status, _, err = run("gap jobs.csv --limit load=1 --output out.csv")
    assert status == 0 and "out.csv was not written" in err
    assert Path("out.csv").read_text() == "job,agent\n0,0\n1,1\n2,1\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("path roads.csv --source 7 --target 1", "no node '7'; there are: 'NA', '1', '007'"),
        ("path roads.csv --source 007", "--target"),
        (f"{ROUTE} --sense max", "minimised"),
        (f"{ROUTE} --limit tim=1", "no column 'tim'; there are: 'From'"),
        (f"{ROUTE} --limit time", "COLUMN=VALUE"),
        ("gap jobs.csv --limit load>=1", "COLUMN=VALUE"),
        (f"{ROUTE} --limit time=1,500", "ambiguous"),
        (f"{ROUTE} --limit time=1 --limit TIME=2", "two limits"),
        ("assignment items.csv", "its columns are: 'name'"),
        ("knapsack pairs.csv", "--cost"),
        ("knapsack items.csv", "--limit kg=VALUE"),
        ("path drivers.csv --source A --target 1", "--key FROM --key TO"),
        ("knapsack total.csv", "line 4: remove this row of totals"),
        ("knapsack items.csv --source tent", "applies to path"),
        ("knapsack items.csv --instance 2", "does not apply"),
        ("knapsack items.csv --output linked.csv", "overwrite"),
        ("knapsack items.csv --output a.png --plot a", "same file"),
        ("gap small.txt --limit load=3", "applies to CSV tables"),
        ("gap pairs.csv", "--limit LOAD=CAPACITY"),
        ("gap twice.csv", "comes again"),
        ("gap clash.csv", "capacity 4 here and 5"),
    ],
)
def test_bad_input_is_named(run, words, message):
    status, out, err = run(words)
    assert (status, out) == (2, "")
    assert message in err
    assert all(Path(name).read_text() == text for name, text in FILES.items())


@pytest.mark.parametrize(
    ("family", "size"),
    [("path", "--rows 3 --columns 3"), ("assignment", "--size 3"), ("knapsack", "--items 8")],
)
def test_what_is_generated_is_solved(run, family, size):
    assert run(f"{family} {size} -o new.txt", "generate")[0] == 0
    result = json.loads(run(f"{family} new.txt --json --output out.csv")[1])
    assert FAMILIES[family].read("new.txt").check(result["solution"]) == result["objective"]
    assert pd.read_csv("out.csv").iloc[:, 0].tolist() == result["solution"]


def test_a_shuffled_frame_of_pairs_agrees_with_enumeration(rng):
    frame = pd.DataFrame(itertools.product("abc", range(4)), columns=["Agent", "Task"])
    frame = frame.assign(cost=rng.integers(1, 30, 12), hours=rng.integers(1, 6, 12))
    frame = frame.sample(10, random_state=0)
    plans = (frame.loc[list(p)] for p in itertools.product(*frame.groupby("Task").groups.values()))
    best = min(p.cost.sum() for p in plans if p.groupby("Agent").hours.sum().max() <= 6)
    problem = FAMILIES["gap"].from_table(frame, limits={"hours": 6})
    result = ld.solve(problem)
    chosen = problem.chosen(result.solution)
    assert result.objective == chosen.cost.sum() == best
    assert sorted(chosen.Task) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("words", "objective"),
    [
        ("assignment drivers.csv", 3),
        ("assignment drivers.csv --key Route,driver", 3),
        ("gap drivers.csv --key driver --key route --limit cost=4", 3),
        ("path legs.csv --key von --key nach --source a --target c", 2),
        ("path legs.csv --key nach --key von --source a --target c", 1),
        ("knapsack legs.csv --cost cost --sense max --key note", 3),
    ],
)
def test_any_columns_may_be_keys(run, words, objective):
    status, out, _ = run(f"{words} --json --threads 1")
    assert (status, json.loads(out)["objective"]) == (0, objective)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("path back.csv --source a --target b", "--key FROM --key TO"),
        ("assignment legs.csv", "--key AGENT --key JOB"),
        ("gap drivers.csv --limit cost=4", "--key AGENT --key JOB"),
        ("assignment legs.csv --key von", "takes 2 key"),
        ("assignment legs.csv --key von,vonn", "Did you mean 'von'"),
        ("assignment legs.csv --key von,von", "different columns"),
        ("gap small.txt --key a,b", "applies to CSV tables"),
        ("knapsack items.csv --plot run.pgn", "pgn"),
        ("knapsack items.csv --output " + "n" * 300, "cannot write"),
        ("knapsack items.csv --save items.csv/run", "cannot write"),
    ],
)
def test_keys_and_outputs_are_checked_before_solving(run, monkeypatch, words, message):
    monkeypatch.setattr(ld, "solve", None)
    status, out, err = run(words)
    assert (status, out) == (2, "") and message in err


def test_a_plan_names_keys(run):
    instance = {"family": "path", "files": "legs.csv", "keys": ["von", "nach"]}
    done = ld.experiment({"instances": instance | {"source": "a", "target": "c"}})
    assert done.table.objective.tolist() == [2]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_failing_output_loses_no_other(run):
    status, out, err = run("knapsack items.csv --limit kg=10 --save /dev/full --output chosen.csv")
    assert status == 2 and "optimal" in out and "/dev/full" in err
    assert pd.read_csv("chosen.csv").name.tolist() == ["stove", "rope"]


@pytest.mark.parametrize("family", FAMILIES)
def test_generators_have_the_defaults_of_the_command(run, family):
    FAMILIES[family].generate().write("made.txt")
    assert run(family, "generate")[1] == Path("made.txt").read_bytes().decode()


def test_an_infeasible_table_names_its_cause_and_can_be_softened(run):
    words = "knapsack items.csv --limit kg>=11 --limit profit=9"
    assert "the prices prove it, led by" in (out := run(words)[1]) and "kg" in out
    assert run(words, "conflict")[1].split() == ["irreducible", "limits", "kg", "limits", "profit"]
    code, out, _ = run(f"{words} --soft k*=2 --solutions 2 --save run.json")
    assert not code and "-3 (max)" in out and "kg by 5" in out and "others     -7" in out
    assert not run(f"{words} run.json --soft kg=2", "verify")[0]
    assert run(f"{words} run.json", "verify")[0] == 1


@pytest.mark.parametrize(
    ("flag", "message"),
    [("kg", "PATTERN=PENALTY"), ("kg=x", "PATTERN"), ("kg=-1", "at least 0"), ("lb=1", "'kg'")],
)
def test_a_wrong_soft_flag_is_refused(run, flag, message):
    code, _, err = run(f"knapsack items.csv --limit kg=9 --soft {flag}")
    assert code == 2 and message in err
