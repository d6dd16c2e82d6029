"""Judge models by the restraints that they miss by far, and that random chains would miss.

An inferred error grows until it covers any misfit, so these limits are absolute.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensemblage.analysis.fit import DatasetFit, fit_models
from ensemblage.datatypes.distance import DISTANCE
from ensemblage.datatypes.registry import data_type
from ensemblage.lanes.types import LANES
from ensemblage.model.observations import Distances, Measurements, Problem, Values
from ensemblage.model.posterior import Posterior
from ensemblage.model.sequence_separation import RANGES, point_residues
from ensemblage.molecule.kinematics import coordinates
from ensemblage.sampling.isomers import peptide_bonds
from ensemblage.text import with_space

MOST_MISSED = 0.15
"""The share of any kind or set of restraints that models may miss. No more can be outliers."""
MOST_LONG_RANGE_OUTLIERS = 0.5
"""Likewise, of long-range NOEs that can be outliers, since wrong assignments are mostly those."""
NOTABLY_MISSED = 0.01
"""The share from which the headline of a good result mentions them."""
LEAST_INFORMATION = 0.5
"""Restraints per residue that the models meet and random chains do not."""

_FEWEST_MISSED = 5  # Restraints. Fewer may be slips, unless they are much of all the data.
_FEWEST_MENTIONED = 3


class Misses(NamedTuple):
    """How the models miss one data set."""

    data: Measurements
    noun: str
    limit: str
    """Beyond which a restraint is missed."""
    often: Values
    """Per restraint, the share of the models that miss it, or 1 for a probable outlier."""
    worst: float
    unit: str
    robust: bool = False
    """Whether its restraints could be outliers."""


def misses(fit: DatasetFit, outliers: Values | None = None) -> Misses:
    """`outliers` are the restraints' probabilities of being one, or NaN."""
    data, datatype = fit.data, data_type(fit.data.kind)
    noun, limit, missed = datatype.gross_misses(data, fit.calculated, fit.misfit)
    often, robust = missed.mean(axis=1), outliers is not None and bool(np.isfinite(outliers).any())
    if outliers is not None:
        often = np.maximum(often, outliers > 0.5)
    unit = with_space(datatype.unit_of(data))
    return Misses(data, noun, limit, often, fit.misfit.max(), unit, robust)


def _kinds(sets: Sequence[Misses]) -> Iterator[list[Misses]]:
    for noun in dict.fromkeys(each.noun for each in sets):
        yield [each for each in sets if each.noun == noun]


def _sentence(often: Values, what: str, like: Misses) -> str:
    return (
        f"The models miss {often.mean():.1%} of the {len(often):,} {what} by over {like.limit}"
        f"{' or as outliers' * like.robust}"
    )


def misfit_reasons(problem: Problem, sets: Sequence[Misses]) -> list[str]:
    """Name each kind of data, or else each set, of which too much is missed."""
    fewest = min(_FEWEST_MISSED, MOST_MISSED * sum(len(each.often) for each in sets))

    def judged(often: Values, what: str, like: Misses, most: float = MOST_MISSED) -> list[str]:
        failed = often.sum() > max(most * len(often), fewest)
        return [f"{_sentence(often, what, like)}; at most {most:.0%} may be."] if failed else []

    reasons = []
    for kind in _kinds(sets):
        first, often = kind[0], np.concatenate([each.often for each in kind])
        found = judged(often, first.noun, first) or [
            reason
            for each in kind
            for reason in judged(each.often, f"{each.noun} of {each.data.name}", each)
        ]
        if not found and isinstance(first.data, Distances) and first.data.model != "link":
            ranges = np.hstack([DISTANCE.ranges(each.data, problem) for each in kind])  # type: ignore[arg-type]
            distant = ranges >= RANGES.index("long")
            lenient = first.robust or not first.data.has_limits
            most = MOST_LONG_RANGE_OUTLIERS if lenient else MOST_MISSED
            found = judged(often[distant], f"long-range {first.noun}", first, most)
        reasons += found
    advice = (
        "The restraints contradict each other or the molecule as it was built, or the fold was "
        "not found. Check the worst of them, the sequence, and any bonds and cis peptides."
    )
    return [*reasons, advice] if reasons else []


def misfit_remarks(sets: Sequence[Misses]) -> list[str]:
    """Say what a result that fits on the whole still misses."""
    remarks = []
    for kind in _kinds(sets):
        often = np.concatenate([each.often for each in kind])
        if often.sum() > max(NOTABLY_MISSED * len(often), _FEWEST_MENTIONED):
            worst = f"{max(each.worst for each in kind):.1f}{kind[0].unit}"
            remarks.append(f"{_sentence(often, kind[0].noun, kind[0])}, the worst by {worst}.")
    return remarks


def information(posterior: Posterior, sets: Sequence[Misses]) -> Values:
    """Count per residue the restraints that the models meet and random chains do not.

    A restraint is shared between its residues. Distances and dihedrals within one residue say
    nothing of the backbone, and are left out.
    """
    problem, tree = posterior.problem, posterior.tree
    joints = np.random.default_rng(0).uniform(-np.pi, np.pi, (LANES, tree.size))
    omegas, _, cis = peptide_bonds(posterior)
    joints[:, omegas] = np.pi * (cis != 1)
    known = [each for each in sets if data_type(each.data.kind).predicts_random_chains]
    chains = coordinates(tree, joints.astype(np.float32))
    fits = fit_models(replace(problem, datasets=tuple(each.data for each in known)), chains)
    residue_of = point_residues(problem.molecule, problem.sites)
    counts = np.zeros(len(problem.molecule.residues))
    by_chance = {id(each): misses(fit).often for each, fit in zip(known, fits, strict=True) if fit}
    for each in sets:
        items, starts = each.data.points()
        residues, sizes = residue_of[items], np.diff(starts)
        gain = by_chance.get(id(each), 1.0) - each.often
        if not data_type(each.data.kind).informs_within_residue:
            extent = np.maximum.reduceat(residues, starts[:-1])
            gain = gain * (extent > np.minimum.reduceat(residues, starts[:-1]))
        counts += np.bincount(residues, np.repeat(gain / sizes, sizes), len(counts))
    return counts


def prior_reasons(counts: Values, residues: NDArray[np.int32]) -> list[str]:
    """Say so if the data tell too little about these residues, which the result would claim."""
    if (total := counts[residues].sum()) >= LEAST_INFORMATION * len(residues):
        return []
    return [
        "The data hardly constrain the backbone: the restraints that a random chain would miss "
        f"come to {max(total, 0) / len(residues):.2f} per compared residue, and at least "
        f"{LEAST_INFORMATION:g} are needed."
    ]
