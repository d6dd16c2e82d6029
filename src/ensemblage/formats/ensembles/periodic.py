"""Simulations in a periodic box: molecules are made whole, and complexes are put together."""

import itertools
import re
import warnings
from pathlib import Path

import numpy as np
from biotite.structure import vectors_from_unitcell
from numpy.typing import NDArray
from scipy.sparse.csgraph import breadth_first_order, connected_components, minimum_spanning_tree
from scipy.spatial import KDTree

from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.distances import batches
from ensemblage.formats.ensembles.ensemble import Beads

Floats = NDArray[np.floating]

NEIGHBOURS = 10.0  # Å; successive atoms of a chain are closer, even the C4' atoms of nucleotides
LEAST_BOX = 15.0  # Å between opposite faces; programs without a box write one of 0 or 1 Å
TORN = 20.0  # Å between successive residues
_LEAST_TEARS = 3  # in a molecule; fewer may be joints of docked domains, unless they follow an axis
_IMAGES = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
# Simulation programs give their box the space group P 1, or none.
_CELL = re.compile(r"^CRYST1(.{9})(.{9})(.{9})(.{7})(.{7})(.{7}) *(?:P ?1(?: +\d+)? *)?$", re.M)


def are_boxes(boxes: Floats | None) -> bool:
    """Tell cell vectors (frames, 3, 3) from the placeholders of files that have no box."""
    if boxes is None or not np.isfinite(boxes).all():
        return False
    faces = np.linalg.norm(np.cross(boxes, np.roll(boxes, 1, axis=1)), axis=2).max(axis=1)
    return bool((np.abs(np.linalg.det(boxes)) > LEAST_BOX * faces).all())


def pdb_boxes(text: str, models: int) -> Floats | None:
    """Return each model's box, if a PDB file gives one for all of them or one for each."""
    if "CRYST1" not in text:
        return None
    try:
        cells = np.array(_CELL.findall(text), float).reshape(-1, 6)
    except ValueError:
        return None
    if len(cells) not in (1, models):
        return None
    with np.errstate(all="ignore"):
        boxes = np.array([vectors_from_unitcell(*c[:3], *np.radians(c[3:])) for c in cells])
    return np.broadcast_to(boxes, (models, 3, 3)) if are_boxes(boxes) else None


def _whole_cells(vectors: Floats, boxes: Floats) -> Floats:
    """Round vectors (frames, n, 3) to the lattice. That finds the image of any short one."""
    return np.round(vectors @ np.linalg.inv(boxes)) @ boxes


def _nearest_lattice_point(vectors: Floats, boxes: Floats) -> Floats:
    """Do the same for long vectors, whose nearest image in a skewed box may be in the next cell."""
    points = _whole_cells(vectors, boxes)[:, :, None] + (_IMAGES @ boxes)[:, None]
    nearest = np.square(vectors[:, :, None] - points).sum(axis=3).argmin(axis=2)
    return np.take_along_axis(points, nearest[:, :, None, None], axis=2)[:, :, 0]


def _pieces(model: Floats, box: Floats, beads: Beads) -> list[NDArray[np.intp]]:
    """Cut the molecules at their gaps, and at the ligands that are listed with them."""
    pieces = []
    for members in beads.molecules().values():
        steps = np.diff(model[members], axis=0)
        lengths = np.linalg.norm(steps - _whole_cells(steps[None], box[None])[0], axis=1)
        pieces += np.split(members, np.flatnonzero(lengths > NEIGHBOURS) + 1)
    return pieces


