import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import Listed, binary

import lagrange_da as ld

A = np.arange(6.0).reshape(2, 3) - 2
B = np.arange(8.0).reshape(4, 2) - 3
V = np.array([2.0, -1, 0.5, 3])
NAMES = {"np": np, "sp": sp, "A": A, "B": B, "V": V}

# Each holds for arrays as for variables; x has shape (3, 4) and y has shape (4,).
FORMULAS = """
    x + y; y - x; 3 - x; x - V; V + x; -x; x / 4; x / V; V * x; np.float64(2) * y; x * V[:3, None]
    y * V[:, None]; y[0] * V; y - y; sum([y, y, x[0]]); sum(x); np.sum(x, axis=0); np.sum(y)
    x.sum(); (x + 1).sum(axis=0); x.sum(axis=-1); x.sum(axis=(0, 1)); y[0].sum(); y.sum() + 2
    x[1]; x[1, 2]; x[:, ::-2]; x[[0, 0, 2], [1, 1, 3]]; y[V > 0]; y[:, None]; x[..., -1]
    y[:0].sum()
    x.T; (x + V).reshape(2, 6); x.reshape(-1); x.reshape(2, 3, 2).sum(axis=1); x.reshape(2, 3, 2).T
    A @ x; A @ (x + V); x @ B; V @ y; y @ V; y @ B; x @ V; V[:3] @ x; A.tolist() @ x; A @ x @ B
    sp.csr_array(A) @ x; sp.coo_matrix(B.T) @ y; x @ sp.csc_array(B); (V > 0) * y
    np.sum(x, 1, float, None, True); np.sum(x + 1, where=V > 0, initial=2); np.sum(x, keepdims=True)
    np.mean(x); np.mean(x + V, axis=(0,), keepdims=True); np.mean(x, 1, where=V > 0); np.mean(y[0])
    np.dot(V, y); np.dot(x, V); np.dot(A.tolist(), x); np.dot(2, x); np.dot(y[0], V); np.dot(x, B)
    np.cumsum(x + 1); np.cumsum(x + V, axis=0); np.cumsum(x.reshape(2, 3, 2), -2); np.cumsum(y[0])
    np.diff(x); np.diff(x, 2, 0); np.diff(y, 0); np.diff(y, 5); np.diff(x, prepend=1, append=y[0])
    np.diff(V, prepend=y[:2]); np.diff(x, axis=0, append=[V]); np.cumsum(y[:0])
    np.concatenate([y, [1, 2], y[:0]]); np.concatenate((x, x + 1), axis=-1); np.concatenate(x)
    np.concatenate([x, y, 3], axis=None); np.concatenate([[y[0], 1], y]); np.stack([y[0], 2])
    np.stack([y, V, x[0]], axis=-1); np.stack([x, -x], 1); np.hstack([0, y, y[1]])
    np.hstack([x, x])
    np.vstack([x, y, V]); np.vstack([y[0], 1]); np.flip(x); np.flip(x + V, axis=1); np.flip(y[0])
    np.roll(x, 5); np.roll(x + V, (1, -1), (0, 1)); np.where(V > 0, x, y); np.where(V > 0, 2, y)
    np.where([[1], [0], [2]], y, V); np.where(True, y, x); np.where(V > 0, V, x[:, :1])
    0.5 * (V * (x + y) - x) + y; 0 * (x + y) + x
"""


def pinned(values, keys=None):
    """Blocks that can take only these values, and the result that reads expressions of them."""
    model = ld.Model()
    blocks = [
        model.add_block(Listed([np.ravel(each)]), shape=np.shape(each), keys=keys and keys[i])
        for i, each in enumerate(values)
    ]
    return blocks, ld.solve(model)


@pytest.mark.parametrize("formula", FORMULAS.strip().replace("\n", ";").split(";"))
def test_it_behaves_like_numpy(rng, formula):
    values = rng.normal(size=(3, 4)), rng.normal(size=4)
    blocks, result = pinned(values)
    expression, expected = (eval(formula, NAMES, {"x": x, "y": y}) for x, y in (blocks, values))
    assert expression.shape == np.shape(expected)
    assert result.value(expression) == pytest.approx(expected)


