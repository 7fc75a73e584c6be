"""The commands and their flags. The library is imported only once a command runs."""

import io
import json
import os
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from lagrange_da import __version__
from lagrange_da.cli import generate
from lagrange_da.cli.compare import compare
from lagrange_da.cli.compile import compile_
from lagrange_da.cli.conflict import conflict
from lagrange_da.cli.experiment import experiment
from lagrange_da.cli.inputs import Instance, image, reads_instance, spare
from lagrange_da.cli.inspect import inspect
from lagrange_da.cli.options import Gap, Json, Output, Plot, Scheduler, Seed
from lagrange_da.cli.outputs import on_cluster, write_solution
from lagrange_da.cli.prices import frontier, respond
from lagrange_da.cli.verify import verify
from lagrange_da.core.errors import InputError, OracleError
from lagrange_da.core.text import printable
from lagrange_da.formats.files import is_stream, write_all

app = typer.Typer(
    help="Lagrangian relaxation by dual averaging: a solution, a proven bound, and its prices.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(generate.app, name="generate")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"lagrange-da {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool,
        Option("--version", callback=_print_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """The options that come before a command."""


@app.command()
@reads_instance
def solve(
    instance: Instance,
    time_limit: Annotated[float | None, Option(metavar="S", help="Seconds of solving.")] = None,
    max_rounds: Annotated[
        int | None, Option(metavar="N", help="With neither limit given, 2000.")
    ] = None,
    gap: Gap = 1e-6,
    solutions: Annotated[
        int, Option(metavar="K", help="Keep the K best solutions; --json and --save hold them.")
    ] = 1,
    rule: Annotated[
        str,
        Option(
            metavar="NAME",
            help="How the prices move: auto (the faster of the next two), dual-averaging, "
            "bundle, subgradient, polyak, volume, one-lambda, bisection, secant or coordinate.",
        ),
    ] = "auto",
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
    output: Output = None,
    plot: Plot = None,
    plot_structure: Annotated[
        Path | None, Option(metavar="PNG", help="Draw a mip's matrix, ordered by block.")
    ] = None,
    chart: Annotated[
        Path | None, Option("--map", metavar="PNG", help="Draw the sites and their customers.")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Find a checked solution, a proven bound and the multipliers. Ctrl-C keeps the best so far.

    The sense is by default the family's usual one, or what a mip file states.
    """
    import lagrange_da as ld

    plot, plot_structure, chart = image(plot), image(plot_structure), image(chart)
    instance.protect(output, save, plots=[plot, plot_structure, chart])
    spare(start, f"the saved run {start}", output, plot, plot_structure, chart)
    earlier = ld.Result.load(start) if start else None
    with on_cluster(scheduler) as client:
        problem = instance.load()
        if chart and not hasattr(problem, "plot"):
            raise InputError(f"--map applies to facility, not to {instance.family}")
        if chart:
            problem.plot(None)  # It refuses a problem without points.
        if plot_structure:
            ld.plot_structure(problem, plot_structure)
        result = ld.solve(
            problem,
            rule=rule,
            time_limit=time_limit,
            max_rounds=max_rounds,
            gap=gap,
            solutions=solutions,
            bound_only=bound_only,
            threads=threads,
            seed=seed,
            start=earlier,
            save=None if save and is_stream(save) else save,
            executor=client,
            verbose=True,
        )
        write_all(
            lambda: _print_result(problem, result, as_json),
            lambda: (
                result.save(save) if save else None
            ),  # During the run a failed write only warns.
            lambda: write_solution(problem, result.solution, output) if output else None,
            lambda: result.plot(plot) if plot else None,
            lambda: problem.plot(result.solution, chart) if chart else None,
        )


def _print_result(problem: Any, result: Any, as_json: bool) -> None:
    from lagrange_da.report.summary import CHOSEN_SHOWN, summary

    if as_json:
        print(json.dumps(result.to_dict(), allow_nan=False), flush=True)
        return
    origin = getattr(problem, "origin", None)
    solved = result.solution is not None
    chosen = origin.labels(result.solution, CHOSEN_SHOWN) if origin and solved else None
    if solved and hasattr(problem, "site_names"):
        sites, names = result.solution["open"], problem.site_names
        chosen = len(sites), [str(names[i] if names else i) for i in sites[:CHOSEN_SHOWN]]
    print(summary(result, chosen), flush=True)


app.command()(inspect)
app.command()(compare)
app.command()(experiment)
app.command()(verify)
app.command()(conflict)
app.command()(respond)
app.command()(frontier)
app.command("compile")(compile_)


def main() -> None:
    """Run a command; bad input ends in a message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(
                f"warning: {printable(message)}", file=sys.stderr
            )
            app(windows_expand_args=False)  # A pattern of --relax is not one of files.
    except (InputError, OracleError, OSError) as error:
        for message in (error, *getattr(error, "__notes__", ())):
            print(f"error: {printable(message)}", file=sys.stderr)
        try:
            sys.stdout.flush()
        except OSError:  # Python would try again as it ends, and change the status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(2)
