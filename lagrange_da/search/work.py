"""How a search takes turns with the rounds and with other searches."""

import math
from collections.abc import Generator
from contextlib import closing
from typing import Any

Work = Generator[float, None, Any]  # a search, which yields the work done since it last yielded
WAIT = math.inf  # yielded by a search that has nothing to do until there are new prices
PAUSE = -1.0  # and by one that waits a moment for another thread


def counted(steps: Work) -> Work:
    """Returns the work of some steps, and what they return."""
    total = 0.0
    with closing(steps):
        while True:
            try:
                total += (work := next(steps))
            except StopIteration as end:
                return total, end.value
            yield work
