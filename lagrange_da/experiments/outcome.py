"""An experiment's records as a table, a summary, figures and a report."""

from os import PathLike
from pathlib import Path
from typing import Any

from lagrange_da.core.errors import InputError
from lagrange_da.core.text import columns
from lagrange_da.experiments import measures
from lagrange_da.experiments.plan import TITLE, TOLERANCE
from lagrange_da.experiments.store import LABELS, Record, read_records, superseded
from lagrange_da.experiments.worker import OUTCOME
from lagrange_da.formats.files import replacing
from lagrange_da.formats.tables import write_table


class Experiment:
    """The runs of a plan, in its order; or all records of a folder, the oldest first.

    folder: where the records, results.csv and report.html are, if they were kept.
    ran: how many runs this call made; the others were on record. failed: how many are failures.
    """

    def __init__(
        self, records: list[Record], folder: Path | None, title: str, tolerance: float, ran: int = 0
    ) -> None:
        self._records, self.folder, self.ran = records, folder, ran
        self._title, self._tolerance = title, tolerance
        self.failed = sum(r["status"] == "failed" and not r.get("superseded") for r in records)

    def _scored(self) -> list[Record]:
        """Those that stand. A record whose labels are lost is an instance of its own."""
        lost = {"method": "unknown", "seed": 0}
        current = (r for r in self._records if not r.get("superseded"))
        return measures.scored(
            [lost | {"instance": r["key"]} | r for r in current], self._tolerance
        )

    def _cells(self) -> tuple[list[str], list[list[Any]]]:
        def some(record: Record, *names: str) -> Record:
            return {name: record[name] for name in names if name in record}

        groups: dict[str, Any] = {
            "": lambda r: {name: r.get(name) for name in [*LABELS, *OUTCOME, "error"]},
            "solve.": lambda r: r.get("settings", {}),
            "run.": lambda r: {"rule_taken": r.get("rule")} | some(r, "kept"),
            "measure.": lambda r: r.get("measures", {}),
            "version.": lambda r: {f"version.{k}": v for k, v in r.get("versions", {}).items()},
            "record.": lambda r: some(r, "platform", "finished", "key", "record", "superseded"),
        }
        table: dict[str, list[Any]] = {}
        for prefix, cells in groups.items():
            rows = [*map(cells, self._records)]
            for name in dict.fromkeys(name for row in rows for name in row):
                table[prefix + name if name in table else name] = [row.get(name) for row in rows]
        return [*table], [list(row) for row in zip(*table.values(), strict=True)]

    @property
    def table(self) -> Any:
        """A DataFrame with a row per run: its outcome, settings, measures and versions."""
        import pandas as pd

        header, rows = self._cells()
        numbers = ["objective", "bound", "root_bound", "gap", "seconds"]
        return pd.DataFrame(rows, columns=header).astype(dict.fromkeys(numbers, float))

    def summary(self) -> Any:
        """A DataFrame by method. docs/experiments.md defines its columns."""
        import pandas as pd

        return pd.DataFrame(measures.summary(self._scored())).set_index("method")

    def plot(
        self,
        kind: str = "profiles",
        path: str | PathLike[str] | None = None,
        *,
        instance: Any = None,
    ) -> Any:
        """A figure of the report, which is saved to `path` if there is one.

        kind: "profiles", for the performance profiles, or "convergence".
        instance: the name of the one to draw the convergence of; by default the first 40.
        """
        from lagrange_da.experiments.figures import figure

        return figure(self._scored(), kind, instance, path)

    def write_csv(self, path: str | PathLike[str]) -> None:
        """Save `table`, safe for a spreadsheet."""
        header, rows = self._cells()
        write_table(path, header, (["" if c is None else c for c in row] for row in rows))

    def write_report(self, path: str | PathLike[str]) -> None:
        """Save one HTML file with a summary, performance profiles and convergence curves."""
        from lagrange_da.experiments.html_report import page

        with replacing(path) as file:
            file.write(page(self._title, self._scored(), self._tolerance))

    def __repr__(self) -> str:
        rows = measures.in_words(measures.summary(self._scored()))
        return columns(rows, "<" + ">" * (len(rows[0]) - 1))


def load_experiment(folder: str | PathLike[str]) -> Experiment:
    """Every record in an experiment's folder, without its plan or its code.

    The table's column `superseded` says where a later record stands in one's place. The summary
    and the figures leave those out.
    """
    if not (records := read_records(Path(folder))):
        raise InputError(f"{folder} holds no records of an experiment, which are runs/*.json")
    flagged = [r | {"superseded": old} for r, old in zip(records, superseded(records), strict=True)]
    title, tolerance = records[-1].get("title", TITLE), records[-1].get("tolerance", TOLERANCE)
    return Experiment(flagged, Path(folder), title, tolerance)
