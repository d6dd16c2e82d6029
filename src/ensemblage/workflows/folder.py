"""The result folder, which every workflow holds from its first step to its last."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from ensemblage.exceptions import InputError
from ensemblage.report.folder import report_set_aside
from ensemblage.runtime import output
from ensemblage.runtime.executor import rank_count
from ensemblage.runtime.locking import locked
from ensemblage.version import __version__


class Destination(Protocol):
    """The arguments of any command."""

    @property
    def out(self) -> Path | str | None: ...
    @property
    def overwrite(self) -> bool: ...


@dataclass
class ResultFolder:
    """A workflow calls `claim`, then `begin_writing` before its own files, and `finish` after them.

    Where the user named no folder, `path` is None and nothing is written.
    """

    command: str
    path: Path | None
    overwrite: bool
    stopwatch: output.Stopwatch = field(default_factory=output.Stopwatch)
    inputs: list[dict[str, str]] = field(default_factory=list)
    """The names and checksums by which the folder was claimed."""

    def protect(self, sources: Iterable[Path], results: Iterable[str]) -> None:
        """Refuse an input that is the folder, or matches a pattern of the files to be written."""
        if self.path is None:
            return
        taken = [self.path, *(path for pattern in results for path in self.path.glob(pattern))]
        for source in sources:
            if any(path.exists() and source.samefile(path) for path in taken):
                raise InputError(
                    f"{source} is an input, and cannot take results; choose another --out"
                )

    def earlier(self) -> dict[str, Any]:
        """Return the summary that the folder holds, or what an interrupted command left instead."""
        return output.earlier_record(self.path) if self.path else {}

    def claim(
        self,
        inputs: list[dict[str, str]],
        settings: Mapping[str, Any] | None = None,
        *,
        continuing: bool = False,
    ) -> None:
        """Refuse a folder that holds anything but this command's results from these inputs.

        Any `settings` must be those of the earlier results too. A folder whose stored run is
        `continuing` has been checked against that run.
        """
        self.inputs = inputs
        if self.path is None or self.overwrite or continuing:
            return
        if all(entry.name.startswith(".") for entry in self.path.iterdir()):
            return
        earlier, advice = self.earlier(), "choose another --out, or pass --overwrite"
        if (earlier.get("command"), earlier.get("inputs")) != (self.command, inputs):
            raise InputError(
                f"{self.path} holds files that `{self.command}` did not make from these inputs; "
                f"{advice}"
            )
        stored = earlier | earlier.get("settings", {})
        if other := sorted(
            key for key, each in (settings or {}).items() if each != stored.get(key)
        ):
            raise InputError(
                f"{self.path} holds results with another {', '.join(other)} setting; {advice}"
            )

    def seed(self, asked: int | None) -> int:
        """Return the user's seed; or that of the results which this call repeats; or a new one."""
        earlier = self.earlier() if asked is None and not self.overwrite else {}
        return output.choose_seed(
            earlier.get("seed") if earlier.get("command") == self.command else asked
        )

    def provenance(self, settings: Mapping[str, Any], seed: int | None) -> dict[str, Any]:
        """Return the keys that every summary.json holds."""
        record = {
            "command": self.command,
            "version": __version__,
            "seed": seed,
            "settings": settings,
            "inputs": self.inputs,
            "ranks": rank_count(),
            "wall_seconds": round(self.stopwatch.wall, 3),
            "cpu_seconds": round(self.stopwatch.cpu, 3),
        }
        return dict(output.plain(record))

    def begin_writing(self, **record: Any) -> None:
        """Withdraw summary.json, and leave in its place a record by which to claim it again."""
        if self.path is not None:
            output.begin_writing(
                self.path, {"command": self.command, "inputs": self.inputs} | record
            )

    def finish(self, summary: Mapping[str, Any], *, report_on: object = None) -> None:
        """Write summary.json, which marks the result as complete, and then any report."""
        if self.path is None:
            return
        output.write_summary(self.path, summary)
        if report_on is not None:
            from ensemblage.report.writing import write_report  # Matplotlib is slow to load.

            write_report(self.path, report_on)


@contextmanager
def result_folder(command: str, arguments: Destination) -> Iterator[ResultFolder]:
    """Keep other processes out of the folder, and its old report out of sight."""
    path = None if arguments.out is None else Path(arguments.out)
    with ExitStack() as stack:
        if path is not None:
            stack.enter_context(locked(path))
            stack.enter_context(report_set_aside(path))
        yield ResultFolder(command, path, arguments.overwrite)
