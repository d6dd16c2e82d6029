"""The one JIT policy: how kernels are compiled, and where the machine code is kept."""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (ensemblage[\w.]*) import", re.MULTILINE)
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Otherwise each caller keeps a copy of a callee, optimised anew and so rounding differently,
    # and all use whichever was loaded first: a seed would not repeat the run that compiled them.
    "forceinline": True,
}


@cache
def _cache_folder(source: Path) -> Path:
    """Name a folder after a module and all it imports from this package.

    Numba alone would keep stale code after a change to a function inlined from another file.
    """
    texts: dict[Path, str] = {}
    pending = [source]
    while pending:
        path = pending.pop()
        if path not in texts and path.is_file():
            texts[path] = path.read_text(encoding="utf-8")
            modules = _IMPORT.findall(texts[path])
            pending += [_SOURCE_ROOT / f"{name.replace('.', '/')}.py" for name in modules]
    digest = hashlib.sha256("".join(texts.values()).encode()).hexdigest()[:16]
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("ensemblage")) / digest


def _compile_cached(function: Function, **options: Any) -> Function:
    users_choice = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    folder = _cache_folder(Path(function.__code__.co_filename))
    numba.config.CACHE_DIR = str(folder)  # type: ignore[attr-defined]
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # No folder can be written, as in a read-only container.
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


def paste(function: Function) -> Function:
    """Like `inline`, but slower to compile, for a helper that returns a view of an array."""
    return numba.njit(inline="always")(function)  # type: ignore[return-value]


def available_threads() -> int:
    """Count the cores that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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
