"""Shards on the workers of a Dask cluster. A round is one message to each worker, and one back."""

import asyncio
import pickle
import time
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import deadline, seconds_left
from lagrange_da.core.engine import Engine
from lagrange_da.core.errors import InputError
from lagrange_da.core.jit import now
from lagrange_da.core.oracle import Answer
from lagrange_da.model.program import laid_out
from lagrange_da.model.shards import Answers, Shard, split
from lagrange_da.oracles.custom import Custom

PATIENCE = 30.0  # seconds to wait for any worker
ATTEMPTS = 5  # placements in one round, since the blocks themselves may be what kills workers
LOOK = 0.25  # seconds between two looks for workers that have joined

_held: dict[str, Shard] = {}  # on a worker


def _hold(key: str, shard: bytes) -> None:
    _held[key] = pickle.loads(shard)


def _drop(key: str) -> None:
    _held.pop(key, None)


def _latest(shard: Shard) -> list[tuple[int, Answer]]:
    """The last answers of users' oracles, with their extra costs and payloads, by position."""
    parts = ((engine, span) for engine, span, _ in shard.parts if isinstance(engine, Custom))
    return [(shard.start + span.start, engine.latest) for engine, span in parts if engine.latest]


def _answer_now(key: str, prices: Floats, seconds: float) -> Any:
    if key not in _held:
        return None
    deadline.set(now() + seconds)
    try:
        answers = _held[key].answer(prices)
        return answers, _latest(_held[key])
    except Exception as error:  # The oracle's own, which must not be taken for a lost worker.
        return error


async def _answer(key: str, prices: Floats, seconds: float) -> Any:
    return await asyncio.to_thread(_answer_now, key, prices, seconds)  # so that heartbeats go on


class RemoteShards:
    """Talks to the workers directly: a task through the scheduler would cost several times more."""

    def __init__(
        self,
        engines: Sequence[Engine],
        copies: Sequence[int],
        cost: Floats,
        matrix: Any,
        client: Any,
    ) -> None:
        if not (hasattr(client, "nthreads") and hasattr(client, "sync")):
            raise InputError(f"executor must be a dask.distributed.Client, not {client!r}")
        self._blocks, self._client = (engines, copies, cost, matrix), client
        self._keys: dict[str, str] = {}  # by the worker's address
        self._pool: Any = None
        self._offered: set[str] = set()  # every worker that has been thought of
        self._joining: list[Any] = []  # tasks that make new workers import this module
        self._looked = time.monotonic()
        self._custom = {span.start: e for e, span in laid_out(engines) if isinstance(e, Custom)}

    def _on_workers(self, function: Any, arguments: dict[str, tuple]) -> list[Any]:
        """Call a function on each of these workers at once; None stands for one that is lost."""
        from distributed.core import ConnectionPool
        from distributed.protocol.pickle import dumps

        async def call(address: str) -> Any:
            try:
                request = {"function": dumps(function), "args": dumps(arguments[address])}
                reply = await self._pool(address).run(**request, kwargs=dumps({}), wait=True)
            except OSError:
                return None
            if reply["status"] != "OK":
                raise InputError(f"a worker could not take the blocks: {reply['exception_text']}")
            return [reply["result"]]

        async def gather() -> list[Any]:
            if self._pool is None:
                security = self._client.security.get_connection_args("client")
                self._pool = await ConnectionPool(connection_args=security, timeout=3)
            return await asyncio.gather(*map(call, arguments))

        return [reply and reply[0] for reply in self._client.sync(gather)]

    def _place(self, lost: set[str]) -> None:
        import cloudpickle

        end = time.monotonic() + PATIENCE
        while not (workers := sorted(self._client.nthreads().keys() - lost)):
            if time.monotonic() > end:
                raise ConnectionError(f"the cluster has had no worker for {PATIENCE:g} s")
            time.sleep(0.1)
        try:
            shards = [cloudpickle.dumps(each) for each in split(*self._blocks, len(workers))]
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"an oracle cannot be sent to the workers: {error}") from None
        self._offered |= {*workers, *lost}
        self._joining.clear()
        self._keys = {worker: uuid.uuid4().hex for worker in workers[: len(shards)]}
        parcels = zip(self._keys.items(), shards, strict=True)
        self._on_workers(_hold, {worker: (key, shard) for (worker, key), shard in parcels})

    def _take_on_newcomers(self) -> None:
        """Share the blocks out afresh when a new worker is ready, without waiting for one."""
        if not 0 < len(self._keys) < len(self._blocks[0]) or time.monotonic() < self._looked + LOOK:
            return
        self._looked = time.monotonic()
        for worker in self._client.nthreads().keys() - self._offered:
            self._joining.append(self._client.submit(_drop, "", workers=[worker], pure=False))
            self._offered.add(worker)
        if any(task.status == "finished" for task in self._joining):
            self._release(set())

    def answer(self, prices: Floats) -> list[Answers]:
        """Every shard's answers, in order. After a loss, all blocks are shared out afresh."""
        lost: set[str] = set()
        self._take_on_newcomers()
        for _ in range(ATTEMPTS):
            if not self._keys:
                self._place(lost)
            asked = {worker: (key, prices, seconds_left()) for worker, key in self._keys.items()}
            replies = self._on_workers(_answer, asked)
            for reply in replies:
                if isinstance(reply, Exception):
                    raise reply
            if all(replies):
                for start, answer in (each for _, latest in replies for each in latest):
                    if np.size(answer.x) == self._custom[start].size:  # and not a batch's
                        self._custom[start].remember(answer)  # so that it passes the check here
                return [Answers(*answers) for answers, _ in replies]
            lost |= {worker for worker, reply in zip(asked, replies, strict=True) if not reply}
            self._release(lost)
        raise ConnectionError(f"workers were lost {ATTEMPTS} times in one round")

    def _release(self, lost: set[str]) -> None:
        keys, self._keys = self._keys, {}
        self._on_workers(_drop, {w: (key,) for w, key in keys.items() if w not in lost})

    def close(self) -> None:
        if self._pool is not None and self._client.status == "running":
            self._release(set())
            self._client.sync(self._pool.close)
