"""Kernels run whatever the state of their cache, and also when Numba is switched off."""

import ast
import gc
import os
import re
import runpy
import shutil
import subprocess
import sys

import numba
import numpy as np
import pytest
from helpers import ROOT

import lagrange_da as ld
from lagrange_da import families, warm_up
from lagrange_da.core import kernel_folder
from lagrange_da.core.calls import Call
from lagrange_da.core.calls import run as call
from lagrange_da.core.jit import Kernel, helper, kernel

SOURCE = "def scale(x):\n    return {} * x\n"


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Makes the kernel as a new process would, with its cache under `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(Kernel, "caching", True)
    (tmp_path / "scale.py").write_text(SOURCE.format(2))
    return lambda: kernel(runpy.run_path(str(tmp_path / "scale.py"), run_name=__name__)["scale"])


def run(scale):
    """The kernel's value at 21, and whether its code came from the cache."""
    return scale(21), bool(scale.dispatcher().stats.cache_hits)


DAMAGE = {
    "empty": lambda data: b"",
    "cut off": lambda data: data[: len(data) // 2],
    "garbage": lambda data: np.random.default_rng(0).bytes(len(data)),
}


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_costs_one_compile(fresh, tmp_path, files, damage):
    assert run(fresh()) == (42, False)
    (file,) = tmp_path.rglob(files)
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [run(fresh()), run(fresh())] == [(42, False), (42, True)]


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc", "cache"])
def test_a_cache_that_cannot_be_read_or_written_is_done_without(fresh, tmp_path, files):
    run(fresh())
    scale, (path,) = fresh(), tmp_path.rglob(files)
    if path.is_dir():  # Permissions would not stop the superuser.
        shutil.rmtree(path)
        path.touch()
    else:
        path.unlink()
        path.mkdir()
    assert run(scale) == (42, False)


def test_a_damaged_file_for_a_second_type_costs_one_compile(fresh, tmp_path):
    first = fresh()
    assert (first(1), first(1.5)) == (2, 3)
    max(tmp_path.rglob("*.nbc")).write_bytes(b"")
    again = fresh()
    assert (again(1), again(1.5)) == (2, 3)


def test_a_change_to_any_source_renews_the_kernels_and_leaves_no_old_ones(
    fresh, tmp_path, monkeypatch, request
):
    request.addfinalizer(kernel_folder.source_digest.cache_clear)

    def with_constant(value):
        kernel_folder.source_digest.cache_clear()
        (tmp_path / "constants.py").write_text(f"FACTOR = {value}\n")
        kernel_folder._folder.cache_clear()
        return run(fresh())

    monkeypatch.setattr(kernel_folder, "PACKAGE", tmp_path)
    reading = (
        f"import runpy\nFACTOR = runpy.run_path({str(tmp_path / 'constants.py')!r})['FACTOR']\n"
    )
    (tmp_path / "scale.py").write_text(reading + SOURCE.format("FACTOR"))
    assert [*map(with_constant, (2, 2, 3))] == [(42, False), (42, True), (63, False)]
    assert len([*tmp_path.rglob("kernels-*")]) == 1
    assert "kernels-" not in numba.njit(cache=True)(run).stats.cache_path


@helper
def _checked(x):
    print("checking", x)
    if x < 0:
        raise ValueError("negative")
    return x


@kernel
def _twice(x):
    return 2 * _checked(x)


def test_a_callee_can_print_and_raise(capsys):
    assert _twice(3) == 6
    assert capsys.readouterr().out == "checking 3\n"
    with pytest.raises(ValueError, match="negative"):
        _twice(-1)
    assert numba.njit(lambda x: _twice(x) + 1)(3) == 7


def test_numba_can_call_a_kernel_that_python_never_has(capsys):
    assert numba.njit(lambda x: _twice(x) + 1)(np.int16(4)) == 9
    assert capsys.readouterr().out == "checking 4\n"


@helper
def _weighted(data, costs, x):
    table, scale, flag = data
    x[0] = table[1, 2] * scale * costs[0] + len(np.empty(2**55 * flag))
    return 0.0, float(table.shape[0])


def test_a_call_sees_its_data_and_passes_on_a_lack_of_memory(fresh):
    table, x = np.arange(6, dtype=np.int32).reshape(3, 2).T, np.zeros(1)
    bound, greedy = (Call(_weighted, (table, 0.5, flag)) for flag in (False, True))
    assert call(bound.address, np.full(1, 4.0), x) == (0, 2) and x[0] == 10
    with pytest.raises(MemoryError):
        call(greedy.address, x, x)


@pytest.mark.parametrize("error", [ValueError("mine"), KeyboardInterrupt(), SystemExit(3)])
def test_an_exception_passes_through_nested_calls_unchanged(error):
    class Raising(ld.Box):
        def kernel(self):
            return super(ld.Box, self).kernel()

        def solve(self, costs, x):
            raise error

    with pytest.raises(type(error)) as caught:
        ld.Gated(Raising(2)).minimize(np.ones(3))
    assert caught.value is error and caught.traceback[-1].name == "solve"


def test_compiling_leaves_the_collector_running(fresh):
    with pytest.raises(numba.TypingError):
        fresh()(None)
    assert gc.isenabled()


DOCUMENTED = {"numba", "numba.extending", "numba.core.event", "llvmlite.binding", "llvmlite.ir"}
INTERNAL = (
    r"numba\.core\.|call_conv|get_python_api|_nrt|\._cache\b|\.overloads|_can_compile|no_cpython"
)


def test_only_the_documented_parts_of_numba_are_used():
    for path in (ROOT / "lagrange_da").rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        assert not re.findall(INTERNAL, source), path
        for node in ast.walk(ast.parse(source)) if re.search("numba|llvmlite", source) else ():
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (prefix + alias.name for alias in node.names):
                    if name.startswith(("numba", "llvmlite")):
                        assert {name, prefix[:-1]} & DOCUMENTED and "._" not in name, path


def test_a_second_process_is_started_once_for_a_cache(fresh, monkeypatch):
    started = []

    def start(command, **_):
        started.append(command[3:])
        raise OSError

    monkeypatch.setattr(warm_up.subprocess, "Popen", start)
    for _ in range(2):
        warm_up.start_warm_up(families.SetCover.generate(5, 9, 2))
    assert started == [["lagrange_da.warm_up:_nodes", "lagrange_da.warm_up:_descents"]]


FAMILIES = """
import lagrange_da as ld
from lagrange_da import families

class Knapsack(families.MultidimensionalKnapsack):
    def searches(self):
        return ["tree"]  # One walk takes ten seconds in plain Python.

problems = [
    families.GeneralizedAssignment.generate(3, 8, "D", seed=0),
    Knapsack.generate(6, 2, seed=0),
    families.SetCover.generate(20, 30, 4, seed=1),
    families.ConstrainedAssignment.generate(4, seed=0),
    families.ConstrainedPath.generate(4, 4, 2, seed=0),
]
found = [(result.status, result.objective) for result in (ld.solve(p, threads=1) for p in problems)]
"""


def test_every_family_is_solved_without_numba():
    plain = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", FAMILIES + "print(found)"],
        env={**os.environ, "NUMBA_DISABLE_JIT": "1"},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    compiled = {}
    exec(FAMILIES, compiled)
    assert {status for status, _ in compiled["found"]} == {"optimal"}
    assert plain.stdout.strip() == str(compiled["found"]), plain.stderr
