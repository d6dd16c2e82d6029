"""The topology of any amino acid, the modified ones derived from the component dictionary.

The dictionary gives names and bonds. Its ideal coordinates are crude, so they serve only for atoms
that have no counterpart in the standard parent.
"""

from functools import cache

import numpy as np

from ensemblage.molecule.amino_acid_geometry import BACKBONES, ROTOR, InternalCoordinate
from ensemblage.molecule.components import L_FORMS, Component, read_component
from ensemblage.molecule.hydrogens import BOND_LENGTHS
from ensemblage.molecule.residue_topology import (
    EXTENDED_PHI,
    ResidueTopology,
    mirror_topology,
    standard_topology,
)

# An atom further than this from its namesake in the parent has another hybridisation.
_SAME_LENGTH, _SAME_ANGLE = 0.07, 8.0  # Å, degrees
# A straight angle leaves the next atom's dihedral undefined.
_STRAIGHTEST = 179.0


@cache
def residue_topology(name: str) -> ResidueTopology:
    """Of any amino acid that `unsupported_reason` accepts."""
    if name in BACKBONES:
        return standard_topology(name)
    if name in L_FORMS:
        return mirror_topology(L_FORMS[name])
    component = read_component(name)
    assert component is not None
    branches = [atom for atom in component.heavy("CA") if atom not in ("N", "C")]
    chiral = len(branches) == 1 and not component.unsaturated("CA")
    mirrored = chiral and component.measure("N", "C", "CA", branches[0]) < 0
    if mirrored:
        component = component._replace(points={a: -p for a, p in component.points.items()})
    return _modified(component)._replace(mirrored=mirrored)


def _modified(component: Component) -> ResidueTopology:
    code = L_FORMS.get(component.parent, component.parent)
    model = standard_topology(code if code in BACKBONES else "ALA")
    on_nitrogen = [atom for atom in component.heavy("N") if atom != "CA"]
    cyclic = any(component.in_ring("N", atom) for atom in on_nitrogen)
    parents, rings = _spanning_tree(component, model)
    standard = _counterparts(component, model, parents, rings)
    proline = model.parent == "PRO" and "CD" in standard
    if proline:
        phi = model.phi
    elif cyclic:  # The previous carbonyl lies opposite the ring.
        phi = component.measure(on_nitrogen[0], "N", "CA", "C") + 180
    else:
        phi = EXTENDED_PHI

    z_matrix: dict[str, InternalCoordinate] = {}
    optional = []
    # Each atom's first child, whose dihedral those of the others are counted from.
    first_child = {"CA": ("C", phi)}
    for atom, c in parents.items():
        length = component.measure(c, atom)
        b = parents.get(c, "N")
        if c == "N":
            row = InternalCoordinate(atom, c, length, 120.0, 180.0)
        else:
            angle = min(component.measure(b, c, atom), _STRAIGHTEST)
            # Any atom can stand behind N–CA, where only differences of dihedrals are used.
            a = parents.get(b, "N") if b != "N" else "O" if c == "CA" else "CA"
            row = InternalCoordinate(atom, c, length, angle, component.measure(a, b, c, atom))
            if b == "N" and c != "CA":  # It will be counted from the previous carbonyl, not CA.
                row = row._replace(dihedral=row.dihedral + 180)
            if c in first_child:
                sibling, turn = first_child[c]
                offset = component.measure(a, b, c, atom) - component.measure(a, b, c, sibling)
                row = row._replace(dihedral=turn + offset)
            elif _turns(component, b, c):
                row = row._replace(torsion=_torsion_name(model, atom))
            if atom in standard:
                row = _adopt(row, standard, first_child.get(c), phi - model.phi)
            first_child.setdefault(c, (atom, row.dihedral))
        if component.elements[atom] == "H":
            row = row._replace(length=BOND_LENGTHS.get(component.elements[c], length))
            if component.elements[c] == "O" and _is_acid(component, b):
                optional.append(atom)
        else:
            protons = [h for h in component.protons(atom) if h not in parents]
            amine = component.elements[atom] == "N" and not component.unsaturated(c)
            row = row._replace(hydrogens=" ".join(protons), pyramidal=amine)
        z_matrix[atom] = row._replace(element=component.elements[atom])

    # Substituents on N or CA change the backbone's preferences beyond what the parent's describe.
    alpha = component.protons("CA")
    plain = len(alpha) == len(model.alpha_hydrogens.split()) and (proline or not on_nitrogen)
    plain &= proline or model.parent != "PRO"
    parent = code if code in BACKBONES and plain else None
    shape = model.backbone
    if component.unsaturated("CA"):
        shape = shape._replace(n_ca=1.42, ca_c=1.49, n_ca_c=component.measure("N", "CA", "C"))
    elif on_nitrogen:
        shape = shape._replace(c_n=1.341, c_n_ca=120.3)
    if proline:
        rings = list(dict.fromkeys([*model.rings, *(r for r in rings if "N" not in r)]))
    placed = tuple(z_matrix.values())
    return ResidueTopology(
        shape, phi, " ".join(alpha), placed, tuple(rings), tuple(optional), parent, False, proline
    )


