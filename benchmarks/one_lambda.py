"""When is one lambda enough? Prints those tables of docs/benchmarks.md.

python benchmarks/one_lambda.py
"""

import numpy as np
from scipy.optimize import linprog

import lagrange_da as ld

ONE_LAMBDA = ["bisection", "secant", "coordinate"]
METHODS = [*ONE_LAMBDA, "restarted", "bundle", "subgradient", "polyak", "volume"]
ROWS, ITEMS, SEEDS, BUDGET, NEAR = (1, 2, 5, 10, 30), 250, 9, 500, 1e-6


def knapsack(rows, seed, alike):
    """A relaxation and its LP bound. Rows that are not alike differ in units, room and worth."""
    rng = np.random.default_rng([rows, seed])
    weight = rng.integers(1, 1001, (rows, ITEMS)).astype(float)
    worth = np.full(rows, 1 / rows) if alike else rng.dirichlet(np.ones(rows))
    profit = worth @ weight + 500 * rng.random(ITEMS)
    if not alike:
        weight *= 10 ** rng.uniform(-2, 2, (rows, 1))
    capacity = weight.sum(axis=1) * (0.25 if alike else rng.uniform(0.2, 0.4, rows))

    def oracle(prices):
        x = profit > prices @ weight
        return ld.Relaxed(x, profit @ x, weight @ x)

    lp = linprog(-profit, A_ub=weight, b_ub=capacity, bounds=(0, 1))
    return ld.Relaxation(oracle, upper=capacity, sense="max"), -lp.fun


def score(result, lp):
    """The calls until the bound was near the LP's, or else all calls; and the last distance."""
    distance = np.minimum.accumulate([record.dual for record in result.history]) / lp - 1
    return min((distance > NEAR).sum() + 1, result.rounds), distance[-1]


def main():
    for alike in (True, False):
        print(f"\nRows that {'are alike' if alike else 'differ'}:\n")
        print("| rows |", " | ".join(METHODS), "|\n|" + "--:|" * (len(METHODS) + 1))
        for rows in ROWS:
            scores = []
            for seed in range(SEEDS):
                problem, lp = knapsack(rows, seed, alike)
                results = ld.compare(problem, METHODS, max_rounds=BUDGET)
                scores.append([score(result, lp) for result in results.values()])
            cells = [
                f"**{calls:.0f}**" if distance <= NEAR else f"{100 * distance:.2g}% ({calls:.0f})"
                for calls, distance in np.median(scores, axis=0)
            ]
            print(f"| {rows} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
