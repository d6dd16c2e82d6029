"""`ensemblage fetch`."""

from typing import Any

import ensemblage
from ensemblage.arguments.archive import FetchArguments
from ensemblage.cli.options import options_of


@options_of(FetchArguments)
def fetch(pdb_id: str, /, **options: Any) -> int:
    download = ensemblage.fetch(pdb_id, **options)
    print(f"Restraints: {download.restraints}\nModels:     {download.models}")
    return 0
