"""Numba's cache on disk, made so that any trouble with it costs a compile and no more."""

import contextlib
import pickle
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

PATIENCE = 300  # twentieths of a second, for which another process's compiling is waited for


def _lock(file: Any) -> None:
    """Until the file is closed or the process ends. A stopped holder costs only the patience."""
    if sys.platform != "win32":
        import fcntl

        for _ in range(PATIENCE):
            with contextlib.suppress(BlockingIOError):
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            time.sleep(0.05)


class _CheckedFiles(IndexDataCacheFile):
    """What is damaged or unreadable counts as missing, so the next compile replaces it."""

    def _load_index(self) -> dict:
        try:
            return super()._load_index()
        except Exception:  # Unpickling garbage can raise anything.
            return {}

    def _label(self, key: Any) -> tuple:
        # The index is written first. If the disk is full after that, or if two processes write
        # at once, it names a file with other code in it. So each file says what it holds.
        return self._version, self._source_stamp, key

    def save(self, key: Any, data: Any) -> None:
        # zlib is here for its checksum: damaged machine code would crash the process.
        super().save(key, zlib.compress(self._dump((self._label(key), data)), level=0))

    def load(self, key: Any) -> Any:
        try:
            label, data = pickle.loads(zlib.decompress(super().load(key)))
        except Exception:
            return None
        return data if label == self._label(key) else None


class KernelCache(FunctionCache):
    """A RuntimeError if no folder can be written."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        folder, name = self.cache_path, self._impl.filename_base
        self._cache_file = _CheckedFiles(folder, name, self._impl.locator.get_source_stamp())
        self._lock_path = Path(folder, f"{name}.lock")

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Wait for a process that is compiling this kernel, and have the others wait in turn."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):
                _lock(stack.enter_context(open(self._lock_path, "a")))
            yield

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, compiled)
