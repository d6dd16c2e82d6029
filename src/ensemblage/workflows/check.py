"""`check`: what a set of NMR files holds, and how given models fit it."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.arguments.nmr import CheckArguments
from ensemblage.arguments.signatures import takes
from ensemblage.restraints.prepare import Prepared, prepare_leniently
from ensemblage.runtime.output import checksums, choose_seed, choose_threads, plain
from ensemblage.text import counted
from ensemblage.workflows.folder import ResultFolder, result_folder


@dataclass(frozen=True)
class Checked:
    prepared: Prepared
    summary: dict[str, Any]
    """What summary.json holds."""
    models: NDArray[np.float64] | None = None
    """(models, the molecule's atoms, 3) as they were given, with NaN for atoms that they lack."""
    restraints: dict[str, NDArray[Any]] | None = None
    """A row for each restraint that the models allow to evaluate, as in `Run.restraints`."""

    @property
    def usable(self) -> bool:
        """Whether `infer` and `anneal` would accept these files and options."""
        return bool(self.summary["usable"])


@takes(CheckArguments)
def check(arguments: CheckArguments) -> Checked:
    """Read restraints and, given `models`, say how those fit them.

    Restraints that do not match the molecule are listed in the result, not raised.

    Examples
    --------
    >>> files = ["examples/cyana/hairpin.upl", "examples/cyana/hairpin.aco"]
    >>> checked = ensemblage.check(files, sequence="examples/cyana/hairpin.seq")
    >>> print(checked.usable, checked.summary["verdict"])
    """
    with result_folder("check", arguments) as folder:
        result = _check(arguments, folder)
        folder.finish(result.summary, report_on=result)
    return result


def _check(arguments: CheckArguments, folder: ResultFolder) -> Checked:
    choose_threads(arguments.threads)
    seed, models = choose_seed(arguments.seed), arguments.models
    prepared = prepare_leniently(arguments.files, arguments.inputs)
    summary = prepared.summary()
    summary |= {
        "usable": bool(prepared.problem.datasets) and not prepared.faults,
        "unmatched": [str(fault) for fault in prepared.faults],
        "hints": list(prepared.hints),
    }
    fitted = (None, None) if models is None else _add_fit(summary, prepared, Path(models), seed)
    summary = {"verdict": _verdict(summary)} | summary
    folder.claim(checksums([*prepared.paths, *([] if models is None else [Path(models)])]))
    summary = plain(summary) | folder.provenance(
        asdict(arguments.inputs) | {"models": models}, seed
    )
    return Checked(prepared, summary, *fitted)


def _verdict(summary: dict[str, Any]) -> str:
    if unmatched := summary["unmatched"]:
        return f"NOT USABLE as they are: these files have {counted(len(unmatched), 'fault')}."
    if not summary["datasets"]:
        return "NOT USABLE: these files hold no restraints."
    count = sum(row["count"] for row in summary["datasets"])
    words = f"The files are usable, with {counted(count, 'restraint')}."
    if noes := summary.get("violations", {}).get("noe"):
        subject = "The models violate" if summary["models"] > 1 else "The model violates"
        share, limit = noes["fraction_large"], noes["bins"][-1]
        words = f"{subject} {share:.2%} of the NOEs by over {limit:g} Å. {words}"
    return words


def _add_fit(
    summary: dict[str, Any], prepared: Prepared, models: Path, seed: int
) -> tuple[NDArray[np.float64], dict[str, NDArray[Any]] | None]:
    """Add the models' fit to the summary. Return them, and the table of restraints."""
    # Without models, nothing needs the compiled likelihoods or the time that they take to load.
    from ensemblage.analysis.fit import add_sites, fit_models
    from ensemblage.analysis.goodness import fitted_restraints
    from ensemblage.analysis.model_mapping import read_onto
    from ensemblage.analysis.violations import summarise_fits
    from ensemblage.results import store

    coordinates, notes = read_onto(prepared.problem.molecule, models)
    fits = fit_models(prepared.problem, coordinates, seed)
    fit = summarise_fits(prepared.problem, coordinates, fits)
    summary["notes"] += notes
    for row, figures in zip(summary["datasets"], fit.pop("datasets"), strict=True):
        row |= figures
        if lacking := row["count"] - row["evaluated"]:
            summary["notes"].append(
                f"{row['name']}: the models lack atoms of {counted(lacking, 'restraint')}, which "
                "are not evaluated."
            )
    summary |= fit
    add_sites(summary["datasets"], prepared.problem, coordinates, seed)
    if not (found := [each for each in fits if each]):
        return coordinates, None
    evaluated = replace(prepared.problem, datasets=tuple(each.data for each in found))
    table = fitted_restraints(evaluated, found) | store._violations(evaluated, found)
    return coordinates, table | store._ends(evaluated, coordinates[0])
