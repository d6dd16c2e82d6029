"""`assess`: test whether two independent samples of models show exhaustive sampling."""

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ensemblage.arguments.integrative import AssessArguments
from ensemblage.arguments.shared import part_of
from ensemblage.arguments.signatures import takes
from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.distances import Distance, DistanceFunction, DistanceMatrix, Indices
from ensemblage.exhaustiveness.findings import SCORE
from ensemblage.exhaustiveness.protocol import (
    Pair,
    budget_for_pairs,
    checked_sizes,
    checked_values,
    run_protocol,
)
from ensemblage.exhaustiveness.settings import Settings
from ensemblage.exhaustiveness.structures import Models, Structures
from ensemblage.exhaustiveness.thinning import autocorrelation_times, keeping, thinned
from ensemblage.formats.ensembles.arrays import read_npy
from ensemblage.formats.ensembles.ensemble import Beads, Sequences
from ensemblage.results.assessment import AssessResult, write_results
from ensemblage.runtime import output
from ensemblage.samples.loading import compare, gather_quantities, is_file, is_path, read_samples
from ensemblage.samples.options import ModelOptions
from ensemblage.workflows.folder import ResultFolder, result_folder

NOTABLE_CORRELATION = 3.0  # autocorrelation time; for independent models its estimate is under 2


@dataclass
class _Job:
    """What was read, whichever way the models were given."""

    models: Models
    sizes: tuple[int, int]
    quantities: dict[str, Pair]
    beads: Beads | None = None
    sources: list[Any] = field(default_factory=list)  # files and arrays, for their checksums
    model_files: list[Sequence[Path]] = field(default_factory=list)  # of each sample, one a model
    sequences: Sequences = field(default_factory=dict)
    history: Mapping[str, Any] = field(default_factory=dict)


def _from_structures(
    a: Any, b: Any, scores: Any, columns: Sequence[str], options: ModelOptions, settings: Settings
) -> _Job:
    samples = read_samples(a, b, options, settings)
    quantities = gather_quantities(scores, columns, [sample.columns for sample in samples])
    structures = compare(samples, options, settings)
    read = samples[: 1 if b is None else 2]
    sources = [source for each in read for source in each.files or [each.coordinates]]
    sources += [Path(value) for value in asdict(options).values() if is_file(value)]
    job = _Job(structures, structures.sizes, quantities, samples[0].beads, sources)
    job.sequences = samples[0].sequences or samples[1].sequences
    # An account of one sample would be wrong for the two.
    job.history = samples[0].history if samples[0].history == samples[1].history else {}
    if all(len(each.files) == len(each.coordinates) for each in samples):
        job.model_files = [each.files for each in samples]
    return job


def _from_matrix(distances: Any, sizes: Sequence[int] | None, quantities: dict[str, Pair]) -> _Job:
    source = Path(distances) if is_path(distances) else np.asarray(distances)
    matrix = DistanceMatrix(read_npy(source) if isinstance(source, Path) else source)
    if sizes is None and not quantities:
        raise InputError("a distance matrix needs --sizes or --scores, to tell where B begins")
    counts = map(np.size, next(iter(quantities.values()))) if sizes is None else sizes
    first, second = map(int, counts)
    if first + second != matrix.count:
        given = "scores" if sizes is None else "sizes"
        raise InputError(
            f"the distances are among {matrix.count} models, but the {given} are for "
            f"{first} + {second}"
        )
    return _Job(matrix, (first, second), quantities, sources=[source])


def _from_function(a: Any, b: Any, distance: Distance, quantities: dict[str, Pair]) -> _Job:
    sizes = checked_sizes((len(a), 0 if b is None else len(b)))
    metric = DistanceFunction([*a, *b], distance)
    # Such models have no bytes of their own, so one row of distances identifies the job.
    return _Job(
        metric, sizes, quantities, sources=[metric.block(np.arange(1), np.arange(sum(sizes)))]
    )


def _checksums(sources: Sequence[Any]) -> list[dict[str, str]]:
    records = []
    for source in sources:
        if is_path(source):
            records += output.checksums([Path(source)])
        else:
            array = np.ascontiguousarray(source)
            records.append({"name": "array", "sha256": hashlib.sha256(array.data).hexdigest()})
    return records


