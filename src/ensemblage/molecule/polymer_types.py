"""What the atoms and torsions of each type of polymer are for.

Code above `molecule` asks a `Molecule` for these roles, and names no atom itself.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, NamedTuple

from ensemblage.molecule.components import CAPS, METALS, component_type
from ensemblage.molecule.residue_names import MIRROR_IMAGES, ONE_LETTER

TorsionKind = Literal["backbone", "peptide", "side chain", "glycosidic", "pucker", "rotor"]


class NamedTorsion(NamedTuple):
    kind: TorsionKind
    symbol: str = ""
    bond: tuple[str, ...] = ()
    """The two central atoms, where they have the same names in every residue."""


@dataclass(frozen=True, eq=False)
class PolymerType:
    name: str
    """As mmCIF's `entity_poly.type`."""
    residues: frozenset[str]
    """The codes that are known without the wwPDB component dictionary."""
    component_type: str
    """What the dictionary's `chem_comp.type` holds for any other of its residues."""
    linkage: tuple[str, str]
    """The atom of a residue, and the atom of the next one that it is bonded to."""
    trace_atom: str
    """The one atom that stands for a residue."""
    trace_label: str
    backbone: tuple[str, ...]
    """The atoms that models are superposed on."""
    main_chain: frozenset[str]
    """Every atom that is not in a side chain or base."""
    branch_atom: str
    """Where the side chain or base begins. A substitution leaves it in place."""
    bead_radius: float
    """Å, of a sphere that stands for a usual residue."""
    torsions: Mapping[str, NamedTorsion]
    trace_stand_ins: tuple[str, ...] = ()
    """What a coarse model may have in place of the trace atom."""
    donors: tuple[tuple[str, str], ...] = ()
    acceptors: tuple[tuple[str, str], ...] = ()
    """The bonds, such as N–H and C=O, between which the backbone's hydrogen bonds form."""
    equivalent_atoms: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """By residue, the two atoms of a charged group that only their names tell apart."""


PROTEIN = PolymerType(
    name="polypeptide(L)",
    residues=frozenset({*ONE_LETTER.values(), *MIRROR_IMAGES.values(), *CAPS}),
    component_type="PEPTIDE",
    linkage=("C", "N"),
    trace_atom="CA",
    trace_label="Cα",
    backbone=("N", "CA", "C"),
    main_chain=frozenset({"N", "H", "H1", "H2", "H3", "CA", "HA", "HA2", "HA3", "C", "O", "OXT"}),
    branch_atom="CB",
    bead_radius=3.0,
    torsions={
        "phi": NamedTorsion("backbone", "φ", ("N", "CA")),
        "psi": NamedTorsion("backbone", "ψ", ("CA", "C")),
        "omega": NamedTorsion("peptide", "ω", ("C", "N")),
        "chi1": NamedTorsion("side chain", "χ1", ("CA", "CB")),
        **{f"chi{number}": NamedTorsion("side chain") for number in range(2, 7)},
        "pucker": NamedTorsion("pucker"),
    },
    donors=(("N", "H"),),
    acceptors=(("C", "O"),),
    equivalent_atoms={"ASP": ("OD1", "OD2"), "GLU": ("OE1", "OE2")},
)

RNA = PolymerType(
    name="polyribonucleotide",
    residues=frozenset({"A", "C", "G", "U"}),
    component_type="RNA",
    linkage=("O3'", "P"),
    trace_atom="C4'",
    trace_label="C4'",
    trace_stand_ins=("P",),
    backbone=("P", "C4'"),
    main_chain=frozenset(
        {"P", "OP1", "OP2", "OP3", "O5'", "C5'", "C4'", "O4'", "C3'", "O3'", "C2'", "O2'", "C1'"}
        | {"HO5'", "H5'", "H5''", "H4'", "H3'", "HO3'", "H2'", "H2''", "HO2'", "H1'"}
    ),
    branch_atom="C1'",
    bead_radius=4.0,
    torsions={
        "alpha": NamedTorsion("backbone", "α", ("P", "O5'")),
        "beta": NamedTorsion("backbone", "β", ("O5'", "C5'")),
        "gamma": NamedTorsion("backbone", "γ", ("C5'", "C4'")),
        "delta": NamedTorsion("pucker", "δ", ("C4'", "C3'")),
        "epsilon": NamedTorsion("backbone", "ε", ("C3'", "O3'")),
        "zeta": NamedTorsion("backbone", "ζ", ("O3'", "P")),
        "chi": NamedTorsion("glycosidic"),
    },
)

DNA = replace(
    RNA,
    name="polydeoxyribonucleotide",
    residues=frozenset({"DA", "DC", "DG", "DT"}),
    component_type="DNA",
)

POLYMER_TYPES = (PROTEIN, RNA, DNA)

TORSION_SYMBOLS = tuple(
    dict.fromkeys(t.symbol for each in POLYMER_TYPES for t in each.torsions.values() if t.symbol)
)
TRACE_ATOMS = tuple(dict.fromkeys(each.trace_atom for each in POLYMER_TYPES))
BACKBONE_ATOMS = tuple(dict.fromkeys(name for each in POLYMER_TYPES for name in each.backbone))
"""These two are for coordinate files that are read with no molecule to match them to."""


@cache
def polymer_type(residue_name: str) -> PolymerType | None:
    """Return the type of polymer that has this residue, or None for an ion or a ligand."""
    if residue_name in METALS:
        return None
    if known := [each for each in POLYMER_TYPES if residue_name in each.residues]:
        return known[0]
    kind = component_type(residue_name)
    return next((each for each in POLYMER_TYPES if each.component_type in kind), None)
