"""From a sequence as it was written to named chains, and from chain codes to those names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain as concatenate
from itertools import count, groupby, pairwise
from string import ascii_letters
from typing import NamedTuple

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.limits import MOST_RESIDUES, require_at_most
from ensemblage.formats.nmr.records import AtomPattern, Records, SequenceResidue
from ensemblage.molecule.components import METALS, ZINC_NAMES, unsupported_reason
from ensemblage.molecule.molecule import Residue
from ensemblage.molecule.names import canonical_residue, has_wildcard
from ensemblage.molecule.residue_names import without_variant
from ensemblage.restraints.compatibility import names_fit
from ensemblage.restraints.input_log import InputLog
from ensemblage.restraints.list_conventions import Reading
from ensemblage.restraints.project import Project
from ensemblage.text import listed

FEWEST_MENTIONS = 10
"""A chain code named less often is more likely a slip than another copy of the molecule."""
_LEAST_COVERED = 0.9  # The share of a code's residues that a chain must have, to be meant by it.
_MOST_CHAINS = len(ascii_letters)


class Polymers(NamedTuple):
    residues: list[Residue]
    written: list[SequenceResidue]
    """What the file says of each."""
    aliases: dict[str, tuple[str, ...]]
    """The chains that a code in the files stands for, where it is not their name."""
    undecided: dict[str, tuple[str, ...]]
    """The chains that a code may stand for, where its names do not tell which."""
    copied: bool
    """Whether the sequence was repeated on no evidence but the restraints' chain codes."""


def find_chains(
    records: Records, readings: Sequence[Reading], project: Project, input_log: InputLog
) -> Polymers:
    """Split the sequence into chains, name them, and repeat it for a homo-oligomer."""
    pieces = _pieces(records.sequence, input_log)
    if not pieces:
        files = listed(path for path, _ in records.files)
        read = listed(f"{each.name}: {len(each.found.restraints):,}" for each in readings)
        raise InputError(
            f"{files}: there is no sequence to match the restraints to ({read or 'none read'}); "
            "give one with --sequence"
        )
    if project.first_residue is not None:
        pieces = [
            [r._replace(number=r.number - piece[0].number + project.first_residue) for r in piece]
            for piece in pieces
        ]
    mentions: dict[str, Counter[AtomPattern]] = {}
    for reading in readings:
        for pattern, times in reading.patterns.items():
            if pattern.chain is not None and not has_wildcard(pattern.chain):
                mentions.setdefault(pattern.chain, Counter())[pattern] += times
    codes = sorted(code for code in mentions if _may_be_copy(pieces[0], mentions[code]))
    # A file that has both a molecule and restraints means just that molecule.
    complete = any(each.found.source.file == pieces[0][0].source.file for each in readings)
    copies = project.copies
    if copies and (len(pieces) > 1 or not len(copies) == len(set(copies)) <= _MOST_CHAINS):
        raise InputError(
            f"{project.file}: copies needs a sequence of one chain, and up to {_MOST_CHAINS} "
            "different names"
        )
    if not copies and len(pieces) == 1 and 1 < len(codes) <= _MOST_CHAINS and not complete:
        numbers = [{pattern.number for pattern in mentions[code]} for code in codes]
        copies = tuple(codes) if set.intersection(*numbers) else ()
    if copies:
        count, file = len(copies) * len(pieces[0]), pieces[0][0].source.file
        require_at_most(count, MOST_RESIDUES, f"residues in {len(copies)} copies", file)
        pieces, names = pieces * len(copies), list(copies)
        input_log.notes.append(f"The sequence is given once, and used for chains {listed(names)}.")
    else:
        names = _names(pieces, mentions)
    aliases, undecided = _aliases(pieces, names, mentions, records.numbered, input_log)
    residues = [
        residue
        for piece, name in zip(pieces, names, strict=True)
        for residue in _chain(piece, name)
    ]
    written = [each for piece in pieces for each in piece]
    return Polymers(residues, written, aliases, undecided, bool(copies) and not project.copies)


Piece = list[SequenceResidue]


