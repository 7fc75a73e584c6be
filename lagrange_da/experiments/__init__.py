"""Comparisons of methods, and the classical searches for one multiplier."""
