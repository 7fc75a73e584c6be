"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print JSON and not a summary.")]
Plot = Annotated[Path | None, Option(metavar="PNG", help="Draw the run.")]
Seed = Annotated[int, Option(metavar="N", help="For all random choices.")]
Gap = Annotated[float, Option(metavar="G", help="Stop at this relative gap.")]
Output = Annotated[Path | None, Option("--output", "-o", metavar="CSV", help="Write the solution.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use a Dask cluster.")]
Sense = Annotated[str | None, Option(metavar="min|max", help="Minimise or maximise the objective.")]
Dec = Annotated[Path | None, Option(metavar="FILE", help="A mip's blocks, as a GCG .dec file.")]
Relax = Annotated[
    list[str] | None,
    Option(metavar="PATTERN", help="A mip's rows to relax, such as 'demand_*'. Repeatable."),
]
