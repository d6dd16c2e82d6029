"""Residue templates, atom names, the torsion tree and its kinematics."""
