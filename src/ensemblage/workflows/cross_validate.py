"""`cross-validate`: complete cross-validation of the weight on the NOEs (Nilges 2008, 5.1)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ensemblage.analysis.fit import fit_models
from ensemblage.analysis.misses import misfit_reasons, misses
from ensemblage.analysis.objections import LABELS
from ensemblage.arguments.nmr import CrossValidateArguments
from ensemblage.arguments.shared import silent
from ensemblage.arguments.signatures import takes
from ensemblage.calculation import annealing_summary, limits
from ensemblage.calculation.annealed_models import (
    AnnealedModels,
    anneal_batch,
    finish,
    joined,
    run_jobs,
)
from ensemblage.calculation.annealing_energy import (
    EFFORT_RANGE,
    WEIGHT_RANGE,
    AnnealingEnergy,
    choose_energy,
    require_within,
)
from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.lanes.types import LANES
from ensemblage.model.build import build_likelihoods, build_posterior
from ensemblage.model.choices import PriorName
from ensemblage.model.observations import Problem
from ensemblage.model.posterior import Posterior
from ensemblage.model.potentials import SIGMA
from ensemblage.model.term import Values
from ensemblage.model.weights import Weighted
from ensemblage.molecule.kinematics import coordinates
from ensemblage.molecule.molecule import Molecule
from ensemblage.paper_methods.test_sets import Folds, assign_folds, without_fold
from ensemblage.runtime import output
from ensemblage.runtime.executor import Executor
from ensemblage.sampling.annealing import Stop, continued
from ensemblage.workflows.folder import result_folder
from ensemblage.workflows.nmr_job import NmrJob

ELBOW = 0.1
"""The elbow region holds the weights whose RMS_cv is within this share of the least."""
MOST_WEIGHTS, MOST_FOLDS = 64, 100
_NO_MISFIT = 1e-3  # Å, or in the logarithm: the precision of a coordinate.
_OCTAVES = np.arange(-5, 5)  # Of the default weights, about the potential's typical one.


@dataclass(frozen=True)
class CrossValidated:
    """The result of `cross_validate`."""

    summary: dict[str, Any]
    """What summary.json holds."""
    molecule: Molecule
    models: Floats
    """(weights, folds × models, atoms, 3), not superposed."""

    def __repr__(self) -> str:
        return f"<CrossValidated: {self.summary['verdict']}>"


class _Trial(NamedTuple):
    """One test set's chains: at the Bayesian weight, and then at each fixed one."""

    chains: AnnealedModels
    squares: Values
    """(2, 1 + weights): the mean χ² of the working set and of the test set."""
    counts: Values


@takes(CrossValidateArguments)
def cross_validate(arguments: CrossValidateArguments) -> CrossValidated:
    """Measure how well structures predict NOEs that were left out, over a range of weights.

    Without `out`, nothing is written.

    Examples
    --------
    >>> scan = ensemblage.cross_validate("examples/cyana", weights=[8, 32, 128], folds=5, seed=1)
    >>> print(scan.summary["verdict"])
    """
    energy = choose_energy(arguments.potential, None, None)
    names = ("weights", "folds", "models", "prior", "effort")
    settings = {name: getattr(arguments, name) for name in names}
    with result_folder("cross-validate", arguments) as folder:
        job = NmrJob(arguments, folder, settings, energy=energy)
        result = cross_validate_problem(
            job.prepared.problem,
            energy,
            seed=job.seed,
            threads=job.threads,
            progress=arguments.progress,
            **settings,
        )
        job.complete(result.summary)
        folder.finish(result.summary, report_on=result)
    return result


