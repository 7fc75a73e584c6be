"""Make the tables of docs/benchmarks.md, each as a Markdown file, and skip those that are done.

    python benchmarks/all.py DATA [NAME ...] [--output FOLDER] [--list]

They run one after the other, so keep the machine idle. To measure again, delete a table or use a
new folder; `records` keeps its runs in FOLDER/records too. A table that lacks an optional peer is
made again once that is installed. The exit status is 1 if a benchmark failed or could not run.
"""

import argparse
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).absolute().parent


class Benchmark(NamedTuple):
    """command: a script and its arguments, in which DATA and OUT stand for the two folders.

    peers: modules that it leaves out if they are missing. needs: those that it cannot do without.
    usual: whether it runs when no name is given.
    """

    command: str
    peers: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    usual: bool = True


BENCHMARKS = {
    "gap": Benchmark("run.py gap DATA"),
    "records": Benchmark("records.py DATA OUT/records --seconds 10"),
    "knapsack": Benchmark("run.py knapsack DATA"),
    "petersen": Benchmark("run.py knapsack DATA --only mknap1"),
    "cover": Benchmark("run.py cover DATA", peers=("pycft",)),
    "rail-bound": Benchmark("rail_bound.py DATA/cover/rail507.txt DATA/cover/rail516.txt"),
    "assignment": Benchmark("run.py assignment DATA"),
    "path": Benchmark("run.py path DATA", peers=("cspy",)),
    "roads": Benchmark("paths.py DATA"),
    "mip": Benchmark("run.py mip DATA --all"),
    "reading": Benchmark("reading.py DATA/commitment/ca/2014-09-01_reserves_3.json.gz OUT/uc.mps"),
    "bridges": Benchmark("bridges.py DATA", needs=("pyomo", "pulp")),
    "own-block": Benchmark("../problems/own_block.py", needs=("pyomo",)),
    "location": Benchmark("location.py DATA single pmedcap", peers=("kmedoids",)),
    "points": Benchmark("location.py points"),
    "split-demand": Benchmark("split_demand.py DATA"),
    "worked": Benchmark("worked.py DATA"),
    "tours": Benchmark("tours.py DATA"),
    "cutting": Benchmark("copies.py cutting DATA", peers=("pygcgopt",)),
    "hard-cutting": Benchmark(
        "copies.py cutting DATA Hard28 Waescher --seconds 60 --solvers lagrange-da"
    ),
    "rolls": Benchmark("copies.py rolls DATA"),
    "one-knapsack": Benchmark("copies.py knapsack DATA"),
    "colouring": Benchmark("copies.py colouring DATA --seconds 10"),
    "solomon": Benchmark("routes.py vrptw DATA 1..:100 --seconds 20 --solvers lagrange-da"),
    "solomon-peers": Benchmark(
        "routes.py vrptw DATA ^C104:50 ^R104:50 ^RC105:50", peers=("pyvrp",)
    ),
    "cvrp": Benchmark("routes.py cvrp DATA --solvers lagrange-da"),
    "crew": Benchmark("routes.py crew DATA"),
    "one-route": Benchmark("routes.py oracle DATA ^R1..:25 ^RC1..:25", needs=("cspy",)),
    "rostering": Benchmark("diagrams.py rostering DATA"),
    "large-rosters": Benchmark(
        "diagrams.py rostering DATA 13 19 20 --seconds 60 --solvers lagrange-da"
    ),
    "diagram-calls": Benchmark("diagrams.py calls DATA"),
    "gcg": Benchmark("diagrams.py gcg DATA", needs=("pygcgopt",)),
    "lazy": Benchmark("lazy.py"),
    "cuts": Benchmark("lazy.py DATA"),
    "allocation": Benchmark("allocation.py", peers=("price_contour",)),
    "allocation-dask": Benchmark(  # It writes 14 GB.
        "allocation.py OUT/offers 100000000", needs=("distributed", "pyarrow"), usual=False
    ),
    "rules": Benchmark("rules.py DATA"),
    "new-duals": Benchmark("new_duals.py DATA"),
    "one-lambda": Benchmark("one_lambda.py OUT/one-lambda OUT/one-lambda.png"),
    "warm-start": Benchmark("warm_start.py DATA/gap/d20400"),
    "moved-limit": Benchmark("warm_start.py DATA/gap/d10200 --limits"),
    "ablation": Benchmark("ablation.py DATA", usual=False),
    "scale": Benchmark("scale.py --large", peers=("pycft",)),
    "threads": Benchmark("threads.py DATA"),
    "compiling": Benchmark("compiling.py"),
    "dask": Benchmark("dask_rounds.py", needs=("distributed",)),
    "online": Benchmark("../problems/online_requests.py"),
    "svm": Benchmark("svm.py DATA", needs=("sklearn",)),
}


