"""The commands and their flags. The library is imported only once a command runs."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lagrange_da.cli import generate
from lagrange_da.cli.inputs import load, writable
from lagrange_da.cli.options import Family, File, Instance, Json, Plot, Seed, Sense, Threads
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.report.text import printable

app = typer.Typer(
    help="Lagrangian relaxation by dual averaging: a solution, a proven bound, and its prices.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(generate.app, name="generate")


@app.command()
def solve(
    family: Family,
    file: File,
    instance: Instance = None,
    sense: Sense = None,
    time_limit: Annotated[float | None, Option(metavar="S", help="Seconds of solving.")] = None,
    max_rounds: Annotated[
        int | None, Option(metavar="N", help="With neither limit given, 2000.")
    ] = None,
    gap: Annotated[float, Option(metavar="G", help="Stop at this relative gap.")] = 1e-6,
    rule: Annotated[
        str,
        Option(
            metavar="NAME",
            help="How the prices move: dual-averaging, restarted, subgradient, polyak or volume.",
        ),
    ] = "dual-averaging",
    bound_only: Annotated[bool, Option("--bound-only", help="No dives or branching.")] = False,
    threads: Threads = None,
    seed: Seed = 0,
    as_json: Json = False,
    plot: Plot = None,
) -> None:
    """Find a checked solution, a proven bound and the multipliers. Ctrl-C keeps the best so far."""
    import lagrange_da as ld
    from lagrange_da.report.summary import summary

    writable(file, plot)
    problem = load(family, file, instance=instance, sense=sense)
    result = ld.solve(
        problem,
        rule=rule,
        time_limit=time_limit,
        max_rounds=max_rounds,
        gap=gap,
        bound_only=bound_only,
        threads=threads,
        seed=seed,
        verbose=True,
    )
    print(json.dumps(result.to_dict(), allow_nan=False) if as_json else summary(result))
    if plot:
        result.plot(plot)


def main() -> None:
    """Run a command; bad input ends in a message and exit status 2."""
    try:
        app()
    except (InputError, OracleError, OSError) as error:
        print(f"error: {printable(error)}", file=sys.stderr)
        sys.exit(2)
