"""From chosen frames to two samples: the split by run, the coordinates, and the files."""

import csv
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.findings import SCORE
from ensemblage.formats.ensembles.arrays import write_npz
from ensemblage.formats.ensembles.ensemble import BeadEnsemble, require_same_beads
from ensemblage.formats.ensembles.rmf import read_frames
from ensemblage.pmi.criteria import link_of
from ensemblage.pmi.frames import Frames, Indices
from ensemblage.runtime.memory import require_memory
from ensemblage.runtime.output import whole_file

FILES = ("A.npz", "B.npz", "models.csv")
_PLACE = ("run", "replica", "frame")


@dataclass(frozen=True)
class Choice:
    """The frames of one run that go into a sample."""

    frames: Frames
    rows: Indices


def split(counts: Sequence[int]) -> int:
    """Return how many runs make sample A: half, unless that leaves a sample without models."""
    half, filled = len(counts) // 2, np.flatnonzero(counts)
    if not len(filled) or filled[0] < half <= filled[-1]:
        return half
    return int(filled[len(filled) // 2])


def _parts(choices: Sequence[Choice], resolution: float, budget: int) -> Iterator[tuple]:
    """Yield each trajectory's chosen models, with their places in the sample."""
    start = 0
    for choice in choices:
        frames, rows = choice.frames, choice.rows
        for index, replica in enumerate(frames.run.replicas):
            places = np.flatnonzero(frames.replica[rows] == index)
            places = places[np.argsort(frames.frame[rows[places]])]
            if not len(places):
                continue
            wanted = set(frames.frame[rows[places]].tolist())
            part = read_frames(replica.trajectory, budget, resolution, wanted)
            count = 0 if part is None else len(part.coordinates)
            if count < len(places):
                warnings.warn(
                    f"{replica.trajectory} ends early, and lacks {len(places) - count} of the "
                    "good models",
                    stacklevel=2,
                )
            if part is not None:
                yield part, start + places[:count]
        start += len(rows)


def gather(choices: Sequence[Choice], side: int, resolution: float, budget: int) -> BeadEnsemble:
    """Read a sample's models, run after run, and each run's in the order of time."""
    total = sum(len(choice.rows) for choice in choices)
    first, found = None, np.zeros(total, bool)
    for part, places in _parts(choices, resolution, budget):
        if first is None:
            what, size = (
                f"{total:,} models of {len(part.beads):,} beads",
                12 * total * len(part.beads),
            )
            remedy = "tighten the criteria, keep fewer with --most, or raise --memory"
            require_memory(3 * size, budget, what, remedy)
            first = replace(part, coordinates=np.empty((total, len(part.beads), 3), np.float32))
        require_same_beads(first.beads, part.beads, (str(first.files[0]), str(part.files[0])))
        first.coordinates[places], found[places] = part.coordinates, True
    if first is None:
        raise InputError(f"the trajectories of sample {'AB'[side]} hold none of its good models")
    columns = defaultdict(list)
    for frames, rows in ((choice.frames, choice.rows) for choice in choices):
        numbers = np.array([replica.number for replica in frames.run.replicas])
        place = (
            np.full(len(rows), frames.run.name),
            numbers[frames.replica[rows]],
            frames.frame[rows],
        )
        own = {"sample": np.full(len(rows), side, np.int8), **dict(zip(_PLACE, place, strict=True))}
        for name, values in (own | {k: v[rows] for k, v in frames.values.items()}).items():
            columns[name].append(values)
    sample = replace(first, columns={name: np.concatenate(own) for name, own in columns.items()})
    return sample if found.all() else sample.models(found)


def with_links(sets: Sequence[dict[str, Any]], fields: Sequence[str]) -> list[dict[str, Any]]:
    """Add their links to a trajectory's sets of cross-links; only the statistics name them all."""
    links: dict[str, dict[str, dict]] = defaultdict(lambda: defaultdict(dict))
    for link in filter(None, map(link_of, fields)):
        links[link.label][link.identity][link.ends] = None
    labels = [label for each in sets for label in each["labels"]]
    completed = []
    for each in sets:
        # Sets that share a label, or have none, also share the numbers of their links.
        own = [label for label in each["labels"] if labels.count(label) == 1]
        found = [list(map(list, ends)) for label in own for ends in links[label].values()]
        completed.append(each | {"links": found})
    return completed


def _cell(value: Any) -> Any:
    """Keep a spreadsheet from taking a name for a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in "=+-@" else value


def write_samples(folder: Path, samples: Sequence[BeadEnsemble]) -> None:
    """Write the samples, and a table of their models, numbered as `assess` numbers them."""
    names = [*_PLACE, SCORE]
    names += [name for name in samples[0].columns if name not in (*names, "sample")]
    with (
        whole_file(folder / FILES[0]) as a,
        whole_file(folder / FILES[1]) as b,
        whole_file(folder / FILES[2]) as table,
        table.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer, done = csv.writer(file, lineterminator="\n"), 0
        writer.writerow(["model", "sample", *map(_cell, names)])
        for label, path, sample in zip("AB", (a, b), samples, strict=True):
            write_npz(path, sample)
            rows = zip(*(sample.columns[name].tolist() for name in names), strict=True)
            writer.writerows([n, label, *map(_cell, row)] for n, row in enumerate(rows, done))
            done += len(sample.coordinates)
