"""The wwPDB component dictionary, and which of its residues can be built."""

import warnings
from functools import cache
from typing import NamedTuple

import numpy as np

from ensemblage.molecule.amino_acid_geometry import BACKBONES
from ensemblage.molecule.hydrogens import BOND_LENGTHS
from ensemblage.molecule.measure import Vector, angles, dihedrals, lengths
from ensemblage.molecule.residue_names import MIRROR_IMAGES

CAPS = ("ACE", "NH2", "NME")
IONIC_RADII = {"ZN": 0.74}  # Å
METALS = tuple(IONIC_RADII)
ZINC_NAMES = ("ZN", "ZN2+", "ZN+2", "ZN2")
"""What restraints call the atom."""
L_FORMS = {image: name for name, image in MIRROR_IMAGES.items()}


class Component(NamedTuple):
    kind: str
    title: str
    parent: str
    elements: dict[str, str]
    points: dict[str, Vector]
    bonds: dict[str, dict[str, bool]]
    """For each atom and each of its neighbours, whether their bond is single."""

    def heavy(self, atom: str) -> list[str]:
        return [other for other in self.bonds[atom] if self.elements[other] != "H"]

    def protons(self, atom: str) -> list[str]:
        return sorted(other for other in self.bonds[atom] if self.elements[other] == "H")

    def unsaturated(self, atom: str) -> bool:
        return not all(self.bonds[atom].values())

    def measure(self, *atoms: str) -> float:
        """The length, angle or dihedral of two, three or four atoms, in Å or degrees."""
        function = {2: lengths, 3: angles, 4: dihedrals}[len(atoms)]
        value = function([self.points[atom] for atom in atoms], range(len(atoms)))[0]
        return float(value if len(atoms) == 2 else np.degrees(value))

    def in_ring(self, first: str, second: str) -> bool:
        """Whether the two bonded atoms are also joined by another path."""
        reached = [first]
        for atom in reached:
            reached += [
                other
                for other in self.bonds[atom]
                if other not in reached and (atom, other) != (first, second)
            ]
        return second in reached


def component_type(name: str) -> str:
    """Return `chem_comp.type` in upper case, or "" for a code that the dictionary lacks."""
    # Loading the dictionary takes a second, which plain proteins need not pay.
    from biotite.structure import info

    found = info.get_from_ccd("chem_comp", name, "type")
    return "" if found is None else str(found.as_item()).upper()


@cache
def read_component(name: str) -> Component | None:
    from biotite.structure import BondType, info

    entry = info.get_from_ccd("chem_comp", name)
    if entry is None:
        return None
    kind, title, parent = (
        str(entry[key].as_item()) for key in ("type", "name", "mon_nstd_parent_comp_id")
    )
    component = Component(kind.upper(), title.strip().lower(), parent.upper(), {}, {}, {})
    if "PEPTIDE" in component.kind and info.get_from_ccd("chem_comp_atom", name) is not None:
        # Where ideal coordinates are missing it warns and uses a crystal's, which serve as well.
        with warnings.catch_warnings(action="ignore"):
            atoms = info.residue(name, allow_missing_coord=True)
        names = atoms.atom_name.tolist()
        component.elements.update(zip(names, atoms.element.tolist(), strict=True))
        component.points.update(zip(names, atoms.coord.astype(float), strict=True))
        component.bonds.update({atom: {} for atom in names})
        for i, j, order in atoms.bonds.as_array().tolist():
            single = order == BondType.SINGLE
            component.bonds[names[i]][names[j]] = component.bonds[names[j]][names[i]] = single
    return component


def unsupported_reason(name: str) -> str | None:
    """Why the residue with this dictionary code cannot be built, or None if it can."""
    if name in BACKBONES or name in L_FORMS or name in CAPS or name in METALS:
        return None
    component = read_component(name)
    if component is None:
        return f"{name} is not a residue in the wwPDB component dictionary"
    label = f"{name} ({component.title})"
    if "NA LINKING" in component.kind or "PRIME TERMINUS" in component.kind:
        return f"{label} is a nucleotide, and nucleic acids are not supported"
    if "PEPTIDE" not in component.kind:
        return f"{label} is a ligand, and ligands other than zinc are not supported"
    bonds = component.bonds
    if not (
        component.kind in ("PEPTIDE LINKING", "L-PEPTIDE LINKING", "D-PEPTIDE LINKING")
        and {"N", "C"} <= set(bonds.get("CA", ()))
        and set(bonds["C"]) == {"CA", "O", "OXT"}
        and all(len(component.heavy(oxygen)) == 1 for oxygen in ("O", "OXT"))
        and len(component.heavy("N")) <= 2
        and not component.unsaturated("N")
    ):
        return f"{label} is not an α-amino acid with a free amine and acid"
    if not np.isfinite(list(component.points.values())).all():
        return f"{label} has no complete coordinates in the component dictionary"
    if not set(component.elements.values()) <= {"H", "P", "F", "CL", "BR", "I", *BOND_LENGTHS}:
        return f"{label} holds an element that is not supported"
    return None
