"""What the draws say of the links, of σ and ψ, and of the good models' place in the posterior."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ensemblage.docking.crosslinks import ResolvedCrosslink, listing
from ensemblage.docking.job import DockingJob
from ensemblage.exhaustiveness.clusters import Cluster
from ensemblage.exhaustiveness.distances import batches, evenly_spaced
from ensemblage.lanes.vector import LaneArray32
from ensemblage.model.complexes import JOINTS
from ensemblage.model.term import Values
from ensemblage.sampling.docking import TierDraws

INTERVAL = 0.95
SMALL_SHARE = 0.01  # of the posterior; good models rarer than this are not what the data suggest
_MOST_DRAWS = 4000  # of the posterior, whose links are measured
_AT_THE_WALL = 0.98  # of the radius


def distances(job: DockingJob, states: LaneArray32) -> LaneArray32:
    """Return (models, links)."""
    parts = batches(len(states), 2 * len(job.posterior.links.data.pairs))
    return np.vstack([job.posterior.distances(states[part]) for part in parts])


def pooled(draws: Sequence[Sequence[TierDraws]], tier: int = 0) -> LaneArray32:
    """Join a tier's states from all runs. Those of the first are draws from the posterior."""
    return np.vstack([np.vstack(list(tiers[tier].states)) for tiers in draws])


def satisfied_links(job: DockingJob, states: LaneArray32) -> np.ndarray:
    """Return, for a bounded number of the states, which of the links that count they satisfy."""
    some = states[evenly_spaced(len(states), _MOST_DRAWS)]
    return distances(job, some)[:, job.criterion.links] < job.criterion.max_distance


def _spread(values: Values | LaneArray32) -> dict[str, Any]:
    values = values.astype(float)
    interval = np.quantile(values, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2])
    return {"mean": values.mean(), "sd": values.std(), "interval": interval}


def parameters(job: DockingJob, posterior: LaneArray32, good: LaneArray32) -> dict[str, Any]:
    """Describe σ and ψ over the whole posterior, since choosing good models lowers ψ."""
    found = {}
    for column, name in ((-2, "sigma"), (-1, "psi")):
        if (fixed := getattr(job.options, name)) is None:
            spreads = _spread(posterior[:, column]), _spread(good[:, column])
        else:
            spreads = (_spread(np.array([fixed])),) * 2
        found[name] = spreads[0] | {"inferred": fixed is None, "in_good_models": spreads[1]}
    return found


def _number(residue: int, insertion: str) -> int | str:
    return f"{residue}{insertion}" if insertion else int(residue)


def _link_row(link: ResolvedCrosslink) -> dict[str, Any]:
    (first, second), *_ = link.record.pairs
    return {
        "protein1": first.protein,
        "residue1": _number(first.residue, first.insertion),
        "protein2": second.protein,
        "residue2": _number(second.residue, second.insertion),
        "label": str(link.record),
        "line": link.record.line,
        "pairs": molecule_pairs(link),
    }


def molecule_pairs(link: ResolvedCrosslink) -> list[list[str | int]]:
    """List a link's alternatives as component.copy and residue number, twice."""
    return [
        [
            value
            for c, at in pair
            for value in (f"{c.component}.{c.copy}", _number(c.numbers[at], c.insertions[at]))
        ]
        for pair in link.pairs
    ]


def crosslinks(
    job: DockingJob, good: LaneArray32, clusters: Sequence[Cluster]
) -> list[dict[str, Any]]:
    """Measure each link in the good models, which are in the order of the assessment."""
    apart, counted = distances(job, good), set(job.criterion.links.tolist())
    satisfied = apart < job.criterion.max_distance
    by_cluster = [satisfied[cluster.members].mean(axis=0) for cluster in clusters]
    return [
        _link_row(link)
        | {
            "counts": index in counted,
            "satisfied": satisfied[:, index].mean(),
            "satisfied_by_cluster": [shares[index] for shares in by_cluster],
            "distance": _spread(apart[:, index]) | {"least": apart[:, index].min()},
        }
        for index, link in enumerate(job.links)
    ]


def good_share(draws: Sequence[Sequence[TierDraws]]) -> float:
    """Return the posterior probability of a good model, as a product over the tiers."""
    shares = [
        np.concatenate([each.eligible[each.inside] for each in tier])
        for tier in zip(*draws, strict=True)
    ]
    return float(np.prod([each.sum() / max(len(each), 1) for each in shares[:-1]]))


def rarity(job: DockingJob, draws: Sequence[Sequence[TierDraws]]) -> str:
    """Warn, if need be, that the criterion and not the likelihood made the result."""
    if (share := good_share(draws)) >= SMALL_SHARE:
        return ""
    typical = int(np.median(satisfied_links(job, pooled(draws)).sum(axis=1)))
    amount = f"only {100 * share:.1g}%" if share else "too little to measure"
    return (
        f"Good models hold {amount} of the posterior, whose usual model satisfies {typical} of the "
        f"{len(job.criterion.links)} links, so the result stands only if the criterion is right."
    )


def notes(job: DockingJob, good: LaneArray32, rows: Sequence[dict[str, Any]]) -> list[str]:
    found, radius = [], job.posterior.radius
    places = good[:, : job.posterior.tree.size].reshape(len(good), -1, JOINTS)[..., :3]
    if (np.linalg.norm(places, axis=2) > _AT_THE_WALL * radius).any():
        found.append(f"Good models reach the wall at {radius:g} Å, so --radius shapes the result.")
    if rare := [
        f"{link} (met by {row['satisfied']:.0%})"
        for link, row in zip(job.links, rows, strict=True)
        if row["counts"] and row["satisfied"] < 0.5
    ]:
        found.append(f"Most good models violate these links: {listing(rare)}.")
    return found
