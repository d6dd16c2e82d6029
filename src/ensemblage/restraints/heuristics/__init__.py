"""Guesses about what a list of restraints holds. A project file can overrule each."""
