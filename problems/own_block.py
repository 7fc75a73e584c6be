"""From a first try to full speed: a Pyomo model as it is, and then with an oracle for its blocks.

Each job goes to one agent, who has room for so much load and so many jobs.
"""

import numpy as np
import pyomo.environ as pyo

import lagrange_da as ld


def generate(agents, jobs, seed=0):
    rng = np.random.default_rng(seed)
    load = rng.integers(5, 26, (agents, jobs))
    cost = 40 - load + rng.integers(0, 11, load.shape)
    return cost, load, (0.8 * load.sum(axis=1) / agents).astype(int), jobs // agents + 1


def build(cost, load, room, most):
    m, (agents, jobs) = pyo.ConcreteModel(), map(range, cost.shape)
    m.x = pyo.Var(agents, jobs, domain=pyo.Binary)
    m.cost = pyo.Objective(expr=sum(cost[i, j] * m.x[i, j] for i in agents for j in jobs))
    m.once = pyo.Constraint(jobs, rule=lambda m, j: sum(m.x[:, j]) == 1)
    m.room = pyo.Constraint(
        agents, rule=lambda m, i: sum(load[i, j] * m.x[i, j] for j in jobs) <= room[i]
    )
    m.most = pyo.Constraint(agents, rule=lambda m, i: sum(m.x[i, :]) <= most)
    return m


def agent(costs, lower, upper, x, load, room, most):
    """The cheapest jobs within both limits, by a table over their number and their load."""
    value = 0.0
    for j in range(len(x)):
        x[j] = lower[j]
        if lower[j]:
            value, room, most = value + costs[j], room - load[j], most - 1
    if room < 0 or most < 0:
        return np.inf
    open_ = np.flatnonzero((lower < upper) & (costs < 0))
    best, takes = (
        np.zeros((most + 1, room + 1)),
        np.zeros((len(open_), most + 1, room + 1), np.bool_),
    )
    for k, j in enumerate(open_):
        for count in range(most, 0, -1):
            for used in range(load[j], room + 1):
                with_it = best[count - 1, used - load[j]] + costs[j]
                takes[k, count, used] = with_it < best[count, used]
                best[count, used] = min(with_it, best[count, used])
    value += best[most, room]
    for k in range(len(open_) - 1, -1, -1):
        if takes[k, most, room]:
            x[open_[k]], room, most = 1, room - load[open_[k]], most - 1
    return value


def own_oracles(m, load, room, most):
    return [
        (ld.Compiled(agent, len(own), data=(own, room[i], most)), m.x[i, :])
        for i, own in enumerate(load)
    ]


def main(agents=20, jobs=200, seconds=10):
    cost, *limits = generate(agents, jobs)
    m = build(cost, *limits)
    for oracles in (None, own_oracles(m, *limits)):
        model = ld.Model.from_pyomo(m, relax=m.once, oracles=oracles)
        print(model.notes[1], ld.solve(model, time_limit=seconds))


if __name__ == "__main__":
    main()
