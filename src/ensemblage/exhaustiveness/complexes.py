"""The default comparison of a complex: what moves, in the frame of the largest rigid part.

The drift of a whole complex is no result, and a receptor that agrees with itself would make the
precision of its ligand look finer than it is.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.cores import fluctuations
from ensemblage.exhaustiveness.distances import Indices, batches, distances_to
from ensemblage.exhaustiveness.frame import choose_frame
from ensemblage.exhaustiveness.rigid import (
    LEAST_WIDTH,
    at_rest,
    folded_units,
    is_folded,
    rigid_bodies,
    steady_beads,
    width,
)
from ensemblage.exhaustiveness.structures import Mask, Structures
from ensemblage.exhaustiveness.superpose import Floats, fit, rmsd, superpose, superpose_on_mean
from ensemblage.exhaustiveness.symmetric_rmsd import MatchedRmsd

SAME_SHAPE = 1.0  # Å of RMSD; a copy that fits the frame's part within this may take its place
_PROBE = 50  # models per sample in which the parts are found
_FRAME_SHARE = 0.25  # of all residues; a smaller rigid body is no frame for a partner that it holds


class BeadTable(NamedTuple):
    """What is known of all the beads, selected or not."""

    weights: Floats  # residues per bead
    molecules: Indices  # each bead's molecule, numbered from 0
    name: Callable[[Mask], str]  # of a set of beads, for the user
    is_one_molecule: bool = False  # known to be, which bare beads are not

    @classmethod
    def of_weights(cls, weights: Floats) -> "BeadTable":
        """Describe bare beads, of which those without weight are taken to be like the others."""
        whole = np.where(weights > 0, weights, weights[weights > 0].mean())
        return cls(whole, np.zeros(len(weights), np.intp), lambda mask: f"{mask.sum()} beads")

    def whole_molecules(self, mask: Mask) -> Mask:
        """Extend a mask over every molecule that it touches."""
        return np.isin(self.molecules, self.molecules[mask])


def _rigid_parts(probe: Structures, system: BeadTable) -> tuple[list[Mask], Floats]:
    """Return the parts, and the probe's models labelled as they were when these were found."""
    models, weights, molecules = probe.coordinates, system.weights, system.molecules
    bodies = rigid_bodies(models, weights)
    largest = max((weights[body].sum() for body in bodies), default=0.0)
    in_bodies = np.bincount(molecules, np.any([np.zeros(len(weights)), *bodies], axis=0)) > 0
    rivals = np.flatnonzero((np.bincount(molecules, weights) > largest) & ~in_bodies)
    if len(in_bodies) == 1 or not any(is_folded(models, weights, molecules == m) for m in rivals):
        return bodies, models
    matched = models
    if copies := replace(probe, weights=weights).matched_copies:
        matched = MatchedRmsd(models, weights, copies, superposed=True).relabel(models, models[0])
    if units := folded_units(matched, weights, molecules):
        return units, matched
    return bodies if largest >= _FRAME_SHARE * weights.sum() else [], models


def _frame_among(
    parts: list[Mask], models: Floats, selected: Mask, system: BeadTable
) -> tuple[Mask, str]:
    """Take the largest part, unless it is itself what the user asks about; and say which it is."""
    resting = at_rest(models)
    parts = sorted(parts, key=lambda p: (-system.weights[p].sum().round(3), not resting[p].all()))
    asked = [system.weights[p & selected].sum() > system.weights[p].sum() / 2 for p in parts]
    alone = not (selected & ~system.whole_molecules(parts[0])).any()
    if len(parts) > 1 and asked[0] and alone and not any(asked[1:]):
        return parts[1], "the largest rigid part outside the selection"
    return parts[0], "the largest rigid part"


