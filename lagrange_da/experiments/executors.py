"""Where jobs take place: here, in local processes or on Dask."""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from lagrange_da.core.errors import InputError
from lagrange_da.experiments.references import packed
from lagrange_da.experiments.worker import failure, perform

CONNECT_SECONDS = 10
SERVE = "from lagrange_da.experiments.worker import serve; serve()"


def chosen(jobs: int | None, client: Any, folder: Path) -> "Pool":
    if client is not None:
        return _OnDask(client, folder)
    return _InProcesses(jobs, folder) if jobs else Pool()


class Pool:
    """Jobs, each with a tag. This one does them one after another, in this process."""

    apart = False  # whether they go to other processes

    def __init__(self) -> None:
        self._done: deque[tuple[Any, Any]] = deque()
        self.busy = 0

    @property
    def has_room(self) -> bool:
        return not self.busy

    def submit(self, tag: Any, job: Any, modules: Iterable[str]) -> None:
        """modules: those of the user's that it reaches."""
        self.busy += 1
        try:
            request = packed(job, modules) if self.apart else job
        except Exception as error:
            self._done.append((tag, failure(error)))
        else:
            self._start(tag, request)

    def _start(self, tag: Any, request: Any) -> None:
        self._done.append((tag, perform(request)))

    def take(self) -> tuple[Any, Any]:
        """The tag and the reply of a job, as soon as one has ended."""
        self.busy -= 1
        return self._done.popleft() if self._done else self._next()

    def _next(self) -> tuple[Any, Any]:
        raise NotImplementedError

    def close(self) -> None:
        """Give up the jobs that have not ended."""


class _Process:
    """A worker that is started when needed, and again after a run has crashed it."""

    def __init__(self) -> None:
        self._child: Any = None
        self._closed = False

    def ask(self, request: tuple[bytes, Path]) -> Any:
        if self._child is None and not self._closed:
            single = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
            self._child = subprocess.Popen(
                [sys.executable, "-u", "-c", SERVE],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**single, **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the experiment, which then ends this.
            )
        child = self._child
        try:
            if self._closed:
                raise EOFError
            pickle.dump(request, child.stdin)
            child.stdin.flush()
            return pickle.load(child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self._end()
            raise RuntimeError(f"the run's process died with status {child.returncode}") from None

    def _end(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            with suppress(OSError), child:
                child.kill()
            child.wait()

    def close(self) -> None:
        self._closed = True
        self._end()


class _InProcesses(Pool):
    """A job that crashes its process fails alone."""

    apart = True

    def __init__(self, count: int, folder: Path) -> None:
        super().__init__()
        self._count, self._folder, self._threads = count, folder, ThreadPoolExecutor(count)
        self._all, self._idle = list[_Process](), list[_Process]()
        self._replies: SimpleQueue[tuple[_Process, Any, Any]] = SimpleQueue()

    @property
    def has_room(self) -> bool:
        return self.busy < self._count

    def _start(self, tag: Any, request: bytes) -> None:
        if not self._idle:
            self._all.append(_Process())
        self._threads.submit(
            self._ask, self._idle.pop() if self._idle else self._all[-1], tag, request
        )

    def _ask(self, process: _Process, tag: Any, request: bytes) -> None:
        try:
            reply = process.ask((request, self._folder))
        except Exception as error:
            reply = failure(error)
        self._replies.put((process, tag, reply))

    def _next(self) -> tuple[Any, Any]:
        process, tag, reply = self._replies.get()
        self._idle.append(process)
        return tag, reply

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._all:
            process.close()


class _OnDask(Pool):
    """Its scheduler gives the jobs of a dead worker to another."""

    apart = True

    def __init__(self, client: Any, folder: Path) -> None:
        super().__init__()
        self._client, self._folder, self._tags = client, folder, dict[Any, Any]()
        self._ending, self._room = _distributed().as_completed(loop=client.loop), 0

    @property
    def has_room(self) -> bool:
        if self.busy >= self._room:  # Workers may have joined.
            self._room = 2 * sum(self._client.nthreads().values()) + 1
        return self.busy < self._room

    def _start(self, tag: Any, request: bytes) -> None:
        future = self._client.submit(perform, request, self._folder, pure=False)
        self._tags[future] = tag
        self._ending.add(future)

    def _next(self) -> tuple[Any, Any]:
        future = next(self._ending)
        try:
            reply = future.result()
        except Exception as error:
            if future.status != "error":  # The cluster is gone, which is not the run's fault.
                raise ConnectionError(
                    f"the cluster dropped a run ({error}); start again to resume"
                ) from error
            reply = failure(error)
        future.release()
        return self._tags.pop(future), reply

    def close(self) -> None:
        for future in self._tags:
            future.release()


def check_client(client: Any) -> None:
    """Refuse an executor that is not Dask's."""
    if not isinstance(client, _distributed().Client):
        raise InputError(f"executor must be a dask.distributed.Client, not {client!r}")


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of the scheduler at `address`."""
    distributed = _distributed()
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client


def _distributed() -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError('a cluster needs Dask: pip install "dask[distributed]"') from None
    return distributed
