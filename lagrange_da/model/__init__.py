"""Blocks, expressions and relaxed rows, and the flat form that the solver works on."""
