"""What an RMF3 file says of its sequences, its sampling and its cross-linkers.

Paths are cut to the file's name: the author's folders have no place in a deposition.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from ensemblage.formats.ensembles.rmf_records import RmfRecords
from ensemblage.molecule.residue_names import ONE_LETTER

Values = defaultdict[str, dict[int, Any]]

_ALPHABETS = {
    "LPolypeptide": ONE_LETTER,
    "Polyribonucleotide": {letter: letter for letter in "ACGU"},
    "Polydeoxyribonucleotide": {letter: f"D{letter}" for letter in "ACGT"},
}
_NUCLEOTIDES = {"ADE": "A", "CYT": "C", "GUA": "G", "URA": "U", "THY": "DT"}  # as IMP names them
_NUCLEOTIDES |= {f"D{name}": f"D{code[-1]}" for name, code in _NUCLEOTIDES.items()}
_LINKER = {
    "linker author name": "auth_name",
    "linker chemical name": "chemical_name",
    "linker smiles": "smiles",
    "linker inchi": "inchi",
    "linker inchi key": "inchi_key",
}
_LONGEST_CHAIN = 10**5  # residues; titin has 35,000
_MOST_MUTATED = 0.1  # of the residues; with more, the sequence is numbered otherwise than they are


def sequence(chain: int, residues: Iterable[int], last: int, values: Values) -> dict[int, str]:
    """Name a molecule's residues, from its chain's node and from those of its residues.

    Without a recorded sequence, the numbers up to `last`, that of its last bead, give its length.
    """
    types = {values["residue index"][node]: values["residue type"][node] for node in residues}
    named = {n: _NUCLEOTIDES.get(name, name) for n, name in types.items() if name != "UNK"}
    alphabet = _ALPHABETS.get(values["chain type"].get(chain, ""))
    if alphabet is None:  # older files give no type
        alphabet = ONE_LETTER if set(named.values()) & set(ONE_LETTER.values()) else {}
    letters = values["sequence"].get(chain, "") if alphabet else ""
    numbered = enumerate(letters, 1 + values["sequence offset"].get(chain, 0))
    whole = {number: alphabet.get(letter, "UNK") for number, letter in numbered}
    differing = sum(whole.get(number) != name for number, name in named.items())
    if not whole:
        whole = dict.fromkeys(range(1, last + 1) if last <= _LONGEST_CHAIN else (), "UNK")
    elif differing > _MOST_MUTATED * len(named):
        whole = {}
    return dict(sorted((whole | named).items()))


def _crosslinkers(records: RmfRecords, values: Values) -> list[dict[str, Any]]:
    labels = defaultdict(set)
    for node in values["protein1"]:
        # A link is named |label|number|…, and lies at most two levels under its restraint.
        name, _, parents = records.nodes[node]
        for above in (*parents, *(p for each in parents for p in records.nodes[each].parents)):
            labels[above].update(name.split("|")[1:2])
    return [
        {
            "labels": sorted(labels[node]),
            "length": round(length, 4),
            "linker": {ours: values[k][node] for k, ours in _LINKER.items() if node in values[k]},
            "file": PurePosixPath(values["filename"].get(node, "")).name,
        }
        for node, length in sorted(values["linker length"].items())
    ]


def history(records: RmfRecords, values: Values) -> dict[str, Any]:
    """Return what is recorded of the program, the method and the cross-linkers."""
    found: dict[str, Any] = {}
    if programs := values["software name"]:
        node = max(programs)  # IMP itself comes after its modules
        keys = ("name", "version", "location")
        found["program"] = {key: values[f"software {key}"].get(node) for key in keys}
    if methods := values["sampling method"]:
        node = min(methods)  # the latest stage
        exchange = values["sampling replicas"].get(node, 1) > 1
        found["method"] = "Replica exchange " * exchange + methods[node]
    if crosslinkers := _crosslinkers(records, values):
        found["crosslinks"] = crosslinkers
    return found
