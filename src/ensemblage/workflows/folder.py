"""The result folder, which every workflow holds from its first step to its last."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ensemblage.arguments.shared import Writing
from ensemblage.exceptions import InputError
from ensemblage.report.folder import report_set_aside
from ensemblage.runtime import output
from ensemblage.runtime.locking import locked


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

    def claim(self, inputs: list[dict[str, str]], *, continuing: bool = False) -> None:
        """Refuse a folder that holds anything but this command's results from these inputs.

        One whose stored run is `continuing` has shown that it belongs to them.
        """
        self.inputs = inputs
        if self.path is not None and not continuing:
            output.claim_folder(self.path, self.command, inputs, overwrite=self.overwrite)

    def provenance(self, settings: Mapping[str, Any], seed: int | None) -> dict[str, Any]:
        """Return the keys that every summary.json holds."""
        record = output.provenance(self.command, self.inputs, settings, seed, self.stopwatch)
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
def result_folder(command: str, arguments: Writing) -> Iterator[ResultFolder]:
    """Keep other processes out of the folder, and its old report out of sight."""
    path = None if arguments.out is None else Path(arguments.out)
    with ExitStack() as stack:
        if path is not None:
            stack.enter_context(locked(path))
            stack.enter_context(report_set_aside(path))
        yield ResultFolder(command, path, arguments.overwrite)
