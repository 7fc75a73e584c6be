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
        ("0 <= x <= 1", "between"),
        ("x.at('d')", "no key 'd'"),
        ("x * {'a': 1, 'b': 2}", r"missing: \['c'\]"),
    ],
)
def test_a_mistake_is_named(formula, message):
    x = ld.Model().add_block(binary(3), keys="abc")
    with pytest.raises(ld.InputError, match=message):
        eval(formula, NAMES, {"x": x})
