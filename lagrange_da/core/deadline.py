"""When the present run ends, for oracles whose one call could take longer."""

import math
from contextvars import ContextVar

from lagrange_da.core.jit import now

deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


def seconds_left() -> float:
    """Of the run that this thread works for."""
    return deadline.get() - now()
