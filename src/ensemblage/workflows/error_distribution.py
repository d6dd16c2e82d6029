"""`errors`: how measured distances scatter about a reference, and the potential that implies."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ensemblage.arguments.nmr import ErrorsArguments, PoolErrorsArguments
from ensemblage.arguments.signatures import takes
from ensemblage.exceptions import InputError
from ensemblage.formats.potential import write_potential
from ensemblage.model.observations import Distances
from ensemblage.paper_methods.error_fits import (
    BIN,
    DistanceErrors,
    ErrorDistribution,
    compare,
    fit_soft_square,
    histogram,
    negative_log_density,
    pooled,
)
from ensemblage.paper_methods.reference_distances import against_reference
from ensemblage.restraints.prepare import prepare
from ensemblage.runtime import output
from ensemblage.text import counted, listed
from ensemblage.workflows.folder import ResultFolder, result_folder

FEWEST_ERRORS = 100
"""The soft-square curve has six constants, four of them in its tails."""

_VERDICTS = {
    "lognormal": "The lognormal fits better than the Gaussian",
    "gaussian": "The Gaussian fits better than the lognormal",
    "neither": "Neither the lognormal nor the Gaussian fits clearly better",
}


@takes(ErrorsArguments)
def error_distribution(arguments: ErrorsArguments) -> ErrorDistribution:
    """Compare measured distances with those in a structure, ensemble or trajectory.

    Examples
    --------
    >>> fit = ensemblage.error_distribution("examples/simulated.nef", models="examples/model.cif")
    >>> print(fit.summary["verdict"])
    """
    output.choose_threads(arguments.threads)
    with result_folder("errors", arguments) as folder:
        return _compare_with_reference(arguments, folder)


def _compare_with_reference(arguments: ErrorsArguments, folder: ResultFolder) -> ErrorDistribution:
    prepared = prepare(arguments.files, arguments.inputs)
    summary = prepared.summary()
    rows = dict(zip(prepared.problem.datasets, summary["datasets"], strict=True))
    measured = [d for d in rows if isinstance(d, Distances) and d.model in ("target", "intensity")]
    if not measured:
        raise InputError(
            f"{listed(map(str, prepared.paths))}: there are no measured distances or intensities, "
            "and bounds have no error. To take a list's targets or upper limits as measurements, "
            'set model = "target" for it in a project file.'
        )
    models, topology = (
        Path(arguments.models),
        Path(arguments.topology) if arguments.topology else None,
    )
    samples, summary["models"], notes = against_reference(
        prepared.problem, measured, models, topology
    )
    summary["notes"] += notes
    for data, sample in zip(measured, samples, strict=True):
        rows[data] |= compare(sample) if sample else {"evaluated": 0}
        if lacking := len(data) - rows[data]["evaluated"]:
            summary["notes"].append(
                f"{data.name}: left out {counted(lacking, 'restraint')} with missing atoms."
            )
    if unused := [data.name for data in rows if data not in measured]:
        summary["notes"].append(f"Not measured distances, so left out: {listed(unused)}.")
    folder.claim(output.checksums([*prepared.paths, models, *filter(None, [topology])]))
    settings = asdict(arguments.inputs) | {"models": models, "topology": topology}
    found = [(sample, sample.calibrated()) for sample in samples if sample]
    return _conclude(found, summary, settings, folder)


@takes(PoolErrorsArguments)
def pool_errors(arguments: PoolErrorsArguments) -> ErrorDistribution:
    """Fit one distribution to several proteins, in which every restraint counts alike.

    Examples
    --------
    >>> pairs = [("restraints.nef", "crystal.pdb"), ("other.nef", "model.pdb")]
    >>> parts = [ensemblage.error_distribution(noes, models=model) for noes, model in pairs]
    >>> print(ensemblage.pool_errors(parts, out="pooled").potential)
    """
    parts = arguments.parts
    summary = {"datasets": [row for part in parts for row in part.summary["datasets"]]}
    settings = {"pooled": [part.summary["settings"] for part in parts]}
    samples = [(part.sample, part.calibrated) for part in parts]
    with result_folder("errors", arguments) as folder:
        folder.claim([record for part in parts for record in part.summary["inputs"]])
        return _conclude(samples, summary, settings, folder)


def _conclude(
    samples: list[tuple[DistanceErrors, DistanceErrors]],
    summary: dict[str, Any],
    settings: dict[str, Any],
    folder: ResultFolder,
) -> ErrorDistribution:
    if (count := sum(each.weight.sum() for each, _ in samples)) < FEWEST_ERRORS:
        raise InputError(
            f"only {count:.0f} measured distances can be compared with the models, and a fit needs "
            f"{FEWEST_ERRORS}"
        )
    # A calibration belongs to one data set. Left in, it would bias every protein annealed later.
    sample, calibrated = map(pooled, zip(*samples, strict=True))
    potential = fit_soft_square(calibrated.errors, sample.weight)
    energy = np.average(negative_log_density(potential, calibrated.errors), weights=sample.weight)
    centres, density = histogram(sample.errors, sample.weight)
    summary = summary | compare(sample)
    gain = "{mean:+.3f} ± {standard_error:.3f}".format(**summary["lognormal_gain"])
    summary["verdict"] = (
        f"{_VERDICTS[summary['better']]}. The lognormal gains {gain} in ln(likelihood) per "
        "distance."
    )
    summary["soft_square"] = potential._asdict() | {"log_likelihood": -energy}
    summary["histogram"] = {"width": BIN, "errors": centres.round(6), "density": density}
    summary = output.plain(summary) | folder.provenance(settings, None)
    result = ErrorDistribution(sample, calibrated, potential, summary)
    if folder.path:
        folder.begin_writing()
        with output.whole_file(folder.path / "potential.json") as scratch:
            write_potential(scratch, potential._asdict())
    folder.finish(summary, report_on=result)
    return result
