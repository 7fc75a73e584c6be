"""Switch off one search, or change one setting, at a time, and see whether any problem misses it.

    python benchmarks/ablation.py DATA [--only NAME,...] [--seconds 4] [--seeds 1] [SETTING ...]

Without a SETTING, each search that runs on a problem is left out in turn. A SETTING, such as
search.tree.branching.refix=1, changes that field of a module's `SETTINGS`.
"""

import argparse
import ast
import runpy
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import lagrange_da as ld
from lagrange_da.families.registry import read
from lagrange_da.search import choice, plan

PROBLEMS = Path(__file__).parents[1] / "problems"
FILES = {  # by the family or the script that reads them: between them, every search runs
    "gap": ["gap/c10400", "gap/e10200", "gap/d20400"],
    "knapsack": ["knapsack/mknapcb1.txt", "knapsack/mknapcb5.txt"],
    "cover": ["cover/scpa1.txt", "cover/rail507.txt"],
    "assignment": ["assignment/ap3.40.1.txt"],
    "mip": [
        "mip/TEST0055.lp",
        "mip/p1650-2.txt.lp",
        "mip/atm_5_10_1.mps",
        "mip/retail3.mps",
        "mip/block_milp.lp",
    ],
    "lot_sizing": ["lotsizing/G62.DAT"],
    "network_design": ["network/c49.dow"],
    "unit_commitment": ["commitment/rts_gmlc/2020-01-27.json"],
    "two_stage": ["stochastic/sslp_5_25_50.cor", "stochastic/dcap233_200.cor"],
}


def load(kind, path):
    if (script := PROBLEMS / f"{kind}.py").exists():
        return runpy.run_path(str(script))["read"](path)
    dec = path.with_suffix(".dec")
    return read(kind, path, **({"dec": dec} if dec.exists() else {}))


@contextmanager
def without(name):
    def listed(form, searches):
        return {s: weight for s, weight in choice.listed(form, searches).items() if s.name != name}

    rest = [each for each in choice.STRATEGIES if each.name != name]

    def usual(form):
        with patch.object(choice, "STRATEGIES", rest):
            return choice.usual(form)

    with patch.multiple(plan, listed=listed, usual=usual, STRATEGIES=rest):
        yield


def changed(setting):
    path, _, value = setting.partition("=")
    module, _, name = path.rpartition(".")
    settings = import_module(f"lagrange_da.{module}").SETTINGS
    return patch.dict(vars(settings), {name: ast.literal_eval(value)})


def shown(result):
    if result.gap is None:
        return "no solution"
    return f"{result.seconds:.2f} s" if result.status == "optimal" else f"{result.gap:.4%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--only", default="")
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--seeds", type=int, default=1)
    given = parser.parse_intermixed_args()

    def runs(problem, file, label):
        options = {"time_limit": given.seconds, "threads": 2}
        results = [ld.solve(problem, seed=seed, **options) for seed in range(given.seeds)]
        print("", file, label, ", ".join(map(shown, results)), "", sep=" | ", flush=True)
        return results

    print("| instance | change | time to a proof, or gap |\n|---|---|---|")
    for kind, file in ((kind, file) for kind, files in FILES.items() for file in files):
        if any(name in file for name in given.only.split(",")):
            problem = load(kind, given.data / file)
            ld.solve(problem, time_limit=0.3)
            searches = {each["search"] for each in runs(problem, file, "none")[0].credit}
            changes = {each: changed(each) for each in given.settings} or {
                f"without {name}": without(name) for name in sorted(searches - {"rounds"})
            }
            for label, change in changes.items():
                with change:
                    runs(problem, file, label)


if __name__ == "__main__":
    main()
