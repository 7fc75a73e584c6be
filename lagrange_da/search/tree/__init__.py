"""Reduced-cost fixing and branching, which prove bounds."""
