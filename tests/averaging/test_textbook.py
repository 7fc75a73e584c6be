"""Each closed form against a numerical minimiser."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax, xlogy

import lagrange_da as ld
from lagrange_da.averaging.domains import as_domain, cut
from lagrange_da.averaging.textbook import Averaging, Descent

INF = np.inf
SIGNED = np.array([0, 0, -INF, -INF, 0]), np.array([INF, INF, 0, 0, 0])
MIXED = np.array([0, -INF, -INF, -INF, 0]), np.array([INF, INF, INF, 0, 0])
BOX = [0.2, -1, -2, -0.5, -1], [3, 0.7, 1, -0.1, 1]
DOMAINS = {"box": BOX, "simplex": ld.Simplex(total=2), "ball": ld.Ball(radius=1.5)}
PENALTIES = {  # of the entries' magnitudes
    ld.Euclidean(): lambda m: m @ m / 2,
    ld.L1(0.6): lambda m: 0.6 * m.sum() + m @ m / 2,
    ld.Entropy(): lambda m: (xlogy(m, m) - m).sum(),
}
PAIRS = [(r, d) for r in PENALTIES for d in DOMAINS if (r, d) != (ld.Entropy(), "ball")]


def positive(regularizer, domain, size):
    return Averaging(regularizer, cut(as_domain(domain), np.zeros(size), np.full(size, INF)))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("regularizer", "name"), PAIRS, ids=str)
def test_a_closed_form_is_the_minimiser(regularizer, name, seed):
    rng = np.random.default_rng(seed)
    lower, upper = SIGNED if name == "simplex" or regularizer == ld.Entropy() else MIXED
    gradients, eta = rng.normal(size=(3, 5)), rng.uniform(0.2, 1.2)
    update = Averaging(regularizer, cut(as_domain(DOMAINS[name]), lower, upper))
    x = [update.update(gradient, eta) for gradient in gradients][-1]

    if name == "box":
        lower, upper = np.maximum(lower, BOX[0]), np.minimum(upper, BOX[1])
    # The positive and negative parts are variables of their own, which makes |x| smooth.
    least, most = np.maximum([np.append(lower, -upper), np.append(upper, -lower)], 0)
    rows = {
        "box": [],
        "simplex": {"type": "eq", "fun": lambda z: z.sum() - 2},
        "ball": {"type": "ineq", "fun": lambda z: 1.5**2 - z @ z},
    }
    found = minimize(
        lambda z: gradients.sum(0) @ (z[:5] - z[5:]) + PENALTIES[regularizer](np.abs(z)) / eta,
        np.clip(0.3, least, most),
        bounds=list(zip(least, most, strict=True)),
        constraints=rows[name],
        method="SLSQP",
        options={"ftol": 1e-13, "maxiter": 500},
    )
    assert x == pytest.approx(found.x[:5] - found.x[5:], abs=1e-4)
    assert ((lower <= x) & (x <= upper)).all()


def test_entropy_on_the_simplex_is_a_softmax():
    x = positive(ld.Entropy(), ld.Simplex(), 3).update(np.array([3.0, 5, 1]), 0.5)
    assert x == pytest.approx(softmax([-1.5, -2.5, -0.5]))


@pytest.mark.parametrize("regularizer", PENALTIES, ids=str)
def test_huge_gradients_do_not_overflow(regularizer):
    huge = np.array([1e300, -1e300, 0])
    for domain in (ld.Simplex(), (0, 1)) + (ld.Ball(),) * (regularizer != ld.Entropy()):
        assert positive(regularizer, domain, 3).update(huge, 2.0)[:2].tolist() == [0, 1]


def test_l1_gives_exact_zeros():
    x = positive(ld.L1(1), None, 3).update(np.array([-0.3, -2, -5]), 0.5)
    assert x.tolist() == [0, 0, 1.5]


def test_descent_forgets_what_it_projected_away():
    descent = Descent(cut(as_domain((-1, 1)), np.array([-INF]), np.array([INF])))
    assert [descent.update(np.array([g]), 0.5)[0] for g in (10, -1, -1)] == [-1, -0.5, 0]


@pytest.mark.parametrize(
    ("regularizer", "domain", "words"),
    [
        (ld.Entropy(), ld.Ball(), "Entropy on a Ball"),
        (ld.Entropy(), None, "Entropy needs each entry to keep one sign"),
        (ld.Euclidean(), ld.Simplex(), "Simplex needs each entry to keep one sign"),
        (ld.Euclidean(), ld.Ball(3), "size 3, but 5"),
        (ld.Euclidean(), (1, 2), "signs, is empty at entry 3"),
    ],
)
def test_the_rest_is_refused_by_name(regularizer, domain, words):
    with pytest.raises(ld.InputError, match=words):
        Averaging(regularizer, cut(as_domain(domain), *MIXED))
