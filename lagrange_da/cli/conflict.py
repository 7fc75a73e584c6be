"""The `conflict` command."""

from typing import Annotated

from typer import Option

from lagrange_da.cli.inputs import Instance, reads_instance
from lagrange_da.cli.options import Seed
from lagrange_da.core.text import columns


@reads_instance
def conflict(
    instance: Instance,
    time_limit: Annotated[float, Option(metavar="S", help="Seconds for all of its solves.")] = 60,
    seed: Seed = 0,
) -> None:
    """Name rows that cannot all hold."""
    import lagrange_da as ld

    found = ld.conflict(instance.load(), time_limit=time_limit, seed=seed)
    print(found.columns.name)
    if len(found):
        print(columns([(name, "" if key is None else key) for name, key in found.to_numpy()], "<<"))
