"""Whether the names in a restraint can mean a residue, judged before the molecule is built."""

from functools import cache, lru_cache

from ensemblage.exceptions import InputError
from ensemblage.molecule.build import build_molecule
from ensemblage.molecule.components import L_FORMS, read_component
from ensemblage.molecule.molecule import Molecule, Residue
from ensemblage.molecule.names import canonical_residue, select_atoms, xplor_pattern
from ensemblage.molecule.residue_names import ONE_LETTER


@lru_cache(maxsize=4096)
def same_residue(written: str, name: str) -> bool:
    """Whether a name in a restraint can mean the residue with this dictionary code."""
    code = canonical_residue(written).name
    if name in (code, ONE_LETTER.get(code)) or L_FORMS.get(name) == code:
        return True
    # Libraries add a letter for a variant: NMET at the N terminus, PROU for a ring's pucker.
    if name in ONE_LETTER.values() and (written == f"N{name}" or written[:-1] == name):
        return True
    if "*" in written or "%" in written:
        return xplor_pattern(written).fullmatch(name) is not None
    # Restraints often keep the parent's name: MET for selenomethionine, ADE in DNA.
    component = None if name in ONE_LETTER.values() else read_component(name)
    return component is not None and (component.parent == code or name == f"D{code}")


@cache
def _alone(name: str) -> Molecule | None:
    try:
        return build_molecule([Residue("A", 1, name)])
    except InputError:
        return None


@cache
def names_fit(name: str, written: str | None, atom: str | None) -> bool:
    """Whether a residue with this dictionary code can be the one written, and has the atom."""
    if written and not same_residue(written, name):
        return False
    molecule = _alone(name)
    return not atom or molecule is None or bool(select_atoms(molecule, 0, atom, "xplor"))
