"""`ensemblage export`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import ensemblage
from ensemblage.cli.main import NOT_CONVERGED
from ensemblage.deposition.options import Format

_SEVERAL = Parameter(consume_multiple=True, negative=(), show_default=False)


def export(
    result: Path,
    /,
    *,
    out: Path | None = None,
    formats: Annotated[tuple[Format, ...], _SEVERAL, Parameter(name="--format")] = (),
    shifts: Annotated[tuple[Path, ...], _SEVERAL] = (),
    draws: int | None = None,
    sequence: Annotated[tuple[Path, ...], _SEVERAL] = (),
    title: str | None = None,
    unconverged: bool = False,
    overwrite: bool = False,
) -> int:
    """Write a result as files for deposition, viewers and other programs.

    Parameters
    ----------
    result
        The result folder of infer, anneal, assess or dock.
    out
        The folder for the files. By default it is "export" within the result's.
    formats
        One or more. By default "deposition": mmCIF coordinates, and NEF restraints and shifts.
    shifts
        Chemical shifts as NEF, NMR-STAR, .prot or TALOS, in place of any among the run's inputs.
    draws
        Write this many evenly spaced draws as DCD. Without it, "dcd" writes them all.
    sequence
        For assess and dock: FASTA files of the components.
    title
        The title of the entry.
    unconverged
        Write deposition files, marked as such, of a result that is not to be relied on.
    overwrite
        Replace files that you have edited, or that came from another calculation.
    """
    exported = ensemblage.export(**locals())
    paths = [path.relative_to(exported.folder) for path in exported.files]
    names = ", ".join(path.name for path in paths if not path.parent.name)
    if folders := {path.parent for path in paths if path.parent.name}:
        names += f", and a folder for each cluster ({len(folders)})"
    print(*(f"- {note}" for note in exported.notes), f"Wrote {exported.folder}: {names}", sep="\n")
    if not exported.converged:
        print(f"ensemblage: {exported.summary['verdict']}", file=sys.stderr)
    return 0 if exported.converged else NOT_CONVERGED
