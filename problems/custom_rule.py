"""A multiplier rule of your own, stepped by hand beside the default one."""

import numpy as np

import lagrange_da as ld


class SignSteps:
    """Each price has its own step, which grows while its row stays on one side of its limit."""

    def start(self, lower, upper):
        step, last = np.ones(len(lower)), np.zeros(len(lower))

        def move(round):
            side = np.sign(round.violation)
            step[side * last > 0] *= 1.2
            step[side * last < 0] *= 0.7
            last[side != 0] = side[side != 0]
            return round.prices + step * side

        return move


def generate(agents, jobs, seed=0):
    """Jobs for agents of limited capacity; the quicker agent is the dearer one."""
    rng = np.random.default_rng(seed)
    load = rng.integers(1, 101, (agents, jobs))
    return 111 - load + rng.integers(-10, 11, load.shape), load, 0.8 * load.sum(axis=1) // agents


def build(cost, load, capacity):
    model = ld.Model()
    x = [model.add_block(ld.Knapsack(load[i], capacity[i]), cost[i]) for i in range(len(cost))]
    model.relax(sum(x) == 1, name="each_job_once")
    return model


def states(model, rule, rounds):
    """Step a solver, and give the state after each round."""
    solver = ld.Solver(model, rule=rule, max_rounds=rounds, bound_only=True)
    while not solver.stop:
        yield solver.step()


def main(agents=5, jobs=60, rounds=256):
    model = build(*generate(agents, jobs))
    mine, default = (states(model, rule, rounds) for rule in (SignSteps(), ld.DualAveraging()))
    print("round  my bound  jobs not placed once  default bound")
    for ours, theirs in zip(mine, default, strict=False):
        if ours.round.bit_count() == 1:
            broken = np.count_nonzero(ours.violation)
            print(f"{ours.round:5} {ours.bound:9.0f} {broken:21} {theirs.bound:14.0f}")


if __name__ == "__main__":
    main()
