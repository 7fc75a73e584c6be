"""What runs on a Dask worker: it keeps its blocks between rounds, and answers for them."""

import asyncio
import pickle
import sys
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lagrange_da.core.arrays import Floats
from lagrange_da.core.deadline import deadline
from lagrange_da.core.jit import now
from lagrange_da.core.oracle import Answer
from lagrange_da.core.points import Answers
from lagrange_da.oracles.checked import Checked
from lagrange_da.problem.cluster.placement import covers
from lagrange_da.problem.shards import Blocks, Shard

WATCH = 0.1  # seconds between two looks at whether the run still wants this worker


class Request(NamedTuple):
    """Take these pickled parcels, keep only the pieces `kept`, and answer for those `asked`."""

    parcels: Sequence[bytes] = ()
    kept: Sequence[range] = ()
    asked: Sequence[range] = ()
    prices: Floats = np.zeros(0)
    seconds: float = 0.0
    shift: Floats | None = None  # of the priced costs, by lazy rows


# For one piece: its answers, and by position those of users' oracles with their payloads.
Answered = tuple[Answers, list[tuple[int, Answer]]]

_held: dict[str, dict[range, tuple[Blocks, Shard]]] = {}


def _keep(key: str, request: Request) -> bool:
    """Hold the pieces to be kept, with their oracles as they are. False if one is not here."""
    old, new = _held.pop(key, {}), {}
    parcels = [*map(pickle.loads, request.parcels), *(parcel for parcel, _ in old.values())]
    for piece in request.kept:
        if piece in old:
            new[piece] = old[piece]
            continue
        entire = next((each for each in parcels if covers(each.numbers, piece)), None)
        if entire is None:
            return False
        part = entire.cut(piece)
        new[piece] = part, part.shard()
    if new:
        _held[key] = new
    return True


def _answer(shard: Shard, request: Request) -> Answered:
    answers = shard.answer(request.prices, request.shift)
    program = shard.program
    users = ((oracle, span) for oracle, span, _ in program.parts if isinstance(oracle, Checked))
    return answers, [(program.ranks[s.start], o.latest) for o, s in users if o.latest and o.size]


def _serve(key: str, request: Request) -> list[Answered] | Exception | None:
    deadline.set(now() + request.seconds)
    if not _keep(key, request):
        return None
    shards = [_held[key][piece][1] for piece in request.asked]
    try:
        return [_answer(shard, request) for shard in shards]
    except Exception as error:  # The oracle's own, which must not be taken for a lost worker.
        return error


async def serve(key: str, request: Request) -> bytes:
    """Pickled: the answers, an oracle's exception, or None if a restart has lost the blocks."""
    from distributed.protocol.pickle import dumps

    return dumps(await asyncio.to_thread(_serve, key, request))  # so that heartbeats go on


def staying() -> Callable[[str], None]:
    """The task by which the scheduler sees that a worker is in use. It takes no slot.

    It ends when it is cancelled, as it is too when the client dies, and then frees the blocks.
    Being local, it travels by value: the scheduler may lack this package, and a worker must not
    import it on two threads at once.
    """
    module = __name__

    def stay(key: str) -> None:
        from distributed import get_worker, secede

        worker, ended = get_worker(), ("closing", "closed", "failed")
        task = worker.state.tasks[key]
        secede()
        while task.state != "cancelled" and worker.status.name not in ended:
            time.sleep(WATCH)
        getattr(sys.modules.get(module), "_held", {}).pop(key, None)

    return stay
