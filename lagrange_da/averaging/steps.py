"""The closed form that every Euclidean update on a box shares."""

from typing import Any

import numpy as np

from lagrange_da.core.jit import shared


@shared
def euclidean_step(centre: Any, total: Any, eta: Any, lower: Any, upper: Any) -> Any:
    """argmin of `total * x + (x - centre)^2 / (2 eta)` on [lower, upper]; numbers or arrays."""
    return np.minimum(np.maximum(centre - eta * total, lower), upper)
