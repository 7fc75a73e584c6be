"""`python -m lagrange_da` is the lagrange-da command."""

from lagrange_da.cli.main import main

main()
