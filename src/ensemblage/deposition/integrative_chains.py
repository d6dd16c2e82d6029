"""The chains of an integrative entry: each bead's place in a sequence, and what is not known."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import ihm
import numpy as np
from numpy.typing import NDArray

from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.atoms import insertion_codes, molecule_names
from ensemblage.formats.ensembles.ensemble import Beads, Sequences
from ensemblage.formats.ihmcif.molecules import chemical
from ensemblage.formats.ihmcif.records import UNKNOWN, IhmChain, IhmResidue
from ensemblage.formats.nmr.sequences import is_fasta, read_fasta
from ensemblage.formats.text import read_text

_MOST_RESIDUES = 10**6  # in a bead; titin has 35,000
_LEAST_TELLING = 8  # named residues, for a sequence to be recognised without its name


class Fasta(NamedTuple):
    """One record."""

    file: Path
    header: str
    names: list[str]


def read_sequences(paths: Sequence[Path]) -> list[Fasta]:
    """Read FASTA files, keeping the headers, which name the components."""
    records = []
    for path in paths:
        text, line = read_text(path), 0
        if not is_fasta(text):
            raise InputError(f"{path}: not a FASTA file")
        for part in re.split(r"^(?=[ \t]*>)", text, flags=re.MULTILINE):
            residues = read_fasta("\n" * line + part, str(path)).sequence
            header = re.match(r"\s*>(.*)", part)
            if names := [each.name for each in residues if each.chain == residues[0].chain]:
                records.append(Fasta(path, header[1].strip() if header else "", names))
            line += part.count("\n")
    return records


def _is_ligand(name: str) -> bool:
    return bool(name) and isinstance(chemical(name), ihm.NonPolymerChemComp)


def _modelled(label: str, beads: Beads, members: NDArray, known: Mapping[int, str]) -> IhmChain:
    """List the residues that have beads, together with those that the input names."""
    own, found = beads[members], {(number, ""): name for number, name in known.items()}
    ends = []
    for bead, code in enumerate(insertion_codes(own)):
        first, last = int(own.first_residue[bead]), int(own.last_residue[bead])
        if last - first > _MOST_RESIDUES:
            raise InputError(f"bead {own.label(bead)} spans more than {_MOST_RESIDUES:,} residues")
        is_fraction = own.residues_per_bead[bead] < 1 and not own.atom_name[bead]
        start = (first, "" if code == "?" or is_fraction else code)
        end = start if first == last else (last, "")
        name = str(own.residue_name[bead]) if first == last else ""
        found[start] = name or found.get(start, UNKNOWN)
        # If the input names all of a bead's residues, the author skipped the other numbers.
        named = sum(number in known for number in range(first, last + 1))
        is_named = known and named >= round(own.residues_per_bead[bead])
        for number in (last,) if is_named else range(first + 1, last + 1):
            found.setdefault((number, ""), UNKNOWN)
        ends.append((start, end))
    places = {key: place for place, key in enumerate(sorted(found), 1)}
    spans = np.array([[places[start], places[end]] for start, end in ends])
    residues = [IhmResidue(*key, found[key]) for key in places]
    return IhmChain(str(own.component[0]), label, residues, members, spans)


def _listed(label: str, beads: Beads, members: NDArray, residues: Sequence[IhmResidue]) -> IhmChain:
    """Share out residues that are known one by one, insertion codes included, among their beads."""
    ends = np.cumsum(beads.residues_per_bead[members]).round().astype(np.intp)
    if ends[-1] != len(residues):
        raise InputError(f"the beads of {label} do not add up to its {len(residues)} residues")
    spans = np.column_stack([np.append(0, ends[:-1]) + 1, ends])
    return IhmChain(str(beads.component[members[0]]), label, residues, members, spans)


def _pattern(residues: Sequence[IhmResidue]) -> str:
    return "".join("." if r.name == UNKNOWN else chemical(r.name).code_canonical for r in residues)


def _runs(residues: Sequence[IhmResidue]) -> list[list[IhmResidue]]:
    """Cut a chain where its numbering jumps."""
    jumps = np.cumsum(np.diff([r.number for r in residues], prepend=residues[0].number) > 1)
    return [[residues[i] for i in run] for _, run in groupby(range(len(jumps)), jumps.__getitem__)]


def _places(residues: Sequence[IhmResidue], names: Sequence[str]) -> list[int] | None:
    """Find each residue in a sequence: by its number if that fits, or else by its name."""
    letters = "".join(chemical(name).code_canonical for name in names)
    runs, numbers = _runs(residues), [residue.number for residue in residues]
    if (np.diff(numbers) > 0).all() and numbers[-1] - numbers[0] < len(letters):
        slots = dict(zip(numbers, _pattern(residues), strict=True))
        whole = re.compile("".join(slots.get(n, ".") for n in range(numbers[0], numbers[-1] + 1)))
        if numbers[0] > 0 and whole.match(letters, numbers[0] - 1):
            return numbers
        if whole.pattern.strip(".") and (found := whole.search(letters)):
            return [number - numbers[0] + found.start() + 1 for number in numbers]
    places: list[int] = []
    for pattern in map(_pattern, runs):
        found = re.compile(pattern).search(letters, places[-1] if places else 0)
        if not (found and pattern.strip(".")):
            return None
        places += range(found.start() + 1, found.end() + 1)
    return places


def _completed(chain: IhmChain, record: Fasta) -> IhmChain | None:
    """Put a chain's residues in a whole sequence, if they fit it."""
    used = np.unique(np.concatenate([np.arange(a, b + 1) for a, b in chain.spans.tolist()]))
    residues = [chain.residues[place - 1] for place in used]
    places = _places(residues, record.names)
    if places is None:
        return None
    modelled, whole = dict(zip(places, residues, strict=True)), []
    offset = residues[0].number - places[0]
    for place, name in enumerate(record.names, 1):
        own = modelled.get(place, IhmResidue(place + offset, "", name))
        whole.append(own._replace(name=name) if own.name == UNKNOWN else own)
        offset = own.number - place
    spans = np.array(places)[np.searchsorted(used, chain.spans)]
    remark = ""
    if all(residue.name == UNKNOWN for residue in residues):
        remark = (
            "The models name no residues, so their numbers were taken as places in the sequence."
        )
    return replace(chain, residues=whole, spans=spans, remark=remark)


