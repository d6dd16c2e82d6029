"""Models as PDB, and draws as DCD with a topology."""

import errno
import re
from pathlib import Path
from string import ascii_letters, digits
from textwrap import wrap

import numpy as np
from biotite.structure import AtomArrayStack
from biotite.structure.io.pdb import PDBFile
from biotraj import DCDTrajectoryFile

from ensemblage.analysis.objections import warning
from ensemblage.exceptions import InputError
from ensemblage.formats.model_files import as_atoms
from ensemblage.molecule.measure import lengths
from ensemblage.molecule.molecule import Molecule
from ensemblage.molecule.polymers import bond_kind, further_bonds
from ensemblage.results.run import Run
from ensemblage.runtime.output import write_text

_LARGEST_B = 999.99  # Å², which fills its columns: a spread of 6.2 Å.
_REMARK_WIDTH = 69
_DCD_HEADER = 276  # Bytes.
_CHAIN_LETTERS = ascii_letters[26:] + ascii_letters[:26] + digits


def pdb_chains(molecule: Molecule) -> dict[str, str]:
    """Keep each chain's name if it is one letter or digit, and otherwise choose a free one."""
    names = list(dict.fromkeys(residue.chain for residue in molecule.residues))
    if len(names) > len(_CHAIN_LETTERS):
        raise InputError(f"a PDB file cannot hold {len(names)} chains; use ensemble.cif")
    free = (letter for letter in _CHAIN_LETTERS if letter not in names)
    return {name: name if re.fullmatch("[A-Za-z0-9]", name) else next(free) for name in names}


def _pdb_atoms(run: Run, models: int | None) -> AtomArrayStack:
    molecule, letters = run.molecule, pdb_chains(run.molecule)
    for residue in molecule.residues:
        if len(residue.name) > 3 or not -999 <= residue.number <= 9999:
            raise InputError(f"a PDB file has no room for {residue.label}; use ensemble.cif")
    atoms = as_atoms(molecule, run.models[:models], run.spread)
    atoms.chain_id = np.array([letters[molecule.residues[i].chain] for i in molecule.residue_of])
    atoms.b_factor = np.minimum(atoms.b_factor, _LARGEST_B)
    return atoms


def _bond_records(run: Run) -> list[str]:
    """Return SSBOND and LINK, which unlike CONECT are what calculating programs read."""
    molecule, letters = run.molecule, pdb_chains(run.molecule)
    disulfides, links = list[str](), list[str]()
    for bond in further_bonds(molecule):
        ends = [molecule.residues[molecule.residue_of[atom]] for atom in bond]
        tail = f"  1555   1555 {lengths(run.models[0], bond)[0]:5.2f}"
        if bond_kind(molecule, bond) == "disulf":
            first, second = (
                f"{e.name:>3} {letters[e.chain]} {e.number:4}{e.insertion:1}" for e in ends
            )
            head = f"SSBOND {len(disulfides) + 1:3} {first}   {second}"
            disulfides.append(f"{head:59}{tail}")
        else:
            # An atom's name starts in its second column, unless its element has two letters.
            names = (
                " " * (len(molecule.elements[atom]) == 1) + molecule.atom_names[atom]
                for atom in bond
            )
            first, second = (
                f"{name[-4:]:4} {e.name:>3} {letters[e.chain]}{e.number:4}{e.insertion:1}"
                for name, e in zip(names, ends, strict=True)
            )
            links.append(f"{'LINK':12}{first:30}{second:17}{tail}")
    return disulfides + links


def write_pdb(path: Path, run: Run, notes: list[str], models: int | None = None) -> None:
    """Write the models of ensemble.cif, or the first so many. Atoms count from 1 in each."""
    file = PDBFile()
    file.set_structure(_pdb_atoms(run, models))
    head = [
        "EXPDTA    SOLUTION NMR",
        *(f"REMARK   3 {line}" for line in wrap(warning(run.summary), _REMARK_WIDTH)),
        *_bond_records(run),
    ]
    links = [f"CONECT{a + 1:5}{b + 1:5}" for a, b in further_bonds(run.molecule)]
    write_text(path, "\n".join([*head, *file.lines, *links, "END"]) + "\n")
    notes += [
        f"In PDB files and viewer scripts, chain {name} is called {letter}."
        for name, letter in pdb_chains(run.molecule).items()
        if name != letter
    ]


def write_draws(path: Path, run: Run, count: int | None) -> None:
    blocks = run.blocks(count)
    failure = OSError(errno.ENOSPC, f"{path.name} could not be written; is the disk full?")
    try:
        with DCDTrajectoryFile(str(path), "w") as file:
            for block in blocks:
                file.write(block)
    except TypeError as error:  # That is what biotraj raises for a write that failed.
        raise failure from error
    # It does not notice if the last write was cut short.
    frame = 3 * (4 * len(run.molecule.atom_names) + 8)
    if path.stat().st_size < _DCD_HEADER + (count or len(run)) * frame:
        raise failure
