"""The files that Python opens for reading while some code runs, with a hash of each."""

import hashlib
import importlib.util
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from lagrange_da.experiments.identity import is_installed

Digests = dict[str, str | None]  # by absolute path; None for a file that is not there
SYSTEM = "/proc/", "/sys/", "/dev/"
COMPILED = ".nbi", ".nbc"  # Numba's caches

_watchers: list[tuple[Digests, set[str]]] = []  # what each has seen read, and written
_inside = threading.local()


def file_digest(path: str | Path) -> str:
    """A hash of a file's content."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digests(paths: Iterable[str | Path]) -> Digests:
    found: Digests = dict.fromkeys(map(str, paths))
    for path in filter(os.path.isfile, found):
        with suppress(OSError):
            found[path] = file_digest(path)
    return found


@contextmanager
def watching() -> Iterator[Digests]:
    """It hears all threads, and leaves out libraries' files and those that were written first."""
    _install()
    watcher: tuple[Digests, set[str]] = {}, set()
    _watchers.append(watcher)
    try:
        yield watcher[0]
    finally:
        _watchers[:] = [each for each in _watchers if each is not watcher]


@cache
def _install() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, given: tuple[Any, ...]) -> None:
    if not _watchers or event not in ("open", "sqlite3.connect") or vars(_inside):
        return
    if isinstance(given[0], int):
        return
    path = os.path.abspath(os.fsdecode(given[0]))
    if is_installed(path) or path.startswith(SYSTEM) or path.endswith(COMPILED):
        return
    with suppress(ValueError):
        path = importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
    _inside.busy = True
    try:
        for read, written in [*_watchers]:
            if event == "open" and given[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
                written.add(path)
            elif path not in read and path not in written:
                read |= digests([path])
    finally:
        del _inside.busy
