"""An experiment's records: a JSON file for each run that was made. None is ever changed."""

import csv
import io
import json
import shutil
import uuid
import warnings
from pathlib import Path
from typing import Any

from lagrange_da.core.errors import InputError
from lagrange_da.formats.files import check_writable, replacing
from lagrange_da.formats.numbers import read_bytes, read_text

FORMAT = 1
KEYS = 3  # how keys are made. Records with another, or none, hold no labels and are not reused.
TABLE, EARLIER_TABLE = "results.csv", "results-earlier.csv"
LABELS = "instance", "method", "seed"
Record = dict[str, Any]


def labels_of(record: Record) -> tuple:
    return tuple(map(record.get, LABELS))


def read_records(folder: Path) -> list[Record]:
    """All of a folder's records, the oldest first, each with its file's name as `record`."""
    records = []
    for path in sorted((folder / "runs").glob("*.json")):
        try:
            record = json.loads(read_bytes(path))
            version = record["format"]
            if version == FORMAT and not isinstance(record["status"], str):
                raise ValueError("it has no status")
        except (ValueError, LookupError, TypeError, RecursionError):
            warnings.warn(f"{path} is not a whole record, and is left out", stacklevel=1)
            continue
        if version != FORMAT:
            raise InputError(
                f"{path} has format {version}, and this version reads format {FORMAT}; "
                "upgrade lagrange-da"
            )
        records.append({"key": path.stem, **record, "record": path.stem})
    records.sort(key=lambda r: (r.get("number", 0), r.get("finished", ""), r.get("keys", 1)))
    if any(record.get("keys") != KEYS for record in records):
        tabled = _tabled(folder / TABLE) | _tabled(folder / EARLIER_TABLE)
        records = [r if r.get("keys") == KEYS else tabled.get(r["key"], {}) | r for r in records]
    return records


def _tabled(path: Path) -> dict[str, Record]:
    """By key, the labels and settings that only an older release's table holds."""
    if not path.is_file():
        return {}
    found = {}
    for row in csv.DictReader(io.StringIO(read_text(path))):
        names = [*row]
        if {*LABELS, "key", "error"} <= {*names} and str(row["seed"]).isdecimal():
            own = {name: (row[name] or "").removeprefix("'") for name in filter(None, names)}
            rest = names[names.index("error") + 1 :]
            told = (n for n in rest if own.get(n) and not n.startswith("version."))
            settings = {n: own[n] for n in told if n not in ("platform", "finished", "key")}
            labels = {
                "instance": own["instance"],
                "method": own["method"],
                "seed": int(own["seed"]),
            }
            found[row["key"]] = labels | {"settings": settings}
    return found


def superseded(records: list[Record]) -> list[bool]:
    """Per record, whether a later one stands in its place. One whose labels are lost counts as
    superseded once the folder has been run by a later release."""
    newest, later, flags = max((r.get("keys", 1) for r in records), default=1), set[Any](), []
    for record in reversed(records):
        own = {record["key"], labels_of(record)} - {(None,) * len(LABELS)}
        lost = record.get("instance") is None and record.get("keys", 1) < newest
        flags.append(bool(own & later) or lost)
        later |= own
    return flags[::-1]


class Store:
    """Records under `folder`/runs, and saved runs under `folder`/kept. Without a folder, nothing
    is written."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, records = folder, list[Record]()
        if folder is not None:
            try:
                (folder / "runs").mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"cannot keep results in {folder}: {error.strerror}") from None
            records = read_records(folder)
        self._number = max((record.get("number", 0) for record in records), default=0)
        current = [r for r, old in zip(records, superseded(records), strict=True) if not old]
        self.by_key = {r["key"]: r for r in current if r.get("keys") == KEYS}
        self.by_labels = {labels_of(record): record for record in records}
        self._older = any(record.get("keys") != KEYS for record in records)

    def check(self) -> None:
        """Refuse a folder in which a record could not be kept."""
        if self._folder:
            check_writable(self._folder / "runs" / f"{uuid.uuid4().hex}.json")

    def keep_table(self) -> None:
        """Before the table is written anew: older records have their labels only there."""
        folder = self._folder if self._older else None
        if folder and (folder / TABLE).is_file() and not (folder / EARLIER_TABLE).exists():
            shutil.copy(folder / TABLE, folder / EARLIER_TABLE)

    def put(self, record: Record) -> Record:
        """Keep a run's record under a new name, and its saved `run` beside it."""
        self._number += 1
        record = {"format": FORMAT, "keys": KEYS, "number": self._number, **record}
        name, run = record["key"], record.pop("run", None)
        if self._folder:
            if any((self._folder / each / f"{name}.json").exists() for each in ("runs", "kept")):
                name += f"-{uuid.uuid4().hex[:8]}"
            if run is not None:
                (self._folder / "kept").mkdir(exist_ok=True)
                record["kept"] = f"kept/{name}.json"
                with replacing(self._folder / record["kept"]) as draft:
                    draft.write(json.dumps(run))
            with replacing(self._folder / "runs" / f"{name}.json") as draft:
                draft.write(json.dumps(record))
        return record | {"record": name}