def _spanning_tree(
    component: Component, model: ResidueTopology
) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """The parent of each atom beyond the backbone, as in the model where possible, and the bonds
    left over. A lone proton at the end of a branch counts, since no rule places it."""
    parents: dict[str, str] = {}
    backbone = ("N", "CA", "C", "O", "OXT")
    for row in model.z_matrix:
        bonded = row.name in component.bonds and row.parent in component.heavy(row.name)
        if bonded and row.parent in ("CA", *parents) and component.elements[row.name] != "H":
            parents[row.name] = row.parent
    for queue in (["CA", *parents], ["N"]):
        for atom in queue:
            for other in component.heavy(atom):
                if other not in parents and other not in backbone:
                    parents[other] = atom
                    queue.append(other)
    rings = [
        (atom, other)
        for atom, parent in parents.items()
        for other in component.heavy(atom)
        if other != parent and parents.get(other) != atom and (other == "N" or atom < other)
    ]
    for atom in list(parents):
        if len(component.heavy(atom)) == len(component.protons(atom)) == 1:
            parents[component.protons(atom)[0]] = atom
    return parents, rings


def _counterparts(
    component: Component,
    model: ResidueTopology,
    parents: dict[str, str],
    rings: list[tuple[str, str]],
) -> dict[str, InternalCoordinate]:
    """The model's rows that the component shares. Rings must all match, or they would open."""
    shared: dict[str, InternalCoordinate] = {}
    if len(component.heavy("CA")) > 3:
        return shared  # With two branches on CA, the one named CB may stand where HA does.
    for row in model.z_matrix:
        if parents.get(row.name) == row.parent and row.parent in ("CA", *shared):
            behind = parents.get(row.parent, "N")
            stretch = component.measure(row.parent, row.name) - row.length
            bend = component.measure(behind, row.parent, row.name) - row.angle
            if abs(stretch) < _SAME_LENGTH and abs(bend) < _SAME_ANGLE:
                shared[row.name] = row
    cyclic = {atom for atom, parent in parents.items() if component.in_ring(parent, atom)}
    same_rings = set(map(frozenset, rings)) == set(map(frozenset, model.rings))
    if same_rings and cyclic <= set(shared):
        return shared
    # A ring atom's substituent sets the dihedral that the next ring atom is counted from.
    return {atom: row for atom, row in shared.items() if not cyclic & {atom, row.parent}}


def _adopt(
    row: InternalCoordinate,
    standard: dict[str, InternalCoordinate],
    first_child: tuple[str, float] | None,
    phi_change: float,
) -> InternalCoordinate:
    """Take the standard length and angle, and the dihedral unless a new sibling has set it."""
    model = standard[row.name]
    row = row._replace(length=model.length, angle=model.angle)
    if row.parent == "CA":
        return row._replace(dihedral=model.dihedral + phi_change)
    if first_child is None:
        return row._replace(dihedral=model.dihedral)
    if first_child[0] in standard:
        # The dictionary may name the two branches the other way round, so keep its side.
        spread = model.dihedral - standard[first_child[0]].dihedral
        same_side = (
            np.sin(np.radians(spread)) * np.sin(np.radians(row.dihedral - first_child[1])) >= 0
        )
        return row._replace(dihedral=first_child[1] + (spread if same_side else -spread))
    return row


def _turns(component: Component, first: str, second: str) -> bool:
    """Single bonds outside rings turn, except those of amides, esters and guanidines."""
    if not component.bonds[first][second] or component.in_ring(first, second):
        return False
    for carbon, donor in ((first, second), (second, first)):
        partners = {
            component.elements[other]
            for other, single in component.bonds[carbon].items()
            if not single and not component.in_ring(carbon, other)
        }
        conjugated = component.elements[carbon] == "C" and partners & {"N", "O", "S"}
        if conjugated and component.elements[donor] in ("N", "O"):
            return False
    return True


def _torsion_name(model: ResidueTopology, atom: str) -> str:
    """The model's name for the torsion that this atom defines, if it has the atom."""
    atom = {"SE": "SD" if model.parent == "MET" else "SG"}.get(atom, atom)
    return next((row.torsion for row in model.z_matrix if row.name == atom and row.torsion), ROTOR)


def _is_acid(component: Component, centre: str) -> bool:
    return any(
        not single and component.elements[other] == "O"
        for other, single in component.bonds[centre].items()
    )
