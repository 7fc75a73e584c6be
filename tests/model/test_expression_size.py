import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

import lagrange_da as ld
from lagrange_da.model import terms

N = 40_000
HUGE = """
    x - x.sum() / N; x[:, None] + x; x.sum() * np.ones(N); x * np.broadcast_to(1.0, (N, N))
    x + [[0] * N] * N; x[0] + range(N * N); x <= np.broadcast_to(1.0, (N, N))
    np.ones((N, 1)) @ x.sum()[None]
    np.broadcast_to(1.0, (N, N)) @ x; np.ones((N, 1)) @ x[None]; sp.coo_array((N * N, N)) @ x
    np.ones((2000, 200)) @ (x.reshape(200, 200) + x[0] + x[1] + x[2])[:, list(range(200)) * 2]
    x.reshape(200, 200)[np.zeros((N, 1), int), np.zeros(N, int)]; x.sum()[None][np.zeros(N, int)]
    np.cumsum(x)
"""


@pytest.mark.parametrize("formula", HUGE.strip().replace("\n", ";").split(";"))
def test_too_much_is_refused_before_it_is_built(formula):
    x = ld.Model().add_block(ld.Box(N))
    tracemalloc.start()
    try:
        with pytest.raises(ld.InputError, match="limit of 100,000,000"):
            eval(formula, globals(), {"x": x})
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_only_what_is_really_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(terms, "MAX_ENTRIES", 1200)
    monkeypatch.setattr(terms, "SLICE", 100)
    model = ld.Model()
    x, y, z = (model.add_block(ld.Box(100)) for _ in range(3))
    band = sp.diags_array([1.0] * 5, offsets=range(5), shape=(100, 100))
    (matrix,) = sum([band @ (band @ x)] * 5).coefficients.values()
    assert (matrix != 5 * band @ band).nnz == 0
    with pytest.raises(ld.InputError, match="limit"):
        band @ (band @ (band @ x))
    with pytest.raises(ld.InputError, match="limit"):
        sum(band @ each for each in (x, y, z))


def test_sums_that_share_a_start_stay_apart(rng, monkeypatch):
    monkeypatch.setattr(terms, "BACKLOG", 300)
    model = ld.Model()
    blocks = [model.add_block(ld.Box(2)) for _ in range(4)]
    made = list(zip(blocks, np.eye(4), strict=True))
    for _ in range(200):
        (a, counts), (b, more) = made[rng.integers(-3, 0)], made[rng.integers(len(made))]
        made.append((a + b if rng.random() < 0.5 else b + a, counts + more))
    for expression, counts in made:
        found = expression.coefficients
        sums = [found[x.token].sum() / 2 if x.token in found else 0 for x in blocks]
        assert sums == pytest.approx(counts)


def test_a_sum_of_many_blocks_copies_no_terms():
    model, oracle = ld.Model(), ld.Box(2)
    blocks = [model.add_block(oracle) for _ in range(3000)]
    tracemalloc.start()
    try:
        sums = [blocks[0]]
        for block in blocks[1:]:
            sums.append(sums[-1] + block)
        assert tracemalloc.get_traced_memory()[1] < 2000 * len(blocks)
    finally:
        tracemalloc.stop()
    assert list(pickle.loads(pickle.dumps(sums[-1])).coefficients) == [x.token for x in blocks]
    assert len(sums[9].coefficients) == 10


def test_a_discounted_sum_is_not_scaled_at_each_step(rng, monkeypatch):
    calls, scaled = [], terms._scaled
    monkeypatch.setattr(terms, "_scaled", lambda *given: calls.append(1) or scaled(*given))
    model, total = ld.Model(), 0
    blocks = [model.add_block(ld.Box(2)) for _ in range(300)]
    for x in blocks:
        total = x + [0.5, 0.99] * total if rng.random() < 0.5 else 0.99 * total + x
    found = [total.coefficients[x.token][1, 1] for x in blocks]
    assert found == pytest.approx(0.99 ** np.arange(300)[::-1]) and len(calls) <= 3 * 300


def test_an_index_costs_what_it_picks():
    x = ld.Model().add_block(ld.Box((500_000, 2)))
    tracemalloc.start()
    try:
        assert [x[7, 1].size, x[7].size, x[3:6, 0].size, x[[4, 9], :].size] == [1, 2, 3, 4]
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()
