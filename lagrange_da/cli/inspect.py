"""The `inspect` command."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lagrange_da.cli.options import Dec, Json, Relax, Sense


def inspect(
    file: Annotated[Path, Argument(help="An MPS, LP or SMPS file.")],
    seconds: Annotated[float, Option(metavar="S", help="For each decomposition.")] = 2.0,
    count: Annotated[int, Option(metavar="N", help="How many to try, at most.")] = 3,
    relax: Relax = None,
    dec: Dec = None,
    sense: Sense = None,
    as_json: Json = False,
) -> None:
    """Is this tool for a model, and what should be relaxed? Try its best few decompositions."""
    import lagrange_da as ld
    from lagrange_da.report.summary import decompositions

    model = ld.Model.read(file, relax=relax or None, dec=dec, sense=sense)
    table = ld.decompositions(model, seconds=seconds, count=count)
    if as_json:
        rows = json.loads(table.to_json(orient="records", double_precision=15))
        print(json.dumps({"decompositions": rows, "advice": table.attrs["advice"]}))
    else:
        print(decompositions(table))
