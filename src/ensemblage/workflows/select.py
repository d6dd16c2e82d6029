"""`select`: the good-scoring models of IMP/PMI runs, as two independent samples."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ensemblage.arguments.integrative import SelectArguments
from ensemblage.arguments.signatures import takes
from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.distances import evenly_spaced, workers
from ensemblage.exhaustiveness.findings import SCORE
from ensemblage.formats.ensembles.ensemble import BeadEnsemble, require_same_beads
from ensemblage.pmi import criteria, models, selection_summary
from ensemblage.pmi.criteria import Criterion, Measure
from ensemblage.pmi.frames import Frames, checked_burn_in, dropped_frames, read_run, without_copies
from ensemblage.pmi.models import Choice
from ensemblage.pmi.runs import PmiRun, find_runs
from ensemblage.runtime import output
from ensemblage.runtime.memory import memory_budget
from ensemblage.version import __version__
from ensemblage.workflows.folder import ResultFolder, result_folder

Folder = str | os.PathLike


@dataclass(frozen=True, repr=False)
class Selection:
    """Samples `a` and `b`, ready for `assess`. They are None if only the fields were asked for."""

    a: BeadEnsemble | None
    b: BeadEnsemble | None
    record: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Selection: {self.record.get('sizes', 'fields')} of {len(self.runs)} runs>"

    @property
    def runs(self) -> list[dict[str, Any]]:
        return self.record["runs"]

    @property
    def notes(self) -> list[str]:
        return self.record["notes"]

    def summary(self) -> dict[str, Any]:
        """Return what summary.json holds."""
        return output.plain(self.record)


def _notes(caught: Iterable[warnings.WarningMessage]) -> list[str]:
    """Sort the notes, which threads raise in any order."""
    return sorted({f"{each.message}." for each in caught if each.category is UserWarning})


def _restraints(run: PmiRun) -> set[str]:
    fields = run.replicas[0].statistics.fields
    return {f for f in fields if "Restraint" in f and "_Acceptance_" not in f and f[0] != "_"}


def _find(folders: Folder | Iterable[Folder]) -> list[PmiRun]:
    paths = [Path(each) for each in ([folders] if isinstance(folders, Folder) else folders)]
    runs = find_runs(paths)
    if not runs:
        raise InputError(
            f"{', '.join(map(str, paths)) or 'no folder was given'}: no PMI run with frames was "
            "found. A run has stat.N.out files and rmfs/N.rmf3, or statistics inside the latter"
        )
    for run in runs[1:]:
        for field in sorted(_restraints(run) ^ _restraints(runs[0]))[:1]:
            raise InputError(
                f"{runs[0].name} and {run.name} have different restraints, so their scores cannot "
                f"be compared: only one has {field}. Name the runs of one model"
            )
    return runs


def _checksums(run: PmiRun) -> list[dict[str, str]]:
    files = dict.fromkeys(f for r in run.replicas for f in (r.statistics.path, r.trajectory))
    return [each | {"name": f"{run.name}/{each['name']}"} for each in output.checksums(files)]


def _equilibrated(frames: Frames, burn_in: str) -> tuple[Choice, dict[str, Any]]:
    dropped, steady = dropped_frames(frames, burn_in)
    late = np.arange(len(frames)) >= dropped
    scored, saved = np.isfinite(frames.values[SCORE]), frames.frame >= 0
    if unscored := int((late & ~scored).sum()):
        warnings.warn(f"{frames.run.name}: {unscored} frames have no finite score", stacklevel=2)
    rows = np.flatnonzero(late & scored & saved)
    return Choice(frames, rows), {
        "name": frames.run.name,
        "replicas": len(frames.run.replicas),
        "frames": len(frames),
        "dropped": dropped,
        "steady": steady,
        "usable": len(rows),
    }


def _pooled(choices: Sequence[Choice], name: str) -> criteria.Values:
    return np.concatenate([choice.frames.values[name][choice.rows] for choice in choices])


def _settled(criterion: Criterion, values: criteria.Values) -> Criterion:
    """Turn a percentile into a value, the same for all runs, so that their differences remain."""
    finite = values[np.isfinite(values)]
    if not (criterion.is_percentile and len(finite)):
        return criterion
    limit = float(np.percentile(finite, criterion.limit, method="inverted_cdf"))
    return replace(criterion, limit=limit, is_percentile=False)


def _good(choice: Choice, rules: Sequence[Criterion]) -> Choice:
    rows = choice.rows
    for rule in rules:
        rows = rows[rule.holds(choice.frames.values[rule.measure.name][rows])]
    return replace(choice, rows=rows)


def _at_most(choices: Sequence[Choice], most: int | None) -> list[Choice]:
    """Thin a sample evenly, so that each run keeps its share."""
    ends = np.cumsum([len(choice.rows) for choice in choices])
    kept = np.zeros(ends[-1], bool)
    kept[evenly_spaced(ends[-1], most or ends[-1])] = True
    parts = zip(choices, np.split(kept, ends[:-1]), strict=True)
    return [replace(choice, rows=choice.rows[own]) for choice, own in parts]


def _with_history(
    samples: Sequence[BeadEnsemble], record: dict, fields: Sequence[str]
) -> list[BeadEnsemble]:
    """Record the selection in both samples, from where it reaches a deposition."""
    runs, history = record["runs"], dict(samples[0].history)
    rules = "; ".join(each["text"] for each in record["criteria"]) or "none"
    dropped, count = sum(run["dropped"] for run in runs), sum(record["sizes"])
    details = f"Frames dropped for equilibration: {dropped}. Criteria: {rules}."
    if count < (good := sum(run["good"] for run in runs)):
        details += f" {count} of the {good} good models were kept."
    history["selection"] = {
        "version": __version__,
        "runs": len(runs),
        "frames": sum(run["frames"] for run in runs),
        "models": count,
        "details": details,
    }
    history["crosslinks"] = models.with_links(history.get("crosslinks", ()), fields)
    return [replace(sample, history=history) for sample in samples]


def _two_samples(
    choices: Sequence[Choice], record: dict, most: int | None, resolution: float, budget: int
) -> list[BeadEnsemble]:
    half = models.split([len(choice.rows) for choice in choices])
    sides = (choices[:half], choices[half:])
    a, b = (models.gather(_at_most(s, most), i, resolution, budget) for i, s in enumerate(sides))
    require_same_beads(a.beads, b.beads, (str(a.files[0]), str(b.files[0])))
    for index, run in enumerate(record["runs"]):
        run["sample"], sample = ("A", a) if index < half else ("B", b)
        run["models"] = int((sample.columns["run"] == run["name"]).sum())
    record["sizes"] = [len(a.coordinates), len(b.coordinates)]
    # `assess` identifies such samples by their coordinates, not by one of the trajectories.
    return [replace(sample, files=()) for sample in (a, b)]


@takes(SelectArguments)
def select(arguments: SelectArguments) -> Selection:
    """Select the good-scoring models of the PMI runs in or under some folders.

    A model is good if it meets all the criteria. The first half of the runs make sample A. In
    Python, `maximum` and `minimum` may map fields to values or percentiles, and `max_distance` and
    `satisfied` may be numbers, or map the labels of cross-links to numbers.

    Examples
    --------
    >>> good = ensemblage.select("modeling", maximum={"Total_Score": "75%"}, burn_in=0)
    >>> print(ensemblage.assess(good.a, good.b).verdict)
    """
    with result_folder("select", arguments) as folder:
        selection = _select(arguments, folder)
        if not arguments.fields:
            folder.finish(selection.record, report_on=selection)
    return selection


def _select(arguments: SelectArguments, folder: ResultFolder) -> Selection:
    threads, burn_in = output.choose_threads(arguments.threads), checked_burn_in(arguments.burn_in)
    columns = [arguments.columns] if isinstance(arguments.columns, str) else arguments.columns
    most, resolution, fields = arguments.most, arguments.resolution, arguments.fields
    limits = {"max": arguments.maximum, "min": arguments.minimum}
    for option, given in limits.items():
        for text in (text for name, text in criteria.pairs(given) if not name):
            raise InputError(f"--{option} takes FIELD=VALUE, such as Total_Score=100; got {text!r}")

    with (
        warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught,
        workers(threads) as for_each,
    ):
        try:
            found = _find(arguments.runs)
            names = found[0].replicas[0].statistics.numeric
            total = criteria.total_score(arguments.score, names)
            rules = criteria.field_criteria(arguments.maximum, names, is_upper=True)
            rules += criteria.field_criteria(arguments.minimum, names, is_upper=False)
            rules += criteria.link_criteria(arguments.max_distance, arguments.satisfied, names)
            extra = [
                name for each in columns for name in criteria.matching(each, names, "--column")
            ]
            if fields:
                shared = set(names).intersection(*(r.replicas[0].statistics.fields for r in found))
                extra += filter(selection_summary.is_summarised, shared)
            measures = [Measure(SCORE, (total,)), *(rule.measure for rule in rules)]
            measures += [Measure(name, (name,)) for name in extra]
            if folder.path and not fields:
                folder.claim([each for part in for_each(_checksums, found) for each in part])

            read = without_copies(for_each(lambda run: read_run(run, measures), found))
            choices, rows = zip(*(_equilibrated(frames, burn_in) for frames in read), strict=True)
            values = {measure.name: _pooled(choices, measure.name) for measure in measures}
            record: dict[str, Any] = {"runs": list(rows), "score_field": total}
            if fields:
                record |= selection_summary.describe_fields(names, values) | {
                    "notes": _notes(caught or ())
                }
                return Selection(None, None, record)
            if len(read) < 2:
                raise InputError(
                    f"{read[0].run.name} is the only run. Its replicas and its halves are not "
                    "independent, so two samples need a second run, from another seed"
                )
            rules = [_settled(rule, values[rule.measure.name]) for rule in rules]
            met = [
                selection_summary.describe_criterion(rule, values[rule.measure.name])
                for rule in rules
            ]
            good = [_good(choice, rules) for choice in choices]
            for row, choice in zip(rows, good, strict=True):
                row["good"] = len(choice.rows)
            selection_summary.require_two_runs(rows, met, len(values[SCORE]))
            record["criteria"] = met
            samples = _two_samples(good, record, most, resolution, memory_budget(arguments.memory))
        except InputError as error:  # what was passed over is often the cause
            raise InputError("\n".join([str(error), *_notes(caught or ())])) from None

    a, b = _with_history(samples, record, names)
    record["notes"] = _notes(caught or ()) + selection_summary.cautions(
        rows, record["sizes"], bool(rules)
    )
    asked = limits | {"max_distance": arguments.max_distance, "satisfied": arguments.satisfied}
    settings = {name: dict(criteria.pairs(each)) for name, each in asked.items()}
    chosen = {"burn_in": burn_in, "most": most, "columns": list(columns), "resolution": resolution}
    if folder.path:
        folder.begin_writing()
        models.write_samples(folder.path, (a, b))
    record |= folder.provenance(settings | chosen, arguments.seed)
    record["files"] = list(models.FILES) if folder.path else []
    return Selection(a, b, record)
