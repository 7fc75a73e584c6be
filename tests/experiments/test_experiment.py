import csv
import math
import re
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import ROOT

import lagrange_da as ld
from lagrange_da.experiments import measures
from lagrange_da.experiments.plan import read_plan
from lagrange_da.families import MultidimensionalKnapsack as Knapsack

MINE = """
import os, pathlib, time
import lagrange_da as ld

def build(size, pause=0.0):
    if size < 0:
        os._exit(9)
    def oracle(prices):
        time.sleep(pause)
        x = float(prices[0] < size)
        return ld.Relaxed(solution=x, objective=-size * x, usage=[x])
    print("noise on standard output")
    return ld.Relaxation(oracle, upper=[0.5])

class Steps:
    def __init__(self, step):
        self.step = step
    def start(self, lower, upper):
        return lambda round: round.prices + self.step * round.violation
"""
SMALL = {"family": "knapsack", "generate": {"items": 12, "resources": 2}}
QUICK = {"bound_only": True, "max_rounds": 8}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MINE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def own(sizes, **settings):
    return {
        "instances": [{"problem": "mine.py:build", "settings": {"size": sizes, **settings}}],
        "methods": [{"rule": "mine.py:Steps", "settings": {"step": 0.25}}],
        "solve": QUICK,
    }


def test_rows_equal_direct_solves_and_edits_rerun_only_what_changed(folder):
    for seed in (0, 1):
        Knapsack.generate(12, 2, seed=seed).write(folder / f"k{seed}.txt")
    method = {"rule": "subgradient", "settings": {"eta": [1e-4, 1e-3]}}
    plan = {"instances": {"family": "knapsack", "files": "k*.txt"}, "methods": method}
    plan["solve"] = QUICK
    table = ld.experiment(plan, "out").table
    assert len(table) == 4 and set(table["version.numpy"]) == {np.__version__}
    for _, row in table.iterrows():
        rule = ld.Subgradient(row["rule.eta"])
        direct = ld.solve(Knapsack.read(row["file"]), rule=rule, **QUICK)
        assert row["root_bound"] == direct.root_bound
    method["name"] = "renamed"
    method["settings"]["eta"].append(1e-2)
    assert ld.experiment(plan, "out").ran == 2
    Knapsack.generate(12, 2, seed=5).write(folder / "k1.txt")
    assert ld.experiment(plan, "out").ran == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": [1]}, "Did you mean 'seeds'"),
        ({"solve": {"time_limt": 1}}, "Did you mean 'time_limit'"),
        ({"solve": {"time_limit": "1s"}}, "time_limit must be"),
        ({"methods": ["volum"]}, "Did you mean 'volume'"),
        ({"methods": {"rule": "polyak", "settings": {"targt": 1}}}, "Did you mean 'target'"),
        ({"methods": "mine.py:Step"}, "Did you mean 'Steps'"),
        ({"methods": {"solver": "higs"}}, "Did you mean 'highs'"),
        ({"methods": {"solver": "mine.py:solv"}}, "no name in mine.py"),
        ({"methods": {"solver": "mine.py:build"}}, "problem, seed, time_limit"),
        ({"methods": {"solver": "highs", "rule": "volume"}}, "no key for highs called 'rule'"),
        ({"methods": {"solver": "highs", "settings": {"presolv": "off"}}}, "no option 'presolv'"),
        ({"methods": {"solver": "cp-sat", "settings": {"level": 2}}}, "CP-SAT cannot take"),
        ({"methods": {"solver": "highs", "time_limit": -1}}, "time_limit must be"),
        ({"solve": {"measure": "mine.py:count"}}, "no name in mine.py"),
        ({"solve": {"measure": lambda: 1}}, "measure"),
        ({"solve": {"keep": "yes"}}, "true or false"),
        ({"methods": ["volume", "volume"]}, "2 times"),
        ({"instances": {"family": "gapp", "files": "*"}}, "Did you mean 'gap'"),
        ({"instances": {"family": "gap", "files": "*.txt"}}, r"matches '\*.txt'"),
        ({"instances": {"family": "gap", "generate": {"agent": 2}}}, "Did you mean 'agents'"),
        ({"instances": {"problem": "mine.py:build"}}, "size"),
        ({"instances": {"family": "mip", "files": "*.py", "dec": "no.dec"}}, "no.dec"),
        ({"instances": []}, "no instances"),
        ({"seeds": range(10**9)}, "limit"),
        ({"seeds": range(10**30)}, "limit"),
        ({"methods": {"max_rounds": range(9999), "settings": {"eta": range(9999)}}}, "limit"),
        ({"instances": [{"family": "gap", "generate": {"seed": range(99_999)}}] * 9999}, "limit"),
        (
            {"seeds": range(99), "instances": {"family": "gap", "generate": {"a": range(9999)}}},
            "limit",
        ),
    ],
)
def test_a_bad_plan_is_refused_before_anything_runs(folder, change, message):
    with pytest.raises(ld.InputError, match=message):
        ld.experiment({"instances": SMALL} | change, "out")
    assert not (folder / "out").exists()


