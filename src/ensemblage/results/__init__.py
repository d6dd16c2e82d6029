"""Finished results: storing them, and opening them again."""