def _pieces(sequence: Sequence[SequenceResidue], input_log: InputLog) -> list[Piece]:
    """Split at chain codes, linkers and declared ends. Ions stay with the chain they follow."""
    pieces: list[Piece] = []
    ions: Piece = []
    ended = True
    for residue in sequence:
        if residue.linking == "dummy":
            ended = True
        elif canonical_residue(residue.name).name in METALS:
            ions.append(residue)
        else:
            starts = ended or residue.linking in ("start", "single")
            if starts or residue.chain != pieces[-1][-1].chain:
                pieces.append([])
            pieces[-1].append(residue)
            ended = residue.linking in ("end", "single")
    pieces = [part for piece in pieces for part in _repeats(piece, input_log)]
    for ion in ions:
        home = next((piece for piece in reversed(pieces) if piece[0].chain == ion.chain), None)
        if home is None:
            pieces.append([ion])
        else:
            home.append(ion)
    return pieces


def _repeats(piece: Piece, input_log: InputLog) -> list[Piece]:
    """Converters write a homodimer as 1–104 and 201–304, without CYANA's linker."""
    jumps = [
        index
        for index, (before, after) in enumerate(pairwise(piece), 1)
        if after.number - before.number not in (0, 1)
        and (before.number, after.number) != (-1, 1)
        and "break" not in (before.linking, after.linking)
        and all(in_chain(canonical_residue(each.name).name) for each in (before, after))
    ]
    parts = [piece[start:end] for start, end in pairwise([0, *jumps, len(piece)])]
    places = listed(f"{piece[index - 1].number} to {piece[index].number}" for index in jumps)
    if jumps and len({tuple(without_variant(each.name) for each in part) for part in parts}) == 1:
        input_log.notes.append(f"The sequence starts again as another chain from {places}.")
        return parts
    if jumps:
        input_log.notes.append(
            f"The numbering jumps from {places}; those residues are still bonded."
        )
    return [piece]


def _covers(piece: Piece, patterns: Counter[AtomPattern]) -> bool:
    names = {residue.number: canonical_residue(residue.name).name for residue in piece}
    found = sum(
        times
        for pattern, times in patterns.items()
        if pattern.number is None
        or (
            pattern.number in names
            and names[pattern.number]
            == canonical_residue(pattern.residue_name or names[pattern.number]).name
        )
    )
    return found >= _LEAST_COVERED * patterns.total()


def _misfits(piece: Piece, patterns: Counter[AtomPattern]) -> int:
    """Count the atoms that are named but that a chain's residues lack."""
    names = {residue.number: canonical_residue(residue.name).name for residue in piece}
    return sum(
        each.number not in names or not names_fit(names[each.number], each.residue_name, each.name)
        for each in patterns
        if each.number is not None and each.last_number is None
    )


def _pair_off(
    pieces: dict[int, Piece], mentions: dict[str, Counter[AtomPattern]]
) -> tuple[dict[str, int], dict[str, list[int]]]:
    """Give each code a chain of its own, by its residues, its atoms and what the others leave.

    Return the chains that are decided, and the candidates of the other codes.
    """
    options = {
        code: [index for index, piece in pieces.items() if _covers(piece, patterns)]
        for code, patterns in sorted(mentions.items())
    }
    misfits = {
        (code, index): _misfits(pieces[index], mentions[code]) if len(pieces) > 1 else 0
        for code, indices in options.items()
        for index in indices
    }
    decided: dict[str, int] = {}
    while True:
        best = {}
        for code in options.keys() - decided.keys():
            free = [index for index in options[code] if index not in decided.values()]
            fewest = min((misfits[code, index] for index in free), default=0)
            best[code] = [index for index in free if misfits[code, index] == fewest]
        clear = [
            (misfits[code, indices[0]], code)
            for code, indices in best.items()
            if len({tuple(each.name for each in pieces[index]) for index in indices}) == 1
        ]
        if not clear:
            return decided, best
        _, code = min(clear)
        decided[code] = best[code][0]


def _may_be_copy(piece: Piece, patterns: Counter[AtomPattern]) -> bool:
    """Ligands and ions have chain codes too, but name one residue, or residues of other kinds."""
    numbers = {pattern.number for pattern in patterns if pattern.name not in ZINC_NAMES}
    named = Counter({each: times for each, times in patterns.items() if each.residue_name})
    return patterns.total() >= FEWEST_MENTIONS and len(numbers) > 1 and _covers(piece, named)


