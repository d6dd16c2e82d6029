"""`kalman`: a mean structure and its covariance, by the extended Kalman filter."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from biotite.structure.io.pdbx import CIFCategory
from numpy.typing import NDArray
from scipy import linalg

from ensemblage.analysis.ensemble import (
    cif_with_bonds,
    residue_ranges,
    superpose_ensemble,
)
from ensemblage.analysis.fit import fit_models
from ensemblage.analysis.misses import misfit_remarks, misses
from ensemblage.analysis.objections import verdict_keys
from ensemblage.arguments.nmr import KalmanArguments
from ensemblage.arguments.signatures import takes
from ensemblage.calculation.annealed_models import run_jobs
from ensemblage.calculation.annealing_energy import require_within
from ensemblage.calculation.verdict import judge_data
from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.superpose import rmsd, superpose
from ensemblage.formats.model_files import write_cif, write_covariance
from ensemblage.lanes.types import LANES
from ensemblage.model.build import build_posterior
from ensemblage.model.observations import Problem
from ensemblage.model.posterior import Batch, Posterior
from ensemblage.model.term import Values
from ensemblage.molecule.molecule import Molecule
from ensemblage.paper_methods.kalman_filter import Filtered, run_filter
from ensemblage.paper_methods.linearisation import Linearisation, error_rows
from ensemblage.restraints.open_bonds import OpenBonds
from ensemblage.runtime.executor import Executor
from ensemblage.runtime.output import plain
from ensemblage.sampling.annealing import Stop
from ensemblage.sampling.dynamics import Dynamics
from ensemblage.sampling.starts import find_starts
from ensemblage.workflows.folder import result_folder
from ensemblage.workflows.nmr_job import NmrJob

ASSUMPTIONS = (
    "The filter assumes one Gaussian mode. It keeps the fold, rotamers and stereo-assignments of "
    "one annealed start, and holds each σ fixed, so its ellipsoids leave out every other "
    "conformation that fits. `infer` makes none of these assumptions."
)
MOST_JOINTS = 2500
"""About 500 residues. Memory grows with the square of this, and time with its cube."""
MOST_STARTS = 64
LARGEST_DISAGREEMENT = 3.0
"""Between two starts, in predicted spreads. Two draws from one Gaussian lie √2 apart."""
ANOTHER_STRUCTURE = 2.0
"""Å of backbone RMSD. No linearisation reaches so far, however large the predicted spread."""

_SETTLING_ROUNDS = 80  # Of dynamics and a Gibbs step. The second half gives the errors.
_SETTLING_STEPS, _SETTLING_STRIDE = 8, 0.1
_DRAWS = 100  # From which the well-defined residues are found.


class _Pass(NamedTuple):
    """The filter's result from one start."""

    view: Linearisation
    filtered: Filtered
    energy: float
    """−ln(posterior) about the start, on average."""


@dataclass(frozen=True, eq=False)
class KalmanEstimate:
    molecule: Molecule
    mean: Values
    """(atoms, 3), in Å."""
    factor: NDArray[np.float32]
    """(atoms, 3, joints): mean + factor @ z, with z standard normal, is a draw to first order."""
    summary: dict[str, Any]
    """What summary.json holds."""
    domains: list[NDArray[np.int32]]
    """Indices of well-defined residues. The first domain is the one superposed on."""
    problem: Problem

    @property
    def converged(self) -> bool:
        """Whether independent starts settled on much the same mean, which the data support."""
        return bool(self.summary["converged"])

    @property
    def ellipsoids(self) -> NDArray[np.float32]:
        """Each atom's own covariance (atoms, 3, 3), in Å²."""
        return self.factor @ self.factor.mT

    def covariance(self, rows: slice = slice(None)) -> NDArray[np.float32]:
        """Return the (3 × atoms)² covariance, with each atom's x, y and z together."""
        factor = self.factor.reshape(self.mean.size, -1)
        return factor[rows] @ factor.T


