"""What tells the copies of a protein from the parts of one chain."""

from collections.abc import Set

SHARED_BY_COPIES = 0.5  # of the shorter chain's residues


def same_stretch(first: Set, second: Set) -> bool:
    """Tell whether two sets of residues have enough in common to be copies."""
    return len(first & second) >= SHARED_BY_COPIES * min(len(first), len(second))