def _join(models: Floats, boxes: Floats, piece: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Put each bead next to the one before it, moving the fewest. Mark the models that change."""
    changed = np.zeros(len(models), bool)
    for batch in batches(len(models), len(piece)):
        own = models[batch, piece]
        steps = np.diff(own, axis=1, prepend=own[:, :1])
        cells = np.round(steps @ np.linalg.inv(boxes[batch])).cumsum(axis=1)
        changed[batch] = cells.any(axis=(1, 2))
        if changed[batch].any():
            cells -= np.median(cells, axis=1, keepdims=True).round()
            models[batch, piece] = own - cells @ boxes[batch]
    return changed


def _bound_together(
    models: Floats, boxes: Floats, pieces: list[NDArray[np.intp]]
) -> list[NDArray[np.intp]]:
    """Merge the pieces that touch and that the box never parts.

    Where the box is a crystal's cell, the nearest image of a subunit may be another complex's.
    """
    owners = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
    every, bound = np.concatenate(pieces), np.zeros((len(pieces), len(pieces)), bool)
    for index, piece in enumerate(pieces):
        tree = KDTree(models[0, piece])
        gaps, nearest = tree.query(models[0, every], distance_upper_bound=NEIGHBOURS)
        for other in np.unique(owners[(gaps < NEIGHBOURS) & (owners > index)]):
            closest = np.where(owners == other, gaps, np.inf).argmin()
            contact = models[:, [every[closest]]] - models[:, [piece[nearest[closest]]]]
            bound[index, other] = not _whole_cells(contact, boxes).any()
    count, groups = connected_components(bound, directed=False)
    return [every[groups[owners] == group] for group in range(count)]


def _gather(models: Floats, boxes: Floats, pieces: list[NDArray[np.intp]]) -> NDArray[np.bool_]:
    """Move each piece to its image next to a neighbour, unless it touches that already."""
    changed = np.zeros(len(models), bool)
    centres = np.stack([models[:, piece].mean(axis=1) for piece in pieces], axis=1)
    between = centres[0] - centres[0, :, None]
    between -= _whole_cells(between, boxes[:1])
    tree = minimum_spanning_tree(np.linalg.norm(between, axis=2) + 1)  # 0 would mean no edge
    largest = max(range(len(pieces)), key=lambda index: len(pieces[index]))
    order, parents = breadth_first_order(tree, largest, directed=False)
    for index in order[1:]:
        piece, parent = pieces[index], parents[index]
        apart = (centres[:, index] - centres[:, parent])[:, None]
        shifts = _nearest_lattice_point(apart, boxes)[:, 0]
        for frame in np.flatnonzero(shifts.any(axis=1)):
            own, shift = models[frame, piece], shifts[frame]
            gaps, _ = KDTree(models[frame, pieces[parent]]).query([own, own - shift])
            if gaps[0].min() > max(NEIGHBOURS, gaps[1].min()):
                models[frame, piece] -= shift
                centres[frame, index] -= shift
                changed[frame] = True
    return changed


def make_whole(models: Floats, boxes: Floats, beads: Beads) -> bool:
    """Undo the wrapping of `models` (frames, beads, 3) in place, and tell whether there was any."""
    if not np.isfinite(models).all():  # which is refused later, with the model's number
        return False
    pieces = _pieces(models[0], boxes[0], beads)
    changed = [_join(models, boxes, piece) for piece in pieces]
    changed.append(_gather(models, boxes, _bound_together(models, boxes, pieces)))
    if np.any(changed):
        message = "Molecules that the periodic box had cut or parted were put together again"
        warnings.warn(message, stacklevel=2)
    return bool(np.any(changed))


def refuse_torn(models: Floats, beads: Beads, path: Path) -> None:
    """Refuse chains whose successive residues are bonded or a box apart, and never in between."""
    for members in beads.molecules().values():
        own = beads[members]
        firsts = np.flatnonzero(np.diff(own.first_residue, prepend=np.nan) != 0)
        firsts = firsts[own.last_residue[firsts] == own.first_residue[firsts]]
        follows = np.flatnonzero(np.diff(own.first_residue[firsts]) == 1)
        before, after = members[firsts[follows]], members[firsts[follows + 1]]
        torn = np.zeros((len(models), len(follows)), bool)
        stretched, oblique = np.zeros((2, len(follows)), bool)
        for batch in batches(*models.shape[:2]):
            steps = models[batch, after] - models[batch, before]
            squares = np.einsum("mbi,mbi->mb", steps, steps)
            torn[batch] = squares > TORN**2
            stretched |= ((squares > NEIGHBOURS**2) & ~torn[batch]).any(axis=0)
            lengths, (_, bonds) = np.abs(steps[torn[batch]]), np.nonzero(torn[batch])
            oblique[bonds[((lengths > NEIGHBOURS / 2) & (lengths < TORN)).any(axis=1)]] = True
        tears = torn.any(axis=0) & ~torn.all(axis=0) & ~stretched
        least = 1 if (tears & ~oblique).any() else _LEAST_TEARS
        if tears.sum() >= max(least, stretched.sum()):
            model, bond = np.argwhere(torn & tears)[0]
            ends = models[model, [before[bond], after[bond]]]
            raise InputError(
                f"{path}, model {model + 1}: {beads.label(before[bond])} and the next residue are "
                f"{np.linalg.norm(ends[1] - ends[0]):.0f} Å apart, as if cut by a periodic box "
                "that the file does not give; make the molecules whole, or save them with the box"
            )