def _unselected_partner(models: Floats, selected: Mask, system: BeadTable) -> Mask | None:
    """Return the rest of a complex, if the selection is a ligand that it holds."""
    rest = ~system.whole_molecules(selected)
    if (rest != ~selected).any() or width(models[0, rest]) <= LEAST_WIDTH:
        return None
    is_smaller = system.weights[selected].sum() < system.weights[rest].sum()
    is_rigid = at_rest(superpose(models[:, selected], models[0, selected])).all()
    return rest if (is_smaller or is_rigid) and is_folded(models, system.weights, rest) else None


def _without(structures: Structures, held: Mask, system: BeadTable) -> Structures:
    """Leave beads out of the RMSD. Copies that hold the frame can no longer swap places."""
    selected = structures.weights > 0
    if not (selected & ~held).any():
        return replace(structures, compared=system.name(selected))
    groups = [group[~held[group].any(axis=1)] for group in structures.copies]
    return replace(
        structures,
        weights=structures.weights * ~held,
        copies=[group for group in groups if len(group) > 1],
        held=held & selected,
        compared=system.name(selected & ~held),
    )


def _typical_model(models: Floats, weights: Floats, part: Mask) -> Floats:
    """Return the model whose part lies nearest its median place, with the part's mean shape."""
    own, shares = models[:, part], weights[part]
    chosen = int(rmsd(own, np.median(own, axis=0), shares).argmin())
    model = models[chosen].astype(np.float64)
    model[part] = superpose_on_mean(np.roll(own, -chosen, axis=0), shares)[1]
    return model


def _symmetries(model: Floats, part: Mask, copies: Sequence[Indices]) -> list[Indices]:
    """List the orders of the beads that put another copy in the place of the part's main one."""
    units = [(group, unit) for group in copies for unit in group if part[unit].any()]
    if not units:
        return []
    group, anchor = max(units, key=lambda each: part[each[1]].sum())
    inside, orders = part[anchor], []
    for other in group[(group != anchor).any(axis=1)]:
        (moved,) = fit(model[None, other[inside]], model[anchor[inside]]).apply(model[None])
        order = np.arange(len(model))
        for each in copies:
            costs = [np.square(moved[each] - model[unit]).sum(axis=2) @ part[unit] for unit in each]
            order[each] = each[linear_sum_assignment(costs)[1]]
        orders.append(order)
    return orders


