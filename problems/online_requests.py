"""Requests arrive one at a time, and are accepted or refused at once under several budgets.

A request is taken if it pays more than the resources are priced at. The prices are learned online,
and the earnings are compared with a bound on what knowing the future would have earned.
"""

import numpy as np

import lagrange_da as ld
from lagrange_da.learn import OnlineLearner


def generate(requests, resources=5, seed=0):
    rng = np.random.default_rng(seed)
    need = rng.random((requests, resources))
    reward = need.mean(axis=1) + 0.5 * rng.random(requests)
    return reward, need, requests * rng.uniform(0.1, 0.15, resources)


def decide(reward, need, budget):
    """Which requests are accepted, each without a look at the later ones, and the last prices."""
    left, taken = budget.copy(), np.zeros(len(reward), bool)
    learner = OnlineLearner((np.zeros(len(budget)), 1.0), ld.Euclidean())
    for t in range(len(reward)):
        pace = left / (len(reward) - t)  # what each of the requests still to come may use
        wanted = reward[t] > learner.decision @ need[t]
        taken[t] = wanted and (need[t] <= left).all()
        left -= taken[t] * need[t]
        learner.update(pace - wanted * need[t])  # A price rises when use runs ahead of the pace.
    return taken, learner.decision


def hindsight(reward, need, budget):
    """The Lagrangian bound on the best choice with all requests known."""
    model = ld.Model("max")
    x = model.add_block(ld.Box(len(reward)), cost=reward)
    model.relax(need.T @ x <= budget, name="budget")
    return ld.solve(model, bound_only=True)


def main(requests=10_000):
    reward, need, budget = generate(requests)
    taken, prices = decide(reward, need, budget)
    offline = hindsight(reward, need, budget)
    earned = reward[taken].sum()
    print(f"Accepted {taken.sum()} of {requests} requests and earned {earned:.1f},")
    print(f"which is {earned / offline.bound:.2%} of the offline bound {offline.bound:.1f}.")
    print("Prices learned:", prices.round(3), " in hindsight:", offline.multipliers.round(3))


if __name__ == "__main__":
    main()
