"""What the commands that give a solution share."""

import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from lagrange_da.core.text import printable


def on_cluster(scheduler: str | None) -> AbstractContextManager:
    """A Dask client, or None without an address."""
    if not scheduler:
        return nullcontext()
    from lagrange_da.experiments.executors import connected

    return connected(scheduler)


def write_solution(problem: Any, solution: Any, output: Path) -> None:
    from lagrange_da.formats.tables import write_table

    if solution is None:
        print(f"there is no solution, so {printable(output)} was not written", file=sys.stderr)
    elif hasattr(problem, "write_chosen"):
        problem.write_chosen(solution, output)
    else:
        values = ((name, repr(float(x)).removesuffix(".0")) for name, x in solution.items())
        write_table(output, ["variable", "value"], values)
