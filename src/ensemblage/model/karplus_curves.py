"""What is known of a set's Karplus curve beforehand, judging by the atoms that it names."""

from collections import Counter
from typing import NamedTuple

from ensemblage.model.observations import Couplings
from ensemblage.molecule.molecule import Molecule


class Curve(NamedTuple):
    """J = A cos²(θ + phase) + B cos(θ + phase) + C, as a prior."""

    coefficients: tuple[float, float, float]
    """Hz: the means of A, B and C."""
    deviation: float
    """Hz, of each of them."""
    phase: float = 0.0
    """Degrees, for an L residue."""


def _published(a: float, b: float, c: float) -> Curve:
    # Published curves of one kind differ by about a fifth of A.
    return Curve((a, b, c), 0.2 + 0.2 * a)


PUBLISHED = {
    # Hu and Bax 1997, as quoted in PDB entry 1D3Z.
    "H N CA HA": _published(7.09, -1.42, 1.55),
    "H N CA C": _published(4.29, -1.01, 0.00),
    "H N CA CB": _published(3.06, -0.74, 0.13),
    "C N CA HA": _published(3.72, -2.18, 1.28),
    "C N CA C": _published(1.36, -0.93, 0.60),
    "C N CA CB": _published(1.74, -0.57, 0.25),
    # Typical curves for χ1, rounded, since they vary with the residue type.
    "HA CA CB HB": _published(7.2, -1.4, 2.2),
    "HA CA CB CG": _published(5.3, -1.0, 0.8),
    "C CA CB HB": _published(4.0, -1.6, 1.3),
    "C CA CB CG": _published(2.3, -0.9, 0.6),
    "N CA CB HB": _published(2.3, -0.8, 1.1),
    "N CA CB CG": _published(1.3, -0.5, 0.4),
}

# XPLOR tables name a standard torsion and keep the phase elsewhere, so it may stand for any pair of
# nuclei across its bond.
_STANDS_FOR = {
    "C N CA C": {
        "H N CA HA": -60,
        "H N CA C": 180,
        "H N CA CB": 60,
        "C N CA HA": 120,
        "C N CA C": 0,
        "C N CA CB": -120,
    },
    "N CA CB CG": {"N CA CB CG": 0, "C CA CB CG": -120, "HA CA CB CG": 120},
}
_ALL_PHASES = (0, 120, -120)  # The other multiples of 60° only change the sign of B.
_UNKNOWN_SHARE = 0.02
"""The prior odds, against any one published curve, of each curve that is nothing like them."""


def largest_coupling(data: Couplings) -> float:
    """Return the set's scale in Hz."""
    return max(float(abs(data.value).max()), 1.0)


def possible_curves(data: Couplings, molecule: Molecule) -> list[tuple[Curve, float]]:
    """Return the parts of the prior with their odds: one, unless the phase is in doubt."""
    pattern = Counter(_pattern(atoms, molecule) for atoms in data.atoms.tolist()).most_common()[0][
        0
    ]
    torsions = {_pattern(list(torsion.atoms), molecule) for torsion in molecule.torsions}
    unknown = Curve((0.0, 0.0, 0.0), largest_coupling(data))
    ends = pattern.split()[::3]
    if pattern not in torsions or any(name.startswith("H") for name in ends):
        return [(_signed(PUBLISHED.get(pattern, unknown), data), 1.0)]
    known = _STANDS_FOR.get(pattern, {})
    return [
        *((_signed(PUBLISHED[each], data)._replace(phase=known[each]), 1.0) for each in known),
        *((unknown._replace(phase=phase), _UNKNOWN_SHARE) for phase in _ALL_PHASES),
    ]


def _pattern(atoms: list[int], molecule: Molecule) -> str:
    """Name four atoms without their branch numbers, in the direction that the tables use."""
    names = [molecule.atom_names[atom].rstrip("0123456789") for atom in atoms]
    both = " ".join(names), " ".join(names[::-1])
    return min(both, key=lambda pattern: (pattern not in PUBLISHED, pattern))


def _signed(curve: Curve, data: Couplings) -> Curve:
    """Follow the file's convention: couplings to ¹⁵N are negative, but often listed by size."""
    if data.value.mean() >= 0:
        return curve
    a, b, c = curve.coefficients
    return curve._replace(coefficients=(-a, -b, -c))