def cross_validate_problem(
    problem: Problem,
    energy: AnnealingEnergy | None = None,
    *,
    weights: Sequence[float] | None = None,
    folds: int = CrossValidateArguments.folds,
    models: int = CrossValidateArguments.models,
    prior: PriorName = CrossValidateArguments.prior,
    effort: float = CrossValidateArguments.effort,
    seed: int = 0,
    threads: int = 1,
    progress: Callable[[str], None] = silent,
) -> CrossValidated:
    """Like `cross_validate`, for restraints that are already in memory."""
    require_within("the number of folds", folds, (2, MOST_FOLDS))
    require_within("the number of models for each fold", models, (1, LANES))
    require_within("the effort", effort, EFFORT_RANGE)
    energy = energy or choose_energy(CrossValidateArguments.potential, None, None)
    scans = len(_OCTAVES) if weights is None else min(len(weights), MOST_WEIGHTS)
    limits.require_room_for_models(problem, scans * folds * models)

    def tell(done: int) -> None:
        progress(f"Cross-validating: {min(done, folds)} of {folds} test sets")

    with Executor(
        threads, _Study, problem, prior, energy, weights, folds, models, effort, seed
    ) as executor:
        study = executor.shared
        results: list[Any] = run_jobs(executor, _Study.run, folds + 1, seed, tell)
        *trials, whole = results
        summary = _summarise(trials, study.scanned, study.weighted, whole) | {"notes": study.notes}
        fits = fit_models(problem, coordinates(study.weighted.tree, whole.states.T[:1]))
    summary["reasons"] = misfit_reasons(problem, [misses(each) for each in fits if each])
    if summary["reasons"]:
        summary["verdict"] = f"{LABELS['misfit']}: do not rely on this scan of the weight."
    states = np.array([trial.chains.states[:, models:].T for trial in trials])
    by_weight = states.reshape(folds, len(study.scanned), models, -1).swapaxes(0, 1)
    points = coordinates(study.posterior.tree, by_weight.reshape(-1, states.shape[-1]))
    points = points.reshape(len(study.scanned), folds * models, -1, 3)
    return CrossValidated(output.plain(summary), problem.molecule, points)


class _Study:
    """The test sets and the weights, which every rank works out alike."""

    def __init__(
        self,
        problem: Problem,
        prior: PriorName,
        energy: AnnealingEnergy,
        weights: Sequence[float] | None,
        folds: int,
        models: int,
        effort: float,
        seed: int,
    ) -> None:
        self.energy, self.folds, self.models, self.effort = energy, folds, models, effort
        self.posterior = build_posterior(problem, prior)
        self.weighted, self.notes = energy.apply(self.posterior)
        if not (noes := _noes(self.weighted)):
            raise InputError("cross-validation leaves out NOEs, and there are none")
        self.scanned, datasets = _checked_weights(weights, noes), [each.data for each in noes]
        self.assigned = assign_folds(problem, datasets, folds, np.random.default_rng([seed, 1]))
        if len(np.unique(np.concatenate(self.assigned))) < folds:
            raise InputError(f"there are too few distinct NOEs for {folds} folds")
        for data, each in zip(datasets, self.assigned, strict=True):
            if len(np.unique(each)) < 2:
                raise InputError(f"{data.name}: too few NOEs to leave some out and keep others")

    def run(self, index: int, rng: np.random.Generator, stop: Stop) -> _Trial | AnnealedModels:
        """Leave out one test set; or, after the last of them, none."""
        posterior, models, noes = self.posterior, self.models, _noes(self.weighted)
        if index == self.folds:
            return _best(anneal_batch(posterior, self.weighted, rng, stop, self.effort), models)
        datasets = [each.data for each in noes]
        working = without_fold(posterior.problem, datasets, self.assigned, index)
        partial = Posterior(working, posterior.tree, posterior.priors, build_likelihoods(working))
        chains, fixed = _scan(partial, self.energy, self.scanned, models, rng, stop, self.effort)
        return _scored(fixed, chains, noes, [each == index for each in self.assigned], models)


def _noes(weighted: Posterior) -> list[Weighted]:
    return [each for each in weighted.likelihoods if isinstance(each, Weighted)]


def _checked_weights(weights: Sequence[float] | None, noes: list[Weighted]) -> Values:
    if weights is None:
        largest = max(noes, key=lambda each: len(each.data)).potential
        return np.exp2(np.rint(-2 * np.log2(largest.typical_sigma)) + _OCTAVES)
    for weight in weights:
        require_within("a weight", weight, WEIGHT_RANGE)
    require_within("the number of distinct weights", len(set(weights)), (2, MOST_WEIGHTS))
    return np.unique(np.array(weights, float))


def _best(chains: AnnealedModels, count: int) -> AnnealedModels:
    return chains.take(np.argsort(chains.energy, kind="stable")[:count])


def _scan(
    posterior: Posterior,
    energy: AnnealingEnergy,
    weights: Values,
    models: int,
    rng: np.random.Generator,
    stop: Stop,
    effort: float,
) -> tuple[AnnealedModels, Posterior]:
    """Anneal a working set, then reheat and cool its best chains at each weight.

    Starting every weight from the same folds keeps the luck of folding out of the comparison.
    """
    best = _best(anneal_batch(posterior, energy.apply(posterior)[0], rng, stop, effort), models)
    fixed, _ = replace(energy, weighting="fixed").apply(posterior)
    batches, count = [best], len(weights) * models
    for first in range(0, count, LANES):
        which, start = np.divmod((first + np.arange(LANES)) % count, models)
        batch = continued(fixed, best.states[:, start])
        for likelihood, parameters, _ in batch.nuisance:
            if isinstance(likelihood, Weighted):
                parameters[SIGMA] = weights[which] ** -0.5
        batches.append(finish(batch, rng, stop, effort))
    return joined(batches).take(slice(models + count)), fixed


