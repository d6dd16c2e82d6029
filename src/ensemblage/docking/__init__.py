"""Rigid-body docking under cross-links: its inputs, runs and result."""
