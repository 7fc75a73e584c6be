"""Whether a run's record still stands and, if not, why."""

from pathlib import Path

from lagrange_da.experiments.files_read import Digests, digests
from lagrange_da.experiments.identity import Identity
from lagrange_da.experiments.plan import Run
from lagrange_da.experiments.store import KEYS, Record, Store
from lagrange_da.experiments.worker import versions

NEW = "new"


class Reuse:
    """A record stands if its key is the run's, and its versions and files are today's."""

    def __init__(self, store: Store, folder: Path | None, retry_failed: bool) -> None:
        self._store, self._folder, self._retry_failed = store, folder, retry_failed
        self._versions, self._digests = versions(), Digests()

    def find(self, run: Run, problem: Identity) -> tuple[Record | None, str]:
        """The record that stands; or None, and the reason."""
        if (record := self._store.by_key.get(run.key(problem))) is not None:
            reason = problem.doubt or run.method.identity.doubt or self._outdated(record)
            return (None, reason) if reason else (record, "")
        if (earlier := self._store.by_labels.get(run.labels)) is None:
            return None, NEW
        if earlier.get("keys") != KEYS:
            return None, "its record is from an earlier release"
        changed = "problem" if earlier.get("problem") != problem.hash else "method"
        return None, self._changed_file(earlier) or f"the {changed} has changed"

    def _outdated(self, record: Record) -> str | None:
        if self._retry_failed and record["status"] == "failed":
            return "it failed"
        for name, now in self._versions.items():
            if (then := record.get("versions", {}).get(name)) != now:
                return f"it was made with {name} {then}, and this is {now}"
        if self._folder and "kept" in record and not (self._folder / record["kept"]).is_file():
            return "its saved run is gone"
        return self._changed_file(record)

    def _changed_file(self, record: Record) -> str | None:
        files = record.get("files", {})
        self._digests |= digests(files.keys() - self._digests.keys())
        changed = (path for path, digest in files.items() if self._digests[path] != digest)
        return next((f"{Path(path).name} has changed" for path in changed), None)
