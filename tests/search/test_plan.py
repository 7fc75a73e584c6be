import pytest

import lagrange_da as ld
from lagrange_da.model.instance import ModelInstance
from lagrange_da.search.plan import plan


def lanes_for(oracle, threads):
    """For each thread, the part of its time that each search gets."""
    model = ld.Model()
    model.relax(model.add_block(oracle, cost=[-3, -2, -1]).sum() <= 2)
    priced = ModelInstance(model)
    workers, _ = plan(priced, threads)
    priced.close()
    return [
        {task.name: task.share / sum(each.share for each in worker) for task in worker}
        for worker in workers
    ]


@pytest.mark.parametrize("threads", [1, 2, 4])
@pytest.mark.parametrize("oracle", [ld.Box(3), ld.Knapsack([2, 2, 3], 4)])
def test_every_thread_dives_and_the_other_searches_run_once(oracle, threads):
    workers = lanes_for(oracle, threads)
    assert len(workers) == threads and all("dives" in worker for worker in workers)
    assert [sum(name in worker for worker in workers) for name in ("tree", "cores")] == [1, 1]


def test_the_exact_solver_gets_a_thread_where_the_bound_is_only_an_lps():
    assert lanes_for(ld.Box(3), 2)[1]["cores"] > 0.9
    assert lanes_for(ld.Knapsack([2, 2, 3], 4), 2)[1]["cores"] < 0.5


def test_against_the_clock_all_threads_share_the_tree_and_a_namesake_is_left_alone():
    def tree(search):
        yield 1

    model = ld.Model()
    model.relax(model.add_block(ld.Box(3), -1).sum() <= 2)
    model.searches = lambda: [tree, "tree"]
    for worker in plan(ModelInstance(model), 3, timed=True)[0]:
        assert sorted(task.start is tree for task in worker) == [False, True]
