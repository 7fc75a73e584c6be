"""Time the first solve after installing, for each family and for the README's example.

    python benchmarks/compiling.py [CASE ...] [--kernels] [--threads N]

Each case runs in a process of its own, with an empty cache of kernels. "In all" counts from the
start of that process to its end, and "compiling" is the time in which the solve's clock stood
still. The CPU seconds are those of the solving process; with one thread, it compiles everything.
"""

import argparse
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from numba.core import event

import lagrange_da as ld
from lagrange_da import families
from lagrange_da.core.jit import now

README = Path(__file__).parents[1] / "README.md"
CASES = ["readme", *families.CLASSES]


class Meter(event.Listener, threading.local):
    """CPU seconds by kernel, with its callees. A further signature has a prime after its name, and
    an oracle's entry goes by `core.calls.<lambda>`."""

    seconds: dict[str, float] = {}  # of all threads

    def __init__(self) -> None:
        self.depth, self.began, self.name = 0, 0.0, ""

    def on_start(self, started: Any) -> None:
        if started.kind == "numba:compile" and not self.name:
            function = started.data["dispatcher"].py_func
            self.name = f"{function.__module__}.{function.__name__}".removeprefix("lagrange_da.")
        if not self.depth:
            self.began = time.thread_time()
        self.depth += 1

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if not self.depth and self.name:
            while self.name in self.seconds:
                self.name += "'"
            self.seconds[self.name], self.name = time.thread_time() - self.began, ""


def solve(case: str, threads: int | None) -> None:
    meter = Meter()
    event.register("numba:compile", meter)
    event.register("numba:compiler_lock", meter)
    if case == "readme":
        code = re.findall(r"```python\n(.*?)```", README.read_text(), re.DOTALL)[0]
        exec(code.replace("solve(model,", f"solve(model, threads={threads},"), {})
    else:
        problem = getattr(families, families.CLASSES[case]).generate()
        ld.solve(problem, time_limit=3, threads=threads)
    print(json.dumps([time.perf_counter() - now(), meter.seconds]))


def measure(case: str, options: list[str]) -> tuple[float, float, dict[str, float]]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        began = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, __file__, case, "--here", *options],
            env={**os.environ, "NUMBA_CACHE_DIR": cache},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
        ) as process:
            output = process.communicate()[0]
        wall = time.perf_counter() - began
        with contextlib.suppress(ProcessLookupError):  # Its helper would slow the next case.
            os.killpg(process.pid, signal.SIGKILL)
        stopped, kernels = json.loads(output.splitlines()[-1])
        return wall, stopped, kernels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--kernels", action="store_true", help="list the CPU seconds per kernel")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.here:
        solve(args.cases[0], args.threads)
        return
    print("| case | in all, s | compiling, s | CPU compiling, s | kernels |\n" + "|---" * 5 + "|")
    lists = []
    for case in args.cases:
        wall, stopped, kernels = measure(case, [f"--threads={args.threads}"] * bool(args.threads))
        cpu = sum(kernels.values())
        print(f"| {case} | {wall:.1f} | {stopped:.1f} | {cpu:.1f} | {len(kernels)} |", flush=True)
        lists += [f"\n{case}", *(f"{seconds:6.2f} {name}" for name, seconds in kernels.items())]
    if args.kernels:
        print("\n".join(lists))


if __name__ == "__main__":
    main()
