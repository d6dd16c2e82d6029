"""Storing runs as they go, and storing and opening finished results."""
