"""Macromolecular structures from experimental data, with honest uncertainty.

Each command is a function of the same name. They load on first use, so importing is instant.
"""

from importlib import import_module
from typing import Any

from ensemblage.errors import InputError
from ensemblage.version import __version__

_HOMES = {
    "anneal": "workflows.anneal",
    "assess": "workflows.assess",
    "check_exhaustive": "assessment.stopping",
    "check": "workflows.check",
    "cross_validate": "workflows.cross_validate",
    "dock": "workflows.dock",
    "error_distribution": "workflows.errors",
    "export": "workflows.export",
    "fetch": "workflows.fetch",
    "infer": "workflows.infer",
    "kalman": "workflows.kalman",
    "pool_errors": "workflows.errors",
    "open_run": "workflows.stored",
    "select": "workflows.select",
    "simulate": "workflows.simulate",
}

__all__ = ["InputError", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ensemblage' has no attribute {name!r}")
    return getattr(import_module(f"ensemblage.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
