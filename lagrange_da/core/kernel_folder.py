"""Where kernels are cached: in a folder named by a digest of all the package's sources.

Numba renews a cached function only when its own file changes. But a kernel also holds the
constants and the callees of other files.
"""

import hashlib
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numba

PACKAGE = Path(__file__).parents[1]

_switching = threading.Lock()


@contextmanager
def in_kernel_folder() -> Iterator[Path]:
    """Functions that get their cache in here keep it in that folder; the user's stay where they
    are. A RuntimeError or an OSError if it cannot be written."""
    with _switching:
        usual = numba.config.CACHE_DIR
        try:
            folder = _folder(usual)
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()  # Or Numba would go on to its usual place.
            numba.config.CACHE_DIR = str(folder)
            yield folder
        finally:
            numba.config.CACHE_DIR = usual


def empty_kernel_folder() -> None:
    """Delete all cached kernels, as far as that is allowed."""
    with _switching, suppress(RuntimeError, OSError):
        shutil.rmtree(_folder(numba.config.CACHE_DIR))


@cache
def _folder(setting: str) -> Path:
    """It lies where Numba, with this `CACHE_DIR`, would cache this file: a place that can be
    written, and that no other installation uses. Folders of other sources there are deleted."""
    place = Path(numba.njit(cache=True)(source_digest.__wrapped__).stats.cache_path)
    folder = place / f"kernels-{source_digest()}"
    for old in set(place.glob("kernels-*")) - {folder}:
        shutil.rmtree(old, ignore_errors=True)
    return folder


@cache
def source_digest() -> str:
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, PACKAGE.rglob("*.py"))):
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:16]
