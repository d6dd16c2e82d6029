"""`infer`: sample the posterior of a structure until independent runs agree."""

import math
import time
from contextlib import ExitStack
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ensemblage.analysis import goodness
from ensemblage.analysis.deposited_restraints import fit_deposited
from ensemblage.analysis.ensemble import Ensemble, evenly, superpose_ensemble
from ensemblage.analysis.fit import DatasetFit, add_sites
from ensemblage.analysis.goodness import Columns
from ensemblage.analysis.misses import Misses, misses
from ensemblage.analysis.violations import summarise_fits
from ensemblage.arguments.nmr import InferArguments
from ensemblage.arguments.signatures import takes
from ensemblage.calculation import limits, posterior_summary, run_folder
from ensemblage.calculation.bond_trials import prepare_bonded
from ensemblage.calculation.convergence import Convergence
from ensemblage.calculation.independent_runs import PosteriorRuns, sample
from ensemblage.calculation.sampling_settings import LEAST_RUNS, MOST_DEFAULT_RUNS, Sampling
from ensemblage.calculation.verdict import judge_result, over_domains
from ensemblage.exceptions import InputError
from ensemblage.formats import run_store
from ensemblage.formats.run_store import Trace
from ensemblage.model.posterior import Posterior
from ensemblage.molecule.kinematics import coordinates
from ensemblage.publication.files import add_statistics, write_statistics
from ensemblage.restraints.options import as_paths
from ensemblage.restraints.prepare import Prepared
from ensemblage.results.independent_runs import IndependentRuns
from ensemblage.results.store import store_result
from ensemblage.runtime import output
from ensemblage.runtime.executor import Executor, rank_count
from ensemblage.workflows.folder import ResultFolder, result_folder

WRITTEN_MODELS = 20
SUMMARISED_DRAWS = 1000
"""Evenly spaced over all runs; the mean, spread and covariance are theirs."""

_WRITING_SHARE = 0.2  # The most of --max-time that is set aside for writing the results.
_LEAST_WRITING_TIME = 3  # Seconds.
_ATOMS_WRITTEN = 150  # Per second: the size of molecule that adds one to the time of writing.


@dataclass(frozen=True)
class Inferred:
    """The result of `infer`."""

    summary: dict[str, Any]
    """What summary.json holds."""
    ensemble: Ensemble
    """Up to SUMMARISED_DRAWS posterior draws, with their mean, spread and covariance."""
    parameters: dict[str, dict[str, np.ndarray]]
    """Draws (runs, draws) of the nuisance parameters, by data set and name."""
    restraints: dict[str, np.ndarray]
    """The columns of restraints.csv: each restraint's fit and probability of being an outlier."""

    @property
    def converged(self) -> bool:
        return bool(self.summary["converged"])

    def __repr__(self) -> str:
        return f"<Inferred: {self.summary['verdict']}>"


@takes(InferArguments)
def infer(arguments: InferArguments) -> Inferred:
    """Sample structures, errors and calibrations from restraints alone.

    Without `out`, nothing is kept on disk. Check `converged` on the result: running out of time is
    not an error.

    Examples
    --------
    >>> result = ensemblage.infer("examples/cyana", "hairpin", seed=1)
    >>> print(result.converged, result.summary["verdict"])
    """
    with result_folder("infer", arguments) as folder, ExitStack() as stack:
        # The runs are stored as they go, even where the user keeps nothing.
        out = folder.path or Path(stack.enter_context(TemporaryDirectory()))
        result = _infer(arguments, folder, out)
        folder.finish(result.summary, report_on=result)
    return result


