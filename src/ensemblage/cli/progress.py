"""A live line on the terminal while a calculation runs; an occasional plain one in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

_LOG_INTERVAL = 30.0  # Seconds between lines, where they cannot be redrawn.
_COMPILING = "Compiling for this processor. That takes up to a minute, the first time only."


@contextmanager
def live_status() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows what is going on. Compilation is announced too."""
    from ensemblage.lanes.jit import on_compiling

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    text = TextColumn("{task.description}", markup=False)
    display = Progress(
        SpinnerColumn(),
        TimeElapsedColumn(),
        text,
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    task, last_logged = display.add_task("Reading"), time.monotonic()

    def show(status: str) -> None:
        nonlocal last_logged
        display.update(task, description=status)
        if not console.is_terminal and time.monotonic() - last_logged > _LOG_INTERVAL:
            console.print(status, soft_wrap=True)
            last_logged = time.monotonic()

    with display, on_compiling(lambda: console.print(_COMPILING, soft_wrap=True)):
        yield show
