"""Writing mmCIF through biotite, with the quotes that it leaves out."""

import re

import numpy as np
from biotite.structure.io.pdbx import CIFColumn, CIFFile
from numpy.typing import NDArray

_SYNTAX = re.compile(r"[#$;\[\]]|(data|loop|save|stop|global)_", re.IGNORECASE)
_QUOTE_THIS = " \ue000"  # The space earns a value its quotes; no name has a private-use character.


def as_names(values: NDArray[np.str_]) -> NDArray[np.str_]:
    """Mark the "." and "?" of a column as names, where mmCIF would read them as missing values."""
    return np.where(np.isin(values, (".", "?")), np.char.add(values, _QUOTE_THIS), values)


def cif_text(file: CIFFile) -> str:
    """Serialise a file, with quotes also around the text that biotite would let pass for syntax."""
    for category in file.block.values():
        for name, column in category.items():
            values = column.data.array
            if values.dtype.kind == "U" and (odd := [*filter(_SYNTAX.match, np.unique(values))]):
                marked = np.where(np.isin(values, odd), np.char.add(values, _QUOTE_THIS), values)
                category[name] = CIFColumn(marked, column.mask)
    return str(file.serialize()).replace(_QUOTE_THIS, "")