def _thin(job: _Job, thin: int | str) -> tuple[tuple[Indices, Indices], list[str]]:
    """Thin the job's models, and say what a reader should know of their correlation."""
    if thin != "auto" and not (isinstance(thin, int) and thin >= 1):
        raise InputError(f"--thin takes a whole number from 1 up, or auto; got {thin}")
    values = {name: checked_values(name, pair, job.sizes) for name, pair in job.quantities.items()}
    times = autocorrelation_times(job.models, job.sizes, values.values())
    a, b = (
        thinned(size, time) if isinstance(thin, str) else np.arange(0, size, thin)
        for size, time in zip(job.sizes, times, strict=True)
    )
    memory = f"about {times[0]:.0f} in A and {times[1]:.0f} in B count as one independent model"
    if thin == 1:
        advice = "The tests then find differences too readily; --thin auto corrects for that."
        correlated = max(times) > NOTABLE_CORRELATION
        return (a, b), [f"Successive models are alike: {memory}. {advice}"] if correlated else []
    note = f"Thinned {job.sizes[0]} + {job.sizes[1]} models to {len(a)} + {len(b)}; {memory}."
    job.models, job.sizes = keeping(job.models, job.sizes, a, b), (len(a), len(b))
    job.quantities = {name: (pair[0][a], pair[1][b]) for name, pair in values.items()}
    return (a, b), [note]


@takes(AssessArguments)
def assess(arguments: AssessArguments) -> AssessResult:
    """Run the four tests of Viswanath 2017 on samples `a` and `b`.

    In Python, a sample may also be a `BeadEnsemble` or an array (models, beads, 3) in Å, and
    `scores` and `distances` may be arrays.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(1)
    >>> a, b = rng.normal(0, 8, (12, 3)) + rng.normal(0, 0.5, (2, 200, 12, 3))
    >>> result = ensemblage.assess(a, b, align=True, seed=1)
    >>> print(result.exhaustive, result.sampling_precision)
    """
    with result_folder("assess", arguments) as folder:
        result = _assess(arguments, folder)
        folder.finish(result.summary(), report_on=result)
    return result


def _assess(arguments: AssessArguments, folder: ResultFolder) -> AssessResult:
    a, b, scores, thin = arguments.a, arguments.b, arguments.scores, arguments.thin
    distances, sizes, distance = arguments.distances, arguments.sizes, arguments.distance
    columns = [arguments.columns] if isinstance(arguments.columns, str) else arguments.columns
    seed, threads = output.choose_seed(arguments.seed), output.choose_threads(arguments.threads)
    settings = part_of(replace(arguments, seed=seed, threads=threads), Settings)
    options = part_of(arguments, ModelOptions)
    if (distances is None) == (a is None) or (sizes is not None and distances is None):
        raise InputError("give either two samples, or --distances with their --sizes or --scores")
    if (distances is not None or distance is not None) and options != ModelOptions():
        raise InputError("selections, superposition and maps need coordinates, not distances")

    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        if distances is not None:
            job = _from_matrix(distances, sizes, gather_quantities(scores, columns, [{}, {}]))
        elif distance is not None:
            job = _from_function(a, b, distance, gather_quantities(scores, columns, [{}, {}]))
        else:
            job = _from_structures(a, b, scores, columns, options, settings)
    count = sum(checked_sizes(job.sizes))
    if thin == 1:  # refuse at once, not after a pass over the models
        budget_for_pairs(job.models, count, settings)
    job.quantities |= arguments.quantities or {}
    origins, notes = _thin(job, thin)
    warned = (f"{each.message}." for each in caught or () if each.category is UserWarning)
    notes = [*dict.fromkeys(warned), *notes]
    if scores is not None and SCORE in job.quantities:
        job.sources += [s if is_path(s) else np.asarray(s, float) for s in scores]
    folder.claim(_checksums(job.sources))
    job.sources.clear()

    assessment = run_protocol(job.models, job.sizes, job.quantities, settings)
    own = [files[i] for files, kept in zip(job.model_files, origins, strict=False) for i in kept]
    result = AssessResult(
        **vars(assessment),
        beads=job.beads,
        origins=origins,
        model_files=own,
        reading_notes=notes,
        record={"command": "assess", "inputs": folder.inputs},
        sequences=job.sequences,
        history=job.history,
    )
    files = write_results(result, folder.path, arguments.name) if folder.path else []
    chosen = asdict(settings) | {"thin": thin, "columns": list(columns)}
    if isinstance(job.models, Structures):
        chosen |= {k: Path(v).name if is_file(v) else v for k, v in asdict(options).items()}
    result.record.update(folder.provenance(chosen, seed), files=files)
    return result
