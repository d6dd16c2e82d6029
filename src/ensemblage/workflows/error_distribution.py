"""`errors`: how measured distances scatter about a reference, and the potential that implies."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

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
from ensemblage.restraints.options import DEFAULT_OPTIONS, Files, InputOptions
from ensemblage.restraints.prepare import prepare
from ensemblage.runtime import output
from ensemblage.text import counted, listed

FEWEST_ERRORS = 100
"""The soft-square curve has six constants, four of them in its tails."""

_VERDICTS = {
    "lognormal": "The lognormal fits better than the Gaussian",
    "gaussian": "The Gaussian fits better than the lognormal",
    "neither": "Neither the lognormal nor the Gaussian fits clearly better",
}


def error_distribution(
    files: Files,
    *,
    models: Path | str,
    topology: Path | str | None = None,
    out: Path | str | None = None,
    inputs: InputOptions = DEFAULT_OPTIONS,
    overwrite: bool = False,
) -> ErrorDistribution:
    """Compare measured distances with those in a structure, ensemble or trajectory.

    With `out`, write potential.json and summary.json.
    """
    stopwatch = output.Stopwatch()
    prepared = prepare(files, inputs)
    summary = prepared.summary()
    rows = dict(zip(prepared.problem.datasets, summary["datasets"], strict=True))
    measured = [d for d in rows if isinstance(d, Distances) and d.model in ("target", "intensity")]
    if not measured:
        raise InputError(
            f"{listed(map(str, prepared.paths))}: there are no measured distances or intensities, "
            "and bounds have no error. To take a list's targets or upper limits as measurements, "
            'set model = "target" for it in a project file.'
        )
    models, topology = Path(models), None if topology is None else Path(topology)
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
    read = output.checksums([*prepared.paths, models, *filter(None, [topology])])
    settings = asdict(inputs) | {"models": models, "topology": topology}
    found = [(sample, sample.calibrated()) for sample in samples if sample]
    return _conclude(found, summary, read, settings, stopwatch, out, overwrite)


def pool_errors(
    parts: Sequence[ErrorDistribution], *, out: Path | str | None = None, overwrite: bool = False
) -> ErrorDistribution:
    """Fit one distribution to several proteins, in which every restraint counts alike."""
    summary = {"datasets": [row for part in parts for row in part.summary["datasets"]]}
    read = [record for part in parts for record in part.summary["inputs"]]
    settings = {"pooled": [part.summary["settings"] for part in parts]}
    samples = [(part.sample, part.calibrated) for part in parts]
    return _conclude(samples, summary, read, settings, output.Stopwatch(), out, overwrite)


def _conclude(
    samples: list[tuple[DistanceErrors, DistanceErrors]],
    summary: dict[str, Any],
    read: list[dict[str, str]],
    settings: dict[str, Any],
    stopwatch: output.Stopwatch,
    out: Path | str | None,
    overwrite: bool,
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
    summary = output.plain(summary | output.provenance("errors", read, settings, None, stopwatch))
    if out is not None:
        output.claim_folder(Path(out), "errors", read, overwrite=overwrite)
        output.begin_writing(Path(out), {"command": "errors", "inputs": read})
        with output.whole_file(Path(out) / "potential.json") as scratch:
            write_potential(scratch, potential._asdict())
        output.write_summary(Path(out), summary)
    return ErrorDistribution(sample, calibrated, potential, summary)
