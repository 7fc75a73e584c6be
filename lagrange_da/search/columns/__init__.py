"""Column generation, and the searches that call it."""
