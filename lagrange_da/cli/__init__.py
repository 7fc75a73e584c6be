"""The lagrange-da command."""
