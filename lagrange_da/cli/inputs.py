"""From the command line's words to a problem."""

import inspect
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from lagrange_da.cli.options import Dec, Relax, Sense
from lagrange_da.core.errors import InputError
from lagrange_da.families import CLASSES
from lagrange_da.formats.files import check_writable, is_stream


@dataclass
class Instance:
    """The arguments and flags that say what to read, and how."""

    family: Annotated[str, Argument(help=f"{', '.join(CLASSES)} or mip")]
    file: Annotated[
        Path, Argument(help="The instance: a CSV table, the family's layout, MPS, LP or SMPS.")
    ]
    instance: Annotated[
        int | None, Option(metavar="K", help="Which of a file's instances, from 1.")
    ] = None
    sense: Sense = None
    cost: Annotated[
        str | None, Option(metavar="COLUMN", help="A table's column of costs or profits.")
    ] = None
    limits: Annotated[
        list[str] | None,
        Option(
            "--limit",
            metavar="COLUMN=VALUE",
            help="The most that a column may total. Repeatable. Also 'sales>=900'; for allocation "
            "'spend per region=2000' or a CSV file, and 'spend/sales=20'.",
        ),
    ] = None
    keys: Annotated[
        list[str] | None,
        Option(
            "--key",
            metavar="COLUMN",
            help="A table's column that names a row. Twice for from and to, agent and job, or "
            "customer and site.",
        ),
    ] = None
    source: Annotated[str | None, Option(metavar="NODE", help="Where a table's path starts.")] = (
        None
    )
    target: Annotated[str | None, Option(metavar="NODE", help="Where a table's path ends.")] = None
    unit: Annotated[
        str | None, Option(metavar="COLUMN", help="In an allocation, what gets one option.")
    ] = None
    option: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="What names its options. Repeatable.")
    ] = None
    optional: Annotated[bool, Option("--optional", help="A unit may get nothing.")] = False
    count: Annotated[int | None, Option(metavar="P", help="Exactly so many sites open.")] = None
    demand: Annotated[str | None, Option(metavar="COLUMN|D", help="Of the customers.")] = None
    weight: Annotated[
        str | None, Option(metavar="COLUMN|W", help="The factor on a customer's distance.")
    ] = None
    fixed: Annotated[str | None, Option(metavar="COLUMN|F", help="The cost to open a site.")] = None
    capacity: Annotated[
        str | None, Option(metavar="COLUMN|C", help="Of the sites; inf for no capacities.")
    ] = None
    ignore: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A table's column to leave out. Repeatable."),
    ] = None
    exact_names: Annotated[
        bool, Option("--exact-names", help="In a table, 'A' and 'a' are two, and 'Total' is data.")
    ] = False
    single: Annotated[
        bool | None, Option("--single/--split", help="Whether a customer has just one site.")
    ] = None
    sites: Annotated[
        Path | None, Option(metavar="CSV", help="The sites, beside a table of customers or pairs.")
    ] = None
    customers: Annotated[
        Path | None, Option(metavar="CSV", help="The customers, beside a table of pairs.")
    ] = None
    distance: Annotated[
        str | None, Option(metavar="COLUMN", help="In a table of pairs of customer and site.")
    ] = None
    metric: Annotated[
        str | None, Option(metavar="NAME", help="euclidean, manhattan, chebyshev or great-circle.")
    ] = None
    dec: Dec = None
    relax: Relax = None
    soft: Annotated[
        list[str] | None,
        Option(
            metavar="PATTERN=PENALTY",
            help="Let the rows or limits of this name be missed, at so much a unit. Repeatable.",
        ),
    ] = None

    def load(self) -> Any:
        """Read the problem, with those options that were given."""
        from lagrange_da.families.registry import read, softened

        options = asdict(self)
        options["limits"] = _limits(self.limits or []) or None
        family, file, soft = options.pop("family"), options.pop("file"), options.pop("soft")
        penalties = dict(map(_penalty, soft or ()))
        options |= {switch: options[switch] or None for switch in ("optional", "exact_names")}
        given = {name: value for name, value in options.items() if value not in (None, [])}
        return softened(read(family, file, **given), penalties)

    def protect(self, *files: Path | None, plots: Sequence[Path | None] = ()) -> None:
        """Refuse outputs that could not be written, or would replace one of these files."""
        writable(*files, *plots)
        tables = [Path(value) for value in _limits(self.limits or []).values()]
        for source in (self.file, self.dec, self.sites, self.customers, *tables):
            spare(source, "the instance", *files, *plots)
        for plot in filter(None, plots):
            from lagrange_da.report.plots import check_format

            check_format(plot)


def reads_instance(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `Instance` in place of a command's first parameter."""
    shared = inspect.signature(Instance).parameters
    _, *own = inspect.signature(command).parameters.values()
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*shared.values(), *own)]

    @wraps(command)
    def run(**given: Any) -> None:
        command(Instance(**{name: given.pop(name) for name in shared}), **given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _limits(words: list[str]) -> dict[str, str]:
    limits = {}
    for word in words:
        parts = re.fullmatch(r"(?s)\s*(.*?\S)\s*(?:<?=|([>=]=))\s*([^=]*?[^=\s])\s*", word)
        if not parts or parts[1] in "<>=":
            raise InputError(f"--limit takes COLUMN=VALUE, the most it may total, not {word!r}")
        column, value = parts[1] + (parts[2] or ""), parts[3]
        if column in limits:
            raise InputError(f"--limit names {column!r} twice")
        limits[column] = value
    return limits


def _penalty(word: str) -> tuple[str, float]:
    pattern, _, number = word.rpartition("=")
    with suppress(ValueError):
        if pattern.strip():
            return pattern.strip(), float(number)
    raise InputError(f"--soft takes PATTERN=PENALTY, such as 'demand_*=100', not {word!r}")


def writable(*outputs: Path | None) -> None:
    """Refuse, before any work is done, outputs that could not all be written."""
    for output in filter(None, outputs):
        check_writable(output)
    places = [os.path.realpath(each) for each in filter(None, outputs) if not is_stream(each)]
    if len({*map(os.path.normcase, places)}) < len(places):
        raise InputError("two outputs would be written to the same file")


def spare(source: Path | None, what: str, *outputs: Path | None) -> None:
    """Refuse outputs that would destroy an input."""
    for output in filter(None, outputs):
        if source and os.path.isfile(source) and output.exists() and output.samefile(source):
            raise InputError(f"writing {output} would overwrite {what}")


def image(path: Path | None) -> Path | None:
    """The file that a plot will go to."""
    if path is None:
        return None
    from lagrange_da.report.plots import image_file

    return path if os.path.isdir(path) else image_file(path)
