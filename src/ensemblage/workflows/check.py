"""`check`: what a set of NMR files holds, and how given models fit it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ensemblage.workflows.output import (
    Stopwatch,
    checksums,
    choose_seed,
    claim_folder,
    plain,
    provenance,
    write_summary,
)
from ensemblage.workflows.preparation.ledger import counted
from ensemblage.workflows.preparation.options import DEFAULT_OPTIONS, Files, InputOptions
from ensemblage.workflows.preparation.prepare import Prepared, survey


@dataclass(frozen=True)
class Checked:
    prepared: Prepared
    summary: dict[str, Any]
    """What summary.json holds."""

    @property
    def usable(self) -> bool:
        """Whether `infer` and `anneal` would accept these files and options."""
        return bool(self.summary["usable"])


def check(
    files: Files,
    *,
    models: Path | str | None = None,
    out: Path | str | None = None,
    inputs: InputOptions = DEFAULT_OPTIONS,
    seed: int = 0,
    overwrite: bool = False,
) -> Checked:
    """Read restraints and, given a PDB or mmCIF file of `models`, say how those fit them.

    Restraints that do not match the molecule are listed in the result, not raised.
    """
    stopwatch = Stopwatch()
    seed = choose_seed(seed)
    prepared = survey(files, inputs)
    summary = prepared.summary()
    summary |= {
        "usable": bool(prepared.problem.datasets) and not prepared.faults,
        "unmatched": [str(fault) for fault in prepared.faults],
        "hints": list(prepared.hints),
    }
    if models is not None:
        _add_fit(summary, prepared, Path(models), seed)
    read = checksums([*prepared.paths, *([] if models is None else [Path(models)])])
    settings = asdict(inputs) | {"models": models}
    summary = plain(summary | provenance("check", read, settings, seed, stopwatch))
    if out is not None:
        claim_folder(Path(out), "check", read, overwrite=overwrite)
        write_summary(Path(out), summary)
    return Checked(prepared, summary)


def _add_fit(summary: dict[str, Any], prepared: Prepared, models: Path, seed: int) -> None:
    # Without models, nothing needs the compiled likelihoods or the time that they take to load.
    from ensemblage.workflows.checking.mapping import read_onto
    from ensemblage.workflows.checking.violations import fit_summary

    coordinates, notes = read_onto(prepared.problem.molecule, models)
    fit = fit_summary(prepared.problem, coordinates, seed)
    summary["notes"] += notes
    for row, figures in zip(summary["datasets"], fit.pop("datasets"), strict=True):
        row |= figures
        if lacking := row["count"] - row["evaluated"]:
            summary["notes"].append(
                f"{row['name']}: the models lack atoms of {counted(lacking, 'restraint')}, which "
                "are not evaluated."
            )
    summary |= fit
