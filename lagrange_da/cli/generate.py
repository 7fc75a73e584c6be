"""The `generate` commands, one for each family."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from lagrange_da.cli.inputs import writable

app = typer.Typer(help="Write a random instance.", no_args_is_help=True, rich_markup_mode=None)

Output = Annotated[Path | None, Option("--output", "-o", help="By default, standard output.")]
Seed = Annotated[int, Option(help="The same seed gives the same instance.")]


def _write(family: str, output: Path | None, **settings: Any) -> None:
    import sys

    from lagrange_da.families.registry import FAMILIES

    writable(None, output)
    FAMILIES[family].generate(**settings).write(output or sys.stdout)


@app.command()
def gap(
    agents: int = 10,
    jobs: int = 200,
    kind: Annotated[str, Option("--type", help="C, D or E.")] = "D",
    seed: Seed = 0,
    output: Output = None,
) -> None:
    """Generalized assignment, in the OR-Library's layout."""
    _write("gap", output, agents=agents, jobs=jobs, kind=kind, seed=seed)