def missing(modules: tuple[str, ...]) -> list[str]:
    return [name for name in modules if find_spec(name) is None]


def heading(name: str) -> str:
    return f"# {name}\n\n`python benchmarks/{BENCHMARKS[name].command}`\n\n"


def without(peer: str) -> str:
    return f"Without {peer}, which was not installed.\n\n"


def done(name: str, output: Path) -> bool:
    table, peers = output / f"{name}.md", BENCHMARKS[name].peers
    text = table.read_text("utf-8") if table.exists() else ""
    arrived = {*peers} - {*missing(peers)}
    return text.startswith(heading(name)) and not any(without(peer) in text for peer in arrived)


def make(name: str, data: Path, output: Path) -> bool:
    """Whether it succeeded. Only then does the table get its name, and count as done."""
    script, *words = BENCHMARKS[name].command.split()
    folders = {"DATA": data, "OUT": output}
    for i, (first, _, rest) in enumerate([word.partition("/") for word in words]):
        if first in folders:
            words[i] = str(folders[first] / rest)
    partial = output / f"{name}.partial"
    with open(partial, "w", encoding="utf-8") as file:
        file.write(heading(name) + "".join(map(without, missing(BENCHMARKS[name].peers))))
        file.flush()
        status = subprocess.call([sys.executable, "-X", "utf8", HERE / script, *words], stdout=file)
    if status == 0:
        partial.replace(output / f"{name}.md")
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds reference.csv")
    parser.add_argument("names", nargs="*", help="by default all but two long ones")
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"), metavar="FOLDER")
    parser.add_argument("--list", action="store_true", help="say what would run, and run nothing")
    given = parser.parse_intermixed_args()
    if unknown := [name for name in given.names if name not in BENCHMARKS]:
        parser.error(f"no benchmark {', '.join(unknown)}; there are {', '.join(BENCHMARKS)}")
    if not (given.data / "reference.csv").is_file():
        parser.error(f"{given.data} has no reference.csv")
    names = given.names or [name for name, each in BENCHMARKS.items() if each.usual]
    if peers := sorted({peer for name in names for peer in missing(BENCHMARKS[name].peers)}):
        print(f"Optional peers that are left out: pip install {' '.join(peers).replace('_', '-')}")

    failed = []
    for name in names:
        if done(name, given.output):
            print(f"{name}: done already")
        elif lacking := missing(BENCHMARKS[name].needs):
            print(f"{name}: needs {' and '.join(lacking)}, of the `dev` extra")
            failed.append(name)
        else:
            print(f"{name}: {BENCHMARKS[name].command}", flush=True)
            if given.list:
                continue
            given.output.mkdir(parents=True, exist_ok=True)
            if not make(name, given.data, given.output):
                print(f"{name}: failed; what it printed is in {given.output / name}.partial")
                failed.append(name)
    if failed:
        print(f"Not made: {', '.join(failed)}")
    if not given.list:
        print(f"The tables are in {given.output}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