def _names(pieces: list[Piece], mentions: dict[str, Counter[AtomPattern]]) -> list[str]:
    """Keep the sequence's names; else take the restraints' codes; else the next free letter."""
    taken = {piece[0].chain for piece in pieces}
    unnamed = {index: piece for index, piece in enumerate(pieces) if piece[0].chain is None}
    unknown = {code: patterns for code, patterns in mentions.items() if code not in taken}
    decided, candidates = _pair_off(unnamed, unknown) if len(pieces) > 1 else ({}, {})
    names: list[str] = []
    for index, piece in enumerate(pieces):
        name = piece[0].chain
        if name is None:
            fitting = [code for code in decided if decided[code] == index]
            fitting += [code for code in sorted(candidates) if index in candidates[code]]
            if len(pieces) == 1:
                fitting = sorted(mentions, key=lambda code: (-mentions[code].total(), code))
            letters = (letter for letter in ascii_letters.swapcase() if letter not in mentions)
            spare = concatenate(fitting, letters, map("A{}".format, count(2)))
            name = next(each for each in spare if each not in taken)
        elif name in names:  # One code covers several molecules.
            name = next(each for n in count(2) if (each := f"{piece[0].chain}{n}") not in taken)
        taken.add(name)
        names.append(name)
    return names


def _aliases(
    pieces: list[Piece],
    names: list[str],
    mentions: dict[str, Counter[AtomPattern]],
    numbered: bool,
    input_log: InputLog,
) -> tuple[dict[str, tuple[str, ...]], dict[str, tuple[str, ...]]]:
    """Return the chains that codes stand for, and those that the undecided ones may."""
    aliases: dict[str, tuple[str, ...]] = {}
    for piece, name in zip(pieces, names, strict=True):
        code = piece[0].chain
        if code is not None and code != name and code in names:
            aliases[code] = (*aliases.get(code, (code,)), name)
    unknown = {code: mentions[code] for code in sorted(mentions.keys() - names)}
    cased = {c: i for c in unknown for i, name in enumerate(names) if name.upper() == c.upper()}
    free = {
        index: piece
        for index, piece in enumerate(pieces)
        if names[index] not in mentions and index not in cased.values()
    }
    others = {code: patterns for code, patterns in unknown.items() if code not in cased}
    decided, candidates = _pair_off(free, others)
    if len(names) == 1 and not numbered and free and others and not decided:
        decided = {min(others): 0}  # Its numbers say nothing until they are fitted.
    for code, index in sorted((cased | decided).items()):
        aliases[code] = (names[index],)
        input_log.notes.append(f"The restraints' chain {code} is chain {names[index]}.")
    return aliases, {code: tuple(names[i] for i in found) for code, found in candidates.items()}


def in_form(residue: Residue, name: str, variant: Sequence[str] = ()) -> Residue:
    """Give a residue the code and protons that a name such as HIS+, and NEF's variant, mean."""
    form = canonical_residue(name)
    added = {*form.added, *(word[1:] for word in variant if word.startswith("+"))}
    removed = {*form.removed, *(word[1:] for word in variant if word.startswith("-"))}
    # The ends of a chain follow from its linking, whatever the variant says.
    terminal = {"H1", "H2", "H3", "OXT", "HXT"}
    return replace(
        residue,
        name=form.name,
        added=tuple(sorted(added - terminal)),
        removed=tuple(sorted(removed - terminal)),
        cis=form.cis or residue.cis,
    )


def _chain(piece: Piece, name: str) -> list[Residue]:
    gaps: set[int] = set()
    start = 0
    # "break" stands before the gap; some programs mark both of its sides.
    for broken, run in groupby(piece, key=lambda residue: residue.linking == "break"):
        length = len(list(run))
        if broken:
            gaps.update(range(start + 1, start + max(length, 2)))
        start += length
    return [
        in_form(
            Residue(name, each.number, each.name, each.insertion, cis=each.cis, gap=index in gaps),
            each.name,
            each.variant,
        )
        for index, each in enumerate(piece)
    ]


def in_chain(name: str) -> bool:
    """Whether a residue is built as part of a peptide chain, unlike ions and ligands."""
    return name not in METALS and not unsupported_reason(name)


def identical_chains(residues: Sequence[Residue]) -> list[tuple[str, ...]]:
    """Group the chains by their amino acids. A chain without any is like no other."""
    sequences: dict[str, list[str]] = {}
    for residue in residues:
        names = sequences.setdefault(residue.chain, [])
        if in_chain(residue.name):
            names.append(residue.name)
    groups: dict[object, list[str]] = {}
    for chain, names in sequences.items():
        groups.setdefault(tuple(names) or chain, []).append(chain)
    return [tuple(group) for group in groups.values()]
