"""What the linked residues say of a table: its kind of linker, and whether its numbers are off.

Linkers react with few kinds of residue, so the ends of true links are far from a random sample.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import bdtrc

from ensemblage.docking.chains import Chain
from ensemblage.docking.crosslinks import ResolvedCrosslink, chains_named, listing
from ensemblage.exceptions import InputError
from ensemblage.formats.crosslinks import CrosslinkTable, End

AMINE_DISTANCE = 30.0  # Å between Cα atoms; the usual limit for DSS, BS3 and DSSO
CONTACT_DISTANCE = 12.0  # Å; Viswanath's, whose links were simulated from contacts

_AT_AMINES = 0.75  # of the links, at either end. Chance gives a tenth.
_TARGETS = {"lysines": "K", "acidic residues": "DE", "cysteines": "C"}
_REACTIVE = "".join(_TARGETS.values())
_LEAST_SHARE = 0.05  # of a protein's residues, that chance is granted for each target
_NO_CHANCE = 2e-4  # Over all shifts, about one table in a thousand is then doubted wrongly.
_MOST_COMPARED = 500  # linked residues of a protein


def _by_chance(hits: np.ndarray | int, tries: int, letters: str, kinds: str) -> np.ndarray:
    """Return the chance that so many residues, drawn from `letters`, are of these kinds."""
    share = max(sum(map(letters.count, kinds)) / len(letters), _LEAST_SHARE)
    return bdtrc(hits - 1, tries, share)


def usual_distance(
    links: Sequence[ResolvedCrosslink], chains: Sequence[Chain], notes: list[str]
) -> float:
    """Return the limit for links at amines or for contacts, and refuse to guess any other."""
    amines = np.mean([any(end.has_amine for end in link.pairs[0]) for link in links]) >= _AT_AMINES
    ends = {end for link in links for end in link.pairs[0]}
    linked = [end.chain.sequence[end.place] for end in ends]
    letters = "".join(chain.sequence for chain in chains)
    for name, kinds in () if amines else _TARGETS.items():
        hits = sum(map(linked.count, kinds))
        if _by_chance(hits, len(linked), letters, kinds) < _NO_CHANCE:
            raise InputError(
                f"{hits} of the {len(linked)} linked residues are {name}, so the links are neither "
                "those of DSS or BS3 alone nor contacts; give your linker's Cα–Cα limit with "
                "--max-distance"
            )
    distance = AMINE_DISTANCE if amines else CONTACT_DISTANCE
    kind = "at lysines, as from DSS or BS3" if amines else "not at lysines, so taken for contacts"
    notes.append(
        f"The links are {kind}, and satisfied below {distance:g} Å. Give your linker's Cα–Cα limit "
        "with --max-distance."
    )
    return distance


def _offsets(entries: Sequence[str], proteins: Sequence[str]) -> dict[str, int]:
    """Read --offset, under the table's own names."""
    found: dict[str, int] = {}
    for entry in [entries] if isinstance(entries, str) else entries:
        name, _, text = (part.strip() for part in entry.rpartition("="))
        try:
            offset = int(text.replace("−", "-"))
        except ValueError:
            raise InputError(f"--offset takes NAME=NUMBER, such as A=-1; got {entry!r}") from None
        meant = [each for each in proteins if name in (each, *each.split("|"))]
        if not (meant := meant or [each for each in proteins if each.lower() == name.lower()]):
            raise InputError(f"--offset {entry}: the table names {listing(proteins, ', ')}")
        found |= dict.fromkeys(meant, offset)
    return found


def _onto_lysines(numbers: Sequence[int], chains: Sequence[Chain]) -> tuple[int, int] | None:
    """Find a shift that puts far more of the numbers on lysines than chance would, and how many."""
    letters = {
        number: chain.sequence[place]
        for chain in chains
        for (number, insertion), place in chain.index_of.items()
        if not insertion
    }
    lysines = [number for number, letter in letters.items() if letter == "K"]
    shifts, hits = np.unique(np.subtract.outer(lysines, numbers), return_counts=True)
    # A shift competes with all that are as small, since the small ones are the usual mistakes.
    chances = _by_chance(hits, len(numbers), "".join(letters.values()), "K") * 2 * abs(shifts)
    reactive = sum(letters.get(number, "X") in _REACTIVE for number in numbers)
    chances[hits < 2 * reactive] = 1
    if not len(shifts) or chances[best := chances.argmin()] >= _NO_CHANCE:
        return None
    return int(shifts[best]), int(hits[best])


def renumbered(
    table: CrosslinkTable, chains: Sequence[Chain], entries: Sequence[str], notes: list[str]
) -> CrosslinkTable:
    """Apply the user's offsets, and refuse other proteins whose numbers are plainly off."""
    linked: dict[str, dict[int, None]] = defaultdict(dict)
    for end in (end for link in table.links for pair in link.pairs for end in pair):
        linked[end.protein][end.residue] = None
    offsets, wrong = _offsets(entries, list(linked)), {}
    for protein in (name for name in linked if name not in offsets):
        numbers, named = list(linked[protein])[:_MOST_COMPARED], chains_named(protein, chains)
        if named and (found := _onto_lysines(numbers, named)):
            shift, hits = found
            wrong[f"--offset {protein}={shift}"] = (
                f"{hits} of the {len(numbers)} linked residues of {protein} become lysines if "
                f"{shift} is added to their numbers"
            )
    if wrong:
        raise InputError(
            f"{table.path} seems to be numbered otherwise than the structures: "
            f"{listing(list(wrong.values()))}. If that is so, give {' '.join(wrong)}; if the "
            "numbers are right, give an offset of 0."
        )
    if shifted := [f"{name} by {offset}" for name, offset in offsets.items() if offset]:
        notes.append(f"Results have the structures' numbers, which shift {', '.join(shifted)}.")

    def moved(end: End) -> End:
        return end._replace(residue=end.residue + offsets.get(end.protein, 0))

    links = [
        link._replace(pairs=tuple((moved(first), moved(second)) for first, second in link.pairs))
        for link in table.links
    ]
    return replace(table, links=links)
