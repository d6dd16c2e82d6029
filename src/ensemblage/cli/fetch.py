"""`ensemblage fetch`."""

from pathlib import Path
from typing import Literal

import ensemblage


def fetch(
    pdb_id: str,
    /,
    *,
    out: Path,
    form: Literal["nef", "nmr-star", "original"] | None = None,
    archive: str | None = None,
    overwrite: bool = False,
) -> int:
    """Download an entry's NMR restraints and models from the wwPDB archive.

    Parameters
    ----------
    pdb_id
        The entry, such as 1d3z or pdb_00001d3z.
    out
        The folder to download into.
    form
        Which restraint file to take. By default, the first of these that the entry has.
    archive
        The address of a mirror: the folder that holds data/entries or data/structures.
    overwrite
        Write into a folder that holds other files.
    """
    from ensemblage.workflows.fetch import ARCHIVE

    download = ensemblage.fetch(
        pdb_id, out, form=form, archive=archive or ARCHIVE, overwrite=overwrite
    )
    print(f"Restraints: {download.restraints}\nModels:     {download.models}")
    return 0
