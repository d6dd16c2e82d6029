"""The vector type and the one JIT policy."""
