"""`ensemblage export`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import ensemblage
from ensemblage.arguments.archive import ExportArguments
from ensemblage.cli.main import NOT_CONVERGED
from ensemblage.cli.options import options_of
from ensemblage.deposition.options import Format

_SEVERAL = Parameter(consume_multiple=True, show_default=False)


@options_of(ExportArguments)
def export(
    result: Path,
    /,
    *,
    formats: Annotated[tuple[Format, ...], _SEVERAL, Parameter(name="--format")] = (),
    shifts: Annotated[tuple[Path, ...], _SEVERAL] = (),
    sequence: Annotated[tuple[Path, ...], _SEVERAL] = (),
    **options: Any,
) -> int:
    exported = ensemblage.export(
        result, formats=formats, shifts=shifts, sequence=sequence, **options
    )
    paths = [path.relative_to(exported.folder) for path in exported.files]
    names = ", ".join(path.name for path in paths if not path.parent.name)
    if folders := {path.parent for path in paths if path.parent.name}:
        names += f", and a folder for each cluster ({len(folders)})"
    print(*(f"- {note}" for note in exported.notes), f"Wrote {exported.folder}: {names}", sep="\n")
    if not exported.converged:
        print(f"ensemblage: {exported.summary['verdict']}", file=sys.stderr)
    return 0 if exported.converged else NOT_CONVERGED