@takes(KalmanArguments)
def kalman(arguments: KalmanArguments) -> KalmanEstimate:
    """Filter from several independently annealed starts, and return the best one's Gaussian.

    With `out`, write mean.cif, summary.json and, if `covariance`, covariance.npy.

    Examples
    --------
    >>> estimate = ensemblage.kalman("examples/cyana", seed=1)
    >>> print(estimate.converged, estimate.ellipsoids.shape)
    """
    require_within("the number of starts", arguments.starts, (2, MOST_STARTS))
    settings = {name: getattr(arguments, name) for name in ("prior", "starts", "covariance")}
    with result_folder("kalman", arguments) as folder:
        job = NmrJob(arguments, folder, settings, ("mean.cif",))
        estimate = _estimate(job, arguments)
        if folder.path:
            job.begin_writing()
            _write(estimate, folder.path, arguments.covariance)
        job.complete(estimate.summary)
        folder.finish(estimate.summary, report_on=estimate)
    return estimate


def _estimate(job: NmrJob, arguments: KalmanArguments) -> KalmanEstimate:
    seed, starts, progress = job.seed, arguments.starts, arguments.progress
    if (torsions := len(job.prepared.problem.molecule.torsions)) > MOST_JOINTS:
        raise InputError(
            f"the molecule has {torsions:,} torsions, and the Kalman filter takes at most "
            f"{MOST_JOINTS:,}; use `anneal` or `infer`"
        )
    with Executor(job.threads, build_posterior, job.prepared.problem, arguments.prior) as executor:
        posterior = executor.shared
        found = run_jobs(
            executor,
            _filter_from_scratch,
            starts,
            seed,
            lambda done: progress(f"Annealing and filtering: {done} of {starts} starts"),
        )
        passes = [_Pass(Linearisation(posterior, state), fit, mean) for state, fit, mean in found]
        passes.sort(key=lambda each: (each.filtered.divergence is not None, each.energy))
        rng, open_bonds = np.random.default_rng(seed), job.prepared.open_bonds
        mean, factor, domains, summary = _in_space(passes, open_bonds, rng)
    summary = plain(summary | {"datasets": _parameters(passes[0]), "notes": []})
    return KalmanEstimate(
        posterior.problem.molecule, mean, factor, summary, domains, posterior.problem
    )


