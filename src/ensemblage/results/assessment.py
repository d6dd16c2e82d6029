"""The result of `assess`, and its folder: members, centre models, maps and tables."""

import json
import re
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ensemblage.exhaustiveness.clusters import Cluster
from ensemblage.exhaustiveness.distances import Indices, workers
from ensemblage.exhaustiveness.findings import SCORE
from ensemblage.exhaustiveness.result import Assessment
from ensemblage.formats.ensembles.arrays import write_npz
from ensemblage.formats.ensembles.atoms import write_model
from ensemblage.formats.ensembles.ensemble import BeadEnsemble, Beads, Sequences
from ensemblage.formats.ensembles.maps import write_map
from ensemblage.formats.ensembles.sampcon import text_files
from ensemblage.runtime.locking import SCRATCH
from ensemblage.runtime.output import begin_writing, earlier_record, plain, put_in_place

MODELS = "models.npz"  # in each cluster's folder: its members, as they lie in its maps
MAPS = "maps.json"  # the name, file and beads of each map
_LONGEST_NAME = 80  # characters of a user's label in a file name


@dataclass(frozen=True, repr=False)
class AssessResult(Assessment):
    """An assessment, with where its models came from."""

    beads: Beads | None  # None if only distances were given
    origins: tuple[Indices, Indices]  # each model's place in its sample, before any thinning
    model_files: list[Path]  # empty unless each model came in a file of its own
    reading_notes: list[str]
    record: dict[str, Any]  # provenance, and the files written
    sequences: Sequences = field(default_factory=dict)
    history: Mapping[str, Any] = field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        return self.reading_notes + super().notes

    def summary(self) -> dict[str, Any]:
        """Return what summary.json holds."""
        return plain(super().summary() | self.record)


def file_label(name: str) -> str:
    """Make a user's label safe as part of a file name."""
    return re.sub(r"[^\w.+@-]|^\.", "_", name)[:_LONGEST_NAME]


def _members_table(result: AssessResult, cluster: Cluster) -> str:
    origins = np.concatenate(result.origins)
    rows = [
        f"{model},{'A' if model < result.sizes[0] else 'B'},{origins[model]},"
        f"{int(model == cluster.centre)}\n"
        for model in cluster.members.tolist()
    ]
    return "model,sample,index_in_sample,is_centre\n" + "".join(rows)


def distinct_labels(labels: Iterable[str]) -> list[str]:
    """Tell labels apart even by file systems to which chains A and a are one name."""
    taken: dict[str, str] = {}
    for label in labels:
        while label.lower() in taken:
            label += "_"
        taken[label.lower()] = label
    return list(taken.values())


def _maps(result: AssessResult) -> list[dict[str, Any]]:
    """Describe the maps, in the order of `densities`. Beads are ranges, with the end left out."""
    if result.structures is None:
        return []
    masks = result.structures.maps or {"all": result.structures.masses > 0}
    return [
        {
            "name": name,
            "file": f"LPD_{label}.mrc",
            "beads": np.flatnonzero(np.diff(mask, prepend=0, append=0)).reshape(-1, 2).tolist(),
        }
        for (name, mask), label in zip(
            masks.items(), distinct_labels(map(file_label, masks)), strict=True
        )
    ]


def _members(result: AssessResult, cluster: Cluster, beads: Beads) -> BeadEnsemble:
    members = cluster.members
    columns: dict[str, Any] = {"model": members, "sample": (members >= result.sizes[0]) * 1}
    if SCORE in result.quantities:
        columns[SCORE] = np.concatenate(result.quantities[SCORE].values)[members]
    placed = result.placed(cluster).astype(np.float32, copy=False)
    return BeadEnsemble(placed, beads, columns, sequences=result.sequences, history=result.history)


def _write_cluster(result: AssessResult, cluster: Cluster, folder: Path) -> None:
    folder.mkdir()
    (folder / "members.csv").write_text(_members_table(result, cluster))
    if result.beads is None or cluster.centre_coordinates is None:
        return
    write_model(folder / "centre.cif", cluster.centre_coordinates, result.beads)
    write_npz(folder / MODELS, _members(result, cluster, result.beads))
    for about, (_, densities) in zip(_maps(result), result.densities(cluster), strict=True):
        maps = {
            "": densities.pooled,
            "Sample_A": densities.values[0],
            "Sample_B": densities.values[1],
        }
        for part, values in maps.items():
            (folder / part).mkdir(exist_ok=True)
            write_map(folder / part / about["file"], values, densities.origin, densities.voxel)


def _make_way(folder: Path, record: Mapping[str, Any], files: list[str]) -> None:
    """Remove the files of an earlier result, so that none of its clusters lingers."""
    earlier = earlier_record(folder)
    listed = earlier.get("files") if earlier.get("command") in ("assess", "dock") else None
    stale = [str(name) for name in listed] if isinstance(listed, list) else []
    begin_writing(folder, {**record, "files": sorted({*stale, *files})})
    for name in stale:
        path = folder / name
        if path.resolve().is_relative_to(folder.resolve()):
            if path.is_file():
                path.unlink()
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):  # it still has files
                    (folder / parent).rmdir()


def write_results(result: AssessResult, folder: Path, name: str) -> list[str]:
    """Write all but summary.json, and list the files. They appear only once all are complete.

    The result's record must already name the command and its inputs.
    """
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=folder) as scratch_name:
        scratch = Path(scratch_name)
        with workers(result.settings.threads) as for_each:
            for_each(
                lambda i: _write_cluster(result, result.clusters[i], scratch / f"cluster.{i}"),
                range(len(result.clusters)),
            )
        if result.beads is not None and result.clusters:
            (scratch / MAPS).write_text(json.dumps(_maps(result)) + "\n")
        if result.settings.preset == "sampcon":
            for file, text in text_files(result, file_label(name), result.model_files).items():
                (scratch / file).write_text(text, encoding="utf-8")
        files = sorted(path.relative_to(scratch) for path in scratch.rglob("*") if path.is_file())
        names = [relative.as_posix() for relative in files]
        _make_way(folder, result.record, names)
        for relative in files:
            put_in_place(scratch / relative, folder / relative)
    return names
