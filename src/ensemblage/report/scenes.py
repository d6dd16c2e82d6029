"""What the 3D view draws, as JSON for assets/viewer.js. Arrays go as base64 of their bytes."""

import base64
from functools import cache
from string import ascii_letters
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.molecule.measure import lengths
from ensemblage.molecule.polymer_types import PROTEIN
from ensemblage.report.blocks import Viewer
from ensemblage.report.source import Numbers, ReportSource, Structure, Summary
from ensemblage.report.suspects import MOST_LINES, drawn_suspects

if TYPE_CHECKING:
    from ensemblage.report.densities import ClusterView

MOST_MODELS = 20
MOST_ATOMS = 120_000
"""In all the models shown, which then take 2 MB."""
MOST_LINKS = 500
WIDEST = 2.0
"""Å of a sausage's radius. A free tail at its full width would hide the rest."""

_BROKEN = 4.5  # Å between successive Cα atoms.


def _packed(array: ArrayLike, dtype: str = "<f4") -> str:
    return base64.b64encode(np.asarray(array).astype(dtype).tobytes()).decode()


def _facing(points: Floats) -> list[float]:
    """Return the rotation that lays the points' widest extents in the plane of the screen."""
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1].T[::-1]
    return np.array([axes[0], axes[1], np.cross(axes[0], axes[1])]).ravel().tolist()


