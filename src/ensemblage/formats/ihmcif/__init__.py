"""Integrative models as IHMCIF, the format of PDB-IHM, and scripts that show them."""
