"""Results, progress, plots and saved runs."""
