"""When Dask pays: slow oracles on two workers, and the cost of a round by workers and rows.

python benchmarks/dask_rounds.py
"""

import os
import time

import numpy as np
from distributed import LocalCluster

import lagrange_da as ld

ROUNDS = 30


class Slow:
    """A pure-Python oracle that computes for so many seconds."""

    def __init__(self, size: int, seconds: float) -> None:
        self.size, self.seconds = size, seconds

    def minimize(self, costs: np.ndarray) -> np.ndarray:
        end = time.thread_time() + self.seconds
        while time.thread_time() < end:
            sum(range(200))
        return (costs < 0) * 1.0


def run(rows: int, seconds: float, client=None, callback=None, rounds=ROUNDS) -> tuple:
    """Milliseconds a round, and the bound."""
    model, rng = ld.Model(), np.random.default_rng(0)
    x = [model.add_block(Slow(rows, seconds), rng.random(rows)) for _ in range(8)]
    model.relax(sum(x) == 2.5)
    options = {"max_rounds": rounds, "bound_only": True, "threads": 1, "rule": "dual-averaging"}
    result = ld.solve(model, executor=client, callback=callback, **options)
    return 1e3 * result.seconds / result.rounds, result.bound


def cluster(workers: int) -> LocalCluster:
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )


def main() -> None:
    sizes = 100, 10_000, 100_000
    run(100, 0)
    print("| ms a round, instant oracles |", " | ".join(f"{n:,} rows" for n in sizes), "|")
    print("|---" * 4 + "|\n| no executor |", " | ".join(f"{run(n, 0)[0]:.1f}" for n in sizes), "|")
    for workers in (1, 4, 2):
        with cluster(workers) as local, local.get_client() as client:
            run(100, 0, client)
            cells = " | ".join(f"{run(n, 0, client)[0]:.1f}" for n in sizes)
            print(f"| {workers} workers | {cells} |")
            if workers == 2:
                slow_oracles(client)


def slow_oracles(client) -> None:
    def kill(state: ld.State) -> None:
        if state.round == ROUNDS // 2:
            os.kill(next(iter(client.run(os.getpid).values())), 9)

    print("\n| each of 8 oracles | one thread | two workers | speed-up | same bound |")
    cases = [(ms, None, ROUNDS) for ms in (0.2, 1, 5, 25)] + [(25, kill, ROUNDS), (25, kill, 200)]
    for ms, callback, rounds in cases:
        client.wait_for_workers(2)
        run(100, 0, client)
        home, away = run(100, ms / 1e3, rounds=rounds), run(100, ms / 1e3, client, callback, rounds)
        name = f"{ms} ms" + f", {rounds} rounds, a worker killed" * bool(callback)
        times = f"{home[0]:.1f} | {away[0]:.1f} | {home[0] / away[0]:.2f}"
        print(f"| {name} | {times} | {home[1] == away[1]} |")


if __name__ == "__main__":
    main()
