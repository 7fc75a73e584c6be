"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lagrange_da.cli.inputs import FAMILY_HELP

Family = Annotated[str, Argument(help=FAMILY_HELP)]
File = Annotated[Path, Argument(help="The instance: a CSV table, the family's layout, MPS or LP.")]
Instance = Annotated[int | None, Option(metavar="K", help="Which of a file's instances, from 1.")]
Sense = Annotated[
    str | None, Option(metavar="min|max", help="By default, the family's or the file's.")
]
Json = Annotated[bool, Option("--json", help="Print JSON and not a summary.")]
Plot = Annotated[Path | None, Option(metavar="PNG", help="Draw the run.")]
Seed = Annotated[int, Option(metavar="N", help="For all random choices.")]
Threads = Annotated[int | None, Option(metavar="N", help="By default, the cores, up to 8.")]

Cost = Annotated[str | None, Option(metavar="COLUMN", help="A table's column of costs or profits.")]
Limits = Annotated[
    list[str] | None,
    Option("--limit", metavar="COLUMN=VALUE", help="The most that a column may total. Repeatable."),
]
Source = Annotated[str | None, Option(metavar="NODE", help="Where a table's path starts.")]
Target = Annotated[str | None, Option(metavar="NODE", help="Where a table's path ends.")]

Dec = Annotated[Path | None, Option(metavar="FILE", help="A mip's blocks, as a GCG .dec file.")]
Relax = Annotated[
    list[str] | None,
    Option(metavar="PATTERN", help="A mip's rows to relax, such as 'demand_*'. Repeatable."),
]
