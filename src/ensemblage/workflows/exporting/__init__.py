"""The files that `export` writes, one module per kind."""