def _filter_from_scratch(
    posterior: Posterior, _: int, rng: np.random.Generator, stop: Stop
) -> tuple[NDArray[np.float32], Filtered, float]:
    """Return a `_Pass`, with the state in place of its view, which cannot leave this rank."""
    batch = Batch(posterior)
    batch.workspace.state[:] = find_starts(batch, LANES, rng, stop)
    # The filter must be told the errors. Those of a minimum would be too small, so take them warm.
    dynamics, rows = Dynamics(batch), error_rows(posterior)
    errors, energies = [], []
    for _ in range(_SETTLING_ROUNDS):
        dynamics.run(_SETTLING_STEPS, 1.0, _SETTLING_STRIDE)
        batch.evaluate()
        energies.append(batch.workspace.energy.sum(axis=0) + batch.normalisation())
        batch.resample_nuisance(rng)
        errors.append(batch.workspace.state[rows])
    energy = np.mean(energies[_SETTLING_ROUNDS // 2 :], axis=0)
    best = energy.argmin()
    state = batch.workspace.state[:, best].copy()
    state[rows] = np.mean(errors[_SETTLING_ROUNDS // 2 :], axis=0)[:, best]
    view = Linearisation(posterior, state)
    return state, run_filter(view, view.start, view.reach, stop=stop), float(energy[best])


def _parameters(best: _Pass) -> list[dict[str, dict[str, float]]]:
    """Name the nuisance parameters at the mean. σ is assumed, not estimated, and has no spread."""
    state = best.view.as_state(best.filtered.estimate.mean)
    return [
        {name: {"mean": values[0]} for name, values in report.items()}
        for report in best.view.posterior.report(state[:, None].astype(np.float32))
    ]


def without_rigid_motion(
    mean: Values, factor: NDArray[np.float32], fitted: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """Take from each displacement (atoms, 3, count) what superposing the fitted atoms would."""
    turns = np.cross(np.eye(3), mean[:, None]).mT
    motions = np.concatenate([np.broadcast_to(np.eye(3), turns.shape), turns], axis=2)
    rows = 3 * np.count_nonzero(fitted)
    amounts = linalg.lstsq(motions[fitted].reshape(rows, -1), factor[fitted].reshape(rows, -1))[0]
    return factor - motions.astype(np.float32) @ amounts.astype(np.float32)


def _in_space(
    passes: Sequence[_Pass], open_bonds: OpenBonds, rng: np.random.Generator
) -> tuple[Values, NDArray[np.float32], list[NDArray[np.int32]], dict[str, Any]]:
    """Carry the first pass to Cartesian coordinates, and hold the others against it."""
    view, filtered, _ = passes[0]
    molecule, joints = view.posterior.problem.molecule, view.posterior.tree.size
    mean, derivatives = view.cartesian(filtered.estimate.mean)
    root = linalg.cholesky(filtered.estimate.covariance[:joints, :joints], lower=True)
    factor = derivatives @ root.astype(np.float32)
    normal = rng.standard_normal((joints, _DRAWS), np.float32)
    draws = superpose_ensemble(molecule, mean + np.moveaxis(factor @ normal, 2, 0))
    missed = [misses(each) for each in fit_models(view.posterior.problem, mean[None]) if each]
    residues = np.concatenate(draws.domains or [molecule.residue_of[molecule.trace_atoms]])
    reasons, draws, unfounded = judge_data(view.posterior, draws, residues, missed, open_bonds)
    fitted = draws.fitted
    mean -= mean[fitted].mean(axis=0)
    factor = without_rigid_motion(mean, factor, fitted)
    variances = np.square(factor).sum(axis=(1, 2), dtype=float)
    spread = np.sqrt(variances[fitted].mean())
    means = np.array([each.view.cartesian(each.filtered.estimate.mean)[0] for each in passes])
    distances = rmsd(superpose(means, mean, subset=fitted), mean, subset=fitted)
    disagreement = np.median(distances[1:])
    problems = [f"The filter diverged: {filtered.divergence}."] if filtered.divergence else []
    if disagreement > min(LARGEST_DISAGREEMENT * spread, ANOTHER_STRUCTURE):
        problems.append(
            f"Independent starts end {disagreement:.2f} Å apart, and the covariance gives a "
            f"spread of {spread:.2f} Å. One Gaussian does not describe these data, or the fold "
            "was not found."
        )
    heavy = np.isin(molecule.residue_of, molecule.residue_of[fitted])
    heavy &= np.array(molecule.elements) != "H"
    settled = f"The filter settled, on much the same mean from {len(passes)} independent starts."
    passed = " ".join([settled, *unfounded, *misfit_remarks(missed)])
    figures = verdict_keys({"not converged": problems, **reasons}, passed)
    figures |= {
        "diverged": filtered.divergence is not None,
        "problems": figures["reasons"],
        "assumptions": ASSUMPTIONS,
        "well_defined": [residue_ranges(molecule, domain) for domain in draws.domains],
        "backbone_rmsd_to_mean": spread,
        "heavy_atom_rmsd_to_mean": np.sqrt(variances[heavy].mean()),
        "backbone_rmsd_between_starts": disagreement,
        "alpha_carbon_spread": {
            molecule.residues[molecule.residue_of[atom]].label: np.sqrt(variances[atom]).round(3)
            for atom in molecule.trace_atoms
        },
        "starts": [
            {
                "energy": each.energy,
                "backbone_rmsd_to_first": distance,
                "divergence": each.filtered.divergence,
                "chi_squared_per_measurement": each.filtered.misfit,
                "shifts": each.filtered.shifts.round(3),
            }
            for each, distance in zip(passes, distances, strict=True)
        ],
    }
    return mean, factor, draws.domains, figures


def _write(estimate: KalmanEstimate, folder: Path, covariance: bool) -> None:
    ellipsoids = estimate.ellipsoids.astype(float)
    spread = np.sqrt(np.trace(ellipsoids, axis1=1, axis2=2))
    file = cif_with_bonds(estimate.molecule, estimate.mean[None], spread, "mean")
    sites = file.block["atom_site"]
    columns = {name: sites[name] for name in ("id", "type_symbol")}
    for i, j in ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)):
        columns[f"U[{i + 1}][{j + 1}]"] = np.char.mod("%.5f", ellipsoids[:, i, j])
    file.block["atom_site_anisotrop"] = CIFCategory(columns)
    write_cif(folder / "mean.cif", file)
    write_covariance(folder, estimate.mean.size, estimate.covariance if covariance else None)
