"""Ready-made problems. Each is a `Model` with a reader, a checker and a generator."""

from lagrange_da.families.gap import GeneralizedAssignment

__all__ = ["GeneralizedAssignment"]
