"""Crew scheduling: split the tasks into so many duties, each a path of limited length.

    python crew.py [FILE CREWS]

A file has `tasks limit`, then `start finish` for each task, and `i j cost` for each transition.
"""

import sys
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import lagrange_da as ld


def build(times, limit, transitions, crews):
    """times: each task's start and finish. transitions: rows of (i, j, cost), with tasks from 1."""
    (start, finish), (i, j, cost) = np.transpose(times), np.reshape(transitions, (-1, 3)).T
    tasks, end = np.arange(1, len(start) + 1), len(start) + 1
    for task in tasks[finish - start > limit][:1]:
        raise ld.InputError(f"task {task} is longer than a duty may be")
    usable = finish[j - 1] - start[i - 1] <= limit
    i, j, cost = i[usable], j[usable], cost[usable]
    tail, head = np.r_[i, 0 * tasks, tasks], np.r_[j, tasks, 0 * tasks + end]
    minutes = np.r_[finish[j - 1] - finish[i - 1], finish - start, 0 * tasks]
    duty = ld.ShortestPath((tail, head), 0, end, resources=[ld.Resource(minutes, upper=limit)])

    model = ld.Model()
    x = model.add_block(duty, np.r_[cost, 0 * tasks, 0 * tasks], copies=crews, name="crews")
    enters = sp.eye_array(end + 1, format="csc")[1:end, head]
    model.relax(enters @ x == 1, name="task", keys=range(1, end))
    return model


def parse(path):
    words = Path(path).read_text("utf-8-sig", "replace").split()
    if not all(word.isdecimal() and len(word) < 16 for word in words):
        raise ld.InputError(f"{path} must hold only integers from 0, below 1e15")
    values = np.array(words, int)
    first = 2 + 2 * values[0] if len(values) else 2
    if len(values) < max(first, 4) or (len(values) - first) % 3:
        raise ld.InputError(f"{path} is cut off")
    transitions = values[first:].reshape(-1, 3)
    for task in transitions[:, :2][(transitions[:, :2] < 1) | (transitions[:, :2] > values[0])][:1]:
        raise ld.InputError(f"{path} has a transition of task {task}, which it does not list")
    return values[2:first].reshape(-1, 2), values[1], transitions


def read(path, crews):
    return build(*parse(path), int(crews))


def generate(tasks=60, seed=0):
    rng = np.random.default_rng(seed)
    start = np.sort(rng.integers(0, 1200, tasks))
    finish = start + rng.integers(30, 150, tasks)
    i, j = np.nonzero((finish[:, None] <= start) & (rng.random((tasks, tasks)) < 0.5))
    return np.c_[start, finish], 480, np.c_[i + 1, j + 1, start[j] - finish[i] + 10]


def plan(model, result):
    """The duties, as lists of tasks."""
    return [model.blocks[0].given.decode(x)[1:-1] for _, x in result.patterns("crews")]


def main(path=None, crews=25, seconds=10):
    model = read(path, crews) if path else build(*generate(), crews)
    result = ld.solve(model, time_limit=seconds)
    print(*(plan(model, result) if result.objective is not None else ()), result, sep="\n")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:3])
    except (ld.InputError, OSError, ValueError) as error:
        sys.exit(str(error))
