"""Shards on the workers of a Dask cluster. A round is one message to each worker, and one back."""

import pickle
import time
from collections import deque
from concurrent.futures import Future, wait
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import seconds_left
from lagrange_da.core.errors import InputError
from lagrange_da.core.points import Answers
from lagrange_da.oracles.checked import Checked
from lagrange_da.oracles.native import IS_SILENT
from lagrange_da.problem.cluster.link import Link, in_background
from lagrange_da.problem.cluster.placement import Placement, covers
from lagrange_da.problem.cluster.worker import Answered, Request
from lagrange_da.problem.shards import Blocks

PATIENCE = 30.0  # seconds to wait for any worker
ATTEMPTS = 5  # losses of one block in one round, since the block may be what kills workers
LOOK = 0.25  # seconds between two looks at the scheduler's list of workers
POLL = 0.05  # seconds between two looks at the run's clock
OVERDUE = 10.0  # seconds before which no reply is late,
SLOWER = 4  # nor before this many times the longest reply
RECENT = 20  # of this many rounds


class RemoteShards:
    """Keeps every block on some worker, while workers come, go and hang.

    Nothing tells a hang from a slow oracle. So the blocks of a late worker are given to others as
    well, and stay with whoever answers first.
    """

    def __init__(self, blocks: Blocks, client: Any) -> None:
        if not (hasattr(client, "nthreads") and hasattr(client, "sync")) or client.asynchronous:
            raise InputError(f"executor must be a blocking dask.distributed.Client, not {client!r}")
        self._blocks, self._placement = blocks, Placement(blocks.work)
        placed = zip(blocks.starts.tolist(), blocks.oracles, strict=False)
        self._custom = {start: each for start, each in placed if isinstance(each, Checked)}
        self._client = client
        self._links: dict[str, Link] = {}  # by the worker's address
        self._roster: Future | None = None  # the scheduler's list, on its way
        self._looked, self._met = -np.inf, False
        self._demand: Any = None  # a task that waits for any worker
        self._longest: deque[float] = deque(maxlen=RECENT)  # per round, seconds to a reply
        self._round = 0
        self._answers: dict[range, Answered] = {}  # of this round
        self._losses = np.zeros(len(blocks.numbers), int)  # in this round

    def answer(self, prices: Floats, shift: Floats | None = None) -> list[Answers]:
        """Every piece's answers, in order; or no answer, if the run's time is up before then."""
        self._begin_round()
        staffed, waited = time.monotonic(), False
        while sum(map(len, self._answers)) < len(self._blocks.numbers):
            if waited and seconds_left() <= 0:
                return [Answers(np.zeros(0, np.int64), np.zeros(0), *IS_SILENT)]
            self._look()
            if any(link.ready for link in self._links.values()):
                staffed, self._demand = time.monotonic(), None
            elif time.monotonic() > staffed + PATIENCE:
                raise ConnectionError(f"the cluster has had no worker for {PATIENCE:g} s")
            elif self._demand is None:  # An adaptive cluster starts a worker for it.
                self._demand = self._client.submit(int, pure=False)
            self._ask(prices, shift)
            needed = [link for link in self._links.values() if self._placement.of(link)]
            if replies := [link.reply for link in needed if link.reply is not None]:
                wait(replies, POLL)
            else:
                time.sleep(POLL)
            self._collect()
            waited = True
        ordered = [self._answers[piece] for piece in sorted(self._answers, key=lambda p: p.start)]
        for start, answer in (each for _, latest in ordered for each in latest):
            if np.size(answer.x) == self._custom[start].size:  # and not a batch's
                self._custom[start].remember(answer)  # so that it passes the check here
        return [answers for answers, _ in ordered]

    def _able(self) -> list[Link]:
        return [link for link in self._links.values() if link.ready and not link.late]

    def _begin_round(self) -> None:
        self._round += 1
        self._answers, self._losses[:] = {}, 0
        self._longest.append(0.0)
        self._collect()
        able = self._able()
        if able and self._placement.orphans:
            self._placement.deal([*self._placement.orphans], able)
        for link in able:
            if link.owed:
                link.owed = False
                self._placement.share_with(link, len(able))
            if link.reply is None and not self._placement.of(link):
                link.release()

    def _look(self) -> None:
        """Follow the scheduler's list of workers, without waiting for it."""
        if self._client.status in ("closing", "closed"):
            raise ConnectionError("the Dask client has been closed, or has lost its scheduler")
        if self._roster is not None and self._roster.done():
            roster, self._roster = self._roster, None
            if not roster.cancelled() and roster.exception() is None:
                self._update(set(roster.result()))
        if self._roster is None and time.monotonic() > self._looked + LOOK:
            self._roster = in_background(self._client, self._list_workers())
            self._looked = time.monotonic()

    async def _list_workers(self) -> dict[str, int]:
        return await self._client.scheduler.ncores()

    def _update(self, addresses: set[str]) -> None:
        for address in self._links.keys() - addresses:
            self._lose(self._links[address])
        for address in sorted(addresses - self._links.keys()):
            self._links[address] = link = Link(self._client, address, ready=not self._met)
            if not link.ready:  # The run goes on while a newcomer loads this package.
                link.send(Request(), self._round)
        self._met |= bool(addresses)

    def _ask(self, prices: Floats, shift: Floats | None) -> None:
        """Send each free worker its open questions, with the blocks that it lacks for them."""
        able = self._able()
        orphans = [piece for piece in self._placement.orphans if piece not in self._answers]
        if able and orphans:
            self._placement.deal(orphans, able)
        for link in able:
            kept = tuple(self._placement.of(link))
            asked = [piece for piece in kept if piece not in self._answers]
            if asked and link.reply is None:
                has = link.request.kept
                new = [piece for piece in kept if not any(covers(old, piece) for old in has)]
                parcels = [self._pickled(piece) for piece in new]
                request = Request(parcels, kept, asked, prices, seconds_left(), shift)
                link.send(request, self._round)

    def _pickled(self, piece: range) -> bytes:
        import cloudpickle

        try:
            return cloudpickle.dumps(self._blocks.cut(piece))
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"an oracle cannot be sent to the workers: {error}") from None

    def _collect(self) -> None:
        """Read the replies that have come, and stop counting on those that are late."""
        for link in [*self._links.values()]:
            if link.reply is not None and link.reply.done():
                reply, link.reply = link.reply, None
                self._read(link, None if reply.cancelled() else reply.result())
        due = time.monotonic() - max(OVERDUE, SLOWER * max(self._longest))
        able = self._able()
        if all(link.reply is not None for link in able):  # Nobody could stand in.
            return
        for link in able:
            if link.reply is not None and link.sent < due:
                link.late = True
                self._placement.evict(link)

    def _read(self, link: Link, reply: list[Answered] | Exception | None) -> None:
        current = link.ready and link.round == self._round
        if reply is None:
            self._lose(link)
        elif isinstance(reply, Exception) and current:
            raise reply
        elif isinstance(reply, Exception) and not link.ready:  # It lacks this package.
            link.release()
        else:
            if current and isinstance(reply, list):
                for piece, answered in zip(link.request.asked, reply, strict=True):
                    self._accept(link, piece, answered)
            link.owed |= (link.late or not link.ready) and not self._placement.of(link)
            link.ready, link.late = True, False

    def _accept(self, link: Link, piece: range, answered: Answered) -> None:
        if piece not in self._placement.of(link):  # It was late, or stood in for one that was.
            if any(covers(done, piece) for done in self._answers):
                return
            self._answers = {p: a for p, a in self._answers.items() if not covers(piece, p)}
            self._placement.give_back(piece, link)
        self._answers[piece] = answered
        self._longest[-1] = max(self._longest[-1], time.monotonic() - link.sent)

    def _lose(self, link: Link) -> None:
        for piece in link.request.asked if link.round == self._round else ():
            self._losses[piece.start : piece.stop] += piece not in self._answers
        del self._links[link.address]
        self._placement.evict(link)
        link.close()
        if self._losses.max() >= ATTEMPTS:
            raise ConnectionError(f"workers were lost {ATTEMPTS} times in one round")

    def close(self) -> None:
        links, self._links, self._demand = [*self._links.values()], {}, None
        if self._client.status == "running":
            # A worker whose slots are all taken has not begun the task that would free its blocks.
            idle = [link for link in links if link.reply is None and link.request.kept]
            for link in idle:
                link.send(Request(), self._round)
            wait([link.reply for link in idle if link.reply is not None], POLL)
            for link in links:
                link.close()
