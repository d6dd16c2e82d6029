"""Distances between models, clustering, the four tests and R-hat, all on arrays."""
