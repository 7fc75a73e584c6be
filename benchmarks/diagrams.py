"""Decision diagrams: problems/rostering.py beside its peers, and the blocks of imported models.

python benchmarks/diagrams.py rostering DATA [NUMBER ...] [--seconds S] [--solvers NAME,NAME]
python benchmarks/diagrams.py calls | gcg  DATA

`calls` times an oracle's call, and `gcg` solves the files of DATA/mip that have a `.dec`.
"""

import argparse
import csv
import itertools
import math
import resource
import time
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from copies import THREADS, apart, script, shown
from solvers import cp_sat, highs

import lagrange_da as ld
from lagrange_da.model.model import check_vector
from lagrange_da.oracles.diagram import Diagram

USUAL = 1, 2, 4, 5, 7, 8, 9, 10, 12, 15, 17, 18


def own_rows(ward, contract, most):
    """An employee's rows as Curtois and Qu state them, over the days' options and the weekends."""
    days, options = ward.cover.shape[1], len(ward.minutes)
    x, rows = np.arange(days * options).reshape(days, options), []
    weekend, off = x.size + np.arange((days + 1) // 7), x[:, 0]
    rows += [(own, 1, 1, 1) for own in x] + [(x[:, k], 1, 0, most[k]) for k in range(1, options)]
    rows.append((x.ravel(), np.tile(ward.minutes, days), *contract[1::-1]))
    rows.append((weekend, 1, 0, contract.weekends))
    rows += [([off[d], weekend[d // 7]], 1, 1, 2) for d in range(days) if d % 7 >= 5]
    for day, bars in itertools.product(range(days - 1), set(ward.barred) - {frozenset()}):
        before = [k for k in range(options) if ward.barred[k] >= bars]
        rows.append(([*x[day, before], *x[day + 1, [*bars]]], 1, 0, 1))
    run = contract.longest_run + 1
    rows += [(off[d : d + run], 1, 1, run) for d in range(days - run + 1)]
    for sign, least in ((-1, contract.shortest_run), (1, contract.shortest_rest)):
        for n in range(1, least):  # No run of n days lies between two of the other kind.
            pattern, limit = sign * np.r_[-1, np.ones(n), -1], n - 1 if sign > 0 else 1
            rows += [(off[d : d + n + 2], pattern, -math.inf, limit) for d in range(days - n - 1)]
    matrix = sp.lil_array((len(rows), x.size + len(weekend)))
    for i, (columns, values, _, _) in enumerate(rows):
        matrix[i, columns] = values
    return ld.Mip(matrix.tocsr(), *zip(*(row[2:] for row in rows), strict=True))


def as_a_mip(ward):
    model, (need, *penalty), cover = ld.Model(constant=ward.constant), ward.cover, 0
    for contract, most, cost in ward.staff.values():
        oracle = own_rows(ward, contract, most)
        x = model.add_block(oracle, np.pad(cost.ravel(), (0, oracle.size - cost.size)))
        cover += x[np.arange(cost.size).reshape(cost.shape)[:, 1:].ravel()]
    model.relax(cover == need.ravel(), penalty=tuple(each.ravel() for each in penalty))
    return model


def ours(ward, seconds):
    """Building the diagrams counts. The roster is checked against the peers' rows."""
    began = time.perf_counter()
    model = script("rostering")["build"](ward)
    built = time.perf_counter() - began
    result = ld.solve(model, time_limit=seconds - built, threads=THREADS)
    for block, (contract, most, _) in zip(model.blocks, ward.staff.values(), strict=True):
        x = result.value(block)
        weekends = [not x[k : k + 2, 0].all() for k in range(5, len(x), 7)]
        assert own_rows(ward, contract, most).holds(np.append(x, weekends))
    return result.objective, result.bound, built + result.seconds


def by_a_peer(peer, ward, seconds):
    model = as_a_mip(ward)
    outcome = peer(model, seconds)
    cost = None if outcome.solution is None else check_vector(model, outcome.solution)
    return cost, outcome.bound, outcome.seconds


SOLVERS = {
    "lagrange-da": ours,
    "cp-sat": partial(by_a_peer, cp_sat),
    "highs": partial(by_a_peer, highs),
}


def references(data):
    with open(data / "reference.csv", encoding="utf-8") as file:
        return {row["file"]: row["best"] for row in csv.DictReader(file)}


def rostering(given):
    problem, names = script("rostering"), given.solvers.split(",")
    ld.solve(problem["build"](problem["generate"]()), time_limit=1)
    print("| instance | optimum |", " | ".join(names), "|\n|---|---|" + "---|" * len(names))
    for number in given.numbers or USUAL:
        ward = problem["parse"](given.data / (file := f"rostering/Instance{number}.txt"))
        best = int(references(given.data)[file])
        cells = (shown(SOLVERS[name](ward, given.seconds or 60), best) for name in names)
        print(f"| Instance{number} | {best} |", " | ".join(cells), "|", flush=True)
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


def seconds_a_call(oracle, count):
    costs, x = np.random.default_rng(0).normal(size=(count, oracle.size)), np.zeros(oracle.size)
    oracle.solve(costs[0], x)
    began = time.perf_counter()
    for each in costs:
        oracle.solve(each, x)
    return (time.perf_counter() - began) / count


def mip_files(data):
    return sorted(path for path in (data / "mip").iterdir() if path.suffix != ".dec")


def calls(given):
    print("| block | arcs | a call | an arc | through HiGHS | ratio |\n" + "|---" * 6 + "|")
    files = [given.data / f"rostering/Instance{number}.txt" for number in (4, 10, 15)]
    for path in files + mip_files(given.data):
        dec = path.with_suffix(".dec")
        read = partial(ld.Model.read, dec=dec if dec.exists() else None)
        model = script("rostering")["read"](path) if path in files else read(path)
        own = [block.given for block in model.blocks if isinstance(block.given, Diagram)]
        if not own:
            continue
        took = seconds_a_call(oracle := max(own, key=lambda each: each.arcs), 300)
        rows = oracle.formulation()
        slow = rows and seconds_a_call(ld.Mip.of(rows, *oracle.domain()), 20)
        beside = f"{slow * 1e3:.1f} ms | {slow / took:,.0f}" if slow else " | "
        print(f"| {path.stem} | {oracle.arcs:,} | {took * 1e6:.0f} µs | ", end="")
        print(f"{took / oracle.arcs * 1e9:.1f} ns | {beside} |", flush=True)


def by_gcg(path, seconds):
    import pygcgopt

    (model := pygcgopt.Model()).hideOutput()
    model.readProblem(str(path))
    model.readProblem(str(path.with_suffix(".dec")))
    model.setParam("limits/time", seconds)
    began = time.perf_counter()
    model.optimize()
    return model.getPrimalbound(), model.getDualbound(), time.perf_counter() - began


def gcg(given):
    def cell(objective, bound, seconds):
        if objective is None or abs(objective) > 1e15:
            return "nothing"
        closed = abs(objective - bound) <= 1e-6 * abs(objective)
        return f"**{seconds:.1f} s**" if closed else f"{objective:.6g} / {bound:.6g}"

    print("| instance | lagrange-da | GCG |\n|---|---|---|")
    seconds = given.seconds or 10
    for path in (each for each in mip_files(given.data) if each.with_suffix(".dec").exists()):
        model = ld.Model.read(path, dec=path.with_suffix(".dec"))
        result = ld.solve(model, time_limit=seconds, threads=THREADS)
        cells = (
            cell(result.objective, result.bound, result.seconds),
            cell(*apart(by_gcg)(path, seconds)),
        )
        print(f"| {path.stem} |", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["rostering", "calls", "gcg"])
    parser.add_argument("data", type=Path)
    parser.add_argument("numbers", nargs="*", type=int)
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--solvers", default=",".join(SOLVERS))
    given = parser.parse_intermixed_args()
    globals()[given.kind](given)


if __name__ == "__main__":
    main()
