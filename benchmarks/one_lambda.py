"""When is one lambda enough? The table of docs/benchmarks.md, and its figure, from the runs of
problems/one_lambda.toml.

    python benchmarks/one_lambda.py FOLDER [FIGURE]
"""

import sys
from pathlib import Path

import lagrange_da as ld

PLAN = Path(__file__).parents[1] / "problems" / "one_lambda.toml"
NEAR = 1e-6  # a bound this near to the best is the best


def main(folder: str, figure: str | None = None) -> None:
    done = ld.experiment(PLAN, folder)
    assert not done.failed
    runs = done.table
    signed = runs.root_bound * runs.sense.map({"min": 1, "max": -1})
    best = signed.groupby(runs.instance).transform("max")
    runs["behind"], runs["problem"] = (best - signed) / best.abs(), runs.instance.str.split().str[0]
    methods = runs.method.unique()
    print("| problem | rows |", " | ".join(methods), "|\n|---|" + "--:|" * (len(methods) + 1))
    for (problem, rows), some in runs.groupby(["problem", "instance.resources"], sort=False):
        medians = some.groupby("method", sort=False)[["behind", "rounds"]].median().to_numpy()
        cells = (
            f"**{calls:.0f}**" if behind <= NEAR else f"{100 * behind:.2g}% ({calls:.0f})"
            for behind, calls in medians
        )
        print(f"| {problem} | {rows} |", " | ".join(cells), "|")
    if figure:
        done.plot("profiles", figure)


if __name__ == "__main__":
    main(*sys.argv[1:])
