"""A run's frames in the order of time: their measures, their places, and the equilibration."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.findings import SCORE
from ensemblage.formats.ensembles.statistics import FRAME
from ensemblage.pmi.criteria import Measure, Values
from ensemblage.pmi.runs import PmiRun, Replica

Indices = NDArray[np.intp]

_CLOCK = "MonteCarlo_Nframe"  # shared by the replicas of a run
_LEAST_JUDGED = 10  # frames; fewer show no trend
_LATEST_START = 0.8  # of a run; any shorter tail may look steady by chance
_SAME_LEVEL = 0.5  # standard deviations of the steady scores, between two medians
_COMPARED = 100  # first scores, which tell a copy of a run


@dataclass(frozen=True)
class Frames:
    run: PmiRun
    replica: Indices  # the place in `run.replicas`
    frame: Indices  # in that replica's trajectory; -1 if its coordinates were not saved
    values: dict[str, Values]  # of each measure

    def __len__(self) -> int:
        return len(self.frame)


def _places(replica: Replica, recorded: Values | None, count: int) -> Indices:
    """Find each row's frame in the trajectory."""
    if recorded is None:
        return np.arange(count)
    if not (np.isfinite(recorded) & (recorded >= -1)).all():
        raise InputError(f"{replica.statistics.path}: {FRAME} does not number the frames")
    frames = recorded.astype(np.intp)
    saved = frames >= 0
    ranks = np.cumsum(saved) - 1
    if (np.diff(frames[saved]) <= 0).any():
        raise InputError(
            f"{replica.statistics.path}: {FRAME} starts again or repeats, as if files were joined; "
            "keep each run's stat files as it wrote them"
        )
    if saved.all() or (frames == ranks)[saved].all():
        return frames
    # With nframes_write_coordinates, PMI counts the rows, though only some have a frame.
    if not (frames == np.arange(count))[saved].all():
        raise InputError(
            f"{replica.statistics.path}: only some rows have coordinates, and others are missing, "
            "so that the rows cannot be matched with the frames"
        )
    return np.where(saved, ranks, -1)


def _read_replica(replica: Replica, measures: Sequence[Measure]) -> dict[str, Values]:
    source = replica.statistics
    own = [_CLOCK, FRAME] if source.keys else [_CLOCK]
    measures = [*measures, *(Measure(name, (name,)) for name in own if name in source.numeric)]
    fields = list(dict.fromkeys(field for measure in measures for field in measure.fields))
    for field in sorted(set(fields) - set(source.fields))[:1]:
        raise InputError(f"{source.path} lacks {field}; the runs must have the same restraints")
    places = {field: place for place, field in enumerate(fields)}
    columns = [np.array([places[field] for field in measure.fields]) for measure in measures]
    parts = [np.empty((len(measures), 0))]
    for table in source.tables(fields):
        reduced = [m.reduce(table[:, own]) for m, own in zip(measures, columns, strict=True)]
        parts.append(np.array(reduced))
    return dict(zip((measure.name for measure in measures), np.hstack(parts), strict=True))


def read_run(run: PmiRun, measures: Sequence[Measure]) -> Frames:
    """Read the replicas and interleave them, as each saves frames only while it is coldest."""
    tables = [_read_replica(replica, measures) for replica in run.replicas]
    counts = [len(table[SCORE]) for table in tables]
    frames = [
        _places(replica, table.get(FRAME), count)
        for replica, table, count in zip(run.replicas, tables, counts, strict=True)
    ]
    if all(_CLOCK in table for table in tables):
        times = [table[_CLOCK] for table in tables]
    else:  # as in molecular dynamics
        times = [np.arange(count) / max(count, 1) for count in counts]
    order = np.argsort(np.concatenate(times), kind="stable")
    values = {m.name: np.concatenate([table[m.name] for table in tables])[order] for m in measures}
    replicas = np.repeat(np.arange(len(counts)), counts)
    return Frames(run, replicas[order], np.concatenate(frames)[order], values)


def without_copies(runs: Sequence[Frames]) -> list[Frames]:
    """Of runs with the same scores, as backups and runs from one seed have, keep the longest."""
    kept: list[Frames] = []
    for frames in sorted(runs, key=len, reverse=True):
        start = frames.values[SCORE][:_COMPARED]
        telling = len(np.unique(start)) > 2
        twins = [k for k in kept if np.array_equal(k.values[SCORE][: len(start)], start)]
        if telling and twins:
            warnings.warn(
                f"{frames.run.name} was passed over: it repeats {twins[0].run.name} score for "
                "score, so it is a copy or had the same seed",
                stacklevel=2,
            )
        else:
            kept.append(frames)
    return [frames for frames in runs if any(frames is each for each in kept)]


def equilibration(scores: Values) -> tuple[int, bool]:
    """Return how many frames to drop, at most half, and whether the rest look steady.

    This is the marginal standard error rule: drop what leaves the least error of the mean.
    """
    finite = np.isfinite(scores)
    if finite.sum() < _LEAST_JUDGED:
        return 0, True
    values = np.where(finite, scores, scores[finite].max())
    backwards = (values - np.median(values[len(values) // 2 :]))[::-1]
    left = np.arange(1, len(values) + 1.0)
    errors = ((np.cumsum(backwards**2) - np.cumsum(backwards) ** 2 / left) / left**2)[::-1]
    best = int(np.argmin(errors[: int(_LATEST_START * len(values))]))
    # The rule also cuts after any early spike. A start that crosses the steady level, and then
    # stays about it, has arrived.
    offsets = values[: best + 1] - np.median(values[best:])
    crossing = int(np.argmax(offsets * offsets[0] <= 0))
    if crossing and abs(np.median(offsets[crossing:])) <= _SAME_LEVEL * values[best:].std():
        best = crossing
    return min(best, len(values) // 2), best <= len(values) // 2


def checked_burn_in(burn_in: int | str) -> str:
    """Refuse what is not auto, a number of frames or a per cent."""
    text = str(burn_in).strip().lower()
    if not re.fullmatch(r"auto|\d{1,12}|\d{1,2}(\.\d*)? ?%", text, re.ASCII):
        raise InputError(f"--burn-in takes auto, a number of frames, or such as 20%; got {burn_in}")
    return text


def dropped_frames(frames: Frames, burn_in: str) -> tuple[int, bool]:
    """Return how many of the first frames to drop, and whether the run had settled by then."""
    found, steady = equilibration(frames.values[SCORE])
    if burn_in == "auto":
        return found, steady
    asked = int(float(burn_in[:-1]) / 100 * len(frames)) if "%" in burn_in else int(burn_in)
    return min(asked, len(frames)), steady
