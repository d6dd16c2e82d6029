"""Atom names as restraint files spell them, resolved to the atoms of a built residue."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.residue_names import NamedVariant, canonical_residue

__all__ = [
    "AtomSelection",
    "Convention",
    "NamedVariant",
    "canonical_residue",
    "exchanged",
    "has_wildcard",
    "select_atoms",
    "with_equivalents",
    "xplor_pattern",
]

Convention = Literal["iupac", "xplor", "cyana", "dyana", "nef"]
"""`dyana` is `cyana` with glycine's protons named HA1 and HA2, which are IUPAC's HA2 and HA3."""

# Longer than any real name. It also bounds the time that a run of wildcards can take to match.
LONGEST_NAME = 8
_XPLOR_WILDCARDS = {"*": ".*", "#": r"\d*", "%": ".", "+": r"\d"}
_NEF_WILDCARDS = _XPLOR_WILDCARDS | {"%": r"\d+"}


class AtomSelection(NamedTuple):
    atoms: tuple[int, ...]
    centroid: bool = False
    """Whether the name means the atoms' mean position, and not their r⁻⁶ sum."""
    pairing: int = -1
    """Index into `Molecule.pairings` if all the atoms lie in one half of that pairing."""
    assigned: bool = True
    """False for NEF's x and y, which do not say which half is meant."""


def has_wildcard(name: str) -> bool:
    return not _XPLOR_WILDCARDS.keys().isdisjoint(name)


@lru_cache(maxsize=1024)
def xplor_pattern(name: str) -> re.Pattern[str]:
    """XPLOR's `*` is any string, `%` one character, `#` any digits or none, and `+` one digit."""
    return re.compile(_pattern(name, _XPLOR_WILDCARDS if len(name) <= LONGEST_NAME else {}))


def _pattern(name: str, wildcards: dict[str, str]) -> str:
    return "".join(wildcards.get(letter) or re.escape(letter) for letter in name)


def select_atoms(
    molecule: Molecule,
    residue_index: int,
    name: str,
    convention: Convention,
    xplor_wildcards: bool | None = None,
) -> AtomSelection | None:
    """The atoms of one residue that a name means, in any letter case, or None if there are none.

    Names that can mean only one thing (HN, HB1, QB, HB#) are understood in every convention. `%` is
    one character with `xplor_wildcards`, which by default go with XPLOR's names. Otherwise, and
    where that would select nothing, it is NEF's string of digits.
    """
    atoms = molecule.residue_atoms[residue_index]
    name = name.strip().upper()
    if len(name) > LONGEST_NAME:
        return None
    if name not in atoms and re.fullmatch(r"\w\w+[XY][%*]?", name):
        return _unassigned(molecule, residue_index, name)
    as_xplor = convention == "xplor" if xplor_wildcards is None else xplor_wildcards
    found = _resolve(tuple(atoms), name, convention, as_xplor)
    chosen = tuple(sorted(atoms[atom] for atom in found))
    if not chosen:
        return None
    # CYANA sums r⁻⁶ over a pseudo atom's protons. DYANA took their centre and widened the limit to
    # match, which the sum also satisfies.
    centroid = name[0] in "QM" and len(chosen) > 1 and convention in ("iupac", "nef")
    halves = {molecule.pairing_halves.get(atom, (-1, 0)) for atom in chosen}
    return AtomSelection(chosen, centroid, halves.pop()[0] if len(halves) == 1 else -1)


def with_equivalents(molecule: Molecule, selection: AtomSelection) -> AtomSelection:
    """Widen one proton of a methyl group to all three, which no spectrum tells apart."""
    first = selection.atoms[0]
    atoms = molecule.residue_atoms[molecule.residue_of[first]]
    group = sorted(atoms[name] for name in _methyl(atoms, molecule.atom_names[first][:-1]))
    return selection._replace(atoms=tuple(group)) if {*selection.atoms} < {*group} else selection


def exchanged(molecule: Molecule, selection: AtomSelection) -> tuple[int, ...]:
    """The atoms that a selection means once the halves of its pairing have changed names."""
    if selection.pairing < 0:
        return selection.atoms
    _, first, second = molecule.pairings[selection.pairing]
    other = dict(zip(first + second, second + first, strict=True))
    return tuple(other[atom] for atom in selection.atoms)


def _unassigned(molecule: Molecule, residue_index: int, name: str) -> AtomSelection | None:
    """NEF's x is taken as the first half of a pairing and y as the second."""
    stem, letter, rest = re.split("([XY])(?=[%*]?$)", name)
    both = select_atoms(molecule, residue_index, f"{stem}+{rest}", "iupac")
    if both is None:
        return None
    places = {molecule.pairing_halves.get(atom, (-1, 0)) for atom in both.atoms}
    pairing = min(places)[0]
    if places != {(pairing, 0), (pairing, 1)}:
        return both  # No pairing exchanges the two, as for OD1 and OD2, so either may be meant.
    half = (pairing, "XY".index(letter))
    atoms = tuple(atom for atom in both.atoms if molecule.pairing_halves[atom] == half)
    return AtomSelection(atoms, pairing=pairing, assigned=False)


