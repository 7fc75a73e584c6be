"""Blocks on a local Dask cluster give the results that they give at home."""

import os
import threading
import time

import numpy as np
import pytest
from helpers import assignment_model

import lagrange_da as ld

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **settings) as cluster, cluster.get_client() as made:
        yield made


def test_a_dynamic_program_travels_without_its_functions(client):
    model, lock = ld.Model(), threading.Lock()  # which cannot be pickled
    rested = ld.DynamicProgram(
        (6, 2), 0, lambda _, on, work: None if lock and on and work else work
    )
    costs = np.random.default_rng(0).integers(1, 9, (3, 6, 1)) * [0, 1]
    model.relax(sum(model.add_block(rested, cost)[:, 1] for cost in costs) >= 1)
    here, there = ld.solve(model), ld.solve(model, executor=client)
    assert (there.status, there.objective) == ("optimal", here.objective)


def plants(fail=False):
    class Plant:  # Defined here, so that it travels by value.
        size = 1

        def __init__(self, k):
            self.k = k

        def minimize(self, costs):
            if fail:
                raise ZeroDivisionError("out of fuel")
            output = np.arange(8.0)
            best = np.argmin(costs[0] * output + self.k * output**2)
            return ld.Answer([best], extra_cost=self.k * best**2, data=os.getpid(), exact=True)

    model = ld.Model()
    x = [model.add_block(Plant(1 + k / 7)) for k in range(4)]
    model.relax(sum(x) >= 13.5)
    return model, x


def same(first, second):
    return [r[2:] for r in first.history] == [r[2:] for r in second.history]


def test_compiled_blocks_give_the_local_run(client):
    model, _ = assignment_model(0)
    options = {"max_rounds": 60, "bound_only": True}
    assert same(ld.solve(model, **options), ld.solve(model, executor=client, **options))


def test_searches_give_the_local_run_too(client):
    local, remote = (ld.solve(plants()[0], executor=e, max_rounds=20) for e in (None, client))
    assert same(local, remote) and remote.objective is not None


def test_an_oracles_exception_comes_home(client):
    with pytest.raises(ZeroDivisionError, match="out of fuel"):
        ld.solve(plants(fail=True)[0], executor=client)


def test_the_run_goes_on_when_a_worker_dies(client):
    model, x = plants()
    workers = list(client.run(os.getpid).values())

    def kill(state):
        if state.round == 3:
            os.kill(workers[0], 9)

    remote = ld.solve(model, executor=client, callback=kill, bound_only=True)
    assert remote.rounds > 3 and remote.data(x[0]) != os.getpid()
    assert same(ld.solve(plants()[0], bound_only=True), remote)


def test_a_worker_that_joins_gets_its_share(client, tmp_path):
    class Witness:
        size = 1

        def minimize(self, costs):
            (tmp_path / str(os.getpid())).touch()
            return (costs < 0) * 1.0

    client.wait_for_workers(2)
    model = ld.Model()
    model.relax(sum(model.add_block(Witness(), 1) for _ in range(3)) == 1.5)

    def grow(state):
        if state.round == 2:
            client.cluster.scale(3)
        time.sleep(0.05)
        return len([*tmp_path.iterdir()]) == 3

    options = {"rule": ld.Subgradient(1e-4), "bound_only": True, "max_rounds": 1000}
    assert ld.solve(model, executor=client, callback=grow, **options).stop == "callback"


def test_what_is_no_client_is_refused():
    with pytest.raises(ld.InputError, match="Client"):
        ld.solve(plants()[0], executor="127.0.0.1")


def test_lazy_rows_reach_the_workers(client):
    model, x = plants()
    model.relax_lazily(lambda value: x[0] + 2 * x[1] <= 8)
    here, there = (
        ld.solve(model, bound_only=True, max_rounds=20, executor=e) for e in (None, client)
    )
    assert [r.dual for r in there.history] == pytest.approx([r.dual for r in here.history])
    assert there.multipliers["lazy_0"][0] > 0
