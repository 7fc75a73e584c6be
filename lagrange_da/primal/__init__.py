"""From prices and averages to feasible solutions. Nothing here proves a bound."""
