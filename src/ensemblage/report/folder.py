"""Keeping a result folder's report in step with its results. Importing this is instant."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

REPORT = "report.html"
FIGURES = "figures"

_NOT_ANALYSES = ("export", "fetch", "simulate")


def with_report(command: Callable[..., Any]) -> Callable[..., Any]:
    """Make a workflow that takes `out` also write the report there."""
    signature = inspect.signature(command)

    @wraps(command)
    def reporting(*arguments: Any, **options: Any) -> Any:
        given = signature.bind(*arguments, **options)
        given.apply_defaults()
        if (out := given.arguments.get("out")) is None:
            return command(*arguments, **options)
        before = _stamp(Path(out))
        with report_set_aside(Path(out)):
            result = command(*arguments, **options)
        if command.__name__ not in _NOT_ANALYSES and _stamp(Path(out)) != before:
            from ensemblage.report.writing import write_report

            write_report(Path(out), result)
        return result

    return reporting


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
