"""Where runs take place: here, in local processes or on Dask. Each yields records as runs end."""

import os
import pickle
import subprocess
import sys
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any

import cloudpickle

from lagrange_da.core.errors import InputError
from lagrange_da.experiments.plan import Run
from lagrange_da.experiments.worker import failure, perform

CONNECT_SECONDS = 10
Records = Generator[tuple[Run, dict[str, Any]], None, None]


def here(runs: list[Run]) -> Records:
    """One after another, in this process."""
    return ((run, perform(run)) for run in runs)


class _Process:
    """A worker that is started when needed, and again after a run has crashed it."""

    def __init__(self) -> None:
        self._child: Any = None
        self._closed = False

    def ask(self, run: Run) -> dict[str, Any]:
        request = cloudpickle.dumps(run)
        if self._child is None and not self._closed:
            single = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
            self._child = subprocess.Popen(
                [sys.executable, "-u", "-m", "lagrange_da.experiments.worker"],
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


def in_processes(runs: list[Run], jobs: int) -> Records:
    """In `jobs` local processes. A run that crashes its process fails alone."""
    processes = [_Process() for _ in range(min(jobs, len(runs)))]
    idle: SimpleQueue[_Process] = SimpleQueue()
    for process in processes:
        idle.put(process)

    def ask(run: Run) -> tuple[Run, dict[str, Any]]:
        process = idle.get()
        try:
            return run, process.ask(run)
        except Exception as error:
            return run, failure(error)
        finally:
            idle.put(process)

    pool = ThreadPoolExecutor(jobs)
    try:
        for future in as_completed([pool.submit(ask, run) for run in runs]):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for process in processes:
            process.close()


def on_dask(runs: list[Run], client: Any) -> Records:
    """On a cluster, whose scheduler gives the runs of a dead worker to another."""
    waiting = {}
    try:
        for run in runs:
            try:
                request = cloudpickle.dumps(run)
            except Exception as error:
                yield run, failure(error)
            else:
                waiting[client.submit(perform, request, pure=False)] = run
        for future in _distributed().as_completed(list(waiting), loop=client.loop):
            try:
                record = future.result()
            except Exception as error:
                if future.status != "error":  # The cluster is gone, which is not the run's fault.
                    raise ConnectionError(
                        f"the cluster dropped a run ({error}); start again to resume"
                    ) from error
                record = failure(error)
            yield waiting.pop(future), record
            future.release()
    finally:
        for future in waiting:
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
