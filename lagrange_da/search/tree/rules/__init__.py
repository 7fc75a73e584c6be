"""The branching rules. A node is split by the first that does not decline."""

from lagrange_da.search.tree.branches import Rule
from lagrange_da.search.tree.rules.variable import on_a_variable

RULES: list[Rule] = [on_a_variable]
