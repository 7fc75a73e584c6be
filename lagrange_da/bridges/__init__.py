"""The solver as Pyomo and PuLP know one: see `bridges.pyomo` and `bridges.pulp`."""
