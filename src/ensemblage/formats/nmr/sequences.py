"""Sequences as text: FASTA, and the .seq files of CYANA and XPLOR."""

import re
from itertools import islice
from string import ascii_uppercase

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import cyana, fields
from ensemblage.formats.nmr.limits import MOST_RESIDUES, require_at_most
from ensemblage.formats.nmr.records import BondRecord, Records, SequenceResidue, Skipped, Source
from ensemblage.molecule.residue_names import MIRROR_IMAGES, ONE_LETTER

_STANDARD = set(ONE_LETTER.values())
_COMMON = {*MIRROR_IMAGES.values(), "ACE", "NH2", "NME", "AIB", "MSE", "NLE", "ORN", "HYP", "ZN"}
_NUCLEOTIDE = re.compile(r"D?[ACGTU]|R?(ADE|CYT|GUA|THY|URA|URI)")
# CYANA's linkers, which join chains invisibly, and the residues that stand for RDC tensors.
DUMMY = re.compile(r"(PL|LP|NL|LN|LL)M?[25]?|ORI|ANI|TNSR")
_RESIDUE_NAME = re.compile(r"[A-Z0-9]{1,5}[+-]?")
_CHAIN_AND_NUMBER = re.compile(r"[A-Z]-?[0-9]{1,9}")
_CHAINS = re.compile(r"\|Chains? ([^|]*)")
# Letters in the first block of a sequence without a header, which tell it from a word.
_LEAST_BARE_LETTERS = 10
_MOST_WORDS = 20 * MOST_RESIDUES  # With numbers, chains and comments.

Lines = list[tuple[Source, list[str]]]


def _lines(text: str, file: str) -> Lines:
    lines = (
        (Source(file, number), re.split("[#!]", line, maxsplit=1)[0].upper().split())
        for number, line in enumerate(text.split("\n"), 1)
    )
    return [(source, words) for source, words in lines if words]


def is_fasta(text: str) -> bool:
    """Whether text is one-letter codes, with or without a header line."""
    if re.match(r"(?:\s*+[;#][^\n]*+)*+\s*+>", text):
        return True
    letters = "".join(ONE_LETTER)
    pattern = rf"\s*+[{letters}]{{{_LEAST_BARE_LETTERS}}}[{letters}\s]*+\*?\s*"
    return re.fullmatch(pattern, text, re.IGNORECASE | re.ASCII) is not None


def read_fasta(text: str, file: str) -> Records:
    """Return each record as a chain, numbered from 1."""
    records: list[tuple[Source, str, list[tuple[Source, str]]]] = []
    count = 0
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        source = Source(file, number)
        if line.startswith(">"):
            records.append((source, line, []))
        elif line and line[0] not in ";#":
            records = records or [(source, "", [])]
            letters = re.sub(r"[\s\d]", "", line.upper()).removesuffix("*")
            require_at_most(count := count + len(letters), MOST_RESIDUES, "residues", source)
            records[-1][2].extend((source, letter) for letter in letters)
    residues = []
    for index, (header_source, header, codes) in enumerate(records):
        if not codes:
            raise InputError(f"{header_source}: no sequence follows; is the file truncated?")
        if index == len(ascii_uppercase):
            raise InputError(f"{header_source}: more than {index} sequences; is it an alignment?")
        chains: list[str | None] = [ascii_uppercase[index] if len(records) > 1 else None]
        if named := _CHAINS.search(header):
            # The PDB writes "Chains A, B", or "Chain A[auth X]" where the author's name differs.
            chains = [each.rstrip("] ").split(" ")[-1] for each in named[1].split(",", 25)]
        names = _names(codes)
        for chain in chains:
            for number, ((source, _), name) in enumerate(zip(codes, names, strict=True), 1):
                residues.append(SequenceResidue(source, chain, number, name))
    return Records(sequence=tuple(residues), numbered=False)


def _names(codes: list[tuple[Source, str]]) -> list[str]:
    letters = {letter for _, letter in codes}
    if "U" in letters and letters <= set("ACGU"):
        return [letter for _, letter in codes]
    if len(letters) > 2 and letters <= set("ACGT"):
        return [f"D{letter}" for _, letter in codes]
    for source, letter in codes:
        if letter not in ONE_LETTER:
            raise InputError(f"{source}: {letter!r} is not the code of a standard amino acid")
    return [ONE_LETTER[letter] for _, letter in codes]


