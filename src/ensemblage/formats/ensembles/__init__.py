"""Ensembles of models as files: coordinates, trajectories, RMF3, arrays, maps and tables."""
