"""How a given ensemble fits NMR data: its atoms on the molecule, and the figures to report."""
