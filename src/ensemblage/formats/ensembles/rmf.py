"""The meaning of an RMF3 file: the beads of one resolution, placed by their rigid bodies."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.ensemble import BeadEnsemble, Beads, require_room
from ensemblage.formats.ensembles.rmf_origin import Values, history, sequence
from ensemblage.formats.ensembles.rmf_records import MOVING, RmfRecords, read_records

_ROOT, _REPRESENTATION = 0, 1  # kinds of node
_PARTICLES = 0  # the kind of alternative that is made of beads, not of Gaussians
_FRAMES_AT_ONCE = 1024
# PMI1 has no alternatives. A molecule's scales, and its Gaussians, are groups side by side.
_PMI1_SCALE, _PMI1_GAUSSIANS = re.compile(r".*_Res:(\d{1,6})"), "Densities"


class _Place(NamedTuple):
    """What a node inherits from its ancestors."""

    molecule: int = -1  # the node that names it
    state: int = 0
    copy: int = 0
    chain: int = -1  # the node that may hold the sequence
    residue: int = -1  # the node that names the residue
    residues: tuple[int, ...] = ()
    bodies: tuple[int, ...] = ()  # nodes with a reference frame, outermost first
    scale: int | None = None  # residues per bead, in a group of the PMI1 layout


def _mismatch(scale: float, resolution: float) -> float:
    """Compare resolutions as IMP does, by their ratio. Atoms have resolution 0."""
    return abs(math.log(max(scale, 1e-3) / max(resolution, 1e-3)))


def _nearest_alternative(node: int, values: Values, resolution: float) -> int:
    """Choose among a node's representations."""
    alternatives = zip(values["roots"].get(node, ()), values["types"].get(node, ()), strict=True)
    choices = [node, *(root for root, kind in alternatives if kind == _PARTICLES)]
    scales = values["explicit resolution"]
    return min(choices, key=lambda choice: _mismatch(scales.get(choice, math.inf), resolution))


def _at_one_scale(leaves: dict[int, _Place], resolution: float) -> dict[int, _Place]:
    """Give each residue of a PMI1 file to the nearest of the scales that have it."""
    scales = {place.scale for place in leaves.values() if place.scale is not None}
    taken: set[tuple[int, int]] = set()
    dropped = set()
    for scale in sorted(scales, key=lambda scale: (_mismatch(scale, resolution), scale)):
        own = {
            node: {(place.molecule, residue) for residue in place.residues}
            for node, place in leaves.items()
            if place.scale == scale
        }
        dropped |= {node for node, residues in own.items() if not residues or residues & taken}
        taken.update(*(residues for node, residues in own.items() if node not in dropped))
    return {node: place for node, place in leaves.items() if node not in dropped}


def _descend(place: _Place, node: int, values: Values) -> _Place:
    molecule, state, copy, chain, residue, residues, bodies, scale = place
    chain = node if node in values["chain id"] else chain
    lone_chain = node in values["chain id"] and molecule not in values["molecule"]
    if lone_chain or node in values["molecule"] or node in values["copy index"]:
        molecule = node
    if node in values["residue index"]:
        residues = (values["residue index"][node],)
        residue = node if node in values["residue type"] else residue
    elif node in values["residue indexes"]:
        residues = tuple(values["residue indexes"][node])
    elif node in values["first residue index"] and node in values["last residue index"]:
        first, last = values["first residue index"][node], values["last residue index"][node]
        residues = tuple(range(first, min(last, first + 10**6) + 1))
    if node in values["rotation"] and node in values["translation"]:
        bodies = (*bodies, node)
    state, copy = values["state index"].get(node, state), values["copy index"].get(node, copy)
    molecule = node if molecule < 0 else molecule
    return _Place(molecule, state, copy, chain, residue, residues, bodies, scale)


def _leaves(records: RmfRecords, values: Values, resolution: float) -> dict[int, _Place]:
    children = defaultdict(list)
    for node, (_, kind, parents) in sorted(records.nodes.items()):
        for parent in parents if kind == _REPRESENTATION else ():
            children[parent].append(node)
    leaves, seen = {}, set()
    pending = [(node, _Place()) for node in reversed(children[_ROOT])]
    while pending:
        node, place = pending.pop()
        name = records.nodes[node].name
        if node in seen or (name == _PMI1_GAUSSIANS and node not in values["molecule"]):
            continue
        seen.add(node)
        if group := _PMI1_SCALE.fullmatch(name):
            place = place._replace(scale=int(group[1]))
        if node in values["roots"]:
            chosen = _nearest_alternative(node, values, resolution)
            if chosen != node:  # it stands in for the node, and need not repeat what that says
                place = _descend(place, node, values)._replace(bodies=place.bodies)
            node = chosen
        place = _descend(place, node, values)
        pending += [(child, place) for child in reversed(children[node])]
        if not children[node] and node in values["coordinates"]:
            leaves[node] = place
    return _at_one_scale(leaves, resolution)


