"""The data of a family: its labels count, a later change is refused, and time is kept over it."""

import math

import dask.dataframe as dd
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import lagrange_da as ld
from lagrange_da.core.deadline import ending_at
from lagrange_da.families import (
    Allocation,
    ConstrainedAssignment,
    ConstrainedPath,
    GeneralizedAssignment,
    MultidimensionalKnapsack,
    SetCover,
)
from lagrange_da.families.allocation import data, search


def solved(problem):
    result = ld.solve(problem, threads=1)
    return problem.chosen(result.solution).to_dict("list"), result.multipliers


def test_a_knapsack_keeps_its_labels():
    weight = pd.DataFrame([[1, 3], [1, 1]], ["kg", "litres"], ["rope", "tent"])
    profit, room = pd.Series({"tent": 9, "rope": 2}), pd.Series({"litres": 5, "kg": 3})
    chosen, prices = solved(MultidimensionalKnapsack(profit, weight, room))
    assert chosen == {"item": ["tent"]} and prices["limits", "kg"] == prices["limits", 0]


def test_assignments_keep_their_labels():
    cost = pd.DataFrame([[1, 5], [4, 2]], ["Ana", "Bo"], ["x", "y"])
    problem = GeneralizedAssignment(cost, cost * 0 + 1, pd.Series({"Bo": 0, "Ana": 2}))
    chosen, prices = solved(problem)
    assert chosen == {"job": ["x", "y"], "agent": ["Ana", "Ana"]}
    assert prices["each_job_once", "y"] == prices[1]
    roomy, plan = GeneralizedAssignment(cost, cost, [9, 9]), pd.Series({"y": 1, "x": 0})
    assert roomy.check(plan) == 3 and roomy.chosen(plan).agent.tolist() == ["Ana", "Bo"]

    risk = pd.DataFrame([[1, 0], [0, 0]], cost.index, cost.columns).stack()[::-1]
    chosen, prices = solved(ConstrainedAssignment(cost.iloc[:, ::-1], risk.to_frame("risk").T, [0]))
    assert (chosen["row"], chosen["column"]) == (["Ana", "Bo"], ["y", "x"])
    assert prices["limits", "risk"] >= 0


def test_the_layers_of_a_cube_are_aligned():
    first = pd.DataFrame([[1, 9], [9, 9]], ["a", "b"], ["x", "y"])
    second = pd.DataFrame([[1, 9], [9, 9]], ["b", "a"], ["y", "x"])
    assert ld.solve(ConstrainedAssignment.three_index([first, second])).objective == 2


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_named_sets_meet_their_costs_by_name(kind):
    sets, cost = kind({"all": [0, 1], "one": [0], "two": [1]}), {"two": 1, "one": 1, "all": 9}
    assert solved(SetCover.from_sets(pd.Series(cost), sets))[0] == {"column": ["one", "two"]}


def test_arcs_keep_their_labels():
    arcs = pd.DataFrame({"u": [0, 1, 0], "v": [1, 2, 2], "km": [1, 1, 5]}, ["in", "out", "by"])
    back = arcs[::-1]
    problem = ConstrainedPath(arcs.u, back.v, back.km, back[["km"]].T, [9], 0, 2)
    assert solved(problem)[0] == {"arc": ["in", "out"]}
    model = ld.Model()
    model.add_block(ld.ShortestPath((arcs.u, back.v), 0, 2), back.km)
    assert ld.solve(model).solution.tolist() == [1, 1, 0]


def test_an_attribute_that_an_edge_lacks_is_refused():
    roads = nx.DiGraph([("a", "b", {"km": 1}), ("b", "c", {})])
    with pytest.raises(ld.InputError, match="missing.*'b', 'c'"):
        ld.Model().add_block(ld.ShortestPath(roads, "a", "c"), nx.get_edge_attributes(roads, "km"))


def test_an_allocation_keeps_its_labels_and_matches_limits_to_groups():
    value = pd.DataFrame([[0, 5], [0, 3]], ["Ana", "Bo"], ["none", "call"])
    use, groups = [(value > 0) * 1.0] * 2, [None, pd.Series({"Bo": 1, "Ana": 0})]
    by_group = pd.Series({1: 1, 0: 0})
    for upper in ([2, by_group], {"all": 2, "each": by_group}):
        chosen, prices = solved(Allocation(value, use, upper, groups=groups))
        assert chosen == {"unit": ["Ana", "Bo"], "option": ["none", "call"]}
    assert prices["limits", "each", 0] == prices[1]


@pytest.mark.parametrize("written", [False, True])
@pytest.mark.parametrize("change", ["value *= 2", "value[[0, 1]] = value[[1, 0]]", "use[0, 5] = 0"])
def test_any_change_of_an_allocations_arrays_is_refused(written, change, rng):
    arrays = {"value": rng.random((2048, 2)), "use": rng.random((1, 2048, 2))}
    problem = Allocation(*arrays.values(), [900])
    assert not written or problem.size
    exec(change, arrays)
    with pytest.raises(ld.InputError, match="changed"):
        ld.solve(problem, max_rounds=1)


@pytest.mark.parametrize(
    ("family", "change"),
    [
        (Allocation, "p.size; p.limits.upper[0] += 1"),
        (Allocation, "p.sense = 'min'"),
        (ConstrainedPath, "p.target = 3"),
        (ConstrainedPath, "p.blocks[0].cost[0] += 1"),
        (MultidimensionalKnapsack, "p.relaxed_rows['limits'][1].upper[0] += 1"),
        (SetCover, "p.matrix.indptr[1] -= 1"),
    ],
)
def test_a_change_that_only_a_part_of_the_solver_would_see_is_refused(family, change):
    exec(change, {"p": (problem := family.generate())})
    with pytest.raises(ld.InputError, match="changed"):
        ld.solve(problem, max_rounds=1)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_pass_is_given_up_once_the_time_is_over(threads, monkeypatch):
    monkeypatch.setattr(data, "SHARD", 100)
    frame = pd.DataFrame({"unit": [0, 1], "profit": 1.0, "spend": 1.0})
    parted = Allocation.from_table(dd.from_pandas(frame, 2), limits={"spend": 1, "count": 1})
    for problem in (Allocation.generate(1000), parted):
        priced = problem.family_instance(threads, None)
        with ending_at(-math.inf):
            assert priced.evaluate(np.zeros(2)).point is None
        assert priced.evaluate(np.zeros(2)).point is not None
        priced.close()


def test_no_search_begins_once_the_time_is_over(monkeypatch):
    ascents, ascend = [], search.ascend
    monkeypatch.setattr(search, "ascend", lambda *a, **k: ascents.append(1) or ascend(*a, **k))
    monkeypatch.setattr(search, "rounded", None)
    monkeypatch.setattr(data, "overdue", lambda: bool(ascents))
    result = ld.solve(Allocation.generate(1000), max_rounds=1, threads=1)
    assert len(ascents) == 1 and result.bound is not None
