"""Find PMI's runs under some folders, and pair each replica's statistics with its trajectory.

Paths that a run recorded are never followed: the folder may have been moved or copied since.
"""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.read import in_numeric_order
from ensemblage.formats.ensembles.statistics import (
    TRAJECTORY,
    Statistics,
    open_rmf_statistics,
    open_stat_file,
)

OUTPUT = "output"  # the usual name of the folder that a run writes to
_STAT_FILE = re.compile(r"(?P<stem>[^.].*)\.(?P<replica>\d+)\.out(\.gz)?")
_RMF_FILE = re.compile(r"(?P<replica>\d+)\.rmf[3z]?")
_ANALYSIS_FIELD = "local_rmf_file_name"  # marks the stat files of PMI's clustering
_DEPTH = 4  # of the folders searched, as in batch/run/output


@dataclass(frozen=True)
class Replica:
    number: int
    statistics: Statistics
    trajectory: Path


@dataclass(frozen=True)
class PmiRun:
    """The replicas of one sampling, which swap temperatures and so are not independent."""

    name: str
    replicas: tuple[Replica, ...]


def _note(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def _trajectory(folder: Path, number: int, recorded: str | None) -> Path | None:
    """Look in the folder for the end of the recorded path, and then in the usual places."""
    parts = [part for part in re.split(r"[\\/]", recorded or "") if part not in ("", ".", "..")]
    names = [*parts[-1:], f"{number}.rmf3"]
    places = [Path(*parts[-count:]) for count in (3, 2) if len(parts) >= count]
    places += [Path(within, name) for within in ("rmfs", "") for name in names]
    return next((folder / place for place in places if (folder / place).is_file()), None)


def _from_stat_files(folder: Path, files: Sequence[Path]) -> Iterator[Replica]:
    named = [(file, match) for file in files if (match := _STAT_FILE.fullmatch(file.name))]
    taken: dict[Path, Path] = {}
    for file, match in sorted(named, key=lambda each: each[1]["stem"] != "stat"):
        usual, number = match["stem"] == "stat", int(match["replica"])
        found = open_stat_file(file) if file.is_file() else None
        if found is None and usual:
            _note(f"{file} was passed over: it is empty, or its first line is not a stat file's")
        if found is None or _ANALYSIS_FIELD in found.fields or not found.numeric:
            continue  # A replica that never reached the lowest temperature has only a header.
        if not (usual or TRAJECTORY in found.fields):
            continue
        trajectory = _trajectory(folder, number, found.trajectory)
        if trajectory is None:
            _note(f"{file} was passed over: there is no rmfs/{number}.rmf3 beside it")
        elif taken.setdefault(trajectory, file) != file:
            _note(f"{file} was passed over: it has the same trajectory as {taken[trajectory].name}")
        else:
            yield Replica(number, found, trajectory)


def _from_trajectories(folder: Path, but: Sequence[Replica]) -> Iterator[Replica]:
    for file in sorted((folder / "rmfs").glob("*.rmf*")):
        match = _RMF_FILE.fullmatch(file.name)
        if not match or any(file == replica.trajectory for replica in but):
            continue
        try:
            found = open_rmf_statistics(file)
        except InputError as error:  # as when a run is killed before its first frame
            _note(f"{error}; it was passed over")
            continue
        if found and found.fields:
            yield Replica(int(match["replica"]), found, file)
        elif found:
            _note(f"{file} was passed over: it has no statistics, and no usable stat file")


def _outputs(folder: Path, depth: int, seen: set[Path]) -> Iterator[tuple[Path, list[Replica]]]:
    """Yield the folders that runs wrote to. Links are followed, but no folder counts twice."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir(), key=in_numeric_order)
    except PermissionError:
        _note(f"{folder} was passed over: it may not be read")
        return
    replicas = list(_from_stat_files(folder, entries))
    replicas += _from_trajectories(folder, replicas[:])
    if replicas:
        yield folder, sorted(replicas, key=lambda replica: replica.number)
    # A run may write straight into the folder that also holds the others.
    for entry in entries if depth else ():
        if not entry.name.startswith((".", "__MACOSX")) and entry.is_dir():
            yield from _outputs(entry, depth - 1, seen)


def _home(output: Path) -> Path:
    """Return the folder that names a run."""
    return output.parent if output.name == OUTPUT else output


def kind_of(name: str) -> str:
    """Return what the names of a series of runs have in common."""
    return re.sub(r"\d+", "", name)


def _main_outputs(outputs: Sequence[Path]) -> Iterator[Path]:
    """Leave out the other stages of a run, such as output_warmup beside output."""
    for folder in outputs:
        beside, above = folder.parent / OUTPUT, set(folder.parents)
        if folder.name != OUTPUT and (beside in outputs or not above.isdisjoint(outputs)):
            _note(f"{folder} was passed over as part of another run; name it if it is independent")
        else:
            yield folder


def _refuse_stages(outputs: Sequence[Path], given: Sequence[Path]) -> None:
    """Refuse folders that may be one run's stages, which must not go to different samples."""
    siblings = defaultdict(list)
    for folder in outputs:
        if folder not in given and _home(folder) not in given:
            siblings[_home(folder).parent].append(folder)
    for parent, folders in siblings.items():
        names = [_home(folder).name for folder in folders]
        plain_runs = parent in given and all(folder.name == OUTPUT for folder in folders)
        unlike = len(set(map(kind_of, names))) > 1 and not plain_runs
        restarts = len(siblings) > 1 and sum(name.startswith(OUTPUT) for name in names) > 1
        if unlike or restarts:
            raise InputError(
                f"{parent} holds {', '.join(names)}, which may be stages of one run; name one "
                "folder for each independent run, as in: select run*/production"
            )


def find_runs(folders: Sequence[Path]) -> list[PmiRun]:
    """Find the runs in or under the folders, in the numeric order of their paths."""
    found: dict[Path, list[Replica]] = {}
    seen: set[Path] = set()
    for given in folders:
        if not given.exists():
            raise InputError(f"{given}: no such folder")
        if not given.is_dir():  # as `select run*` brings along
            _note(f"{given} was passed over: it is not a folder")
            continue
        outputs = dict(_outputs(given, _DEPTH, seen))
        found |= {folder: outputs[folder] for folder in _main_outputs(list(outputs))}
        seen -= {folder.resolve() for folder in outputs if folder not in found}
        if not outputs and len(folders) > 1:
            _note(f"{given} was passed over: it holds no further run with frames")
    _refuse_stages(list(found), folders)
    homes = [_home(Path(os.path.abspath(folder))) for folder in found]  # noqa: PTH100
    root = os.path.commonpath([home.parent for home in homes]) if homes else ""
    runs = [
        PmiRun(home.relative_to(root).as_posix(), tuple(replicas))
        for home, replicas in zip(homes, found.values(), strict=True)
    ]
    return sorted(runs, key=lambda run: [in_numeric_order(Path(p)) for p in run.name.split("/")])
