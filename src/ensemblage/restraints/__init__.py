"""From the records of files to a Problem: the molecule, atom matching, merging and error models."""
