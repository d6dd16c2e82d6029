"""The formats in which a result of `infer` or `anneal` can be exported."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ensemblage.analysis.deposited_restraints import Deposited, deposited
from ensemblage.analysis.objections import warning
from ensemblage.analysis.violations import count_violations
from ensemblage.datatypes.registry import DATA_TYPES
from ensemblage.deposition import coordinates, viewers
from ensemblage.deposition.entry import write_entry
from ensemblage.deposition.options import Format
from ensemblage.deposition.restraints import restraint_records
from ensemblage.deposition.shifts import exchange_shifts, shift_lists
from ensemblage.formats.nmr.nef_writer import write_nef
from ensemblage.formats.nmr.records import Records
from ensemblage.formats.result_file import stored_shifts
from ensemblage.restraints.warnings import standing_advice
from ensemblage.results.run import Run
from ensemblage.runtime.output import write_text
from ensemblage.text import counted


@dataclass(frozen=True)
class Request:
    run: Run
    folder: Path
    shifts: Sequence[Path]
    title: str | None
    draws: int | None
    notes: list[str] = field(default_factory=list)


def _nmr_data(run: Run, shift_files: Sequence[Path], notes: list[str]) -> Records:
    shifts = shift_lists(run.molecule, stored_shifts(run.contents), shift_files, notes)
    found = deposited(run.problem, run.models)
    notes += [*found.notes, *_other_counts(run, found)]
    records = restraint_records(found.problem, notes)
    return replace(records, shifts=exchange_shifts(run.molecule, shifts, found.exchanged))


def _other_counts(run: Run, found: Deposited) -> Iterator[str]:
    """Say where the stored table, which an earlier version may have made, counts otherwise."""
    for kind in DATA_TYPES:
        parts = zip(found.problem.datasets, found.violations, strict=True)
        if blocks := [each for data, each in parts if data.kind == kind and each is not None]:
            counts = count_violations(np.vstack(blocks), kind)["per_model"]
            if counts != run.summary["violations"].get(kind, {}).get("per_model"):
                yield (
                    f"The wwPDB will count {', '.join(f'{each:.2f}' for each in counts)} small, "
                    f"medium and large {kind} violations per model. Quote these, as this result's "
                    "statistics table was made by another rule."
                )


def _deposition(request: Request) -> None:
    run, notes = request.run, request.notes
    comment = warning(run.summary)
    write_nef(
        request.folder / "nmr_data.nef", _nmr_data(run, request.shifts, notes), comment=comment
    )
    write_entry(request.folder / "coordinates.cif", run, request.title)
    stored = {data.name for data in run.problem.datasets}
    notes += [
        f"{row['name']} is not in the NEF file, as the result does not store it."
        for row in run.summary["datasets"]
        if row["name"] not in stored
    ]
    if unused := sum(each["skipped"] + each["unmatched"] for each in run.summary["lists"]):
        notes.append(f"Left out {counted(unused, 'restraint')} that the calculation did not use.")
    if outliers := run.summary.get("outliers"):
        notes.append(
            f"The NEF file includes {counted(len(outliers), 'probable outlier')}, to which the "
            "calculation gave less weight. The wwPDB will report what the models violate."
        )
    notes += standing_advice(run.problem, run.summary)
    residues = run.molecule.residues
    if any(residue.gap for residue in residues):
        notes.append("A chain has a gap, whose residues the sequence lacks; give the wwPDB all.")
    for chain in dict.fromkeys(residue.chain for residue in residues):
        if not re.fullmatch("[A-Za-z0-9]{1,4}", chain):
            notes.append(f"The wwPDB will want another name for chain {chain}.")


def _pdb(request: Request) -> None:
    coordinates.write_pdb(request.folder / viewers.MODELS, request.run, request.notes)


def _dcd(request: Request) -> None:
    coordinates.write_pdb(request.folder / "topology.pdb", request.run, request.notes, models=1)
    coordinates.write_draws(request.folder / "draws.dcd", request.run, request.draws)


def _arviz(request: Request) -> None:
    # HDF5 takes longer to import than the other formats take to write.
    from ensemblage.deposition.netcdf import write_traces

    write_traces(request.folder / "draws.nc", request.run)


def _pymol(request: Request) -> None:
    _pdb(request)
    write_text(request.folder / "view.pml", viewers.pymol_script(request.run))


def _chimerax(request: Request) -> None:
    _pdb(request)
    write_text(request.folder / "view.cxc", viewers.chimerax_script(request.run))


WRITERS: dict[Format, Callable[[Request], None]] = {
    "deposition": _deposition,
    "pdb": _pdb,
    "dcd": _dcd,
    "arviz": _arviz,
    "pymol": _pymol,
    "chimerax": _chimerax,
}
