"""From a problem to its posterior: the priors to use, and the likelihoods of its data."""

import numpy as np

from ensemblage.datatypes.registry import data_type
from ensemblage.model.bodies import FreeBodies
from ensemblage.model.choices import ErrorsName, PriorName
from ensemblage.model.contacts import find_contacts
from ensemblage.model.hydrogen_bonds import HydrogenBonds
from ensemblage.model.observations import Measurements, Problem
from ensemblage.model.outliers import allow_outliers
from ensemblage.model.packing import Packing
from ensemblage.model.planarity import planarity_priors
from ensemblage.model.posterior import Posterior
from ensemblage.model.repulsion import Repulsion
from ensemblage.model.residue_priors import torsion_priors
from ensemblage.model.sequence_separation import restrained_residues
from ensemblage.model.springs import Springs
from ensemblage.model.symmetry import symmetry_priors
from ensemblage.model.term import Likelihood, Prior
from ensemblage.model.workspace import GEOMETRY
from ensemblage.molecule.tree import build_tree


def build_likelihoods(problem: Problem, errors: ErrorsName = "plain") -> list[Likelihood]:
    """NOEs stay plain whatever the `errors`, so that a potential can take their place."""
    by_kind: dict[str, list[Measurements]] = {}
    for data in problem.datasets:
        by_kind.setdefault(data.kind, []).append(data)
    return [
        likelihood
        for kind, datasets in by_kind.items()
        for likelihood in data_type(kind).likelihoods(
            datasets, problem.molecule, errors == "robust"
        )
    ]


def build_posterior(
    problem: Problem, prior: PriorName = "statistical", errors: ErrorsName = "plain"
) -> Posterior:
    molecule = problem.molecule
    # Alignment tensors hold the rest of the molecule still, so the root must be free to wobble.
    tree = build_tree(
        molecule, swivel=any(data_type(data.kind).orients for data in problem.datasets)
    )
    priors: list[Prior] = [Repulsion(find_contacts(molecule))]
    priors += torsion_priors(molecule, tree, statistical=prior == "statistical")
    if prior == "statistical":
        held = restrained_residues(problem)
        priors += [HydrogenBonds(molecule, held), Packing(molecule, held)]
    if molecule.closures:
        table = np.array(molecule.closures)
        priors.append(Springs(GEOMETRY, table[:, [0, 1, 0, 0]], table[:, 2], table[:, 3]))
    priors += planarity_priors(molecule) + symmetry_priors(problem)
    if len(tree.joints_of_bodies()):
        priors.append(FreeBodies(tree))
    likelihoods = build_likelihoods(problem, errors)
    if errors == "robust":
        likelihoods = [allow_outliers(likelihood) for likelihood in likelihoods]
    return Posterior(problem, tree, priors, likelihoods)
