"""The `verify` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from lagrange_da.cli.inputs import Instance, reads_instance


@reads_instance
def verify(
    instance: Instance, run: Annotated[Path, Argument(help="What `solve --save` wrote.")]
) -> None:
    """Check a saved run's solution and root bound without solving. Exits 1 if a check fails.

    The sense is by default the run's own.
    """
    import lagrange_da as ld

    result = ld.Result.load(run)
    instance.sense = instance.sense or result.sense
    verification = ld.verify(instance.load(), result)
    print(verification)
    if not verification.ok:
        raise Exit(1)
