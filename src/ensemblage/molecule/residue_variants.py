"""Check a sequence and its links, and work out the variant that each residue takes among them."""

from collections import Counter
from collections.abc import Sequence

from ensemblage.exceptions import InputError
from ensemblage.molecule.components import METALS, unsupported_reason
from ensemblage.molecule.molecule import Link, Residue
from ensemblage.molecule.templates import JOINED, End, ResidueVariant

_MOST_LIGANDS = 6


def residue_variants(
    residues: Sequence[Residue], links: Sequence[Link]
) -> tuple[list[ResidueVariant], list[Link]]:
    """Return the variants, and the links without repeats and with any metal second."""
    _check_sequence(residues)
    before: list[End] = ["free"] * len(residues)
    after = before.copy()
    for i in range(1, len(residues)):
        previous, this = residues[i - 1], residues[i]
        ends = previous.name in ("NH2", "NME", *METALS) or this.name in ("ACE", *METALS)
        if previous.chain == this.chain and not ends:
            after[i - 1] = before[i] = "open" if this.gap else "cis" if this.cis else "trans"
    for i, residue in enumerate(residues):
        side = {"ACE": after, "NH2": before, "NME": before}.get(residue.name)
        if side and side[i] not in JOINED:
            raise InputError(f"{residue.label} is a cap, but has no neighbour in its chain to cap")

    linked: list[set[str]] = [set() for _ in residues]
    coordinating: list[set[str]] = [set() for _ in residues]
    kept = _distinct_links(residues, links, after)
    for i, first, j, second in kept:
        if residues[j].name in METALS:
            coordinating[i].add(first)
            continue
        for k, atom in ((i, first), (j, second)):
            if atom in linked[k]:
                raise InputError(f"{residues[k].label} {atom} is in two covalent links")
            linked[k].add(atom)
            side = {"N": before, "C": after}.get(atom)
            if side and side[k] == "free":
                side[k] = "open"
    variants = [
        ResidueVariant(
            r.name,
            before[i],
            after[i],
            *map(frozenset, (r.added, r.removed, linked[i], coordinating[i])),
        )
        for i, r in enumerate(residues)
    ]
    return variants, kept


def _check_sequence(residues: Sequence[Residue]) -> None:
    if not residues:
        raise InputError("the sequence has no residues")
    examples = {residue.name: residue for residue in reversed(residues)}
    reasons = [
        f"{residue.label}: {reason}"
        for name, residue in sorted(examples.items())
        if (reason := unsupported_reason(name))
    ]
    if reasons:
        raise InputError("; ".join(reasons))
    (chain, number, insertion), count = Counter(
        (r.chain, r.number, r.insertion) for r in residues
    ).most_common(1)[0]
    if count > 1:
        raise InputError(f"chain {chain} has {count} residues numbered {number}{insertion}")


def _distinct_links(
    residues: Sequence[Residue], links: Sequence[Link], after: list[End]
) -> list[Link]:
    kept: dict[Link, None] = {}
    for i, first, j, second in links:
        if not (0 <= i < len(residues) and 0 <= j < len(residues)):
            raise InputError(f"a link names residue index {i} or {j}, outside the sequence")
        (_, i, first), (_, j, second) = sorted(
            (residues[k].name in METALS, k, atom) for k, atom in ((i, first), (j, second))
        )
        label = f"the link from {residues[i].label} {first} to {residues[j].label} {second}"
        if i == j or residues[i].name in METALS:
            raise InputError(f"{label} must join two residues, at most one of them a metal")
        if residues[j].name in METALS and (second != residues[j].name or first[:1] not in "NOS"):
            raise InputError(f"{label} must join the metal to a nitrogen, oxygen or sulfur")
        if (first, second, j) != ("C", "N", i + 1) or after[i] not in JOINED:
            kept[Link(i, first, j, second)] = None
    ligands = Counter(j for _, _, j, _ in kept if residues[j].name in METALS)
    for j, count in ligands.items():
        if count > _MOST_LIGANDS:
            raise InputError(
                f"{residues[j].label} has {count} ligands; the most is {_MOST_LIGANDS}"
            )
    return list(kept)