def _superposed(
    coordinates: Floats, order: Indices | slice, reference: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Reorder the beads and superpose the models. Also return the RMSD of each fit."""
    moved, misfits = np.empty_like(coordinates), np.empty(len(coordinates))
    for batch in batches(*moved.shape[:2]):
        moved[batch] = superpose(coordinates[batch][:, order], reference, weights)
        misfits[batch] = rmsd(moved[batch], reference, weights)
    return moved, misfits


def _on_best_copy(
    structures: Structures, orders: list[Indices], reference: Floats, weights: Floats
) -> Floats:
    """Superpose each model on the copy of the part that brings the rest closest to the medoid."""
    probe = structures.probe(_PROBE)
    probe = replace(probe, coordinates=superpose(probe.coordinates, reference, weights))
    some = np.arange(len(probe.coordinates))
    medoid = probe.coordinates[probe.metric.block(some, some).sum(axis=1).argmin()]

    def tried(order: Indices | slice) -> tuple[Floats, Floats, Floats]:
        moved, misfits = _superposed(structures.coordinates, order, reference, weights)
        joined = np.concatenate([moved, medoid[None].astype(moved.dtype)])
        every, last = np.arange(len(moved)), np.array([len(moved)])
        distances = distances_to(replace(structures, coordinates=joined).metric, every, last)
        return moved, misfits, distances[:, 0]

    best, least_misfit, least_distance = tried(slice(None))
    for moved, misfit, distance in map(tried, orders):
        fits_alike = np.abs(misfit - least_misfit) < SAME_SHAPE
        better = np.where(fits_alike, distance < least_distance, misfit < least_misfit)
        best[better], least_distance[better] = moved[better], distance[better]
        least_misfit[better] = misfit[better]
    return best


def _in_frame_of(
    structures: Structures,
    system: BeadTable,
    part: Mask,
    role: str,
    labelled: Floats,
    *,
    whole: bool = False,
) -> Structures:
    """Compare what moves, or the `whole` selection, in the frame of `part`.

    `labelled` are the models in which the part was found.
    """
    weights, probe = system.weights * part, structures.probe(_PROBE).coordinates
    reference, name = _typical_model(labelled, system.weights, part), system.name(part)
    resting = at_rest(superpose(labelled, reference, weights))
    if resting[structures.weights > 0].all():
        raise InputError(
            f"the selection never moves in the frame of {name}, {role}; select what does, name "
            "another frame with --align-on, or pass --no-align if a map or a membrane is the frame"
        )
    _, misfits = _superposed(probe, slice(None), reference, weights)
    orders = [
        order
        for order in _symmetries(reference, part, structures.copies)
        if (_superposed(probe, order, reference, weights)[1] < misfits + SAME_SHAPE).any()
    ]
    found, still = _without(structures, part | resting, system), structures.still
    covered = f"The RMSD covers {found.compared}, in that frame."
    if whole and found.held is not None and found.held.any():
        covered = (
            "As this is one molecule with one rigid body, the RMSD includes that body; "
            f"--select {found.compared} for the coarser precision of the rest."
        )
        found = structures
    done = f"Models were superposed on {name}, {role}"
    if orders:
        moved = _on_best_copy(found, orders, reference, weights)
        done += ", or on the identical copy that matches best"
    elif still[part].all():
        moved = structures.coordinates
        done = f"Models were compared as they stand, on {name}, {role}, whose beads never move"
    else:
        moved, _ = _superposed(structures.coordinates, slice(None), reference, weights)
    advice = ""
    if not still[part].all():
        advice = " Pass --no-align if a map or a membrane gives meaning to the place of the whole."
        if width(probe[0, still]) > LEAST_WIDTH:
            advice = f" Pass --no-align for the frame of {system.name(still)}, which was held."
    alignment = f"{done}. {covered}{advice}"
    return replace(found, coordinates=moved, superposed=False, alignment=alignment, frame=name)


def without_frame(
    structures: Structures, system: BeadTable, part: Mask | None = None
) -> Structures:
    """Leave out of the RMSD what stays in place. The models are superposed on `part`, if any."""
    probe = structures.probe(_PROBE)
    held = structures.still
    if part is not None:
        held = at_rest(probe.coordinates)
        if not held[part].mean() > 1 / 2:
            models = probe.placed(np.arange(sum(probe.sizes)), probe.coordinates[0])
            steady, others_move = steady_beads(fluctuations(models), part, system.molecules)
            held |= steady & others_move
    if structures.superposed or not held[structures.weights > 0].any():
        return structures
    found = _without(structures, held, system)
    return replace(found, alignment=f"{found.alignment} The RMSD covers {found.compared}.")


def default_frame(
    structures: Structures, system: BeadTable, *, in_solution: bool = False
) -> Structures:
    """Compare what moves, in the frame of the largest rigid part if there is one."""
    probe, selected = structures.probe(_PROBE), structures.weights > 0
    # One NMR structure is compared whole, however well its core has converged.
    if not in_solution or system.molecules.any():
        parts, labelled = _rigid_parts(probe, system)
        if parts and not any(part.all() for part in parts):
            part, role = _frame_among(parts, labelled, selected, system)
            is_no_complex = system.is_one_molecule and len(parts) == 1
            return _in_frame_of(structures, system, part, role, labelled, whole=is_no_complex)
        rest = _unselected_partner(probe.coordinates, selected, system)
        if rest is not None and not parts and not in_solution:
            return _in_frame_of(structures, system, rest, "the rest of the complex", labelled)
    return without_frame(choose_frame(structures, None, in_solution=in_solution), system)
