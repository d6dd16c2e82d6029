"""The one posterior that every method samples, minimises or evaluates (Nilges 2008, Eq. 11)."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from ensemblage.lanes.calls import Call, addresses, invoke
from ensemblage.lanes.jit import kernel
from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import LaneArray32, rows
from ensemblage.model.evaluation import EnergyTerms, evaluate
from ensemblage.model.moves import find_moves
from ensemblage.model.observations import Problem
from ensemblage.model.sites import Sites
from ensemblage.model.term import Likelihood, Prior, Values
from ensemblage.model.workspace import ENERGY_ONLY, KINDS, WITH_GRADIENT, Workspace, as_ragged
from ensemblage.molecule.kinematics import coordinates, new_pose
from ensemblage.molecule.tree import Tree
from ensemblage.text import listed

EnergyCall = tuple[int, int]
"""What samplers call with `invoke(*energy, workspace, scope)`."""


class Posterior:
    """Priors and likelihoods over a tree. It never changes; a `Batch` holds what does."""

    def __init__(
        self,
        problem: Problem,
        tree: Tree,
        priors: Sequence[Prior],
        likelihoods: Sequence[Likelihood],
        *,
        gradient: bool = True,
    ) -> None:
        """Only a posterior that is for Monte Carlo moves alone may do without its `gradient`."""
        self.problem, self.tree = problem, tree
        self.priors, self.likelihoods = priors, likelihoods
        if gradient:
            self.require_gradient()
        self.pairings = sorted({site.pairing for site in problem.sites} - {-1})
        """The prochiral pairs whose swaps follow the joints in the state."""
        row_of = {pairing: tree.size + index for index, pairing in enumerate(self.pairings)}
        switches = np.array([row_of.get(site.pairing, -1) for site in problem.sites], np.int32)
        self.moves, self.reach, self.spans = find_moves(problem, tree, switches)
        self.atom_count = len(problem.molecule.atom_names)
        self.sites = Sites(
            self.reach.by_points(as_ragged([self.atom_count + i] for i in range(len(switches)))),
            self.atom_count,
            as_ragged(site.atoms for site in problem.sites),
            as_ragged(site.swapped for site in problem.sites),
            switches,
        )
        sizes = [len(likelihood.initial) for likelihood in likelihoods]
        edges = list(accumulate(sizes, initial=tree.size + len(self.pairings)))
        self.parameter_rows = [slice(*edge) for edge in pairwise(edges)]
        self.size = edges[-1]

    def require_gradient(self) -> None:
        """Kernels cannot raise, and dynamics would be blind to a term that adds no gradient."""
        terms: list[Prior | Likelihood] = [*self.priors, *self.likelihoods]
        if lacking := [type(term).__name__ for term in terms if not term.has_gradient]:
            raise NotImplementedError(f"a gradient is needed, and is lacking in {listed(lacking)}")

    def report(self, states: LaneArray32) -> list[dict[str, Values]]:
        """Name the nuisance parameters of states (size, count), per data set of the problem."""
        found = {
            id(data): parameters
            for likelihood, span in zip(self.likelihoods, self.parameter_rows, strict=True)
            for data, parameters in zip(
                likelihood.datasets, likelihood.report(states[span]), strict=True
            )
        }
        return [found[id(data)] for data in self.problem.datasets]


@kernel
def _call(energy: EnergyCall, workspace: Workspace, scope: int) -> None:
    invoke(energy[0], energy[1], workspace, scope)


class Batch:
    """LANES replicas of a posterior. One thread at a time may use it."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior
        tree, points = posterior.tree, posterior.atom_count + len(posterior.problem.sites)
        self.workspace = workspace = Workspace(
            state=rows(posterior.size),
            pose=new_pose(tree, points),
            position_gradient=rows(points, 3),
            joint_gradient=rows(tree.size),
            energy=rows(KINDS, dtype=np.float64),
            strength=np.ones(KINDS, np.float32),
            tempering=np.ones((3, LANES)),
        )
        self.nuisance = [
            (likelihood, workspace.state[span], rows(sum(map(len, likelihood.datasets))))
            for likelihood, span in zip(
                posterior.likelihoods, posterior.parameter_rows, strict=True
            )
        ]
        """Each likelihood, with its parameters and its predictions."""
        self.reset_nuisance()
        prior_terms = [prior.term(posterior.reach) for prior in posterior.priors]
        data_terms = [each.term(posterior.reach, *arrays) for each, *arrays in self.nuisance]
        self._priors = [Call(*term, workspace, 0) for term in prior_terms]
        self._likelihoods = [Call(*term, workspace, 0) for term in data_terms]
        system = EnergyTerms(
            tree,
            posterior.sites,
            posterior.spans,
            addresses(self._priors),
            addresses(self._likelihoods),
            wrenches=rows(tree.size + 1, 2, 3),
            factors=rows(2),
        )
        self._system = Call(evaluate, system, workspace, 0)
        self.energy: EnergyCall = self._system.addresses

    def reset_nuisance(self) -> None:
        for likelihood, parameters, _ in self.nuisance:
            parameters[:] = likelihood.initial[:, None]

    def evaluate(self, scope: int = ENERGY_ONLY) -> None:
        if scope == WITH_GRADIENT:
            self.posterior.require_gradient()
        _call(self.energy, self.workspace, scope)

    def normalisation(self) -> Values:
        """Return what completes the workspace's misfit to −ln(likelihood)."""
        parts = (each.normalisation(parameters) for each, parameters, _ in self.nuisance)
        return sum(parts, np.zeros(LANES))

    def resample_nuisance(self, rng: np.random.Generator) -> None:
        """Take a Gibbs step. The batch must be evaluated, and its energy is stale afterwards."""
        for likelihood, parameters, predicted in self.nuisance:
            likelihood.resample(parameters, predicted, self.workspace.tempering[0], rng)

    def coordinates(
        self, states: LaneArray32, atoms: NDArray[np.intp] | None = None
    ) -> LaneArray32:
        """Return (count, atoms, 3) for states (size, count)."""
        return coordinates(self.posterior.tree, states.T, atoms)
