import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

import lagrange_da as ld
from lagrange_da.cli.main import main
from lagrange_da.families import GeneralizedAssignment
from lagrange_da.report.progress import Progress

SMALL = "2 3\n4 5 6\n7 3 2\n2 3 4\n3 2 3\n5 5\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("small.txt").write_text(SMALL)
    GeneralizedAssignment.generate(8, 80, seed=1).write("hard.txt")

    def run(words):
        monkeypatch.setattr(sys, "argv", ["lagrange-da", *words.split(" ")])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def solved(run, words):
    status, out, _ = run(f"solve gap {words} --json")
    assert status == 0
    return json.loads(out)


def test_the_summary_goes_to_stdout_and_progress_to_stderr(run):
    status, out, err = run("solve gap small.txt --plot run.png")
    assert status == 0
    assert "optimal" in out and "9 (min)" in out and "each_job_once[2]" in out
    assert err.splitlines()[-1].split()[2:] == ["9", "9", "0%", "*", "rounds"]
    assert "\x1b" not in err
    assert Path("run.png").read_bytes().startswith(b"\x89PNG")


def test_json(run):
    result = solved(run, "small.txt")
    expected = {"format": 1, "status": "optimal", "sense": "min", "objective": 9, "bound": 9}
    assert result.items() >= {**expected, "gap": 0, "solution": [0, 1, 1]}.items()
    assert result.keys() >= {"stop", "root_bound", "rounds", "nodes", "seconds"}
    assert len(result["multipliers"]) == 3


def test_instance_and_sense(run):
    Path("two.txt").write_text("2\n1 1 7 1 1\n" + SMALL)
    assert solved(run, "two.txt")["objective"] == 7
    assert solved(run, "two.txt --instance 2 --sense max")["objective"] == 16


def test_infeasible_is_a_normal_end(run):
    Path("tight.txt").write_text(SMALL.replace("5 5", "2 2"))
    result = solved(run, "tight.txt")
    assert result["status"] == "infeasible"
    assert [result[name] for name in ("objective", "bound", "gap", "solution")] == [None] * 4


def test_limits(run):
    result = solved(run, "hard.txt --max-rounds 3 --bound-only")
    assert (result["stop"], result["rounds"], result["nodes"]) == ("round_limit", 3, 0)
    assert solved(run, "hard.txt --time-limit 0")["stop"] == "time_limit"
    result = solved(run, "hard.txt --gap 0.2")
    assert (result["stop"], result["status"]) == ("gap", "feasible")
    assert GeneralizedAssignment.read("hard.txt").check(result["solution"]) == result["objective"]


@pytest.mark.parametrize("threads", [1, 2])
def test_runs_repeat(run, threads):
    words = f"hard.txt --max-rounds 100 --seed 4 --threads {threads}"
    first, second = solved(run, words), solved(run, words)
    for each in (first, second):
        del each["seconds"]
        for record in each["history"]:
            del record[1]  # its seconds
    assert first == second


def test_ctrl_c_prints_the_best_so_far(run, monkeypatch):
    def press(self, record, final, finder):
        if record.objective is not None and not final:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Progress, "show", press)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = solved(run, "hard.txt")
    finally:
        signal.signal(signal.SIGINT, before)
    assert (result["stop"], result["status"]) == ("interrupted", "feasible")


def test_generate(run):
    words = "generate gap --agents 8 --jobs 80 --type d --seed 1"
    assert run(f"{words} -o new.txt")[0] == 0
    assert run(words)[1] == Path("new.txt").read_text() == Path("hard.txt").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("solve gap missing.txt", "cannot read missing.txt"),
        ("solve gap .", "cannot read ."),
        ("solve gap a\x1b[2Jb", r"a\x1b[2Jb"),
        ("solve gpa small.txt", "no family 'gpa'"),
        ("solve gap small.txt --instance 2", "holds 1 instance"),
        ("solve gap small.txt --sense up", "'min' or 'max'"),
        ("solve gap small.txt --rule magic", "dual-averaging"),
        ("solve gap small.txt --time-limit nan", "at least 0"),
        ("solve gap small.txt --time-limit soon", "--time-limit"),
        ("solve gap small.txt --threads 0", "threads"),
        ("solve gap small.txt --plot nowhere/run.png", "cannot write"),
        ("solve gap small.txt --plot small.txt", "overwrite"),
        ("generate gap --type Z -o small.txt", "no type 'Z'"),
    ],
)
def test_bad_input_ends_in_a_message_and_loses_nothing(run, words, message):
    status, out, err = run(words)
    assert (status, out) == (2, "")
    assert message in err
    assert Path("small.txt").read_text() == SMALL


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-c", f"import {main.__module__} as m; m.main()"]
    done = subprocess.run([*command, "--help"], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "generate" in done.stdout and "typer" in imported
    assert not imported & {"numpy", "numba", "scipy", "matplotlib", "pandas"}


def test_the_version_is_that_of_the_release_notes():
    command = [sys.executable, "-m", "lagrange_da", "--version"]
    assert subprocess.check_output(command, text=True) == f"lagrange-da {ld.__version__}\n"
    assert f"\n## {ld.__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")
