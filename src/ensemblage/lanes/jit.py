"""The one JIT policy: how kernels are compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event

from ensemblage.lanes.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Otherwise each caller keeps a copy of a callee, optimised anew and so rounding differently,
    # and all use whichever was loaded first: a seed would not repeat the run that compiled them.
    "forceinline": True,
}


def _compile_cached(function: Function, **options: Any) -> Function:
    users_choice = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    folder = cache_folder(Path(function.__code__.co_filename))
    numba.config.CACHE_DIR = str(folder)  # type: ignore[attr-defined]
    try:
        with suppress(RuntimeError):  # No folder can be written, as in a read-only container.
            compiled = numba.njit(cache=True, **_OPTIONS, **options)(function)
            # If ours cannot be written, Numba turns to folders that would keep stale code.
            if Path(compiled.stats.cache_path).is_relative_to(folder):
                return compiled
        return numba.njit(**_OPTIONS, **options)(function)
    finally:
        numba.config.CACHE_DIR = users_choice  # type: ignore[attr-defined]


def kernel(function: Function) -> Function:
    """Compile a hot loop: cached, free of the GIL, and unable to allocate or count references."""
    return _compile_cached(function, _nrt=False)


def allocating_kernel(function: Function) -> Function:
    """Compile like `kernel`, for a function that creates arrays."""
    return _compile_cached(function)


def inline(function: Function) -> Function:
    """Compile a small helper into the kernels that call it."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(**options)(function)


def inline_view(function: Function) -> Function:
    """Like `inline`, but slower to compile, for a helper that returns a view of an array."""
    return numba.njit(inline="always")(function)  # type: ignore[return-value]


class _FirstCompilation(event.Listener):
    def __init__(self, announce: Callable[[], None]) -> None:
        self.pending = [announce]

    def on_start(self, _: event.Event) -> None:
        while self.pending:
            self.pending.pop()()

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def on_compiling(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once if anything in this block has to be compiled, not just loaded."""
    with event.install_listener("numba:compile", _FirstCompilation(announce)):
        yield
