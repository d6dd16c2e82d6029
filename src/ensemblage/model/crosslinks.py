"""The likelihood of chemical cross-links, in the form that IMP gives it.

Each linked residue lies anywhere in a ball of radius σ about its modelled place, and the linker
spans a ball of diameter `length`. With f the share of the first ball that the second can reach, a
link at the distance d is seen with the chance [ψ + (1 − 2ψ)f²]·exp(−slope·d), where ψ is the rate
of false links. An ambiguous link is seen if any of its pairs is.

Only Monte Carlo moves use this term, so it gives no gradient.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.functions import exp, log, maximum, minimum
from ensemblage.lanes.geometry import length
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import Lanes
from ensemblage.lanes.vector import (
    Indices,
    LaneArray32,
    absolute,
    accumulate,
    broadcast,
    load,
    load_triple,
    store,
)
from ensemblage.model.observations import Measurements
from ensemblage.model.term import Likelihood, Term, Values
from ensemblage.model.workspace import DISTANCES, MoveFootprint, RaggedIndices, Workspace, members

SIGMA_RANGE = (1.0, 30.0)
"""Å. No Cα of a rigid model is surer than the first; no linker is longer than the second."""
PSI_RANGE = (0.01, 0.25)
"""IMP allows 0.49, where links say nothing. Unseen links do not count against a high rate, so a
well-mixed sampler then puts it near that bound even if ten links of eleven are true."""
FAR = 1e9  # Å

_FIRST_GUESS = (2.0, 0.1)
_LEAST_SEPARATION = 1e-3  # Å; equal balls on one centre would otherwise give 0/0.


@dataclass(frozen=True, eq=False)
class Crosslinks(Measurements):
    """Link i joins one of the `pairs[starts[i]:starts[i + 1]]` of points."""

    kind: ClassVar[str] = "crosslink"
    pairs: Indices
    starts: Indices


class Linker(NamedTuple):
    length: float
    """Å: up to here a link is as likely as can be."""
    slope: float
    """Per Å: draws distant bodies together."""


class _Table(NamedTuple):
    scopes: RaggedIndices
    pairs: Indices
    starts: Indices
    linker: Linker
    parameters: LaneArray32
    predicted: LaneArray32


@inline
def chance(distance: Lanes, sigma: Lanes, psi: Lanes, linker: Linker) -> Lanes:
    """Return the chance of seeing a link between one pair. It never rises with the distance."""
    both, gap = sigma + 0.5 * linker.length, absolute(sigma - 0.5 * linker.length)
    apart = minimum(maximum(distance - both, maximum(gap, _LEAST_SEPARATION)), both)
    # The lens that two balls share, over the volume of the first.
    lens = (both - apart) * (both - apart) * (apart * (apart + 2.0 * both) - 3.0 * gap * gap)
    share = lens / (16.0 * apart * sigma * sigma * sigma)
    return (psi + (1.0 - 2.0 * psi) * share * share) * exp(-linker.slope * distance)


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    positions = workspace.pose.positions
    sigma, psi = load(table.parameters, 0), load(table.parameters, 1)
    for link in members(table.scopes, scope):
        seen, nearest = broadcast(0.0), broadcast(FAR)
        for pair in range(table.starts[link], table.starts[link + 1]):
            first, second = table.pairs[pair, 0], table.pairs[pair, 1]
            distance = length(load_triple(positions, first) - load_triple(positions, second))
            seen += (1.0 - seen) * chance(distance, sigma, psi, table.linker)
            nearest = minimum(nearest, distance)
        store(table.predicted, link, nearest)
        accumulate(workspace.energy, DISTANCES, -log(seen))


class CrosslinkLikelihood(Likelihood):
    """The parameters are σ and ψ; None infers one. `predicted` holds each link's least distance."""

    has_gradient = False

    def __init__(
        self, data: Crosslinks, linker: Linker, sigma: float | None, psi: float | None
    ) -> None:
        self.datasets, self.data = (data,), data
        self.linker = Linker(*map(float, linker))
        given = zip((sigma, psi), (SIGMA_RANGE, PSI_RANGE), strict=True)
        self.ranges = np.array([within if x is None else (x, x) for x, within in given], np.float32)
        """Of each parameter, whose prior within them is Jeffreys': flat in its logarithm."""
        self.initial = np.clip(_FIRST_GUESS, *self.ranges.T)

    def term(self, reach: MoveFootprint, parameters: LaneArray32, predicted: LaneArray32) -> Term:
        pairs, starts = self.data.pairs.astype(np.int32), self.data.starts.astype(np.int32)
        scopes = reach.by_points(RaggedIndices(pairs.ravel(), 2 * starts))
        return Term(_evaluate, _Table(scopes, pairs, starts, self.linker, parameters, predicted))

    def normalisation(self, parameters: LaneArray32) -> Values:
        return np.zeros(parameters.shape[1])

    def resample(
        self,
        parameters: LaneArray32,
        predicted: LaneArray32,
        exponent: Values,
        rng: np.random.Generator,
    ) -> None:
        """Leave σ and ψ: with no conditional to draw from, they walk along with the bodies."""

    def report(self, parameters: LaneArray32) -> list[dict[str, Values]]:
        return [{"sigma": parameters[0].astype(float), "psi": parameters[1].astype(float)}]