def _scored(
    fixed: Posterior, chains: AnnealedModels, whole: list[Weighted], tested: Folds, models: int
) -> _Trial:
    squares, counts = np.zeros((2, len(chains.energy))), np.zeros(2)
    found = annealing_summary.weighted_sets(fixed, chains)
    for (likelihood, parameters, predicted), each, test in zip(found, whole, tested, strict=True):
        shares = each.data.weight * np.array([np.logical_not(test), test])
        squares += shares @ likelihood.squares(parameters, predicted)
        counts += shares.sum(axis=1)
    return _Trial(chains, squares.reshape(2, -1, models).mean(axis=2), counts)


def find_elbow(weights: Values, rms_cv: Values) -> dict[str, Any]:
    """Return the run of weights about the minimum that come close to it, and the least of them."""
    near, least = rms_cv <= (1 + ELBOW) * rms_cv.min(), int(rms_cv.argmin())
    runs = np.cumsum(~near)
    low, high = np.flatnonzero(near & (runs == runs[least]))[[0, -1]]
    return {
        "weight": weights[low],
        "region": [weights[low], weights[high]],
        "least_rms_cv_at": weights[least],
        "open_below": low == 0,
        "open_above": high == len(weights) - 1,
    }


def _verdict(elbow: dict[str, Any], weights: Values, rms_cv: Values, bayesian: float) -> str:
    """`rms_cv` is at the Bayesian weight, and then at each of `weights`."""
    at_bayesian, least = rms_cv[0], rms_cv[1:].min()
    if least < _NO_MISFIT:
        return "There is no elbow: the models meet even the NOEs that were left out."
    if (1 + ELBOW) * at_bayesian < least:
        return (
            f"The scan missed the elbow: the Bayesian weight, {bayesian:.4g}, predicts the test "
            f"sets over {ELBOW:.0%} better than any weight in it. Give a wider range of --weights."
        )
    found = f"The elbow is at a weight of {elbow['weight']:.4g}"
    if elbow["open_below"]:
        found += " or less; lower --weights would show"
    elif elbow["weight"] == weights[-1]:
        found += " or more; higher --weights would show"
    close = at_bayesian <= (1 + ELBOW) * least
    how = f"within {ELBOW:.0%} of" if close else f"more than {ELBOW:.0%} worse than"
    return f"{found}. The Bayesian weight, {bayesian:.4g}, predicts the test sets {how} the best."


def _summarise(
    trials: list[_Trial], weights: Values, weighted: Posterior, whole: AnnealedModels
) -> dict[str, Any]:
    squares, counts = (np.array([trial[field] for trial in trials]) for field in (1, 2))
    work, cv = np.sqrt(squares.sum(axis=0) / counts.sum(axis=0)[:, None])
    error = np.sqrt(squares[:, 1] / counts[:, 1:]).std(axis=0, ddof=1) / np.sqrt(len(trials))
    at_bayesian, *scan = (
        dict(zip(("rms_work", "rms_cv", "rms_cv_error"), row, strict=True))
        for row in zip(work, cv, error, strict=True)
    )
    elbow, by_name = find_elbow(weights, cv[1:]), annealing_summary.weights(weighted, whole)
    sizes = [each.data.weight.sum() for each in _noes(weighted)]
    variance = np.average([1 / row["weight"]["mean"] for row in by_name.values()], weights=sizes)
    mean_square = np.average([row["rms_work"] ** 2 for row in by_name.values()], weights=sizes)
    close = bool(cv[0] <= (1 + ELBOW) * cv[1:].min())
    updated = 1 / mean_square if mean_square else None
    bayesian = {"weight": 1 / variance, "n_over_chi_squared": updated} | at_bayesian
    return {
        "verdict": _verdict(elbow, weights, cv, 1 / variance),
        "unit": _noes(weighted)[0].potential.unit,
        "scan": [{"weight": weight} | row for weight, row in zip(weights, scan, strict=True)],
        "elbow": elbow,
        "bayesian": bayesian | {"in_elbow": close},
        "test_set_sizes": counts[:, 1],
        "datasets": [by_name.get(data.name, {}) for data in weighted.problem.datasets],
    }
