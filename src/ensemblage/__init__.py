"""Macromolecular structures from experimental data, with honest uncertainty.

Each command is a function of the same name. They load on first use, so importing is instant.
Given a folder as `out`, those that analyse something also write report.html there.
"""

import ast
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The public names.
    from ensemblage.exceptions import InputError as InputError
    from ensemblage.exhaustiveness.stopping import check_exhaustive as check_exhaustive
    from ensemblage.report.figures import plot as plot
    from ensemblage.restraints.custom import CustomLikelihood as CustomLikelihood
    from ensemblage.restraints.options import InputOptions as InputOptions
    from ensemblage.results.run import Run as Run
    from ensemblage.results.run import open_run as open_run
    from ensemblage.runtime.ranks import on_ranks as on_ranks
    from ensemblage.version import __version__ as __version__
    from ensemblage.workflows.anneal import anneal as anneal
    from ensemblage.workflows.assess import assess as assess
    from ensemblage.workflows.check import check as check
    from ensemblage.workflows.cross_validate import cross_validate as cross_validate
    from ensemblage.workflows.dock import dock as dock
    from ensemblage.workflows.error_distribution import error_distribution as error_distribution
    from ensemblage.workflows.error_distribution import pool_errors as pool_errors
    from ensemblage.workflows.export import export as export
    from ensemblage.workflows.fetch import fetch as fetch
    from ensemblage.workflows.infer import infer as infer
    from ensemblage.workflows.kalman import kalman as kalman
    from ensemblage.workflows.select import select as select
    from ensemblage.workflows.simulate import simulate as simulate
else:
    _HOMES = {
        node.names[0].name: node.module
        for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.names[0].asname
    }
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'ensemblage' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
