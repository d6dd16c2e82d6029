"""The restraints as they are deposited, and their violations as the wwPDB counts them.

The statistics table and the NEF file both come from here, which is why they agree. In a calculation
each model has its own stereo-assignments. The wwPDB's validation instead takes NEF's x as the first
atom of its pair (HB2, CD1) in every model. It also refuses pseudoatoms.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ensemblage.analysis.fit import VIOLATION_DECIMALS, DatasetFit, fit_models
from ensemblage.analysis.goodness import first_copies
from ensemblage.analysis.stereo_labels import (
    Flags,
    alternatives,
    angle_violations,
    best_swaps,
    summed_distances,
)
from ensemblage.datatypes.distance import VIOLATIONS
from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.model.build import ErrorsName
from ensemblage.model.observations import Dihedrals, Distances, Indices, Problem, Site, Values
from ensemblage.restraints.points import Pairs, pair_set
from ensemblage.text import counted

LIMIT_DECIMALS = 4
"""Of distances and angles in the NEF file."""
_COORDINATE_DECIMALS = 3


class Deposited(NamedTuple):
    problem: Problem
    """Every unassigned site is on the atoms that the wwPDB will take it for."""
    exchanged: set[int]
    """The pairings whose x and y have changed places."""
    violations: list[Values | None]
    deassigned: list[Flags | None]
    """These two follow the data sets, and are as in `DatasetFit`."""
    notes: list[str]
    """What has changed."""


def fit_deposited(
    problem: Problem, models: Floats, seed: int = 0, errors: ErrorsName = "plain"
) -> list[DatasetFit | None]:
    """Like `fit_models`, but with the violations that the wwPDB will find in the exported files."""
    found = deposited(problem, models)
    parts = zip(
        fit_models(problem, models, seed, errors), found.violations, found.deassigned, strict=True
    )
    return [
        fit._replace(violations=each, deassigned=wide) if fit and each is not None else fit
        for fit, each, wide in parts
    ]


def deposited(problem: Problem, models: Floats) -> Deposited:
    """Give (models, atoms, 3) the one set of labels that fits them best.

    Where those labels would give a model a large violation that its own labels make smaller, the
    restraint is deassigned: it names both halves of the pair, which holds under either assignment.
    That is not done if it would hide a large violation that a model has under its own labels.
    """
    models = models.astype(np.float32).astype(float).round(_COORDINATE_DECIMALS)
    notes = list[str]()
    problem = _without_pseudoatoms(problem, models, notes)
    points, ties = alternatives(problem, models, rings=False), _first_pairings(problem)
    own = best_swaps(problem, points)
    tied = points._replace(pairing=np.append(ties, -1)[points.pairing])
    common = best_swaps(problem, tied, own.mean(axis=1, keepdims=True) > 0.5)[ties]
    exchanged = set(points.pairing.tolist()) & set(np.flatnonzero(common).tolist())
    sites = tuple(
        site._replace(atoms=site.swapped, swapped=site.atoms) if site.pairing in exchanged else site
        for site in problem.sites
    )
    alike, freely, datasets = points.positions(common), points.positions(own), [*problem.datasets]
    violations: list[Values | None] = [None] * len(datasets)
    deassigned: list[Flags | None] = [None] * len(datasets)
    for index, data in enumerate(problem.datasets):
        if isinstance(data, Dihedrals):
            beyond = np.degrees(angle_violations(data, alike))
            violations[index] = beyond.round(VIOLATION_DECIMALS)
        elif isinstance(data, Distances):
            data = _as_nef_holds(data, freely, notes)
            doubted = _doubted(problem, data, alike, freely, own ^ common, ties)
            datasets[index] = data = _deassign(problem, data, doubted, ties)
            violations[index] = _violations(data, alike)
            deassigned[index] = np.array([bool(each) for each in doubted])
    if exchanged:
        notes.append(
            f"For {counted(len(exchanged), 'unassigned prochiral pair')}, x and y change places in "
            "restraints and shifts alike, since the wwPDB's validation takes x as the first atom."
        )
    if count := sum(int(each.sum()) for each in deassigned if each is not None):
        notes.append(
            f"In {counted(count, 'restraint')}, a prochiral pair that the models assign "
            "differently is written as ambiguous (HB% for HBx), and any lower limit is left out."
        )
    labelled = replace(problem, datasets=tuple(datasets), sites=sites)
    return Deposited(labelled, exchanged, violations, deassigned, notes)


def violation_notes(summary: Mapping[str, Any], problem: Problem) -> Iterator[str]:
    """Yield the sentences that define the violations of the statistics table."""
    yield "Violations are those that the wwPDB counts in the exported files, with r⁻⁶ sums."
    if any(len(site.atoms) > 1 for site in problem.sites):
        yield "Limits on pseudoatoms at the centre of their protons are converted to such sums."
    if any(site.pairing >= 0 for site in problem.sites):
        yield "Unassigned prochiral pairs have one set of labels in all models."
    if count := sum(row.get("deassigned", 0) for row in summary["datasets"]):
        yield (
            f"In {counted(count, 'restraint')} that those labels alone would have a model violate "
            f"by over {VIOLATIONS.bins[-1]:g} Å, the pair is ambiguous (HB% for HBx)."
        )
    measured = (d for d in problem.datasets if isinstance(d, Distances) and d.is_measured)
    if count := sum(int(np.isnan(np.fmax(data.lower, data.upper)).sum()) for data in measured):
        yield (
            f"For {counted(count, 'distance')} without limits, any deviation from the target "
            "counts as a violation."
        )


def _without_pseudoatoms(problem: Problem, models: Floats, notes: list[str]) -> Problem:
    """Replace each centre by the r⁻⁶ sum over its protons, with the limits that this implies."""
    count = len(problem.molecule.atom_names)
    if all(len(site.atoms) == 1 for site in problem.sites):
        return problem
    members: list[Sequence[int]] = [(atom,) for atom in range(count)]
    singles: dict[Site, int] = {}
    radii = np.zeros(count + len(problem.sites))
    for point, site in enumerate(problem.sites, count):
        radii[point] = np.sqrt(models[:, list(site.atoms)].var(axis=1).sum(axis=1).max())
        halves = zip(site.atoms, site.swapped, strict=False)
        floating = [Site((atom,), (twin,), site.pairing) for atom, twin in halves]
        members.append(
            [singles.setdefault(s, count + len(singles)) for s in floating] or site.atoms
        )
    sizes, datasets, changed = np.array([*map(len, members)]), [], 0
    for data in problem.datasets:
        if isinstance(data, Distances):
            shrink = sizes[data.pairs].prod(axis=1) ** (-1 / 6)
            changed += np.logical_or.reduceat(shrink < 1, data.starts[:-1]).sum()
            if data.model != "intensity":
                data = _with_summed_limits(data, shrink, radii[data.pairs])
            data = _with_pairs(data, [_expand(pairs, members) for pairs in _pairs(data)])
        datasets.append(data)
    notes.append(
        f"The wwPDB refuses pseudoatoms, so {counted(changed, 'restraint')} on their centres are "
        "written as r⁻⁶ sums over the protons, with the limits converted to match."
    )
    return replace(problem, datasets=tuple(datasets), sites=tuple(singles))


def _with_summed_limits(data: Distances, shrink: Values, radii: Values) -> Distances:
    """Convert limits between centres, given per pair n^(−1/6) and its two groups' rms radii.

    Over the n pairs of protons, the mean of r² is c² + ρ₁² + ρ₂² if the centres are c apart. As
    r⁻⁶ is convex in r², their summed distance is at most n^(−1/6) times its root.
    """
    sizes, firsts = np.diff(data.starts), data.starts[:-1]

    def longest(values: Values) -> Values:
        squares = np.repeat(values, sizes) ** 2 + np.square(radii).sum(axis=1)
        return np.maximum.reduceat(shrink * np.sqrt(squares), firsts)

    nearest = np.maximum(np.repeat(data.lower, sizes) - radii.sum(axis=1), 0)
    lower = np.minimum.reduceat(shrink * nearest, firsts)
    return replace(data, target=longest(data.target), lower=lower, upper=longest(data.upper))


def _first_pairings(problem: Problem) -> Indices:
    """Give each pairing the first of its copies. Symmetric chains share shifts, and so labels."""
    molecule = problem.molecule
    original = {chain: group[0] for group in problem.symmetric_chains for chain in group}
    starts = {each.chain: index for index, each in reversed(list(enumerate(molecule.residues)))}
    firsts: dict[Hashable, int] = {}
    ties = np.arange(len(molecule.pairings), dtype=np.int32)
    for pairing in sorted({site.pairing for site in problem.sites} - {-1}):
        atom = molecule.pairings[pairing].first[0]
        index = molecule.residue_of[atom]
        chain = molecule.residues[index].chain
        key = original.get(chain, chain), index - starts[chain], molecule.atom_names[atom]
        ties[pairing] = firsts.setdefault(key, pairing)
    return ties


def _as_nef_holds(data: Distances, positions: Values, notes: list[str]) -> Distances:
    """Turn intensities into distances, and put targets within their limits, as NEF demands."""
    if data.model == "intensity":
        relative = data.target ** (-1 / 6)
        # The median, so that wrongly assigned peaks do not shift the calibration.
        scale = np.median(summed_distances(data, positions) / relative[:, None])
        data = replace(data, model="target", target=scale * relative)
        notes.append(f"{data.name}: its intensities are written as calibrated distances.")
    target, lower, upper = np.round([data.target, data.lower, data.upper], LIMIT_DECIMALS)
    if data.model != "target":
        # Such a target played no part, except to stand in for a missing upper limit.
        return replace(data, lower=lower, upper=np.where(np.isnan(upper), target, upper))
    # Merged repeats have their mean target and their tightest limits.
    above, below = target > upper, target < lower
    if count := (above | below).sum():
        notes.append(
            f"{data.name}: {counted(count, 'limit')} widened to reach the target, as the "
            "wwPDB requires. The calculation used only the targets."
        )
    lower, upper = np.where(below, target, lower), np.where(above, target, upper)
    return replace(data, target=target, lower=lower, upper=upper)


def _violations(data: Distances, positions: Values) -> Values:
    """Return (restraints, models) in Å. A target without limits stands for both of them."""
    lengths, bare = summed_distances(data, positions), np.isnan(np.fmax(data.lower, data.upper))
    lower, upper = np.where(bare, data.target, [data.lower, data.upper])[..., None]
    return np.fmax(np.fmax(lower - lengths, lengths - upper), 0).round(VIOLATION_DECIMALS)


def _doubted(
    problem: Problem, data: Distances, alike: Values, freely: Values, differs: Flags, ties: Indices
) -> list[set[int]]:
    """Return per restraint the pairings to deassign, the same in all its symmetric copies.

    `alike` and `freely` are the positions under the common labels and under each model's own.
    `differs` (pairings, models) marks where the two disagree.
    """
    own, large = _violations(data, freely), VIOLATIONS.bins[-1]
    # Only an upper limit on one half of a pair also holds for the sum over both.
    worse = (_violations(data, alike) > np.maximum(own, large)) & np.isfinite(data.upper)[:, None]
    count, pairs = len(problem.molecule.atom_names), _pairs(data)
    copies, blamed = first_copies(problem, data), defaultdict[int, set[int]](set)
    for index in np.flatnonzero(worse.any(axis=1)):
        named = {problem.sites[p - count].pairing for p in np.ravel(pairs[index]) if p >= count}
        blamed[copies[index]] |= {
            ties[each] for each in named - {-1} if differs[each, worse[index]].any()
        }
    loosened = _deassign(problem, data, [blamed[first] for first in copies], ties)
    hidden = (own > large) & (_violations(loosened, alike) <= large)
    for first in copies[hidden.any(axis=1)]:
        blamed[first].clear()
    return [blamed[first] for first in copies]


def _deassign(
    problem: Problem, data: Distances, doubted: Sequence[set[int]], ties: Indices
) -> Distances:
    count, pairs = len(problem.molecule.atom_names), _pairs(data)
    lower = data.lower.copy()
    for index, pairings in enumerate(doubted):
        if pairings:
            members: list[Sequence[int]] = [(p,) for p in range(count + len(problem.sites))]
            for point, site in enumerate(problem.sites, count):
                if site.pairing >= 0 and ties[site.pairing] in pairings:
                    members[point] = site.atoms + site.swapped
            pairs[index], lower[index] = _expand(pairs[index], members), np.nan
    return replace(_with_pairs(data, pairs), lower=lower)


def _pairs(data: Distances) -> list[Pairs]:
    return [pair_set(pairs.tolist()) for pairs in np.split(data.pairs, data.starts[1:-1])]


def _expand(pairs: Pairs, members: Sequence[Sequence[int]]) -> Pairs:
    return pair_set(pair for a, b in pairs for pair in product(members[a], members[b]))


def _with_pairs(data: Distances, pairs: Sequence[Pairs]) -> Distances:
    starts = np.cumsum([0, *map(len, pairs)], dtype=np.int32)
    return replace(data, pairs=np.vstack(pairs).astype(np.int32), starts=starts)
