"""The result of `dock`, and the files that it has beyond those of `assess`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ensemblage.docking.coverage import Enumeration
from ensemblage.exhaustiveness.stopping import Progress
from ensemblage.formats.ensembles.arrays import write_npz
from ensemblage.formats.ensembles.ensemble import BeadEnsemble
from ensemblage.results.assessment import AssessResult, write_results
from ensemblage.runtime import output

_COLUMNS = ("protein1", "residue1", "protein2", "residue2", "line", "satisfied")
_MOST_CLUSTERS = 10  # that get a column


@dataclass(frozen=True, repr=False, kw_only=True)
class DockResult(AssessResult):
    """The assessment of two runs' good models, under the stricter verdict of a sampler."""

    progress: Progress
    caveat: str
    """Empty, unless good models are a small part of the posterior."""
    samples: tuple[BeadEnsemble, BeadEnsemble]
    """The good models of each run, with their score, sigma and psi."""
    crosslinks: list[dict[str, Any]]
    parameters: dict[str, Any]
    enumeration: Enumeration | None

    @property
    def exhaustive(self) -> bool:
        return self.progress.exhaustive

    @property
    def verdict(self) -> str:
        return f"{self.progress.verdict} {self.caveat}".strip()

    @property
    def reasons(self) -> list[str]:
        return self.progress.reasons

    @property
    def notes(self) -> list[str]:
        return super().notes + (self.enumeration.notes if self.enumeration else [])

    @property
    def coverage(self) -> float | None:
        return self.enumeration.coverage if self.enumeration else None

    def summary(self) -> dict[str, Any]:
        own: dict[str, Any] = {
            "status": self.progress.status,
            "autocorrelation_times": self.progress.autocorrelation_times,
            "crosslinks": self.crosslinks,
            "parameters": self.parameters,
        }
        if self.enumeration:
            own |= {"coverage": self.coverage, "enumeration": self.enumeration.summary()}
        return super().summary() | output.plain(own)


def write_folder(result: DockResult, folder: Path) -> list[str]:
    """Write all but summary.json, and list the files."""
    files = write_results(result, folder, "dock")
    for name, sample in zip(("A.npz", "B.npz"), result.samples, strict=True):
        with output.whole_file(folder / name) as scratch:
            write_npz(scratch, sample)
        files.append(name)
    clusters = range(min(len(result.clusters), _MOST_CLUSTERS))
    header = [*_COLUMNS, "distance_mean", "distance_sd", "distance_least", "link"]
    rows = (
        [
            *(row[column] for column in _COLUMNS),
            *(row["distance"][key] for key in ("mean", "sd", "least")),
            row["label"],
            *row["satisfied_by_cluster"][: len(clusters)],
        ]
        for row in result.crosslinks
    )
    header += [f"satisfied_in_cluster_{index}" for index in clusters]
    output.write_table(folder / "crosslinks.csv", header, rows)
    files.append("crosslinks.csv")
    if result.enumeration and (drawn := dict[str, Any](result.enumeration.drawn)):
        with output.whole_file(folder / "enumerated.npz") as scratch:
            np.savez(scratch, **drawn)
        files.append("enumerated.npz")
    return files
