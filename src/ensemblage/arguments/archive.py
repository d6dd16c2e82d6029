"""The arguments of the commands that write for the wwPDB archive, and read from it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Literal

from ensemblage.deposition.options import Format
from ensemblage.restraints.options import Files

ARCHIVE = "https://files.wwpdb.org/pub/pdb"
Form = Literal["nef", "nmr-star", "original"]


@dataclass(frozen=True)
class ExportArguments:
    result: Path | str
    """The result folder of infer, anneal, assess or dock."""
    out: Path | str | None = None
    """The folder for the files. By default it is "export" within the result's."""
    _: KW_ONLY
    formats: Sequence[Format] | Format = ()
    """One or more. By default "deposition": mmCIF coordinates, and NEF restraints and shifts."""
    shifts: Files = ()
    """Chemical shifts as NEF, NMR-STAR, .prot or TALOS, in place of any among the run's inputs."""
    draws: int | None = None
    """Write this many evenly spaced draws as DCD. Without it, "dcd" writes them all."""
    sequence: Files = ()
    """For assess and dock: FASTA files of the components."""
    title: str | None = None
    """The title of the entry."""
    unconverged: bool = False
    """Write deposition files, marked as such, of a result that is not to be relied on."""
    overwrite: bool = False
    """Replace files that you have edited, or that came from another calculation."""


@dataclass(frozen=True)
class FetchArguments:
    pdb_id: str
    """The entry, such as 1d3z or pdb_00001d3z."""
    out: Path | str
    """The folder to download into."""
    _: KW_ONLY
    form: Form | None = None
    """Which restraint file to take. By default the first that the entry has of NEF, NMR-STAR and
    the original."""
    archive: str = ARCHIVE
    """The address of the archive or a mirror: the folder with data/entries or data/structures."""
    overwrite: bool = False
    """Write into a folder that holds other files."""
