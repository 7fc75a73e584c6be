"""The commands `respond` and `frontier`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lagrange_da.cli import options
from lagrange_da.cli.inputs import Instance, image, reads_instance, spare
from lagrange_da.cli.outputs import on_cluster, write_solution
from lagrange_da.core.errors import InputError
from lagrange_da.formats.files import write_all

MAX_VALUES = 10_000


@reads_instance
def respond(
    instance: Instance,
    run: Annotated[Path, Argument(help="What `solve --save` wrote, for data with the same rows.")],
    output: options.Output = None,
    as_json: options.Json = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Apply a saved run's prices to new data, without solving. The limits need not be met."""
    import lagrange_da as ld
    from lagrange_da.report.plain import plain_solution
    from lagrange_da.report.summary import response

    instance.protect(output)
    spare(run, f"the saved run {run}", output)
    result = ld.Result.load(run)
    instance.sense = instance.sense or result.sense
    with on_cluster(scheduler) as client:
        problem = instance.load()
        answer = ld.respond(problem, result, executor=client)
        shown = {"objective": answer.objective, "usage": answer.usage, "solution": answer.solution}
        write_all(
            lambda: print(json.dumps(plain_solution(shown)) if as_json else response(answer)),
            sys.stdout.flush,
            lambda: write_solution(problem, answer.solution, output) if output else None,
        )


@reads_instance
def frontier(
    instance: Instance,
    row: Annotated[str, Option(metavar="NAME", help="The limit that is varied.")],
    values: Annotated[
        str, Option(metavar="A,B,...", help="Its values, or FIRST:LAST:COUNT for even steps.")
    ],
    time_limit: Annotated[float | None, Option(metavar="S", help="Seconds per value.")] = None,
    gap: options.Gap = 1e-6,
    seed: options.Seed = 0,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="CSV", help="Write the table.")
    ] = None,
    plot: options.Plot = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Solve for several values of one limit, and list each one's objective, bound and price."""
    import lagrange_da as ld
    from lagrange_da.core.text import number
    from lagrange_da.formats.tables import write_table
    from lagrange_da.report.plots import plot_frontier

    plot, limits = image(plot), _values(values)
    instance.protect(output, plots=[plot])
    with on_cluster(scheduler) as client:
        settings = {"time_limit": time_limit, "gap": gap, "seed": seed, "executor": client}
        table = ld.frontier(instance.load(), row, limits, **settings)
    cells = table.astype(object).where(table.notna(), "").to_numpy()
    write_all(
        lambda: print(table.to_string(index=False, na_rep="none", float_format=number), flush=True),
        lambda: write_table(output, list(table.columns), cells) if output else None,
        lambda: plot_frontier(table, row, plot) if plot else None,
    )


def _values(text: str) -> list[float]:
    try:
        if ":" not in text:
            return [float(word) for word in text.split(",")]
        first, last, count = text.split(":")
        if 2 <= (steps := int(count)) <= MAX_VALUES:
            low, high = float(first), float(last)
            return [low + (high - low) * k / (steps - 1) for k in range(steps)]
    except ValueError:
        pass
    raise InputError(
        f"--values takes numbers such as 100,200,400, or 100:400:7 for 2 to {MAX_VALUES:,} even "
        f"steps; not {text!r}"
    )
