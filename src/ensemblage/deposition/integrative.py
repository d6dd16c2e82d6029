"""Export the clusters of an assessed ensemble for PDB-IHM, from its result folder alone."""

import json
import shutil
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.deposition import integrative_methods as methods
from ensemblage.deposition.integrative_chains import build_chains, read_sequences
from ensemblage.docking.copies import same_stretch
from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.arrays import read_npz
from ensemblage.formats.ensembles.atoms import write_model
from ensemblage.formats.ensembles.ensemble import BeadEnsemble, Beads
from ensemblage.formats.ensembles.maps import enclosing_level
from ensemblage.formats.ensembles.trajectories import write_dcd
from ensemblage.formats.ihmcif.records import (
    UNKNOWN,
    IhmChain,
    IhmCluster,
    IhmDensity,
    IhmEntry,
    chain_id,
    listed_order,
)
from ensemblage.formats.ihmcif.spelling import word
from ensemblage.formats.ihmcif.viewers import chimerax_script, pymol_script
from ensemblage.formats.ihmcif.writer import write_entry
from ensemblage.results.assessment import MAPS, MODELS, distinct_labels
from ensemblage.runtime.memory import memory_budget

ENTRY, NOTES = "ensemble.cif", "notes.txt"
SHOWN_MASS = 0.95  # the share of a density inside the contour that the scripts draw
_RIGID = 0.02  # Å; a distance that varies less has only been rounded
_PROBED = 200  # models, which tell rigid parts from flexible ones
_LEAST_RIGID = 4  # beads; fewer keep their distances through bonds alone


def _members(result: Path, index: int) -> BeadEnsemble:
    path = result / f"cluster.{index}" / MODELS
    if not path.is_file():
        raise InputError(f"{path} is missing; run the assessment again, on coordinates")
    return read_npz(path, memory_budget())


def _rigid_stretches(models: NDArray, beads: Beads, chains: Sequence[IhmChain]) -> NDArray[np.intp]:
    """Number the stretches of beads that have one shape in all these models; others get -1."""
    labels = np.full(len(beads), -1)
    for chain in chains:
        own, start = models[:, chain.beads], 0
        for end in range(1, len(chain.beads) + 1):
            # Distances to the latest beads and to the first hold a bead in place.
            anchors = [start, *range(max(start, end - _LEAST_RIGID), end)]
            if end < len(chain.beads):
                distances = np.linalg.norm(own[:, anchors] - own[:, [end]], axis=2)
                if np.ptp(distances, axis=0).max() < _RIGID:
                    continue
            # The atoms of a ring or a peptide bond are rigid in any model of torsion angles.
            is_bead = not beads.atom_name[chain.beads[start]]
            if end - start == len(chain.beads) or (is_bead and end - start >= _LEAST_RIGID):
                labels[chain.beads[start:end]] = chain.beads[start]
            start = end
    return labels


def _require_whole_chains(chains: Sequence[IhmChain], *, docked: bool) -> None:
    """Refuse to deposit the parts of one protein as so many copies of it.

    The copies that a modelling program declares may well be modelled in different parts.
    """
    names = [tuple(residue.name for residue in chain.residues) for chain in chains]
    places = [{at for a, b in chain.spans.tolist() for at in range(a - 1, b)} for chain in chains]
    numbers = [
        {chain.residues[at].number for at in own} for chain, own in zip(chains, places, strict=True)
    ]
    for i, j in combinations(range(len(chains)), 2):
        if chains[i].component == chains[j].component:
            parts = docked and not same_stretch(numbers[i], numbers[j])
        else:
            one_sequence = names[i] == names[j] and set(names[i]) != {UNKNOWN}
            parts = one_sequence and not same_stretch(places[i], places[j])
        if parts:
            first, second = (
                f"{chains[k].label} (residues {min(numbers[k])} to {max(numbers[k])})"
                for k in (i, j)
            )
            raise InputError(
                f"{first} and {second} are different stretches of one protein, which the entry "
                "would list as two copies of it. A chain in several parts cannot be exported yet. "
                "If they are separate molecules, each needs a name and a sequence of its own."
            )


