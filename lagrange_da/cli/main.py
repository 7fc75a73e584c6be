"""The commands and their flags. The library is imported only once a command runs."""

import io
import json
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lagrange_da.cli import generate
from lagrange_da.cli.compare import compare
from lagrange_da.cli.experiment import experiment
from lagrange_da.cli.inputs import Instance, reads_instance
from lagrange_da.cli.options import Json, Plot, Seed
from lagrange_da.cli.verify import verify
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
@reads_instance
def solve(
    instance: Instance,
    time_limit: Annotated[float | None, Option(metavar="S", help="Seconds of solving.")] = None,
    max_rounds: Annotated[
        int | None, Option(metavar="N", help="With neither limit given, 2000.")
    ] = None,
    gap: Annotated[float, Option(metavar="G", help="Stop at this relative gap.")] = 1e-6,
    rule: Annotated[
        str,
        Option(
            metavar="NAME",
            help="How the prices move: dual-averaging, restarted, subgradient, polyak, volume, "
            "bisection, secant or coordinate.",
        ),
    ] = "dual-averaging",
    bound_only: Annotated[bool, Option("--bound-only", help="No dives or branching.")] = False,
    threads: Annotated[
        int | None, Option(metavar="N", help="By default, the cores, up to 8.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
    save: Annotated[
        Path | None, Option(metavar="RUN", help="Keep the run in this JSON file as it goes.")
    ] = None,
    start: Annotated[
        Path | None, Option(metavar="RUN", help="Start from a saved run's prices and solution.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="CSV", help="Write the solution.")
    ] = None,
    plot: Plot = None,
    plot_structure: Annotated[
        Path | None, Option(metavar="PNG", help="Draw a mip's matrix, ordered by block.")
    ] = None,
) -> None:
    """Find a checked solution, a proven bound and the multipliers. Ctrl-C keeps the best so far.

    The sense is by default the family's usual one, or what a mip file states.
    """
    import lagrange_da as ld
    from lagrange_da.formats.tables import write_table
    from lagrange_da.report.summary import summary

    instance.protect(output, plot, plot_structure, save)
    if start and start.resolve() in [p.resolve() for p in (output, plot, plot_structure) if p]:
        raise InputError(f"an output would overwrite the saved run {start}")
    earlier = ld.Result.load(start) if start else None
    problem = instance.load()
    if plot_structure:
        ld.plot_structure(problem, plot_structure)
    result = ld.solve(
        problem,
        rule=rule,
        time_limit=time_limit,
        max_rounds=max_rounds,
        gap=gap,
        bound_only=bound_only,
        threads=threads,
        seed=seed,
        start=earlier,
        save=save,
        verbose=True,
    )
    found = result.solution is not None
    origin = getattr(problem, "origin", None)
    chosen = origin.labels(result.solution) if found and origin else None
    print(json.dumps(result.to_dict(), allow_nan=False) if as_json else summary(result, chosen))
    if output and found and instance.family == "mip":
        values = ((name, repr(x).removesuffix(".0")) for name, x in result.solution.items())
        write_table(output, ["variable", "value"], values)
    elif output and found:
        problem.write_chosen(result.solution, output)
    elif output:
        print(f"there is no solution, so {printable(output)} was not written", file=sys.stderr)
    if plot:
        result.plot(plot)
    if save:  # During the run a failed write only warns; here it is an error.
        result.save(save)


app.command()(compare)
app.command()(experiment)
app.command()(verify)


def main() -> None:
    """Run a command; bad input ends in a message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(
                f"warning: {printable(message)}", file=sys.stderr
            )
            app()
    except (InputError, OracleError, OSError) as error:
        print(f"error: {printable(error)}", file=sys.stderr)
        sys.exit(2)
