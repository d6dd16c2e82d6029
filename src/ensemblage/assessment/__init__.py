"""Distances, clustering, the four tests and densities. Knows arrays, not molecules."""
