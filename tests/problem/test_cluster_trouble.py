"""Runs on a cluster whose workers leave, come back, hang or are slow. All are in this process."""

import logging
import threading
import time
from collections import Counter

import numpy as np
import pytest

import lagrange_da as ld
from lagrange_da.problem.cluster import shards as remote
from lagrange_da.problem.cluster import worker as remote_worker

distributed = pytest.importorskip("distributed")

OPTIONS = {"bound_only": True, "rule": ld.Subgradient(1e-4), "max_rounds": 10**6}


@pytest.fixture
def client():
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    quiet = {"processes": False, "threads_per_worker": 1, "silence_logs": logging.CRITICAL}
    with distributed.LocalCluster(n_workers=3, **local, **quiet) as made, made.get_client() as c:
        yield c


class Scene:
    """Twelve blocks that count the copies made of them, and call `hook(block, copy)`."""

    def __init__(self, monkeypatch):
        self.copies, self.over, self.hook = Counter(), threading.Event(), lambda block, copy: None
        monkeypatch.setattr(remote_worker, "scene", self, raising=False)
        # A real worker's blocks go with its process. Those of earlier tests may still be here.
        monkeypatch.setattr(remote_worker, "_held", {})

    def model(self):
        class Block:  # Defined here, so that it travels by value.
            size, copy = 1, 0

            def __init__(self, k):
                self.k = k

            def __setstate__(self, state):
                remote_worker.scene.copies[state["k"]] += 1
                self.k, self.copy = state["k"], remote_worker.scene.copies[state["k"]]

            def minimize(self, costs):
                remote_worker.scene.hook(self.k, self.copy)
                return (costs < 0) * 1.0

        model = ld.Model()
        model.relax(sum(model.add_block(Block(k), k - 6.5) for k in range(12)) == 1.5)
        return model

    def start(self, client, **options):
        solver = ld.Solver(self.model(), executor=client, **OPTIONS, **options)
        solver.step()
        return solver

    def agrees_with_home(self, solver):
        solver.close()
        self.hook, there = lambda block, copy: None, solver.result()
        here = ld.solve(self.model(), **OPTIONS | {"max_rounds": there.rounds})
        return [r[2:] for r in here.history] == [r[2:] for r in there.history]


@pytest.fixture
def scene(monkeypatch, client):
    made = Scene(monkeypatch)
    yield made
    made.over.set()


def until(condition, step=lambda: None):
    for _ in range(500):
        if condition():
            return True
        step()
        time.sleep(0.01)
    return False


def test_the_scheduler_sees_busy_workers_until_the_run_ends(client, scene):
    scheduler, solver = client.cluster.scheduler, scene.start(client)
    assert until(lambda: all(worker.long_running for worker in scheduler.workers.values()))
    assert scheduler.workers_to_close(n=3) == [] and scheduler.adaptive_target() == 3
    assert client.submit(abs, -1).result(20) == 1  # Their one slot each is still free.
    solver.close()
    assert until(lambda: not scheduler.tasks and not remote_worker._held)


def test_the_blocks_of_a_client_that_leaves_are_freed(client, scene):
    with distributed.Client(client.scheduler.address, set_as_default=False) as other:
        solver = scene.start(other)
        assert until(lambda: all(w.long_running for w in client.cluster.scheduler.workers.values()))
    assert until(lambda: not remote_worker._held)
    with pytest.raises(ConnectionError, match="closed"):
        solver.step()


def test_only_lost_blocks_and_a_newcomers_share_move(client, scene):
    solver = scene.start(client)
    client.cluster.scale(2)
    assert until(lambda: scene.copies.total() > 12, solver.step)
    assert sorted(scene.copies.values()) == [1] * 8 + [2] * 4
    client.cluster.scale(3)
    assert until(lambda: scene.copies.total() > 16, solver.step)
    assert sorted(scene.copies.values()) == [1] * 8 + [3] * 4
    assert scene.agrees_with_home(solver)


def test_a_worker_that_comes_back_empty_at_its_address_is_used_again(client, scene):
    solver = scene.start(client)
    remote_worker._held.popitem()
    assert until(lambda: scene.copies.total() == 20, solver.step)
    assert [sum(map(len, pieces)) for pieces in remote_worker._held.values()] == [4, 4, 4]
    assert scene.agrees_with_home(solver)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(remote, "SLOWER", 0)
    return lambda: monkeypatch.setattr(remote, "OVERDUE", 0.5)


def test_the_blocks_of_a_hung_worker_go_elsewhere_until_it_wakes(client, scene, impatient):
    solver = scene.start(client)
    impatient()
    scene.hook = lambda block, copy: (block, copy) == (5, 1) and scene.over.wait()
    solver.step()
    assert all(scene.copies[block] > 1 for block in range(4, 8))
    woken = threading.Event()
    scene.hook = lambda block, copy: (block, copy) == (5, 1) and woken.set()
    scene.over.set()
    assert until(woken.is_set, solver.step)
    assert scene.agrees_with_home(solver)


def test_a_slow_oracle_keeps_its_worker(client, scene, impatient):
    solver, standing_in, callers = scene.start(client), threading.Event(), set()

    def slow(block, copy):
        if block == 5 and copy > 1:
            standing_in.set()
        if block == 5:
            (standing_in if copy == 1 else scene.over).wait()

    impatient()
    scene.hook = slow
    solver.step()
    scene.hook = lambda block, copy: block == 5 and callers.add(copy)
    scene.over.set()
    solver.step()
    assert callers == {1} and scene.agrees_with_home(solver)


def test_a_round_cut_short_gives_no_answer(client, scene, monkeypatch):
    solver = scene.start(client)
    scene.hook = lambda block, copy: block == 0 and scene.over.wait()
    with monkeypatch.context() as patch:
        patch.setattr(remote, "seconds_left", lambda: 0.0)
        assert solver.step().answer is None
    scene.over.set()
    assert np.sum(solver.step().answer) == 7 and scene.copies.total() == 12
    solver.close()


def test_the_time_limit_holds_without_workers(client, scene):
    client.cluster.scale(0)
    assert until(lambda: not client.nthreads())
    result = ld.solve(scene.model(), executor=client, time_limit=0.2)
    assert (result.stop, result.status, result.bound) == ("time_limit", "unknown", None)


def test_an_empty_adaptive_cluster_starts_a_worker(client, scene):
    client.cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=10)
    assert until(lambda: not client.nthreads())
    assert scene.agrees_with_home(scene.start(client))
