"""Runs of IMP/PMI, and the selection of their good-scoring models."""
