"""How to read a set of NMR files. The command line imports this, so it must stay light."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Files = Sequence[Path | str] | Path | str
"""Restraint and sequence files or folders: several, or just one."""


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """What `check`, `infer` and `anneal` take besides the restraint files."""

    sequence: Path | None = None
    """The molecule, where the restraint files do not give it: .seq, FASTA, PDB, mmCIF or NEF."""
    project: Path | None = None
    """A TOML file of choices about the molecule and each data set."""
    leave_out_unsupported: bool = False
    """Leave out nucleic acids and free ligands, and the restraints on them."""
    leave_out_unmatched: bool = False
    """Leave out restraints that name residues or atoms which the molecule lacks."""


DEFAULT_OPTIONS = InputOptions()


def as_paths(files: Files) -> list[Path]:
    return [Path(each) for each in ([files] if isinstance(files, Path | str) else files)]
