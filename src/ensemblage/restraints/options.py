"""How to read a set of NMR files. The command line imports this, so it must stay light."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Files = Sequence[Path | str] | Path | str
"""Restraint and sequence files or folders: several, or just one."""


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """How to read NMR files. Every function that reads them also takes these fields by name."""

    sequence: Path | str | None = None
    """The molecule, where the restraint files do not give it: .seq, FASTA, PDB, mmCIF or NEF."""
    project: Path | str | None = None
    """A TOML file of choices about the molecule and each data set."""
    leave_out_unsupported: bool = False
    """Leave out nucleic acids and free ligands, and the restraints on them."""
    leave_out_unmatched: bool = False
    """Leave out restraints that name residues or atoms which the molecule lacks."""

    def __post_init__(self) -> None:
        for name in ("sequence", "project"):
            if isinstance(path := getattr(self, name), str):
                object.__setattr__(self, name, Path(path))


DEFAULT_OPTIONS = InputOptions()


def as_paths(files: Files) -> list[Path]:
    return [Path(each) for each in ([files] if isinstance(files, Path | str) else files)]
