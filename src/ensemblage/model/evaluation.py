"""The tempered energy of a batch of replicas and its gradient, from all the terms."""

import math
from typing import NamedTuple

from ensemblage.lanes.calls import Addresses, invoke, opened
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import LANES, Lanes
from ensemblage.lanes.vector import Indices, Rows, Sums, load, store
from ensemblage.model.sites import Sites, pass_gradient_to_atoms, place_sites
from ensemblage.model.workspace import PRIOR_KINDS, WITH_GRADIENT, Scene
from ensemblage.molecule.kinematics import place, pull_back
from ensemblage.molecule.tree import Tree


class System(NamedTuple):
    tree: Tree
    sites: Sites
    spans: Indices
    """Per scope, the first joint to place and the one after the last."""
    priors: Addresses
    likelihoods: Addresses
    wrenches: Rows
    factors: Rows


@inline
def prior_and_misfit(energy: Sums, lane: int) -> tuple[float, float]:
    prior = misfit = 0.0
    for kind in range(PRIOR_KINDS):
        prior += energy[kind, lane]
    for kind in range(PRIOR_KINDS, len(energy)):
        misfit += energy[kind, lane]
    return prior, misfit


@inline
def temper(prior: float, misfit: float, tempering: Sums, column: int) -> tuple[float, float]:
    """Return the tempered energy, and its derivative by the energy of the prior.

    The likelihood is raised to λ. The prior's energy E becomes βq/(q − 1) · ln(1 + (q − 1)E),
    Tsallis' transform, which is βE at q = 1.
    """
    exponent, beta, q = tempering[0, column], tempering[1, column], tempering[2, column]
    if q == 1:
        return exponent * misfit + beta * prior, beta
    flattened = q / (q - 1) * math.log1p((q - 1) * prior)
    return exponent * misfit + beta * flattened, beta * q / (1 + (q - 1) * prior)


@inline
def tempered_energy(scene: Scene, lane: int) -> float:
    prior, misfit = prior_and_misfit(scene.energy, lane)
    return temper(prior, misfit, scene.tempering, lane)[0]


@inline
def _scale(array: Rows, factor: Lanes) -> None:
    for row in range(array.size // LANES):
        store(array, row, load(array, row) * factor)


@inline
def _clear(array: Rows) -> None:
    for row in range(array.size // LANES):
        store(array, row, 0.0)


@inline
def _add_terms(terms: Addresses, scene: Scene, scope: int) -> None:
    for term in range(len(terms)):
        invoke(terms[term, 0], terms[term, 1], scene, scope)


@kernel
def evaluate(system: System, scene: Scene, scope: int) -> None:
    """Bring the pose up to date with the state, and set the energy that `scope` asks for."""
    system = opened(system)
    place(system.tree, scene.state, scene.pose, system.spans[scope, 0], system.spans[scope, 1])
    place_sites(system.sites, scene, scope)
    for kind in range(len(scene.energy)):
        for lane in range(LANES):
            scene.energy[kind, lane] = 0
    if scope != WITH_GRADIENT:
        _add_terms(system.priors, scene, scope)
        _add_terms(system.likelihoods, scene, scope)
        return
    _clear(scene.by_position)
    _clear(scene.by_joint)
    _add_terms(system.priors, scene, scope)
    # Terms know nothing of tempering: the prior's gradient is scaled relative to the likelihood's.
    alike = True
    for lane in range(LANES):
        prior, _ = prior_and_misfit(scene.energy, lane)
        exponent = scene.tempering[0, lane]
        system.factors[0, lane] = temper(prior, 0.0, scene.tempering, lane)[1] / exponent
        system.factors[1, lane] = exponent
        alike &= system.factors[0, lane] == 1
    if not alike:
        _scale(scene.by_position, load(system.factors, 0))
        _scale(scene.by_joint, load(system.factors, 0))
    _add_terms(system.likelihoods, scene, scope)
    pass_gradient_to_atoms(system.sites, scene)
    pull_back(system.tree, scene.pose, scene.by_position, system.wrenches, scene.by_joint)
    _scale(scene.by_joint, load(system.factors, 1))
