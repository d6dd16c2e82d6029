"""Threads, MPI ranks, memory, locks and files that are written whole."""
