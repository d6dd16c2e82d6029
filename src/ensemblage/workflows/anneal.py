"""`anneal`: repeated simulated annealing, with weights that the data set themselves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ensemblage.analysis.deposited_restraints import fit_deposited
from ensemblage.analysis.ensemble import Ensemble, superpose_ensemble
from ensemblage.analysis.fit import add_sites
from ensemblage.analysis.goodness import fitted_restraints, outlier_summary
from ensemblage.analysis.misses import misses
from ensemblage.analysis.violations import summarise_fits
from ensemblage.arguments.nmr import AnnealArguments
from ensemblage.arguments.shared import silent
from ensemblage.arguments.signatures import takes
from ensemblage.calculation import annealing_summary, limits
from ensemblage.calculation.agreement import in_words, judge_agreement
from ensemblage.calculation.annealed_models import AnnealedModels, anneal_batch, joined, run_jobs
from ensemblage.calculation.annealing_energy import (
    EFFORT_RANGE,
    AnnealingEnergy,
    choose_energy,
    require_within,
)
from ensemblage.calculation.verdict import judge_result, over_domains
from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.lanes.types import LANES
from ensemblage.model.build import build_posterior
from ensemblage.model.choices import ErrorsName, PriorName
from ensemblage.model.observations import Problem
from ensemblage.model.posterior import Posterior
from ensemblage.molecule.kinematics import coordinates
from ensemblage.restraints.open_bonds import ALL_SETTLED, OpenBonds
from ensemblage.runtime import output
from ensemblage.runtime.executor import Executor
from ensemblage.sampling.annealing import Stop
from ensemblage.workflows.folder import result_folder
from ensemblage.workflows.nmr_job import NmrJob

MOST_KEPT, KEEP_ONE_IN = 20, 5  # By default.
MOST_MODELS = 10_000
CAVEAT = (
    "The spread of annealed models shows how repeatable the minimisation is. It is not a posterior "
    "uncertainty, and is usually smaller than one; `infer` gives that."
)


@dataclass(frozen=True)
class Annealed:
    """The result of `anneal`."""

    summary: dict[str, Any]
    """What summary.json holds."""
    ensemble: Ensemble
    """The kept models, the lowest energy first, with their mean, spread and covariance."""
    models: Floats
    """(models, atoms, 3): every chain in order of energy, not superposed."""

    @property
    def converged(self) -> bool:
        return bool(self.summary["converged"])

    def __repr__(self) -> str:
        return f"<Annealed: {self.summary['verdict']}>"


@takes(AnnealArguments)
def anneal(arguments: AnnealArguments) -> Annealed:
    """Anneal random conformers against restraints, and keep those of lowest energy.

    Without `out`, nothing is written. Check `converged` on the result.

    Examples
    --------
    >>> result = ensemblage.anneal("examples/cyana", "annealed", models=50, seed=1)
    >>> print(result.converged, result.ensemble.models.shape)
    """
    energy = choose_energy(
        arguments.potential, arguments.weighting, arguments.weight, arguments.errors
    )
    keep = _checked_keep(arguments.models, arguments.keep, arguments.effort)
    settings: dict[str, Any] = {"models": arguments.models, "keep": keep}
    settings |= {"prior": arguments.prior, "effort": arguments.effort}
    with result_folder("anneal", arguments) as folder:
        recorded = settings | {"covariance": arguments.covariance}
        job = NmrJob(arguments, folder, recorded, ("ensemble.cif", "mean.cif"), energy)
        result = anneal_problem(
            job.prepared.problem,
            energy,
            open_bonds=job.prepared.open_bonds,
            seed=job.seed,
            threads=job.threads,
            progress=arguments.progress,
            **settings,
        )
        if folder.path:
            job.begin_writing()
            result.ensemble.write(folder.path, np.arange(keep), covariance=arguments.covariance)
        job.complete(result.summary, result.ensemble)
        folder.finish(result.summary, report_on=result)
    return result


def anneal_problem(
    problem: Problem,
    energy: AnnealingEnergy | None = None,
    *,
    open_bonds: OpenBonds = ALL_SETTLED,
    models: int = AnnealArguments.models,
    keep: int | None = None,
    prior: PriorName = AnnealArguments.prior,
    effort: float = AnnealArguments.effort,
    seed: int = 0,
    threads: int = 1,
    progress: Callable[[str], None] = silent,
) -> Annealed:
    """Like `anneal`, for restraints that are already in memory. See `choose_energy`."""
    keep = _checked_keep(models, keep, effort)
    energy = energy or choose_energy(AnnealArguments.potential, None, None)
    limits.require_room_for_models(problem, models)
    with Executor(threads, _Annealer, problem, prior, energy, effort) as executor:
        batches = run_jobs(
            executor,
            _Annealer.anneal,
            -(-models // LANES),
            seed,
            lambda done: progress(f"Annealing: {min(done * LANES, models)} of {models} models"),
        )
        progress("Comparing the models")
        chains = joined(batches).take(slice(models))
        return _summarise(
            executor.shared.weighted,
            chains,
            open_bonds,
            keep,
            seed,
            executor.shared.notes,
            energy.errors,
        )


class _Annealer:
    def __init__(
        self, problem: Problem, prior: PriorName, energy: AnnealingEnergy, effort: float
    ) -> None:
        self.posterior, self.effort = build_posterior(problem, prior), effort
        self.weighted, self.notes = energy.apply(self.posterior)

    def anneal(self, _: int, rng: np.random.Generator, stop: Stop) -> AnnealedModels:
        return anneal_batch(self.posterior, self.weighted, rng, stop, self.effort)


def _checked_keep(models: int, keep: int | None, effort: float) -> int:
    require_within("the number of models", models, (1, MOST_MODELS))
    require_within("the effort", effort, EFFORT_RANGE)
    if keep is None:
        return min(MOST_KEPT, -(-models // KEEP_ONE_IN))
    if not 1 <= keep <= models:
        raise InputError(f"cannot keep {keep} of {models} models")
    return keep


def _summarise(
    weighted: Posterior,
    chains: AnnealedModels,
    open_bonds: OpenBonds,
    keep: int,
    seed: int,
    notes: list[str],
    errors: ErrorsName,
) -> Annealed:
    problem, molecule = weighted.problem, weighted.problem.molecule
    if not np.isfinite(chains.energy).all():
        raise FloatingPointError("a chain's energy is not finite; please report this as a bug")
    order = np.argsort(chains.energy, kind="stable")
    points, kept = coordinates(weighted.tree, chains.states.T), order[:keep]
    domains, compared, rmsds, unconverged = judge_agreement(problem, points, kept)
    ensemble, trace = superpose_ensemble(molecule, points[kept], domains), molecule.trace_atoms
    trace = trace[np.isin(molecule.residue_of[trace], compared[0])]
    assessment = annealing_summary.assess_halves(points[:, trace], chains.energy, keep, seed)
    beyond = annealing_summary.violations(weighted, chains)
    acceptance = annealing_summary.acceptance(kept, rmsds, beyond)

    fits = fit_deposited(problem, ensemble.models, seed, errors)
    fit = summarise_fits(problem, ensemble.models, fits)
    fit |= outlier_summary(fitted_restraints(problem, fits))
    weights = annealing_summary.weights(weighted, chains.take(kept))
    for data, row in zip(problem.datasets, fit["datasets"], strict=True):
        row |= {"name": data.name, "kind": data.kind, "count": len(data)}
        row |= weights.get(data.name, {})
    headline = f"Converged {over_domains(molecule, compared)}: {in_words(rmsds[kept])}."
    missed = [misses(each) for each in fits if each]
    summary, ensemble = judge_result(
        weighted, ensemble, compared, missed, open_bonds, unconverged, headline
    )
    add_sites(fit["datasets"], problem, ensemble.models, seed, errors)
    summary |= {"caveat": CAVEAT, "acceptance": acceptance, "assessment": assessment}
    summary |= {"structure": ensemble.summary(), "notes": notes} | fit
    summary |= {"cis_peptides": annealing_summary.cis_peptides(weighted, chains.take(kept))}
    summary |= {"energy_ordered": annealing_summary.energy_ordered(chains, order, rmsds, beyond)}
    return Annealed(output.plain(summary), ensemble, points[order])
