"""Priors and likelihoods, one module per data type."""