def _is_cis(name: str) -> bool:
    return name[0] == "C" and name[1:4] in _STANDARD


def _is_known(name: str) -> bool:
    standard = (name[:3] in _STANDARD and len(name) <= 5) or name in _COMMON
    return standard or _is_cis(name) or bool(_NUCLEOTIDE.fullmatch(name) or DUMMY.fullmatch(name))


def is_seq(text: str) -> bool:
    """Whether text is mostly residue names, each with at most a number and a chain."""
    words = [word for _, line in _lines(text[:20_000], "") for word in line]
    known = sum(len(word) > 1 and _is_known(word) for word in words)
    others = sum(not (_is_known(word) or len(word) == 1 or _is_code(word)) for word in words)
    bases = sum(word in ("A", "C", "G", "U") for word in words)
    decimals = sum(fields.is_number(word) and "." in word for word in words)
    return not decimals and len(words) > 1 and (known > others or bases > 2 * others + 2)


def _is_code(word: str) -> bool:
    return bool(fields.RESIDUE_CODE.fullmatch(word) or _CHAIN_AND_NUMBER.fullmatch(word))


def read_seq(text: str, file: str) -> Records:
    """Read residue names. A number after a name sets the count, which otherwise rises by one."""
    words_in_all = sum(1 for _ in islice(re.finditer(r"\S+", text), _MOST_WORDS + 1))
    require_at_most(words_in_all, _MOST_WORDS, "words in the sequence", file)
    lines = _lines(text, file)
    links = [_link(words, source) for source, words in lines if words[0] == "LINK"]
    lines = [(source, words) for source, words in lines if words[0] not in ("LINK", "END")]
    notes = []
    while lines and _is_title(lines[0][1]):
        notes.append(Skipped(lines.pop(0)[0], "lines of text", "they are titles or prose"))
    if all(len(words) in (2, 3) and words[0].lstrip("-").isdigit() for _, words in lines):
        lines = [(source, [words[1], words[0], *words[2:]]) for source, words in lines]
    with_chain = [
        len(words) == 3 and _is_code(words[1]) and (len(words[2]) < 3 or not _is_known(words[2]))
        for _, words in lines
    ]
    if any(with_chain[:1]) and not all(with_chain) and any(with_chain[1:2]):
        source = lines[with_chain.index(False)][0]
        raise InputError(f"{source}: expected a name, a number and a chain; is the file truncated?")
    residues: list[SequenceResidue] = []
    numbered = False
    for source, words in lines:
        chain = words.pop() if with_chain[0] and with_chain[-1] else None
        after_name = False
        for word in words:
            if after_name and _is_code(word):
                (where,) = cyana.atom(word.removeprefix("+"), None, None)
                residues[-1] = residues[-1]._replace(
                    chain=where.chain or residues[-1].chain,
                    number=where.number or 0,
                    insertion=where.insertion,
                )
                numbered, after_name = True, False
            else:
                residues.append(_residue(word, source, chain, residues[-1] if residues else None))
                after_name = True
    return Records(tuple(residues), tuple(links), skipped=tuple(notes), numbered=numbered)


def _is_title(words: list[str]) -> bool:
    """Any residue in a line makes it part of the sequence: losing it would shift every number."""
    if any(len(word) > 1 and _is_known(word) for word in words):
        return False
    unknown = [word for word in words if len(word) > 1 and not _is_code(word)]
    return len(unknown) > 1 or any(not _RESIDUE_NAME.fullmatch(word) for word in unknown)


def _residue(
    name: str, source: Source, chain: str | None, before: SequenceResidue | None
) -> SequenceResidue:
    if not _RESIDUE_NAME.fullmatch(name) or name.isdigit():
        raise InputError(f"{source}: {name[:40]!r} is not a residue name")
    return SequenceResidue(
        source,
        chain or (before.chain if before else None),
        before.number + 1 if before else 1,
        name[1:] if _is_cis(name) else name,
        linking="dummy" if DUMMY.fullmatch(name) else "",
        cis=_is_cis(name) or None,
    )


def _link(words: list[str], source: Source) -> BondRecord:
    if len(words) != 5 or not (_is_code(words[2]) and _is_code(words[4])):
        raise InputError(f"{source}: expected a link such as `link SG 3 SG 11`")
    return BondRecord(
        source, *cyana.atom(words[2], None, words[1]), *cyana.atom(words[4], None, words[3])
    )
