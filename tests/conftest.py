import gc

import numpy as np
import pytest

# With Numba, pandas and Pyomo loaded, each full collection takes tenths of a second.
gc.set_threshold(50_000, 20, 20)


def pytest_collection_modifyitems(items):
    """Compiling all kernels comes last, when most of them are in the cache."""
    items.sort(key=lambda item: item.path.name == "test_compile.py")


@pytest.fixture
def rng():
    """A seeded generator, fresh for each test."""
    return np.random.default_rng(0)


@pytest.fixture
def without_diagrams(monkeypatch):
    """Blocks of rows are left to HiGHS."""
    monkeypatch.setattr("lagrange_da.oracles.row_diagram.MAX_SIZE", 0)
