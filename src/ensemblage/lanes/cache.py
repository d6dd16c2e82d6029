"""Where compiled kernels are kept: a folder for each processor type and state of the source.

Numba's own index would keep stale code after a change to a function inlined from another file. It
does tell processors apart, but numbers its files without a lock, so two types of node that compile
at once can end up with each other's code.
"""

import ast
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
from llvmlite import binding
from platformdirs import user_cache_path

_PACKAGE = Path(__file__).parents[1]
_DEFINITION_OR_END = re.compile(r"^(?:def |class |@)|\Z", re.MULTILINE)


def cache_folder(source: Path) -> Path:
    """Return the folder for the kernels of one module."""
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("ensemblage"))
    return root / _target() / _source_digest(source)


@cache
def _target() -> str:
    """Name the processor and compiler that Numba will use."""
    config, features = vars(numba.config), ""
    with suppress(RuntimeError):  # LLVM cannot list them on every platform.
        features = binding.get_host_cpu_features().flatten()
    name = config["CPU_NAME"] or binding.get_host_cpu_name()
    details = binding.get_process_triple(), features, config["CPU_FEATURES"], config["ENABLE_AVX"]
    return f"{name}-{_digest(repr((details, numba.__version__)))}"


@cache
def _source_digest(source: Path) -> str:
    """Hash a module and all that it imports from this package, directly or not."""
    digests: dict[Path, str] = {}
    pending = [source]
    while pending:
        if (path := pending.pop()) not in digests:
            digests[path], imported = _read(path)
            pending += imported
    return _digest("".join(digests.values()))


@cache
def _read(source: Path) -> tuple[str, list[Path]]:
    text = source.read_text(encoding="utf-8") if source.is_file() else ""
    return _digest(text), [path for path in _imported_files(source, text) if path]


def _imported_files(source: Path, text: str) -> Iterator[Path | None]:
    for node in ast.walk(_parse_imports(text)):
        if isinstance(node, ast.Import):
            yield from (_module_file(source, 0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = node.module or ""
            for alias in node.names:
                submodule = _module_file(source, node.level, f"{module}.{alias.name}")
                yield submodule or _module_file(source, node.level, module)


def _parse_imports(text: str) -> ast.Module:
    """Parse no further than the last import. Whole modules would add 0.3 s to every start."""
    for cut in _DEFINITION_OR_END.finditer(text, text.rfind("import") + 1):
        with suppress(SyntaxError):  # The cut fell inside a statement.
            return ast.parse(text[: cut.start()])
    return ast.parse(text)


def _module_file(importer: Path, level: int, name: str) -> Path | None:
    if not level and name.partition(".")[0] != _PACKAGE.name:
        return None
    root = importer.parents[level - 1] if level else _PACKAGE.parent
    return _source_file(root, name)


@cache
def _source_file(root: Path, name: str) -> Path | None:
    path = root.joinpath(*name.split("."))
    return next(filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py"))), None)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
