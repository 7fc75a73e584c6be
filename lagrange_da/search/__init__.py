"""Fixing, branching, and the sharing of time among the searches."""
