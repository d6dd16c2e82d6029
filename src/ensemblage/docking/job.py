"""From files and options to the posterior of a docking, and the criterion of a good model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ensemblage.docking.chains import Chain, make_beads, read_chains
from ensemblage.docking.crosslinks import (
    ResolvedCrosslink,
    conflicts,
    find_links,
    listing,
    require_connected,
)
from ensemblage.docking.linker_chemistry import renumbered, usual_distance
from ensemblage.docking.options import DockOptions
from ensemblage.exceptions import InputError
from ensemblage.formats.crosslinks import read_crosslinks
from ensemblage.formats.ensembles.ensemble import Beads
from ensemblage.model.complexes import Complex, RigidBodies
from ensemblage.model.crosslinks import CrosslinkLikelihood, Crosslinks, Linker
from ensemblage.sampling.rigid_moves import GoodModelCriterion

SATISFIED = 0.9  # Viswanath's
# These give Viswanath's 8 Å and 0.05/Å for contacts, and for DSS about PMI's 21 Å and 0.02/Å.
LENGTH_SHARE = 2 / 3
SLOPE_TIMES_LENGTH = 0.4


@dataclass(frozen=True)
class DockingJob:
    options: DockOptions
    """With every default filled in."""
    chains: list[Chain]
    beads: Beads
    """They are the first points of the posterior's bodies."""
    links: list[ResolvedCrosslink]
    posterior: Complex
    criterion: GoodModelCriterion
    notes: list[str]

    @property
    def moving(self) -> NDArray[np.bool_]:
        """Which beads are not the first body's."""
        return self.posterior.bodies.body_of[: len(self.beads)] > 0


def _criterion(
    links: Sequence[ResolvedCrosslink],
    distance: float,
    share: float,
    score: float | None,
    notes: list[str],
) -> GoodModelCriterion:
    """Count only the links whose satisfaction depends on the pose."""
    open_to_pose = [link.fixed_distance >= distance for link in links]
    counted = [i for i, link in enumerate(links) if open_to_pose[i] and link.between_bodies]
    if others := len(links) - len(counted):
        notes.append(
            f"{others} of the {len(links)} links lie within one body, or can; they inform σ and ψ "
            "but do not decide which models are good."
        )
    if broken := [k for i, k in enumerate(links) if open_to_pose[i] and not k.between_bodies]:
        notes.append(f"No pose can satisfy these links within one body: {listing(broken)}.")
    needed = math.ceil(round(share * len(counted), 6))
    if found := conflicts([links[i] for i in counted], distance):
        reason = f"Some links cannot both be under {distance:g} Å: {listing(found)}."
        if (most := len(counted) - len(found)) < needed:
            raise InputError(
                f"no pose can satisfy more than {most} of the {len(counted)} links between bodies, "
                f"and a good model needs {needed}. {reason} Check them and --max-distance, or "
                f"allow for false links with --satisfied {most * 100 // len(counted) / 100:g}."
            )
        notes.append(reason)
    ceiling = math.inf if score is None else float(score)
    return GoodModelCriterion(np.array(counted, np.int32), needed, distance, ceiling)


def _radius(bodies: RigidBodies, distance: float) -> float:
    """Return how far a centre can be from the first, with all bodies in a row of tight links."""
    spans = np.linalg.norm(bodies.offsets, axis=1)
    sizes = np.array([spans[bodies.body_of == body].max() for body in range(bodies.count)])
    return float(np.ceil(sizes[0] + 2 * sizes[1:].sum() - sizes[1:].min() + distance * len(sizes)))


def build_complex(bodies: RigidBodies, data: Crosslinks, options: DockOptions) -> Complex:
    """Build the posterior, from options that have every default filled in."""
    assert options.length and options.slope is not None and options.radius
    linker = Linker(options.length, options.slope)
    likelihood = CrosslinkLikelihood(data, linker, options.sigma, options.psi)
    return Complex(bodies, likelihood, options.stiffness, options.radius)


def prepare(paths: Sequence[Path], crosslinks: Path, options: DockOptions) -> DockingJob:
    """Read and check everything."""
    table = read_crosslinks(crosslinks)
    notes = list(table.notes)
    chains = read_chains(paths, options.protein, notes)
    table = renumbered(table, chains, options.offset, notes)
    links = find_links(table, chains, notes, skip_missing=options.skip_missing)
    distance = float(options.max_distance or usual_distance(links, chains, notes))
    share = options.satisfied
    share = (SATISFIED if options.max_score is None else 0.0) if share is None else share
    criterion = _criterion(links, distance, share, options.max_score, notes)
    require_connected([links[i] for i in criterion.links], chains, table)

    # Links end at their own residues, however coarse the beads.
    beads, points, body_of = make_beads(chains, options.resolution)
    ends = [end for link in links for pair in link.pairs for end in pair]
    point_of = {end: len(beads) + i for i, end in enumerate(dict.fromkeys(ends))}
    bodies = RigidBodies(
        np.vstack([points, *(end.point for end in point_of)]),
        np.pad(beads.radii, (0, len(point_of))),
        np.append(body_of, [end.chain.body for end in point_of]).astype(np.int32),
    )
    data = Crosslinks(
        crosslinks.name,
        tuple(map(str, links)),
        np.ones(len(links)),
        pairs=np.array([point_of[end] for end in ends], np.int32).reshape(-1, 2),
        starts=np.cumsum([0, *(len(link.pairs) for link in links)], dtype=np.int32),
    )
    length = options.length or LENGTH_SHARE * distance
    slope = SLOPE_TIMES_LENGTH / length if options.slope is None else options.slope
    radius = options.radius or _radius(bodies, distance)
    options = replace(
        options, max_distance=distance, satisfied=share, length=length, slope=slope, radius=radius
    )
    return DockingJob(
        options, chains, beads, links, build_complex(bodies, data, options), criterion, notes
    )
