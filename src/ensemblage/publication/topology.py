"""The covalent structure that was calculated, in words for the table and the methods."""

from collections.abc import Iterator, Mapping
from typing import Any

from ensemblage.molecule.molecule import Molecule


def topology(summary: Mapping[str, Any], molecule: Molecule) -> Iterator[tuple[str, str]]:
    """Yield a name and a value for the backbone, the cysteines and any further bonds."""
    bonds = summary["molecule"]["bonds"]

    def of_kind(kind: str) -> list[Mapping[str, Any]]:
        return [bond for bond in bonds if bond["kind"] == kind]

    def pairs(some: list[Mapping[str, Any]]) -> str:
        return ", ".join("–".join(bond["residues"]) for bond in some)

    cycles = of_kind("head-to-tail")
    yield "Backbone", f"cyclic ({pairs(cycles)})" if cycles else "linear"
    bonded = {
        residue
        for bond in bonds
        for residue, atom in zip(bond["residues"], bond["atoms"], strict=True)
        if atom == "SG"
    }
    cysteines = [residue.label for residue in molecule.residues if residue.name == "CYS"]
    given = [bond for bond in of_kind("disulfide") if not bond["inferred"]]
    inferred = [bond for bond in of_kind("disulfide") if bond["inferred"]]
    if given or (cysteines and not inferred):
        yield "Disulfides", pairs(given) or "none"
    if inferred:
        yield "Disulfides, paired by the calculation", pairs(inferred)
    if free := [label for label in cysteines if label not in bonded]:
        yield "Unbonded cysteines", ", ".join(free)
    if others := of_kind("other"):
        ends = (map(" ".join, zip(b["residues"], b["atoms"], strict=True)) for b in others)
        yield "Other bonds", ", ".join(map("–".join, ends))
