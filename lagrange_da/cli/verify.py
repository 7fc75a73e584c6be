"""The `verify` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from lagrange_da.cli.inputs import load
from lagrange_da.cli.options import Cost, Dec, Family, File, Instance, Limits, Relax, Source, Target


def verify(
    family: Family,
    file: File,
    run: Annotated[Path, Argument(help="What `solve --save` wrote.")],
    instance: Instance = None,
    sense: Annotated[str | None, Option(metavar="min|max", help="By default, the run's.")] = None,
    cost: Cost = None,
    limits: Limits = None,
    source: Source = None,
    target: Target = None,
    dec: Dec = None,
    relax: Relax = None,
) -> None:
    """Check a saved run's solution and root bound without solving. Exits 1 if a check fails."""
    import lagrange_da as ld

    result = ld.Result.load(run)
    problem = load(
        family,
        file,
        instance=instance,
        sense=sense or result.sense,
        cost=cost,
        limits=limits,
        source=source,
        target=target,
        dec=dec,
        relax=relax or None,
    )
    verification = ld.verify(problem, result)
    print(verification)
    if not verification.ok:
        raise Exit(1)
