"""The tempered energy of a batch of replicas and its gradient, from all the terms."""

import math
from typing import NamedTuple

from ensemblage.lanes.calls import Addresses, dereference, invoke
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import LANES, Lanes
from ensemblage.lanes.vector import Indices, LaneArray32, LaneArray64, load, store
from ensemblage.model.sites import Sites, pass_gradient_to_atoms, place_sites
from ensemblage.model.workspace import PRIOR_KINDS, WITH_GRADIENT, Workspace
from ensemblage.molecule.kinematics import place, pull_back
from ensemblage.molecule.tree import Tree


class EnergyTerms(NamedTuple):
    tree: Tree
    sites: Sites
    spans: Indices
    """Per scope, the first joint to place and the one after the last."""
    priors: Addresses
    likelihoods: Addresses
    wrenches: LaneArray32
    factors: LaneArray32


@inline
def prior_and_misfit(energy: LaneArray64, lane: int) -> tuple[float, float]:
    prior = misfit = 0.0
    for kind in range(PRIOR_KINDS):
        prior += energy[kind, lane]
    for kind in range(PRIOR_KINDS, len(energy)):
        misfit += energy[kind, lane]
    return prior, misfit


@inline
def temper(prior: float, misfit: float, tempering: LaneArray64, column: int) -> tuple[float, float]:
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
def tempered_energy(workspace: Workspace, lane: int) -> float:
    prior, misfit = prior_and_misfit(workspace.energy, lane)
    return temper(prior, misfit, workspace.tempering, lane)[0]


@inline
def _scale(array: LaneArray32, factor: Lanes) -> None:
    for row in range(array.size // LANES):
        store(array, row, load(array, row) * factor)


@inline
def _clear(array: LaneArray32) -> None:
    for row in range(array.size // LANES):
        store(array, row, 0.0)


@inline
def _add_terms(terms: Addresses, workspace: Workspace, scope: int) -> None:
    for term in range(len(terms)):
        invoke(terms[term, 0], terms[term, 1], workspace, scope)


@kernel
def evaluate(system: EnergyTerms, workspace: Workspace, scope: int) -> None:
    """Bring the pose up to date with the state, and set the energy that `scope` asks for."""
    system = dereference(system)
    place(
        system.tree, workspace.state, workspace.pose, system.spans[scope, 0], system.spans[scope, 1]
    )
    place_sites(system.sites, workspace, scope)
    for kind in range(len(workspace.energy)):
        for lane in range(LANES):
            workspace.energy[kind, lane] = 0
    if scope != WITH_GRADIENT:
        _add_terms(system.priors, workspace, scope)
        _add_terms(system.likelihoods, workspace, scope)
        return
    _clear(workspace.position_gradient)
    _clear(workspace.joint_gradient)
    _add_terms(system.priors, workspace, scope)
    # Terms know nothing of tempering: the prior's gradient is scaled relative to the likelihood's.
    alike = True
    for lane in range(LANES):
        prior, _ = prior_and_misfit(workspace.energy, lane)
        exponent = workspace.tempering[0, lane]
        system.factors[0, lane] = temper(prior, 0.0, workspace.tempering, lane)[1] / exponent
        system.factors[1, lane] = exponent
        alike &= system.factors[0, lane] == 1
    if not alike:
        _scale(workspace.position_gradient, load(system.factors, 0))
        _scale(workspace.joint_gradient, load(system.factors, 0))
    _add_terms(system.likelihoods, workspace, scope)
    pass_gradient_to_atoms(system.sites, workspace)
    pull_back(
        system.tree,
        workspace.pose,
        workspace.position_gradient,
        system.wrenches,
        workspace.joint_gradient,
    )
    _scale(workspace.joint_gradient, load(system.factors, 1))
