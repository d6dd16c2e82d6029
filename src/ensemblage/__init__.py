"""Macromolecular structures from experimental data, with honest uncertainty.

Each command is a function of the same name. They load on first use, so importing is instant.
Given a folder as `out`, those that analyse something also write report.html there.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ensemblage.exceptions import InputError
from ensemblage.version import __version__

if TYPE_CHECKING:
    from ensemblage.exhaustiveness.stopping import check_exhaustive
    from ensemblage.report.figures import plot
    from ensemblage.restraints.custom import CustomLikelihood
    from ensemblage.restraints.options import InputOptions
    from ensemblage.results.run import Run, open_run
    from ensemblage.runtime.ranks import on_ranks
    from ensemblage.workflows.anneal import anneal
    from ensemblage.workflows.assess import assess
    from ensemblage.workflows.check import check
    from ensemblage.workflows.cross_validate import cross_validate
    from ensemblage.workflows.dock import dock
    from ensemblage.workflows.error_distribution import error_distribution, pool_errors
    from ensemblage.workflows.export import export
    from ensemblage.workflows.fetch import fetch
    from ensemblage.workflows.infer import infer
    from ensemblage.workflows.kalman import kalman
    from ensemblage.workflows.select import select
    from ensemblage.workflows.simulate import simulate

_COMMANDS = {
    "anneal": "workflows.anneal",
    "assess": "workflows.assess",
    "check": "workflows.check",
    "cross_validate": "workflows.cross_validate",
    "error_distribution": "workflows.error_distribution",
    "export": "workflows.export",
    "fetch": "workflows.fetch",
    "kalman": "workflows.kalman",
    "pool_errors": "workflows.error_distribution",
    "select": "workflows.select",
    "simulate": "workflows.simulate",
}
_HOMES = _COMMANDS | {
    "CustomLikelihood": "restraints.custom",
    "InputOptions": "restraints.options",
    "Run": "results.run",
    "check_exhaustive": "exhaustiveness.stopping",
    "dock": "workflows.dock",
    "infer": "workflows.infer",
    "on_ranks": "runtime.ranks",
    "open_run": "results.run",
    "plot": "report.figures",
}

__all__ = [
    "CustomLikelihood",
    "InputError",
    "InputOptions",
    "Run",
    "__version__",
    "anneal",
    "assess",
    "check",
    "check_exhaustive",
    "cross_validate",
    "dock",
    "error_distribution",
    "export",
    "fetch",
    "infer",
    "kalman",
    "on_ranks",
    "open_run",
    "plot",
    "pool_errors",
    "select",
    "simulate",
]


def _load(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ensemblage' has no attribute {name!r}")
    found = getattr(import_module(f"ensemblage.{_HOMES[name]}"), name)
    if name in _COMMANDS:
        from ensemblage.report.folder import with_report
        from ensemblage.runtime.locking import exclusive

        found = exclusive(with_report(found))
        found.__module__ = __name__  # Where a pool of processes will look for it.
    globals()[name] = found
    return found


if not TYPE_CHECKING:  # A type checker would take it as leave for any name at all.
    __getattr__ = _load


def __dir__() -> list[str]:
    return __all__
