"""The tree under its limits on memory."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

import lagrange_da as ld
from lagrange_da.search import branching, stack


class OnlyTheTree(ld.Model):
    def searches(self):
        return ["tree"]


def packing(seed):
    """A model with general integers, and its optimum by HiGHS."""
    rng = np.random.default_rng(seed)
    weight = rng.integers(10, 60, (3, 12))
    profit, room = weight.sum(axis=0) + rng.integers(0, 30, 12), weight.sum(axis=1) * 2 // 3
    model = OnlyTheTree("max")
    model.relax(weight @ model.add_block(ld.Box(12, 0, 2), profit) <= room)
    rows = LinearConstraint(weight, ub=room)
    exact = milp(
        -profit, constraints=rows, integrality=1, bounds=(0, 2), options={"mip_rel_gap": 0}
    )
    return model, round(-exact.fun)


@pytest.mark.parametrize("seed", range(4))
def test_branches_that_were_let_go_are_made_again(seed, monkeypatch):
    monkeypatch.setattr(stack, "HELD", 0)
    model, optimum = packing(seed)
    result = ld.solve(model)
    assert (result.status, result.objective) == ("optimal", optimum) and result.nodes > 20


def test_a_node_too_large_to_split_proves_nothing(monkeypatch):
    monkeypatch.setattr(branching, "LARGEST", 2)
    model, optimum = packing(0)
    result = ld.solve(model)
    assert result.status != "optimal" and result.bound > optimum
