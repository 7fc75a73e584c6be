"""The `experiment` command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from lagrange_da.cli.options import Scheduler
from lagrange_da.cli.outputs import on_cluster
from lagrange_da.core.text import printable


def experiment(
    plan: Annotated[Path, Argument(help="A TOML file of instances, methods and seeds.")],
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FOLDER", help="By default, PLAN-results beside the plan."
        ),
    ] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Use N local processes.")] = None,
    scheduler: Scheduler = None,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Repeat the runs on record as failed.")
    ] = False,
) -> None:
    """Run instances x methods x seeds into a table and a report. Run it again to resume."""
    import lagrange_da as ld

    try:
        with on_cluster(scheduler) as client:
            done = ld.experiment(
                plan, output, jobs=jobs, executor=client, retry_failed=retry_failed
            )
    except KeyboardInterrupt:
        print("interrupted; the same command resumes", file=sys.stderr)
        raise Exit(130) from None
    print(done)
    if done.failed:
        print(f"failed runs: {done.failed}; --retry-failed repeats them", file=sys.stderr)
    print(f"results.csv and report.html are in {printable(done.folder)}", file=sys.stderr)