def _copy_numbers(places: list[_Place], names: list[str]) -> list[int]:
    """Number as further copies the molecules whose name and copy index an earlier one has."""
    molecules = dict.fromkeys(
        (name, p.copy, p.molecule) for name, p in zip(names, places, strict=True)
    )
    given, used, numbers = {key[:2] for key in molecules}, set(), {}
    for name, copy, node in molecules:
        free = copy
        while (name, free) in used or (free != copy and (name, free) in given):
            free += 1
        used.add((name, free))
        numbers[copy, node] = free
    return [numbers[place.copy, place.molecule] for place in places]


def _describe(leaves: dict[int, _Place], records: RmfRecords, values: Values) -> Beads:
    places = [p._replace(residues=p.residues or (n,)) for n, p in enumerate(leaves.values(), 1)]
    sharing = Counter((place.molecule, place.residues) for place in places)  # atoms of a residue
    first_state = min(place.state for place in places)
    names = [
        records.nodes[place.molecule].name + f"@{place.state}" * (place.state != first_state)
        for place in places
    ]
    return Beads.of(
        len(places),
        component=names,
        copy=_copy_numbers(places, names),
        first_residue=[min(place.residues) for place in places],
        last_residue=[max(place.residues) for place in places],
        residues_per_bead=[len(p.residues) / sharing[p.molecule, p.residues] for p in places],
        radii=[values["radius"].get(node, 0.0) for node in leaves],
        masses=[values["mass"].get(node, 1.0) for node in leaves],
    )


def _sequences(leaves: dict[int, _Place], beads: Beads, values: Values) -> dict[str, dict]:
    places, found = list(leaves.values()), {}
    for (component, _), members in reversed(beads.molecules().items()):  # the first copy wins
        residues = {places[bead].residue for bead in members} - {-1}
        last = int(beads.last_residue[beads.component == component].max())
        found[component] = sequence(places[members[0]].chain, residues, last, values)
    return {name: residues for name, residues in reversed(found.items()) if residues}


def _gather(records: RmfRecords, key: str, nodes: list[int], frames: slice) -> NDArray[np.float64]:
    """Return a key's values (frames, nodes, width); NaN where a node has none."""
    static, missing = records.static.get(key, {}), [np.nan] * MOVING[key]
    chosen = records.frames[frames]
    # The last column takes the nodes that are not wanted.
    result = np.empty((len(chosen), len(nodes) + 1, MOVING[key]))
    result[:, :-1] = [list(static[node].values()) if node in static else missing for node in nodes]
    columns = np.full(len(records.nodes) + 1, -1)
    columns[nodes] = np.arange(len(nodes))
    for row, frame in zip(result, chosen, strict=True):
        if key in frame:
            row[columns.take(frame[key].nodes, mode="clip")] = frame[key].values
    return result[:, :-1]


def _positions(
    records: RmfRecords, leaves: dict[int, _Place], frames: slice
) -> NDArray[np.float64]:
    positions = _gather(records, "coordinates", list(leaves), frames)
    carried = defaultdict(list)
    for bead, place in enumerate(leaves.values()):
        for depth, body in enumerate(place.bodies):
            carried[depth, body].append(bead)
    order = sorted(carried, reverse=True)  # innermost first
    if order:
        bodies = [body for _, body in order]
        quaternions = _gather(records, "rotation", bodies, frames)
        rotations = Rotation.from_quat(quaternions.reshape(-1, 4), scalar_first=True).as_matrix()
        rotations = rotations.reshape(*quaternions.shape[:2], 3, 3).swapaxes(2, 3)
        translations = _gather(records, "translation", bodies, frames)
        for index, key in enumerate(order):
            turned = positions[:, carried[key]] @ rotations[:, index]
            positions[:, carried[key]] = turned + translations[:, index, None]
    return positions


def read_rmf(path: Path, budget: int, resolution: float = 1.0) -> BeadEnsemble:
    """Read every frame, as beads of about `resolution` residues where the file offers a choice."""
    found = read_frames(path, budget, resolution, None)
    if found is None:
        raise InputError(f"{path}: the sample is empty; the file has no whole frame")
    return found


def read_frames(
    path: Path, budget: int, resolution: float, wanted: Container[int] | None
) -> BeadEnsemble | None:
    """Read those of the `wanted` frames that the file has, in its order; None if it has none."""
    records = read_records(path, budget, wanted)
    if not records.frames:
        return None
    values: Values = defaultdict(dict)
    for source in (records.static, records.first_frame):
        for name, by_node in source.items():
            values[name].update(by_node)
    try:
        leaves = _leaves(records, values, resolution)
        if not leaves:
            raise ValueError("no particle has coordinates")
        beads = _describe(leaves, records, values)
        sequences, origin = _sequences(leaves, beads, values), history(records, values)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: the molecular hierarchy cannot be used ({error})") from None
    require_room(12 * len(records.frames) * len(leaves), budget, path)
    coordinates = np.empty((len(records.frames), len(leaves), 3), np.float32)
    for start in range(0, len(coordinates), _FRAMES_AT_ONCE):
        frames = slice(start, start + _FRAMES_AT_ONCE)
        try:
            coordinates[frames] = _positions(records, leaves, frames)
        except (ValueError, IndexError) as error:
            raise InputError(f"{path}: a rigid body is not placed in a frame ({error})") from None
    return BeadEnsemble(coordinates, beads, files=(path,), sequences=sequences, history=origin)
