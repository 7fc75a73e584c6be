"""Solves in threads and in forked processes, and models and results through pickle."""

import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lagrange_da as ld
from lagrange_da.families.registry import FAMILIES

SIZES = {
    "gap": (3, 12),
    "knapsack": (15, 3),
    "assignment": (4,),
    "path": (5, 5, 2),
    "cover": (15, 30, 3),
}
LP = """Maximize
 o: 5 x + 3 y + 4 z + 2 w
Subject To
 a: 3 x + 2 y <= 7
 c: 3 z + w <= 8
 link: 2 x + y + 2 z + w <= 7
Bounds
 x <= 2
 y <= 3
 z <= 2
 w <= 4
General
 x y z w
End
"""


@pytest.fixture(params=[*SIZES, "mip", "table"])
def model(request, tmp_path):
    if request.param == "mip":
        (tmp_path / "m.lp").write_text(LP)
        return ld.Model.read(tmp_path / "m.lp", relax="link")
    if request.param == "table":
        (tmp_path / "t.csv").write_text("agent,job,cost,load\na,x,1,2\na,y,1,2\nb,x,3,1\nb,y,4,1\n")
        return FAMILIES["gap"].read(tmp_path / "t.csv", limits={"load": 3})
    return FAMILIES[request.param].generate(*SIZES[request.param])


def outcome(model):
    """Without a time limit, a run can be repeated exactly."""
    result = ld.solve(model, max_rounds=60, threads=2)
    assert result.objective is not None
    return result.objective, result.bound, result.rounds, result.multipliers.tolist()


def in_a_fork(function):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(function()))
    child.start()
    sender.close()
    try:
        assert receiver.poll(60), "the child hangs"
        return receiver.recv()
    finally:
        child.kill()
        child.join()


forks = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def test_two_threads_solve_one_model_at_once(model):
    barrier = threading.Barrier(2)

    def together(_):
        barrier.wait()
        return outcome(model)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(together, range(2))) == [outcome(model)] * 2


@forks
def test_a_forked_process_solves_as_its_parent_did(model):
    assert outcome(model) == in_a_fork(lambda: outcome(model))


@forks
def test_a_forked_process_does_not_wait_for_the_parents_highs_workers(tmp_path):
    import highspy

    path = tmp_path / "m.lp"
    path.write_text(
        LP.replace(" c:", " b: x - y <= 1\n c:")
    )  # No knapsack, so HiGHS is the oracle.
    model = ld.Model.read(path, relax="link")

    def bound():
        return ld.solve(model, max_rounds=5, bound_only=True).bound

    expected = bound()
    highspy.Highs.resetGlobalScheduler(True)
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("threads", 4)  # as it chooses by itself on eight cores
    highs.readModel(str(path))
    highs.run()
    assert in_a_fork(bound) == pytest.approx(expected)
    assert bound() == pytest.approx(expected)
    assert ld.solve(
        pickle.loads(pickle.dumps(model)), max_rounds=5, bound_only=True
    ).bound == pytest.approx(expected)


def test_a_model_survives_pickle_before_and_after_a_solve(model):
    fresh = pickle.loads(pickle.dumps(model))
    expected = outcome(model)
    assert outcome(fresh) == outcome(pickle.loads(pickle.dumps(model))) == expected


def test_a_result_survives_pickle(model):
    result = ld.solve(model, max_rounds=120)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.to_dict() == result.to_dict() and str(copy) == str(result)
    assert np.array_equal(copy.multipliers, result.multipliers)
    assert ld.verify(model, copy).ok
