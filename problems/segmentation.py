"""Split a sequence into level segments with the least squared error, under one limit or two."""

import numpy as np

import lagrange_da as ld


def generate(length, seed=0):
    """A noisy staircase, and the fee for starting a segment at each position."""
    rng = np.random.default_rng(seed)
    steps = rng.normal(0, 3, length) * (rng.random(length) < 0.1)
    return steps.cumsum() + rng.normal(size=length), np.append(0, rng.integers(1, 10, length - 1))


def split(values, charge):
    """The segments' starts that minimise error plus `charge[starts].sum()`, and that error."""
    sums, squares = (np.append(0, np.cumsum(values**power)) for power in (1, 2))
    best, starts = np.zeros(len(values) + 1), [[]]
    for end in range(1, len(values) + 1):
        error = squares[end] - squares[:end] - (sums[end] - sums[:end]) ** 2 / np.arange(end, 0, -1)
        total = best[:end] + charge[:end] + error
        start = int(total.argmin())
        best[end] = total[start]
        starts.append([*starts[start], start])
    return starts[-1], sum(part.var() * len(part) for part in np.split(values, starts[-1][1:]))


def exactly(values, k):
    """One row has one price, which a search along a line finds."""

    def oracle(prices):
        starts, error = split(values, np.full(len(values), prices[0]))
        return ld.Relaxed(starts, error, usage=[len(starts)])

    return ld.secant(ld.Relaxation(oracle, lower=k, upper=k))


def within(values, fee, k, budget, **options):
    """At most k segments whose fees keep to a budget: two prices, moved by dual averaging."""

    def oracle(prices):
        starts, error = split(values, prices[0] + prices[1] * fee)
        return ld.Relaxed(starts, error, usage=[len(starts), fee[starts].sum()])

    return ld.solve(ld.Relaxation(oracle, upper=[k, budget]), **options)


def main(length=300, k=12, budget=35):
    values, fee = generate(length)
    found = exactly(values, k)
    print(f"{k} segments: error at least {found.bound:.2f}, after {found.calls} calls")
    # The error need not be convex in k, so there may be no price that gives exactly k segments.
    for side in [found.below] if found.exact else [found.below, found.above]:
        print(f"  {len(side.solution)} segments from {side.solution}: error {side.objective:.2f}")
    result = within(values, fee, k, budget, max_rounds=200)
    print(f"With fees of at most {budget}: {result}\n  segments from {result.solution}")
    print(
        "  error saved by a segment more: {:.2f}, by a unit of fee: {:.2f}".format(
            *result.multipliers
        )
    )


if __name__ == "__main__":
    main()
