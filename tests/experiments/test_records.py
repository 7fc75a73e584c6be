"""A record is reused only while all that it could depend on stays, and is never lost."""

import functools
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import lagrange_da as ld
from lagrange_da.experiments.identity import fingerprint, identity

HERE = Path(__file__).parent
MINE = """
import functools
import lagrange_da as ld
import tariff

@functools.lru_cache
def cached():
    return float(open("cached.txt").read())

def late():
    from extra import FEE
    return FEE

class Fees:
    base = 1

def fee():
    return Fees.base + tariff.FEE + late() + cached() + float(open("fee.txt").read())

def model():
    made, cost = ld.Model(), fee()
    made.relax(made.add_block(ld.Box(2), cost=cost).sum() >= 1)
    return made

def relaxation():
    return ld.Relaxation(lambda prices: ld.Relaxed(None, fee(), [0]), upper=[1])
"""
FILES = {
    "mine.py": MINE,
    "tariff.py": "FEE = 1",
    "extra.py": "FEE = 1",
    "fee.txt": "1",
    "cached.txt": "1",
}
PLAN = {
    "instances": [{"problem": "mine.py:model"}, {"problem": "mine.py:relaxation"}],
    "methods": ["bundle", "volume"],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


def contents():
    return {path: path.read_bytes() for path in Path("out/runs").iterdir()}


@pytest.mark.parametrize("name", FILES)
def test_an_edit_of_any_code_or_data_is_seen_and_named(name, capsys):
    assert ld.experiment(PLAN, "out").table.objective.tolist() == [5] * 4
    assert ld.experiment(PLAN, "out").ran == 0
    before = contents()
    Path(name).write_text(
        FILES[name].replace("base = 1", "base = 3")
        if name == "mine.py"
        else FILES[name].replace("1", "3")
    )
    capsys.readouterr()
    done = ld.experiment(PLAN, "out")
    assert done.ran == 4 and done.table.objective.tolist() == [7] * 4
    assert f"again, as {name} has changed" in capsys.readouterr().err
    assert before.items() < contents().items()
    table = ld.load_experiment("out").table
    assert table.objective.tolist() == [5] * 4 + [7] * 4
    assert table.superseded.tolist() == [True] * 4 + [False] * 4
    assert table.method.tolist() == ["bundle", "volume"] * 4


def test_records_stand_in_another_process_and_with_other_jobs():
    families = [{"family": name, "generate": {}} for name in ("gap", "path")]
    script = f"""
import sys, networkx as nx, pandas as pd, lagrange_da as ld
from lagrange_da import families as f

def graph():
    edges = nx.path_graph("abc")
    model = ld.Model()
    for oracle in ld.ShortestPath(edges, "a", "c"), ld.SpanningTree(edges), ld.LotSizing([1, 2]):
        model.relax(model.add_block(oracle, 1).sum() <= 9)
    model.add_block(ld.Gated(ld.Mip([[1, 1]], 0, 1)), pd.Series([1, 2, 3], [*"xyz"]))
    return model

plan = {PLAN!r}
plan["instances"] += [*{families!r}, graph]
plan["instances"] += [f.Allocation.generate(9), f.FacilityLocation.generate(4, 2)]
plan["instances"] += [f.SetCover.generate(4, 9), f.ConstrainedAssignment.generate(3)]
plan["solve"] = dict(max_rounds=1, bound_only=True)
done = ld.experiment(plan, "out", jobs=int(sys.argv[1]) or None)
print(done.ran, done.failed)
"""
    Path("run.py").write_text(script)
    said = [subprocess.check_output([sys.executable, "run.py", jobs], text=True) for jobs in "01"]
    assert said == ["18 0\n", "0 0\n"]


def test_another_version_runs_again(capsys, monkeypatch):
    from importlib import metadata

    plan, version = {"instances": PLAN["instances"][0]}, metadata.version
    ld.experiment(plan, "out")
    monkeypatch.setattr(
        metadata, "version", lambda name: "99" if name == "highspy" else version(name)
    )
    assert ld.experiment(plan, "out").ran == 1 and "this is 99" in capsys.readouterr().err
    assert ld.experiment(plan, "out").ran == 0 and len(contents()) == 2


def test_in_doubt_it_runs_again(capsys):
    with open("fee.txt") as file:
        oracle = functools.partial(lambda held, _: ld.Relaxed(None, 1, [0]), file)
        plan = {"instances": lambda: ld.Relaxation(oracle, upper=[1])}
        assert [ld.experiment(plan, "out", verbose=k).ran for k in (0, 1)] == [1, 1]
    assert "TextIOWrapper, whose state cannot be read" in capsys.readouterr().err


def test_a_retry_and_a_damaged_file_lose_nothing():
    plan = {"instances": PLAN["instances"][0], "methods": [lambda round: 1 / 0, "volume"]}
    ld.experiment(plan, "out")
    assert ld.experiment(plan, "out", retry_failed=True).ran == 1
    damaged = Path("out/runs", ld.load_experiment("out").table.record[1] + ".json")
    damaged.write_text("{")
    with pytest.warns(UserWarning, match="not a whole record"):
        assert ld.experiment(plan, "out").ran == 1
    assert len(contents()) == 4 and damaged.read_text() == "{"


def test_a_return_to_earlier_data_leaves_one_record_standing():
    for fee in "131":
        Path("fee.txt").write_text(fee)
        ld.experiment({"instances": PLAN["instances"][0]}, "out")
    assert ld.load_experiment("out").table.query("not superseded").objective.tolist() == [5]


RANDOM = """
import numpy as np
import lagrange_da as ld

def build(size=9):
    global COST
    COST = np.random.default_rng().random(size)
    return ld.Relaxation(oracle, upper=[1])

def oracle(prices):
    return ld.Relaxed(None, COST.sum(), [0])
"""


@pytest.mark.parametrize("where", ["here", "jobs", "dask"])
def test_all_methods_get_the_same_instance_from_a_random_function(where):
    Path("drawn.py").write_text(RANDOM)
    instances = {"problem": "drawn:build", "settings": {"size": [8, 9]}}
    plan = {"instances": instances, "methods": ["bundle", "secant"], "seeds": [0, 1]}
    if where == "dask":
        distributed = pytest.importorskip("distributed")
        options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
        with (
            distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
            distributed.Client(cluster) as client,
        ):
            done = ld.experiment(plan, executor=client)
    else:
        done = ld.experiment(plan, jobs=2 if where == "jobs" else None)
    assert not done.failed and done.table.groupby("instance").objective.nunique().tolist() == [1, 1]


def test_a_problem_that_cannot_be_pickled_is_built_again_and_compared():
    def build(spread):
        lock, cost = threading.Lock(), 1 + spread * np.random.default_rng().random()
        return ld.Relaxation(lambda _: lock and ld.Relaxed(None, cost, [0]), upper=[1])

    table = ld.experiment({"instances": {"problem": build, "settings": {"spread": [0, 1]}}}).table
    assert table.objective[0] == 1 and "another problem each time" in table.error[1]


def test_no_run_sees_what_another_left_in_its_oracle():
    def build():
        calls = []
        return ld.Relaxation(lambda _: calls.append(1) or ld.Relaxed(len(calls), 0, [0]), upper=[1])

    plan = {
        "instances": build,
        "seeds": [0, 1],
        "solve": {"measure": lambda r: {"first": r.solution}},
    }
    assert ld.experiment(plan).table["first"].tolist() == [1, 1]


@pytest.mark.parametrize("release", ["format-1", "format-1-keys-2"])
def test_the_records_of_earlier_releases_open_run_again_once_and_stay(release, capsys):
    shutil.copytree(HERE / release, "out")
    before, old = contents(), ld.load_experiment("out")
    records = [json.loads(each) for each in before.values()]
    assert sorted(old.table.root_bound) == sorted(record["root_bound"] for record in records)
    assert not old.table.superseded.any() and old.summary().runs.sum() == 2
    assert len(old.plot("convergence").axes)
    instance = {"family": "knapsack", "generate": {"items": 4, "resources": 2}}
    plan = {"instances": instance, "methods": ["bundle", "volume"], "solve": {"max_rounds": 2}}
    assert [ld.experiment(plan, "out").ran for _ in range(2)] == [2, 0]
    table = ld.load_experiment("out").table
    assert (
        before.items() < contents().items()
        and table.superseded.tolist() == [True] * 2 + [False] * 2
    )
    if release != "format-1":
        assert sorted(table.method[:2]) == ["bundle", "volume"]
        assert "from an earlier release" in capsys.readouterr().err


def test_a_folder_without_records_or_from_a_later_release_is_refused():
    with pytest.raises(ld.InputError, match="no records"):
        ld.load_experiment("nowhere")
    Path("out/runs").mkdir(parents=True)
    Path("out/runs/a.json").write_text('{"format": 9}')
    with pytest.raises(ld.InputError, match="upgrade"):
        ld.load_experiment("out")


def test_other_data_never_has_the_same_hash():
    def model(oracle, cost=1.0, limit=1, **more):
        made = ld.Model("max")
        made.relax(made.add_block(oracle, cost) <= limit, **more)
        return made

    oracles = [ld.Box(3), ld.Box(3, 0, 2), ld.Box(3, integer=False), ld.Box(3, at_most=2)]
    oracles += [ld.Knapsack([2, 3, 4], room) for room in (5, 6)]
    oracles += [ld.ShortestPath(([0, 1, 0], [1, 2, 2]), 0, target) for target in (1, 2)]
    made = [*map(model, oracles), *(model(ld.Box(3), [1, 1, last]) for last in (0, -np.inf))]
    made += [model(ld.Box(3), limit=2), model(ld.Box(3), penalty=1), model(ld.Box(3), lazy=True)]
    made += [
        ld.Relaxation(f, upper=[1])
        for f in (np.sign, np.abs, np.sum, *(lambda _, k=k: k for k in (1, 2)))
    ]
    assert len({*map(fingerprint, made)}) == len(made)
    assert [identity(each).doubt for each in made] == [None] * len(made)
    assert fingerprint(model(ld.Box(3))) == fingerprint(made[0])
    assert identity(lambda: globals()["x"]).doubt
