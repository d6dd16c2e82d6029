"""The files that `export` writes, for the wwPDB, PDB-IHM and viewers."""
