"""Keeping a result folder's report in step with its results. Importing this is instant."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

REPORT = "report.html"
FIGURES = "figures"


def _stamp(folder: Path) -> tuple[int, int] | None:
    """Identify the folder's summary.json, which every command writes last."""
    if not (path := folder / "summary.json").is_file():
        return None
    return path.stat().st_ino, path.stat().st_mtime_ns


@contextmanager
def report_set_aside(folder: Path) -> Iterator[None]:
    """Hide the report while results may change, and put it back only if they have not.

    However the process ends, then, no report is left to vouch for results that it never saw.
    """
    if not (stamp := _stamp(folder)):
        yield
        return
    from ensemblage.report.figures import file_names

    ours = [folder / REPORT, *(folder / FIGURES / name for name in file_names())]
    with TemporaryDirectory(prefix=".partial.", dir=folder) as scratch:
        moved = {path: path.rename(Path(scratch, path.name)) for path in ours if path.is_file()}
        try:
            yield
        finally:
            if _stamp(folder) == stamp:
                for path, hidden in moved.items():
                    hidden.rename(path)
