"""The Held-Karp bound: a tour is a 1-tree in which every city has two edges."""

import numpy as np
import scipy.sparse as sp

import lagrange_da as ld


class OneTree:
    """A spanning tree on the cities but the first, and two edges at the first."""

    def __init__(self, cities):
        self.cities, self.edges = cities, np.triu_indices(cities, 1)
        self.size = len(self.edges[0])

    def minimize(self, costs):
        weight = np.zeros((self.cities, self.cities))
        weight[self.edges] = costs - costs.min() + 1  # To scipy, a zero is a missing edge.
        chosen = np.zeros_like(weight, bool)
        chosen[1:, 1:] = sp.csgraph.minimum_spanning_tree(weight[1:, 1:]).toarray() > 0
        chosen[0, 1 + weight[0, 1:].argsort()[:2]] = True
        return (chosen | chosen.T)[self.edges]


def generate(cities, seed=0):
    places = 1000 * np.random.default_rng(seed).random((cities, 2))
    return np.linalg.norm(places[:, None] - places, axis=2).round()


def short_tour(distance):
    """Reverse stretches of a tour for as long as that shortens it."""
    tour = np.arange(len(distance))
    while True:
        after = np.roll(tour, -1)
        legs = distance[tour, after]
        gain = legs[:, None] + legs - distance[tour][:, tour] - distance[after][:, after]
        i, j = np.unravel_index(np.triu(gain, 2).argmax(), gain.shape)
        if j < i + 2 or gain[i, j] < 1e-9:
            return tour
        tour[i + 1 : j + 1] = tour[j:i:-1]


def solve(distance, **options):
    trees, model = OneTree(len(distance)), ld.Model(integer_objective=True)
    x = model.add_block(trees, cost=distance[trees.edges])
    cities = sp.eye_array(len(distance), format="csc")
    model.relax((cities[:, trees.edges[0]] + cities[:, trees.edges[1]]) @ x == 2, name="degree")
    return ld.solve(model, bound_only=True, **options)


def main(cities=80, seconds=3):
    distance = generate(cities)
    result, tour = solve(distance, time_limit=seconds), short_tour(distance)
    length = distance[tour, np.roll(tour, 1)].sum()
    print(f"The plain 1-tree gives {result.history[0].dual:.0f}.")
    print(f"After {result.rounds} rounds, no tour is shorter than {result.bound:.0f}.")
    print(f"This one of {length:.0f} is at most {length / result.bound - 1:.1%} too long:\n{tour}")


if __name__ == "__main__":
    main()