@lru_cache(maxsize=4096)
def _resolve(
    atoms: tuple[str, ...], name: str, convention: Convention, as_xplor: bool
) -> frozenset[str]:
    spellings = _spellings(atoms, convention)
    if name in spellings:
        return frozenset([spellings[name]])
    if name in ("H", "HN", "H%") and {"N", "CA", "H2"} <= set(atoms):
        # Programs without termini give the first residue an amide proton.
        return frozenset(atoms) & {"H1", "H2", "H3"}
    if pseudo := re.fullmatch(r"(QQ|Q|M)([A-Z]\d?)", name):
        return frozenset(_pseudo_atom(atoms, *pseudo.groups()))
    if re.fullmatch(r"H[A-Z]\d?", name):  # As in the BMRB, a methyl group without a wildcard.
        return frozenset(_methyl(atoms, name))
    if as_xplor:
        own = {_xplor_name(atom, spellings, convention): atom for atom in atoms}
        if matched := _matching(own, xplor_pattern(name).pattern):
            return frozenset(own[each] for each in matched)
    pattern = _pattern(name, _NEF_WILDCARDS)
    found = _matching(atoms, pattern) or [spellings[s] for s in _matching(spellings, pattern)]
    return frozenset(found)


def _xplor_name(atom: str, spellings: dict[str, str], convention: Convention) -> str:
    """What XPLOR calls an atom: HN for the amide proton, and in its own names HB1 for HB3."""
    if atom == "H":
        return "HN"
    first = f"{atom[:-1]}1"
    is_third = convention == "xplor" and atom[-1] == "3" and len(atom) > 2
    return first if is_third and spellings.get(first) == atom else atom


def _matching(names: Iterable[str], pattern: str) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, name)]


def _methyl(atoms: Collection[str], stem: str) -> list[str]:
    """The three protons of a methyl or ammonium group that are named by a stem and a digit."""
    protons = [f"{stem}{digit}" for digit in "123"]
    return protons if stem[:1] == "H" and all(name in atoms for name in protons) else []


def _pseudo_atom(atoms: tuple[str, ...], kind: str, position: str) -> list[str]:
    """The protons of an IUPAC or CYANA pseudo atom: Q for any group, M for a methyl."""
    if position == "R":
        return _matching(atoms, "H[DE][12]|HZ") if {"CD1", "CZ"} <= set(atoms) else []
    protons = _matching(atoms, rf"H{position}\d+")
    methyl = [name for name in protons if _methyl(protons, name[:-1])]
    if kind == "M":
        return methyl
    if kind == "Q" and methyl and methyl != protons:
        # QG is isoleucine's methylene, and threonine's methyl.
        others = [name for name in protons if name not in methyl]
        return others if len(others) > 1 else methyl
    unlike_ring_protons = "NE1" in atoms or "ND1" in atoms
    return [] if len(protons) < 2 or (unlike_ring_protons and position != "B") else protons


@lru_cache(maxsize=256)
def _spellings(atoms: tuple[str, ...], convention: Convention) -> dict[str, str]:
    """The IUPAC name for every name of a single atom."""
    known = set(atoms)
    other = {"HN": "H", "HT1": "H1", "HT2": "H2", "HT3": "H3", "ZN+2": "ZN", "ZN2+": "ZN"}
    if "OXT" in known:
        other |= dict.fromkeys(("OT1", "O1", "OC1", "O'"), "O")
        other |= dict.fromkeys(("OT2", "O2", "OC2", "O''", 'O"', "OT"), "OXT")
    if {"H2", "H3"} <= known and "H1" not in known:  # proline at the N terminus
        other |= {"HT1": "H3", "H1": "H3"}
    if "H" in known:  # The first residue of a cycle often keeps a terminal name.
        other |= {"H1": "H", "HT1": "H"}
    if {"CG1", "CD1"} <= known:  # isoleucine in CHARMM
        other |= {"CD": "CD1", "HD1": "HD11", "HD2": "HD12", "HD3": "HD13"}
    if "HG" in known and known & {"OG", "SG"}:
        other["HG1"] = "HG"
    if "CH3" in known and "CA" not in known:  # the cap ACE in CNS, CHARMM and AMBER
        other |= {"CA": "CH3", "CAY": "CH3", "CY": "C", "OY": "O"}
        other |= {f"{stem}{k}": f"H{k}" for stem in ("HA", "HY", "HH3") for k in "123"}
    if "SE" in known:
        other["SD"] = "SE"
    if "HN1" in known:  # the caps NH2 and NME
        other |= {"H1": "HN1", "H2": "HN2"} if "HN2" in known else {"H": "HN1", "HN": "HN1"}
    for name in _matching(atoms, r"H\w+[123]"):
        stem, digit = name[:-1], name[-1]
        methylene = {f"{stem}2", f"{stem}3"} <= known and f"{stem}1" not in known
        methylene &= f"C{stem[1:]}" in known
        if methylene and digit == "3":
            other[f"{stem}1"] = name
        other[digit + stem] = name  # Old PDB files put the last digit first.
        if methylene and convention == "xplor":
            other[f"1{stem}"] = f"{stem}3"
        elif methylene and (convention in ("iupac", "nef") or stem == "HA"):
            other |= {f"1{stem}": f"{stem}2", f"2{stem}": f"{stem}3"}  # The PDB's own count
    other |= {f"{k}H": f"H{k}" for k in "123"} | {f"{k}HT": f"H{k}" for k in "123"}
    spellings = {name: atom for name, atom in other.items() if atom in known}
    spellings |= {name: name for name in atoms}
    if convention == "dyana" and "HA3" in known:
        spellings |= {"HA1": "HA2", "HA2": "HA3"}
    return spellings
