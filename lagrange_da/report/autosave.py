"""Saving a run, and keeping its file fresh while it goes."""

import json
import math
import os
import shutil
import threading
import warnings
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

from lagrange_da.core.arrays import sign_of
from lagrange_da.core.errors import InputError
from lagrange_da.core.jit import now
from lagrange_da.formats.files import check_writable, is_stream, replacing
from lagrange_da.report.run_data import RunData, amended, held
from lagrange_da.report.saved import load, to_dict

PAUSE = 1.0  # seconds between two writes, at least
SHARE = 0.1  # of the time that writing may take


def destination(path: Any) -> Path:
    """A path that outlasts a change of folder, if a run can be saved there."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a run is saved to a path, not to {path!r}")
    check_writable(path)
    return Path(path).absolute()


def write(result: RunData, file: Path) -> None:
    """Replace the file in one step, or leave it as it was."""
    text = json.dumps(to_dict(result), allow_nan=False)
    with replacing(file) as draft:
        draft.write(text + "\n")


class Autosave:
    """A better solution that comes within the pause is left to a timer: the next round may hang."""

    def __init__(self, path: Any) -> None:
        self._file = destination(path)
        self._stream = is_stream(self._file)  # It cannot be refreshed, so it gets only the end.
        self._due = -math.inf
        self._objective: float | None = None
        self._waiting: RunData | None = None
        self._timer: threading.Timer | None = None
        self._lock = threading.RLock()
        self._first = not self._stream
        self._aside: tuple[Path, RunData] | None = None  # a copy of the file's earlier run

    def refresh(self, objective: float | None, result: Callable[[], RunData]) -> None:
        """Call this after each round."""
        if self._stream:
            return
        if now() >= self._due:
            self.write(result())
        elif objective != self._objective:
            with self._lock:
                self._waiting = result()
                if self._timer is None:
                    self._timer = threading.Timer(self._due - now(), self._catch_up)
                    self._timer.daemon = True
                    self._timer.start()
        self._objective = objective

    def _catch_up(self) -> None:
        with self._lock:
            if self._waiting is not None:
                self.write(self._waiting)

    def write(self, result: RunData) -> None:
        """Write now. A full disk is no reason to lose the run, so it only warns."""
        with self._lock:
            if self._timer is not None:
                self._timer.cancel()
            self._timer = self._waiting = None
            began = now()
            try:
                self.replace(result)
            except OSError as error:
                warnings.warn(f"cannot save to {self._file}: {error.strerror}", stacklevel=1)
            self._due = now() + max(PAUSE, (now() - began) / SHARE)

    def replace(self, result: RunData) -> None:
        """A run that dropped an earlier solution keeps a copy of the file until it is as good."""
        if self._first and result.dropped_start:
            self._aside = _set_aside(self._file)
        self._first = False
        aside = self._aside
        if aside is not None and not _matches(result, aside[1]):
            note = f"The earlier run's solution is kept in {aside[0].name}."
            result, aside = amended(result, notes=[*result.notes, note]), None
        write(result, self._file)
        if aside is not None:
            self._aside = None
            aside[0].unlink(missing_ok=True)


def _matches(result: RunData, earlier: RunData) -> bool:
    if result.objective is None or earlier.objective is None or result.sense != earlier.sense:
        return False
    as_good = sign_of(result.sense) * (result.objective - earlier.objective) <= 0
    return as_good and any(map(to_dict(result).get, ("solution", "patterns")))


def _set_aside(file: Path) -> tuple[Path, RunData] | None:
    """Copy a saved run that has a solution to a name that is not taken."""
    try:
        earlier = load(file, RunData)
    except InputError:
        return None
    if held(earlier) is None:
        return None
    names = (file.with_name(f"{file.stem}.earlier-{k}{file.suffix}") for k in count(1))
    copy = next(name for name in names if not name.exists())
    shutil.copy(file, copy)
    return copy, earlier
