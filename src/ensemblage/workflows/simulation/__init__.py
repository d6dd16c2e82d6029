"""The steps of `simulate`: a model with its hydrogens, and data of every type from it."""
