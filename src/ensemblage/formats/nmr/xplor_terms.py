"""XPLOR's energy terms, and how many selections and numbers their `assign` statements have."""

from typing import NamedTuple

Shape = tuple[int, int]
"""The numbers of selections and of numbers in a statement."""


class Term(NamedTuple):
    what: str
    selections: tuple[int, ...]
    numbers: tuple[int, ...]
    supported: bool = False

    def allows(self, shape: Shape) -> bool:
        return shape[0] in self.selections and shape[1] in self.numbers


_RDC = Term("dipolar coupling", (6,), (1, 2, 3), supported=True)
_CSA = Term("shift anisotropy", (7,), (1, 2, 3))
TERMS = {
    "NOE": Term("distance", (2,), (3,), supported=True),
    "DIHEDRAL": Term("dihedral", (4,), (4,), supported=True),
    "COUPLINGS": Term("scalar coupling", (4,), (2, 3), supported=True),
    "SANISOTROPY": _RDC,
    "XDIPOLAR": _RDC,
    "DIPOLAR": _RDC,
    "XRDCOUPLINGS": _RDC,
    "ANGLEDB": Term("angle database", (11, 12), (0,)),
    "ANISOTROPY": Term("two-vector dipolar coupling", (4,), (1, 2)),
    "CARBONS": Term("carbon shift", (5,), (2,)),
    "COLLAPSE": Term("radius of gyration", (1,), (2,)),
    "DANISOTROPY": Term("relaxation anisotropy", (6,), (1, 2, 3)),
    "DCSA": _CSA,
    "PCSA": _CSA,
    "HARMONIC": Term("harmonic position", (1,), (3,)),
    "HBDA": Term("hydrogen-bond geometry", (3,), (0,)),
    "HBDB": Term("hydrogen-bond database", (2,), (0, 1)),
    "ONEBOND": Term("one-bond or degenerate coupling", (8,), (2, 4)),
    "ORIENT": Term("orientation database", (4,), (0,)),
    "PLANAR": Term("plane", (), ()),
    "PMAGNETIC": Term("paramagnetic relaxation", (2,), (0, 1, 2, 3)),
    "PROTONSHIFTS": Term("proton shift", (), ()),
    "RAMACHANDRAN": Term("torsion database", (4, 8, 12, 16), (0,)),
    "TENSOR": Term("axis-free dipolar coupling", (2,), (1, 2)),
    "VEANGLE": Term("vector angle", (4,), (2, 4)),
    "XADC": Term("antidistance", (2,), (0,)),
    "XANGLE": Term("paramagnetic angle", (2,), (3,)),
    "XCCR": Term("cross-correlation rate", (3,), (1, 2)),
    "XPCS": Term("pseudocontact shift", (5, 6), (1, 2, 3)),
}
_RANGES_OF_RDCS = Term("dipolar coupling range", (6,), (4, 6))


def terms_of(shape: Shape) -> list[Term]:
    """Return the terms that a statement of this shape can belong to."""
    return [
        term for term in dict.fromkeys([*TERMS.values(), _RANGES_OF_RDCS]) if term.allows(shape)
    ]
