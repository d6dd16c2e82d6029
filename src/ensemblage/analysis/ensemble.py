"""An ensemble of one molecule: its well-defined residues, mean, spread and covariance."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from biotite.structure.io import pdbx
from numpy.typing import NDArray

from ensemblage.analysis.domains import find_domains
from ensemblage.exhaustiveness.cores import fluctuations
from ensemblage.exhaustiveness.superpose import Floats, rmsd, superpose, superpose_on_mean
from ensemblage.formats.model_files import (
    as_atoms,
    as_cif,
    categories,
    connections,
    write_cif,
    write_covariance,
)
from ensemblage.molecule.molecule import Molecule


def evenly(count: int, most: int) -> NDArray[np.intp]:
    """Return at most `most` evenly spaced indices below `count`."""
    return (np.arange(min(count, most)) * 2 + 1) * count // (2 * min(count, most))


def residue_ranges(molecule: Molecule, residues: NDArray[np.integer]) -> list[str]:
    """Write residue indices as ranges, such as A:1-71."""
    ranges = []
    for _, run in groupby(
        enumerate(residues.tolist()),
        lambda pair: (pair[1] - pair[0], molecule.residues[pair[1]].chain),
    ):
        members = [molecule.residues[index] for _, index in run]
        ends = dict.fromkeys(f"{each.number}{each.insertion}" for each in (members[0], members[-1]))
        ranges.append(f"{members[0].chain}:{'-'.join(ends)}")
    return ranges


def residues_in(molecule: Molecule, ranges: list[str]) -> NDArray[np.int32]:
    """Invert `residue_ranges`."""
    index_of = {(r.chain, f"{r.number}{r.insertion}"): i for i, r in enumerate(molecule.residues)}
    residues: list[int] = []
    for chain, _, span in (each.rpartition(":") for each in ranges):
        ends = re.split(r"(?<=\w)-", span)
        residues += range(index_of[chain, ends[0]], index_of[chain, ends[-1]] + 1)
    return np.array(residues, np.int32)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Models superposed on the backbone of their well-defined residues."""

    molecule: Molecule
    models: Floats
    """(models, atoms, 3), in Å."""
    domains: list[NDArray[np.int32]]
    """Indices of well-defined residues. The first domain is the one superposed on."""
    fitted: NDArray[np.bool_]
    """The atoms superposed on: the whole backbone if nothing is well defined."""

    @cached_property
    def relabelled(self) -> Floats:
        """The models, with equivalent atoms of rings and carboxylates named alike in all."""
        return _with_equivalent_atoms_matched(self.molecule, self.models)

    @property
    def heavy(self) -> NDArray[np.bool_]:
        """The heavy atoms of the residues that are superposed on."""
        residue_of = self.molecule.residue_of
        heavy = np.array(self.molecule.elements) != "H"
        return heavy & np.isin(residue_of, residue_of[self.fitted])

    @cached_property
    def mean(self) -> Floats:
        """The average structure (Nilges 2008, Eq. 7). It does not have standard geometry."""
        return self.relabelled.mean(axis=0, dtype=float)

    @cached_property
    def spread(self) -> Floats:
        """Each atom's root-mean-square distance from its mean place."""
        return fluctuations(self.relabelled)

    def covariance(self, rows: slice = slice(None)) -> Floats:
        """Return the (3 × atoms)² covariance of Eq. 8, with each atom's x, y and z together."""
        centred = (self.relabelled - self.mean).reshape(len(self.models), -1).astype(np.float32)
        return centred[:, rows].T @ centred / len(centred)

    def medoid_first(self, chosen: NDArray[np.intp]) -> NDArray[np.intp]:
        """Put first the one of the chosen models that is closest to the others."""
        backbones = self.models[chosen][:, self.fitted]
        medoid = np.argmin([rmsd(superpose(backbones, each), each).sum() for each in backbones])
        return np.concatenate([chosen[[medoid]], np.delete(chosen, medoid)])

    def summary(self) -> dict[str, Any]:
        molecule, trace = self.molecule, self.molecule.trace_atoms
        labels = [molecule.residues[index].label for index in molecule.residue_of[trace]]
        return {
            "models": len(self.models),
            "well_defined": [residue_ranges(molecule, domain) for domain in self.domains],
            "backbone_rmsd_to_mean": rmsd(self.models, self.mean, subset=self.fitted).mean(),
            "heavy_atom_rmsd_to_mean": rmsd(self.relabelled, self.mean, subset=self.heavy).mean(),
            "alpha_carbon_spread": dict(
                zip(labels, self.spread[trace].astype(float).round(3), strict=True)
            ),
        }

    def write(self, folder: Path, chosen: NDArray[np.intp], *, covariance: bool = False) -> None:
        """Write the chosen models as ensemble.cif, mean.cif, and on request covariance.npy."""
        for name, models in (("ensemble", self.models[chosen]), ("mean", self.mean[None])):
            write_cif(
                folder / f"{name}.cif", cif_with_bonds(self.molecule, models, self.spread, name)
            )
        write_covariance(folder, self.mean.size, self.covariance if covariance else None)


def find_residue_domains(molecule: Molecule, models: Floats) -> list[NDArray[np.int32]]:
    """Return the residues of each well-defined domain of (models, atoms, 3)."""
    trace = molecule.trace_atoms
    return [molecule.residue_of[trace[each]] for each in find_domains(models[:, trace])]


def superpose_ensemble(
    molecule: Molecule, models: Floats, domains: list[NDArray[np.int32]] | None = None
) -> Ensemble:
    """Superpose (models, atoms, 3) on the first of the domains, by default those that they show."""
    domains = find_residue_domains(molecule, models) if domains is None else domains
    fitted = molecule.backbone(*domains[:1])
    _, mean = superpose_on_mean(models[:, fitted])
    reference = np.zeros(models.shape[1:])
    reference[fitted] = mean - mean.mean(axis=0)
    moved = superpose(models, reference, subset=fitted).astype(np.float32)
    return Ensemble(molecule, moved, domains, fitted)


def _with_equivalent_atoms_matched(molecule: Molecule, models: Floats) -> Floats:
    """Undo half turns of rings and carboxylates, which change only the names of their atoms."""
    models = models.copy()
    for pairs in molecule.equivalent_atoms:
        firsts, seconds = pairs.T
        across = (models[:, firsts] - models[:, seconds]).sum(axis=1)
        # Measured against their common axis, in the sense that most of the models have.
        along = across @ np.linalg.eigh(across.T @ across)[1][:, -1]
        turned = np.flatnonzero(along * np.median(along) < 0)[:, None]
        models[turned, firsts], models[turned, seconds] = (
            models[turned, seconds],
            models[turned, firsts],
        )
    return models


def cif_with_bonds(molecule: Molecule, models: Floats, spread: Floats, name: str) -> pdbx.CIFFile:
    """Like `as_cif`, with the disulfides and other links in `struct_conn`."""
    file = as_cif(as_atoms(molecule, models, spread), name)
    file.block.update(categories(connections(molecule, models[0], file.block["atom_site"])))
    return file