def _candidates(chain: IhmChain, records: Sequence[Fasta], alone: bool) -> tuple[list[Fasta], bool]:
    """Return the records that may be a chain's, and whether they are meant for it by name."""
    name = chain.component.partition("@")[0]
    tests = (
        lambda header: name in (header, *header.split()[:1]),
        lambda header: name.lower() in (header.lower(), *header.lower().split()[:1]),
        lambda header: len(name) > 1 and name in re.split(r"[\s|,;]+", header),
        lambda _: alone,
    )
    for test in tests:
        if named := [record for record in records if test(record.header)]:
            return named, True
    telling = sum(residue.name != UNKNOWN for residue in chain.residues) >= _LEAST_TELLING
    return list(records) if telling else [], False


def _from_records(
    chain: IhmChain, records: Sequence[Fasta], alone: bool
) -> tuple[IhmChain, Fasta] | None:
    candidates, named = _candidates(chain, records, alone)
    fitting = [(whole, each) for each in candidates if (whole := _completed(chain, each))]
    if len({tuple(record.names) for _, record in fitting}) > 1:
        headers = " and ".join(repr(record.header) for _, record in fitting[:2])
        raise InputError(
            f"the sequences {headers} both fit {chain.label}; keep one, under its name"
        )
    if named and not fitting:
        record, residues = candidates[0], chain.residues
        raise InputError(
            f"{record.file}: the {len(record.names)} residues of {record.header!r} do not fit "
            f"{chain.label}, whose residues are {residues[0].number} to {residues[-1].number}: "
            f"{_pattern(residues)[:30]}…"
        )
    return fitting[0] if fitting else None


def _remark(chain: IhmChain, named_by_input: bool) -> str:
    unknown = sum(residue.name == UNKNOWN for residue in chain.residues)
    if unknown:
        return f"{unknown} of {len(chain.residues)} residues are not known, and are written as UNK."
    if not named_by_input or len(_runs(chain.residues)) > 1:
        return "The sequence holds only the residues that the models have."
    return ""


def _ligands(label: str, beads: Beads, members: NDArray) -> Iterator[IhmChain]:
    keys = zip(
        beads.first_residue[members].tolist(), beads.residue_name[members].tolist(), strict=True
    )
    for (number, name), rows in groupby(zip(keys, members, strict=True), lambda pair: pair[0]):
        own = np.array([bead for _, bead in rows])
        residue, spans = IhmResidue(number, "", name), np.ones((len(own), 2), np.intp)
        yield IhmChain(name, f"{name} {number} of {label}", [residue], own, spans)


def build_chains(
    beads: Beads,
    sequences: Sequences,
    records: Sequence[Fasta],
    exact: Mapping[tuple[str, int], Sequence[IhmResidue]],
) -> list[IhmChain]:
    """Make a chain of each molecule, and of each ligand.

    `exact` has the residues of some molecules' beads, by component and copy. It overrides
    `sequences`, and `records` complete either.
    """
    polymers, used = [], []
    ligands: list[IhmChain] = []
    alone = len(records) == len(set(beads.component)) == 1
    for label, members in molecule_names(beads).items():
        apart = np.array([_is_ligand(name) for name in beads.residue_name[members].tolist()])
        apart &= beads.atom_name[members] != ""
        ligands += _ligands(label, beads, members[apart])
        if apart.all():
            continue
        key = str(beads.component[members[0]]), int(beads.copy[members[0]])
        known = {} if key in exact else sequences.get(key[0], {})
        if key in exact:
            chain = _listed(label, beads, members, exact[key])
        else:
            chain = _modelled(label, beads, members[~apart], known)
        if found := _from_records(chain, records, alone):
            polymers.append(found[0])
            used.append(found[1])
        else:
            polymers.append(replace(chain, remark=_remark(chain, bool(known))))
    for file in {record.file for record in records} - {record.file for record in used}:
        names = ", ".join(dict.fromkeys(chain.component for chain in polymers))
        raise InputError(f"{file}: no sequence belongs to a component; name them as {names}")
    return polymers + ligands
