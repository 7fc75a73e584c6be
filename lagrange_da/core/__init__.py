"""Protocols, and the plain types that cross them."""
