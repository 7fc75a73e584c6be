import numpy as np
import pytest


@pytest.fixture
def rng():
    """A seeded generator, fresh for each test."""
    return np.random.default_rng(0)


@pytest.fixture
def without_diagrams(monkeypatch):
    """Blocks of rows are left to HiGHS."""
    monkeypatch.setattr("lagrange_da.oracles.row_diagram.MAX_SIZE", 0)
