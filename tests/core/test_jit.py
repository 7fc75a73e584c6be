"""Kernels run whatever the state of their cache, and also when Numba is switched off."""

import errno
import gc
import itertools
import os
import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from helpers import ROOT
from lagrange_da.search.warm_up import rehearsals
from numba.core.caching import IndexDataCacheFile

from lagrange_da import families
from lagrange_da.core import kernel_cache, kernel_folder, quick_numba
from lagrange_da.core.jit import awaits_compiling, helper, kernel

SOURCE = "def scale(x):\n    return {} * x\n"


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Makes the kernel as a new process would, with its cache under `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "scale.py").write_text(SOURCE.format(2))
    return lambda: kernel(runpy.run_path(str(tmp_path / "scale.py"), run_name=__name__)["scale"])


def run(scale):
    """The kernel's value at 21, and whether its code came from the cache."""
    return scale(21), bool(scale.stats.cache_hits)


DAMAGE = {
    "empty": lambda data: b"",
    "cut off": lambda data: data[: len(data) // 2],
    "garbage": lambda data: np.random.default_rng(0).bytes(len(data)),
    "a hole": lambda data: data[:150] + bytes(40) + data[190:],
}


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_costs_one_compile(fresh, tmp_path, files, damage):
    assert run(fresh()) == (42, False)
    (file,) = tmp_path.rglob(files)
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert awaits_compiling(fresh()) == (files == "*.nbi")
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


def test_a_full_disk_does_not_bring_old_code_back(fresh, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run(fresh())
    (tmp_path / "scale.py").write_text(SOURCE.format(10))
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", refuse)  # The index still fits.
    assert [run(fresh()), run(fresh())] == [(210, False)] * 2


def test_a_change_to_any_source_renews_the_kernels_and_leaves_no_old_ones(
    fresh, tmp_path, monkeypatch
):
    def with_constant(value):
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


HOLD = """
import fcntl, sys
fcntl.lockf(file := open(sys.argv[1], "a"), fcntl.LOCK_EX)
print(flush=True)
sys.stdin.read()
"""


@pytest.mark.skipif(sys.platform == "win32" or not quick_numba.TESTED, reason="nothing is locked")
@pytest.mark.parametrize("ends", [True, False])
def test_a_process_that_compiles_a_kernel_is_waited_for_but_not_for_ever(
    fresh, tmp_path, monkeypatch, ends
):
    def sleep(seconds):
        naps.append(seconds)
        if ends:
            other.communicate()

    run(fresh())
    naps, (lock,) = [], tmp_path.rglob("*.lock")
    monkeypatch.setattr(kernel_cache, "time", SimpleNamespace(sleep=sleep))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, lock], **pipes) as other:
        other.stdout.readline()
        assert run(fresh()) == (42, True)
    assert len(naps) == (1 if ends else kernel_cache.PATIENCE)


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


@kernel
def _extremes(a, b):
    return min(a, b), max(a, b), min(b, 2, a), max(0, a, b)


@pytest.mark.parametrize("a, b", [(1, 3), (3, 0.5), (np.nan, 1.0), (1.0, np.nan), (-np.inf, 5.0)])
def test_min_and_max_are_those_of_python(a, b):
    np.testing.assert_equal(_extremes(a, b), (min(a, b), max(a, b), min(b, 2, a), max(0, a, b)))


@kernel
def _ranges(start, stop, step):
    total = 0
    for i in range(start, stop, step):
        for j in range(i, stop):
            total += 7 * i + j
        for j in range(i):
            total = (3 * total + j) % 1009
    return total


def test_ranges_are_those_of_python():
    for ends in itertools.product(range(-4, 6), range(-4, 6), [-3, -2, -1, 1, 2, 7]):
        assert _ranges(*ends) == _ranges.py_func(*ends)


@kernel
def _subscripts(table, flags, i, j):
    copy, counts = np.zeros((len(table), table.shape[1])), np.zeros(len(flags), np.int32)
    seen, row = np.empty(len(flags), np.bool_), table[i]
    for k in range(len(flags)):
        seen[k] = not flags[k]
    copy[i, j] = table[i, j] + table[-1, 0] + row[j] + table[np.uint64(1), np.int32(j)]
    counts[j] += int(copy[i, j] - 20.5)
    seen[j] = table[0, j]
    return copy, counts, seen


@pytest.mark.parametrize("order", ["C", "F"])
def test_subscripts_and_new_arrays_are_those_of_numpy(order):
    table, flags = np.arange(6.0).reshape(2, 3).copy(order), np.array([True, False, True])
    for at in itertools.product(range(-2, 2), range(-3, 3)):
        made = _subscripts(table, flags, *at), _subscripts.py_func(table, flags, *at)
        for ours, theirs in zip(*made, strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)
            assert ours.strides == theirs.strides


@kernel
def _allocate(size):
    return np.empty(size)


@pytest.mark.parametrize("size, error", [(-1, ValueError), (2**55, MemoryError)])
def test_an_array_that_cannot_be_made_is_an_error(size, error):
    assert _allocate(0).shape == (0,)
    with pytest.raises(error):
        _allocate(size)


def _count_below(pair, limit):
    counts = np.zeros(len(pair[0]), np.int64)
    for j in range(len(counts)):
        while counts[j] < pair[0][j] and pair[1][counts[j]] < limit:
            counts[j] += 1
    return counts.sum()


def test_a_kernel_that_allocates_counts_no_more_references_than_numba_would():
    given, counts = ((np.array([1, 3]), np.arange(3.0)), 2.0), []
    for compiled in quick_numba.dispatcher(_count_below), numba.njit(_count_below):
        assert compiled(*given) == 3
        counts.append(compiled.inspect_llvm(compiled.signatures[0]).count("@NRT_incref("))
    assert counts[0] <= counts[1]


def test_compiling_leaves_numba_and_the_collector_as_they_were(fresh):
    before = numba.types.Function.get_call_type
    with pytest.raises(numba.TypingError):
        fresh()(None)
    assert numba.types.Function.get_call_type is before and gc.isenabled()


@pytest.mark.parametrize("family", ["GeneralizedAssignment", "ConstrainedPath", "FacilityLocation"])
def test_a_rehearsal_compiles_the_kernel_that_stands_for_it(family):
    for rehearsal, compiled in rehearsals(getattr(families, family).generate()).items():
        rehearsal()
        assert compiled.signatures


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