def _write_cluster(
    result: Path,
    out: Path,
    index: int,
    summary: Mapping,
    members: BeadEnsemble,
    chains: Sequence[IhmChain],
) -> IhmCluster:
    """Write a cluster's trajectory, its topology and its maps, with the entry's chain names."""
    about, beads, folder = summary["clusters"][index], members.beads, f"cluster_{index}"
    (out / folder).mkdir()
    order = listed_order(beads, chains)
    (centre,) = members.coordinates[members.columns["model"] == about["centre"]]
    names = np.empty(len(beads), object)
    for number, chain in enumerate(chains):
        names[chain.beads] = chain_id(number)
    renamed = replace(beads, component=names.astype(str), copy=np.zeros_like(beads.copy))
    write_model(out / folder / "centre.cif", centre[order], renamed[order])
    write_dcd(out / folder / "models.dcd", members.coordinates[:, order])

    maps, densities = json.loads((result / MAPS).read_bytes()), []
    for each, label in zip(maps, distinct_labels(word(m["name"]) for m in maps), strict=True):
        file, mask = f"{folder}/LPD_{label}.mrc", np.zeros(len(beads), bool)
        shutil.copyfile(result / f"cluster.{index}" / Path(each["file"]).name, out / file)
        for start, stop in each["beads"]:
            mask[start:stop] = True
        densities.append(
            IhmDensity(each["name"], file, mask, enclosing_level(out / file, SHOWN_MASS))
        )
    a, b = about["sizes"]
    return IhmCluster(
        f"Cluster {index}",
        (a, b),
        about["precision"],
        centre,
        f"{folder}/centre.cif",
        f"{folder}/models.dcd",
        densities,
        methods.cluster_details(summary, index),
    )


def _write_all(
    result: Path,
    out: Path,
    summary: Mapping[str, Any],
    sequences: Sequence[Path],
    title: str | None,
) -> list[str]:
    """Write every file, and return what the depositor should know."""
    members = _members(result, 0)
    beads, history = members.beads, members.history
    records = read_sequences(sequences)
    chains = build_chains(beads, members.sequences, records, methods.docked_residues(summary))
    _require_whole_chains(chains, docked="bodies" in summary)
    clusters, probes, count = [], [], len(summary["clusters"])
    for index in range(count):
        members = _members(result, index) if index else members
        clusters.append(_write_cluster(result, out, index, summary, members, chains))
        step = 1 + count * len(members.coordinates) // _PROBED
        probes.append(members.coordinates[::step].copy())
    crosslinks, notes = methods.crosslinks(summary, history, chains)
    rigid = np.empty(len(beads), np.intp)
    if "bodies" in summary:  # Docked copies of different shapes would look flexible once matched.
        for chain in chains:
            rigid[chain.beads] = chain.beads[0]
    else:
        rigid = _rigid_stretches(np.concatenate(probes), beads, chains)
    entry = IhmEntry(
        title,
        " ".join([summary["verdict"], *summary["reasons"]]),
        beads,
        chains,
        rigid,
        clusters,
        crosslinks,
        *methods.protocol(summary, history),
    )
    write_entry(out / ENTRY, entry, out)
    (out / "view.pml").write_text(pymol_script(entry), encoding="ascii")
    (out / "view.cxc").write_text(chimerax_script(entry), encoding="ascii")
    notes = methods.notes(summary, entry) + notes
    table = [f"  {chain_id(index)}  {chain.label}" for index, chain in enumerate(chains)]
    lines = ["Chains", *table, "", "Before depositing", *(f"- {note}" for note in notes)]
    (out / NOTES).write_text("\n".join([*lines, f"- {methods.TO_ADD}\n"]), encoding="utf-8")
    return notes


def export_integrative(
    result: Path,
    out: Path,
    summary: dict,
    *,
    sequences: Sequence[Path] = (),
    title: str | None = None,
) -> list[Path]:
    """Write IHMCIF, trajectories, maps and viewer scripts into `out`, and list the files.

    `sequences` are FASTA files. Whatever the entry lacks is written as unknown, listed in
    notes.txt and raised as a `UserWarning`. Files appear only once all are complete.
    """
    if not summary.get("clusters"):
        raise InputError(
            f"{result} has no clusters to export; sample more, or assess again with a --threshold"
        )
    if summary.get("alignment") is None:
        raise InputError(f"{result} is an assessment of distances alone, and has no coordinates")
    with tempfile.TemporaryDirectory(prefix=".partial.", dir=out) as scratch_name:
        scratch = Path(scratch_name)
        try:
            notes = _write_all(result, scratch, summary, list(map(Path, sequences)), title)
        except (KeyError, json.JSONDecodeError) as error:
            raise InputError(f"{result}: the result is damaged or incomplete ({error})") from None
        files = sorted(path.relative_to(scratch) for path in scratch.rglob("*") if path.is_file())
        for relative in files:
            (out / relative).parent.mkdir(exist_ok=True)
            (scratch / relative).replace(out / relative)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return [out / relative for relative in files]
