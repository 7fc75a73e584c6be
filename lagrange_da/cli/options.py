"""The flags that several commands share, apart from those that name the instance."""

from pathlib import Path
from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print JSON and not a summary.")]
Plot = Annotated[Path | None, Option(metavar="PNG", help="Draw the run.")]
Seed = Annotated[int, Option(metavar="N", help="For all random choices.")]