def _infer(arguments: InferArguments, folder: ResultFolder, out: Path) -> Inferred:
    began, inputs, progress = time.monotonic(), arguments.inputs, arguments.progress
    max_time, precision, covariance = arguments.max_time, arguments.precision, arguments.covariance
    if not max_time > 0:
        raise InputError(f"max_time must be positive, got {max_time}")
    if precision is not None and not 0 < precision < math.inf:
        raise InputError(f"precision must be positive and finite, got {precision}")
    threads = output.choose_threads(arguments.threads)
    chosen = {each.name: getattr(arguments, each.name) for each in fields(Sampling)}
    asked: dict[str, Any] = {name: value for name, value in chosen.items() if value is not None}
    asked |= {name: value for name, value in asdict(inputs).items() if isinstance(value, bool)}
    default_runs = min(max(threads * rank_count(), LEAST_RUNS), MOST_DEFAULT_RUNS)
    defaults = {"seed": output.choose_seed(arguments.seed), "runs": default_runs}
    sampling = Sampling.among(defaults | asked)
    prepared = prepare_bonded(arguments.files, inputs, arguments.likelihoods, threads, progress)
    limits.require_calculable(prepared.problem, covariance=covariance)
    # Also when there are none, so that a run which had some is not continued without them.
    own = {"likelihoods": [each.fingerprint() for each in arguments.likelihoods] or None}
    asked |= own
    folder.protect([*as_paths(arguments.files), *prepared.paths], run_folder.RESULTS)
    read = output.checksums(prepared.paths)

    stored = run_folder.stored_settings(out, read, asked, overwrite=folder.overwrite)
    folder.claim(read, continuing=bool(stored))
    sampling = Sampling.among(stored) if stored else sampling
    limits.require_room_for_runs(prepared.problem, sampling.runs)
    progress("Building the model")
    with Executor(threads, PosteriorRuns, prepared.problem, sampling, threads) as executor:
        posterior = executor.shared.posterior
        if not stored:
            run_folder.create_store(out, prepared.paths, read, asked | asdict(sampling), posterior)
        with run_store.opened(out / run_store.NAME) as store:
            run_folder.require_same_model(out, store, posterior)
            writing = min(
                _WRITING_SHARE * max_time,
                _LEAST_WRITING_TIME + posterior.atom_count / _ATOMS_WRITTEN,
            )
            deadline = began + max_time - writing
            independent_runs = IndependentRuns(executor, store, folder.stopwatch, deadline)
            folder.stopwatch = independent_runs.stopwatch
            traces, verdict = sample(independent_runs, executor.shared, precision, progress)
        progress("Writing the results")
        result, fits = _summarise(prepared, posterior, independent_runs, traces, verdict, sampling)
        ensemble = result.ensemble
        folder.begin_writing()
        written, sampled = _written(ensemble), (posterior.tree, traces, result.parameters)
        ensemble.write(out, written, covariance=covariance)
        store_result(out, prepared, ensemble, written, fits, result.restraints, sampled)
        goodness.write_restraints(out, result.restraints)
        settings = asdict(inputs) | asdict(sampling) | own | {"threads": threads}
        settings |= {"max_time": max_time, "precision": precision, "covariance": covariance}
        result.summary.update(folder.provenance(settings, sampling.seed))
        add_statistics(result.summary, prepared.problem, ensemble, written)
        write_statistics(out, result.summary)
    return result


def _written(ensemble: Ensemble) -> np.ndarray:
    """Choose by position alone, so that the models are fair draws and not the best ones."""
    return ensemble.medoid_first(evenly(len(ensemble.models), WRITTEN_MODELS))


def _summarise(
    prepared: Prepared,
    posterior: Posterior,
    independent_runs: IndependentRuns,
    traces: list[Trace],
    verdict: Convergence,
    sampling: Sampling,
) -> tuple[Inferred, list[DatasetFit | None]]:
    problem, states = posterior.problem, np.array([trace.states for trace in traces])
    pooled = np.concatenate(states)
    models = coordinates(posterior.tree, pooled[evenly(len(pooled), SUMMARISED_DRAWS)])
    ensemble = superpose_ensemble(problem.molecule, models)
    written = ensemble.models[_written(ensemble)]
    fits = fit_deposited(problem, written, errors=sampling.errors)
    reading, fit = prepared.summary(), summarise_fits(problem, written, fits)
    described = zip(
        fit.pop("datasets"), posterior_summary.nuisance_parameters(posterior, states), strict=True
    )
    for row, (figures, parameters) in zip(reading["datasets"], described, strict=True):
        row |= figures | parameters
    some = pooled[evenly(len(pooled), goodness.DRAWS)]
    judged = goodness.goodness_of_fit(posterior, some, sampling.seed)
    for row, checks in zip(reading["datasets"], judged.datasets, strict=True):
        row["goodness_of_fit"] = checks
    unconverged = [] if verdict.converged else ["Time ran out.", *verdict.reasons]
    separately = f" {over_domains(problem.molecule, verdict.domains)}" * (len(verdict.domains) > 1)
    summary, ensemble = judge_result(
        posterior,
        ensemble,
        verdict.domains,
        _misses(fits, judged.restraints),
        prepared.open_bonds,
        unconverged,
        f"Converged{separately}: {len(traces)} independent runs agree.",
    )
    written = ensemble.models[_written(ensemble)]  # The verdict may have superposed them anew.
    add_sites(reading["datasets"], problem, written, sampling.seed, sampling.errors)
    summary |= verdict.summary()
    summary |= {"draws": len(pooled), "interval_probability": posterior_summary.INTERVAL}
    summary |= {"structure": ensemble.summary()} | reading | fit | judged.summary()
    summary |= posterior_summary.torsions(posterior, states)
    summary |= posterior_summary.replica_exchange(independent_runs.checkpoints, sampling.tempering)
    draws = {
        data.name: {name: values.reshape(len(states), -1) for name, values in report.items()}
        for data, report in zip(problem.datasets, posterior.report(pooled.T), strict=True)
    }
    return Inferred(output.plain(summary), ensemble, draws, judged.restraints), fits


def _misses(fits: list[DatasetFit | None], table: Columns) -> list[Misses]:
    outliers, names = table["outlier_probability"], table["dataset"]
    return [misses(fit, outliers[names == fit.data.name]) for fit in filter(None, fits)]