def structure_viewer(source: ReportSource, suspects: Numbers | None) -> Viewer | None:
    """Show models of a molecule, their sausage, and suspect distances on the first model."""
    if not (structure := source.structure) or not (trace_atoms := structure.trace_atoms).size:
        return None
    molecule, atoms = structure.molecule, np.flatnonzero(np.isfinite(structure.mean[:, 0]))
    models = structure.some_models(min(MOST_MODELS, MOST_ATOMS // len(atoms)))
    chains = list(dict.fromkeys(each.chain for each in molecule.residues))
    defined = structure.defined[molecule.residue_of[trace_atoms]]
    scene: dict[str, Any] = {
        "residues": [[r.label, r.name, chains.index(r.chain)] for r in molecule.residues],
        "atoms": [
            [molecule.atom_names[i], molecule.elements[i], int(molecule.residue_of[i])]
            for i in atoms
        ],
        "trace": np.searchsorted(atoms, trace_atoms).tolist(),
        "chains": chains,
        "secondary": _secondary(structure),
        "models": [_packed(model[atoms]) for model in models],
        "facing": _facing(structure.mean[trace_atoms[defined] if defined.any() else trace_atoms]),
        "lines": _lines(suspects, atoms) if suspects else [],
    }
    words = []
    if structure.spread is not None:
        scene["sausage"] = {
            "atoms": np.searchsorted(atoms, trace_atoms).tolist(),
            "widest": WIDEST,
            "mean": _packed(structure.mean[trace_atoms]),
            "spread": _packed(structure.spread[trace_atoms]),
        }
        words.append(
            f"The sausage follows the mean {molecule.trace_label} positions, and its radius is "
            f"their spread, up to {WIDEST:g} Å."
        )
    if source.command == "kalman":
        heavy = np.array(molecule.elements) != "H"
        variances, axes = np.linalg.eigh(source.result.ellipsoids[heavy])
        scene["ellipsoids"] = {
            "centres": _packed(structure.mean[heavy]),
            "axes": _packed(axes.mT * np.sqrt(np.maximum(variances, 1e-6))[..., None]),
        }
        words.append("Ellipsoids reach one standard deviation of each heavy atom.")
    if len(models) < len(structure.models):
        words.append(f"Of the {len(structure.models):,} models, {len(models)} are drawn.")
    if scene["lines"]:
        most = f" (the worst {MOST_LINES})" * (len(scene["lines"]) == MOST_LINES)
        words.append(f"Suspect distances{most} join their closest atoms in the first model.")
    return Viewer(scene, " ".join(words))


def _secondary(structure: Structure) -> str:
    """Return h, e or l for each residue of the first model. NGL's own guess is a poor one."""
    from biotite.structure import AtomArray, annotate_sse

    molecule, letters = structure.molecule, np.full(len(structure.molecule.residues), "l")
    protein = np.array([residue.polymer is PROTEIN for residue in molecule.residues])
    atoms = structure.trace_atoms[protein[molecule.residue_of[structure.trace_atoms]]]
    if not atoms.size:
        return "".join(letters)
    trace, residues = AtomArray(len(atoms)), molecule.residue_of[atoms]
    trace.coord = structure.models[0, atoms]
    trace.atom_name[:], trace.res_name[:] = PROTEIN.trace_atom, "ALA"
    # A jump in the numbers marks a break, which a change of chain must be too.
    trace.res_id = residues + np.cumsum(
        np.r_[0, np.linalg.norm(np.diff(trace.coord, axis=0), axis=1) > _BROKEN]
    )
    # Biotite 1 gives P-SEA's letters, and biotite 2 numbers them.
    elements = {"a": "h", "b": "e", 1: "h", 2: "e"}
    letters[residues] = [elements.get(each, "l") for each in annotate_sse(trace)]
    return "".join(letters)


def _lines(suspects: Numbers, atoms: np.ndarray) -> list[dict[str, Any]]:
    return [
        {
            "atoms": np.searchsorted(
                atoms, [suspects["first_atom"][row], suspects["second_atom"][row]]
            ).tolist(),
            "label": suspects["restraint"][row],
            "outlier": bool(suspects["outlier_probability"][row] > 0.5),
        }
        for row in drawn_suspects(suspects)
    ]


def _links(summary: Summary, view: "ClusterView", cluster: int) -> list[dict[str, Any]]:
    """Place each of `dock`'s cross-links on the closest of its alternatives in a centre."""

    @cache
    def bead(molecule: str, residue: int | str) -> int:
        # A centre names a molecule by its component alone, unless there are copies.
        own = np.flatnonzero(view.molecules == molecule)
        own = own if own.size else np.flatnonzero(view.molecules == molecule.rpartition(".")[0])
        before = own[view.residues[own] <= int(str(residue).rstrip(ascii_letters))]
        return int(before[view.residues[before].argmax()]) if before.size else -1

    lines = []
    rows = summary["crosslinks"] if summary["command"] == "dock" else []
    for row in sorted(rows, key=lambda row: row["satisfied_by_cluster"][cluster])[:MOST_LINKS]:
        pairs = np.array([[bead(*pair[:2]), bead(*pair[2:])] for pair in row["pairs"]])
        if (pairs := pairs[(pairs >= 0).all(axis=1)]).size:
            satisfied = row["satisfied_by_cluster"][cluster]
            closest = pairs[lengths(view.positions, pairs).argmin()].tolist()
            label = f"{row['label']}, satisfied in {satisfied:.0%} of this cluster"
            lines.append({"beads": closest, "label": label, "met": satisfied >= 0.5})
    return lines


def cluster_viewer(source: ReportSource) -> Viewer | None:
    """Show each large cluster's centre and members inside its localisation densities."""
    if not (views := source.clusters):
        return None
    first, found = views[0], source.summary["clusters"]
    names = list(dict.fromkeys(first.molecules.tolist()))
    scene: dict[str, Any] = {
        "molecules": names,
        "moleculeOf": [names.index(name) for name in first.molecules.tolist()],
        "residueOf": first.residues.tolist(),
        "mapOf": first.map_of.tolist(),
        "radii": _packed(first.radii),
        "facing": _facing(first.positions),
        "clusters": [
            {
                "sizes": cluster["sizes"],
                "centre": _packed(view.positions),
                "links": _links(source.summary, view, index),
                "members": [_packed(model) for model in view.members],
                "maps": [
                    {
                        "name": each.name,
                        "shape": each.values.shape[1:],
                        "origin": each.origin.tolist(),
                        "voxel": each.voxel,
                        "samples": [_packed(values.T, "u1") for values in each.values],
                    }
                    for each in view.maps
                ],
            }
            for index, (cluster, view) in enumerate(zip(found, views, strict=False))
        ],
    }
    words = ["Each map is contoured at a share of its own maximum; the paper uses a third."]
    if len(views) < len(found):
        words.append(f"Of the {len(found)} clusters, the largest {len(views)} can be shown.")
    if len(first.maps) < len(found[0]["map_correlations"]):
        words.append(f"Only the first {len(first.maps)} maps are shown.")
    if len(scene["clusters"][0]["links"]) == MOST_LINKS:
        words.append(f"The {MOST_LINKS} least satisfied cross-links are drawn.")
    if first.stride > 1:
        words.append(f"One bead in {first.stride} is drawn.")
    if len(first.members):
        words.append(f"Members are thinned to at most {len(first.members)}, evenly spaced.")
    if any(each.coarsened for view in views for each in view.maps):
        words.append("The maps are coarser here than in the MRC files.")
    return Viewer(scene, " ".join(words))
