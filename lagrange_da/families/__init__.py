"""Ready-made problems. Each is a `Model` with a reader, a checker and a generator."""

from lagrange_da.families.assignment import ConstrainedAssignment
from lagrange_da.families.cover import SetCover
from lagrange_da.families.gap import GeneralizedAssignment
from lagrange_da.families.knapsack import MultidimensionalKnapsack
from lagrange_da.families.path import ConstrainedPath

__all__ = [
    "ConstrainedAssignment",
    "ConstrainedPath",
    "GeneralizedAssignment",
    "MultidimensionalKnapsack",
    "SetCover",
]
