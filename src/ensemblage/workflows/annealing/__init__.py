"""The parts of `anneal` and `cross-validate`."""