def test_failures_are_recorded_and_names_stay_text(folder):
    name = "=<script>$\\bad$</script>"
    methods = [{"name": name, "rule": lambda round: 1 / 0}, "volume"]
    plan = {"title": name, "instances": SMALL | {"name": name}, "methods": methods, "solve": QUICK}
    table = ld.experiment(plan, "out").table
    assert list(table.status == "failed") == [True, False] and "ZeroDivision" in table.error[0]
    page = (folder / "out/report.html").read_text("utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page
    assert set(re.findall(r'(?:src|href)="(\w*)', page)) == {"data"}
    with open(folder / "out/results.csv", newline="") as file:
        assert next(csv.DictReader(file))["method"] == "'" + name
    assert ld.experiment(plan, "out", retry_failed=True).ran == 1


def test_profiles_count_effort_to_the_best_bound():
    def record(method, *bounds):
        curve = [[t, t, bound, None] for t, bound in enumerate(bounds, 1)]
        labels = {"instance": "i", "seed": 0, "method": method, "sense": "max"}
        return labels | {"bound": bounds[-1], "curve": curve}

    runs = [record("a", 20, 10), record("b", 20, 15, 10.05), record("c", 11)]
    ratios = measures.profile(measures.scored(runs, 0.01), "bound_rounds")
    assert ratios == {"a": [1], "b": [1.5], "c": [math.inf]}


def test_a_killed_experiment_resumes_with_each_run_once(folder, rng):
    (folder / "plan.toml").write_text(
        "seeds = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]\nsolve.max_rounds = 4\n"
        'instances = [{problem = "mine.py:build", settings = {size = 9, pause = 0.02}}]\n'
        'methods = [{rule = "mine.py:Steps", settings = {step = 0.25}}]\n'
    )
    command = [sys.executable, "-m", "lagrange_da", "experiment", "plan.toml"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        next(line for line in child.stderr if line.startswith("[1/"))
        time.sleep(rng.uniform(0, 0.4))
        child.kill()
    kept = {path: path.read_bytes() for path in folder.glob("plan-results/runs/*.json")}
    done = ld.experiment("plan.toml")
    assert 0 < len(kept) < 12 and done.ran == 12 - len(kept) and not done.failed
    assert list(done.table.seed) == list(range(12))
    assert all(path.read_bytes() == content for path, content in kept.items())


def test_local_jobs_survive_a_crash(folder):
    table = ld.experiment(own([-1, 2, 3, 4]), jobs=2).table
    assert "died with status 9" in table.error[0]
    assert list(table.root_bound[1:]) == list(ld.experiment(own([2, 3, 4])).table.root_bound)


def test_a_cluster_survives_the_death_of_a_worker(folder):
    distributed = pytest.importorskip("distributed")
    marker = folder / "died"
    dying = f"size == 3 and not os.path.exists({str(marker)!r}) and open({str(marker)!r}, 'w')"
    (folder / "mine.py").write_text(MINE.replace("size < 0", dying))
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        table = ld.experiment(own([2, 3, 4]), executor=client).table
    assert marker.exists()
    assert list(table.root_bound) == list(ld.experiment(own([2, 3, 4])).table.root_bound)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ld.InputError, match=r"dask\[distributed\]"):
        ld.experiment({"instances": SMALL}, executor=object())


def test_the_shipped_plan_is_valid():
    runs = read_plan(ROOT / "problems/one_lambda.toml").runs
    assert len({run.key(run.instance.identity) for run in runs}) == len(runs) > 100