def test_keys_align_by_name_and_not_by_position():
    (x, y), result = pinned([[1, 2, 3], [30, 10, 20]], keys=["abc", "cab"])
    assert result.nonzeros(x + y) == {"a": 11, "b": 22, "c": 33}
    assert result.nonzeros(x[1:] - y[::2]) == {"b": -18, "c": -27}
    assert result.value(y.at("a")) == 10
    factors = {"c": 0, "b": 1, "a": 5}
    for given in (factors, pd.Series(factors)):
        assert result.nonzeros(x * given) == result.nonzeros(given * x) == {"a": 5, "b": 2}
        assert result.value(x @ given) == 7


def test_shifted_slices_of_a_keyed_vector_go_by_position():
    (x,), result = pinned([[1, 3, 7]], keys=["abc"])
    assert result.nonzeros(x[1:] - x[:-1]) == {"b": 2, "c": 4}


@pytest.mark.parametrize(
    "formula, message",
    [
        ("x * x", "not linear"),
        ("x @ x", "not linear"),
        ("x / 0", "inf"),
        ("x + [1, 2]", r"\(3,\) and \(2,\)"),
        ("B @ x", r"\(4, 2\) and \(3,\)"),
        ("x * [1, np.nan, 1]", r"\[1\] is nan"),
        ("sp.csr_array([[1, np.inf, 1]]) @ x", "inf"),
        ("x <= np.ones((3, 1))", r"limits of shape \(3, 1\)"),
        ("x <= np.nan", "nan"),
        ("x < 1", "strict"),
        ("np.max(x)", "np.max does not take expressions"),
        ("np.linalg.norm(x)", "does not take expressions"),
        ("np.sum(x, dtype=int)", "dtype"),
        ("np.mean(x[:0])", "at least one entry"),
        ("np.mean([x, x])", "np.stack"),
        ("np.asarray(x)", "np.stack"),
        ("np.dot(x, x)", "not linear"),
        ("np.where(x, 1, 2)", "must be constant"),
        ("np.where(x >= 1, x, 2)", "must be constant"),
        ("np.vstack([x, V])", "cannot be joined"),
        ("sp.csr_array([[1j, 1, 1]]) @ x", "complex"),
        ("x * np.ma.masked_equal([1, 2, 3], 2)", "masked"),
        ("0 <= x <= 1", "between"),
        ("x.at('d')", "no key 'd'"),
        ("x * {'a': 1, 'b': 2}", r"missing: \['c'\]"),
    ],
)
def test_a_mistake_is_named(formula, message):
    x = ld.Model().add_block(binary(3), keys="abc")
    with pytest.raises(ld.InputError, match=message):
        eval(formula, NAMES, {"x": x})


def test_any_index_picks_what_numpy_picks_and_the_labels_follow(rng):
    values = np.arange(60.0).reshape(3, 4, 5) + 1
    names = ["abc", "defg", "hijkl"]
    cost = pd.Series(0.0, pd.MultiIndex.from_product(map(list, names)))
    model = ld.Model()
    x = model.add_block(Listed([values.ravel()]), cost, shape=values.shape)
    result, letters = ld.solve(model), dict(zip(values.flat, cost.index, strict=True))
    parts = [0, -1, np.int64(2), slice(None), slice(1, None), slice(None, None, -2), None, ...]
    parts += [[2, -3], [1], [], [[0], [2]], True, np.array(1), np.arange(4) > 1, values[0] % 7 == 0]
    for _ in range(1500):
        index = tuple(parts[k] for k in rng.integers(len(parts), size=rng.integers(5)))
        try:
            expected = values[index]
        except IndexError:
            with pytest.raises(IndexError):
                x[index]
            continue
        picked = x[index]
        assert np.array_equal(result.value(picked), expected), index
        assert len(picked.axis_labels) == expected.ndim, index
        for axis, labels in enumerate(picked.axis_labels):
            for label, own in (
                zip(labels, np.moveaxis(expected, axis, 0), strict=True) if labels else ()
            ):
                wanted = {each for each in label if isinstance(each, str)}
                assert all(wanted <= set(letters[value]) for value in np.ravel(own)), index
