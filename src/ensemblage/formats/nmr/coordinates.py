"""The sequence of a PDB or mmCIF file, and the links and cis peptides that it declares."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from biotite.structure import AtomArray, residue_iter
from biotite.structure.io.pdbx import CIFBlock

from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.coordinates import WATERS, cif_block, cif_table, first_model
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.records import (
    AtomPattern,
    BondRecord,
    Linking,
    Records,
    SequenceResidue,
    Skipped,
    Source,
)
from ensemblage.formats.nmr.sequences import DUMMY

# In Å. A peptide bond is 1.33 long; across one missing residue C and N are at least 2.8 apart.
_SHORTEST_PEPTIDE_BOND = 1.2
_LONGEST_PEPTIDE_BOND = 2.5
_LONGEST_DISULFIDE = 2.4  # Å. The bond is 2.04 long; the PDB writes SSBOND up to about 3.


def read_pdb(text: str, file: str) -> Records:
    """Return the residues of the first model, with SSBOND, LINK and CISPEP."""
    links, cis = [], []
    declared = 0
    if re.search("^MODEL ", text, re.MULTILINE) and not re.search("^END", text, re.MULTILINE):
        raise InputError(f"{file}: the first model has no ENDMDL; is the file truncated?")
    for number, raw in enumerate(text.split("\n"), 1):
        line, source = raw.ljust(80), Source(file, number)
        own_copy = line[59:65].strip() == line[66:72].strip()
        if line.startswith("ENDMDL"):
            break
        if line.startswith("SEQRES"):
            declared += len(line[19:70].split())
        elif line.startswith("SSBOND") and own_copy:
            ends = [_atom(line[at], line[at + 2 : at + 7], "CYS", "SG", source) for at in (15, 29)]
            links.append(BondRecord(source, *ends))
        elif line.startswith("LINK  ") and own_copy:
            ends = [
                _atom(part[9], part[10:15], part[5:8], part[:4], source)
                for part in (line[12:], line[42:])
            ]
            links.append(BondRecord(source, *ends))
        elif line.startswith("CISPEP") and line[43:46].strip() in ("", "0", "1"):
            cis.append(_atom(line[29], line[31:36], line[25:28], "N", source))
    model = first_model(text, None, Path(file))
    links = [BondRecord(at, _in_segment(a, model), _in_segment(b, model)) for at, a, b in links]
    cis = [_in_segment(atom, model) for atom in cis]
    return _records(model, links, cis, declared, Source(file))


def _in_segment(atom: AtomPattern, model: AtomArray) -> AtomPattern:
    """SSBOND, LINK and CISPEP have no column for a segment, so the residue's number must tell."""
    chains = set(model.chain_id[model.res_id == atom.number].tolist())
    return atom if atom.chain or len(chains) != 1 else atom._replace(chain=chains.pop() or None)


def read_mmcif(text: str, file: str) -> Records:
    """Return the residues of the first model, with struct_conn and struct_mon_prot_cis."""
    source, path = Source(file), Path(file)
    if (block := cif_block(text, path)) is None:
        raise InputError(f"{file}: this mmCIF file has no _atom_site table")
    model = first_model(text, block, path)
    try:
        links = [
            BondRecord(source, _partner(row, 1, source), _partner(row, 2, source))
            for row in _rows(block, "struct_conn", path)
            if re.match("disulf|covale|metalc", row["conn_type_id"])
            and row.get("ptnr1_symmetry") == row.get("ptnr2_symmetry")
        ]
        cis = [
            _atom(
                row["pdbx_auth_asym_id_2"],
                row["pdbx_auth_seq_id_2"] + row.get("pdbx_PDB_ins_code_2", "").strip(".?"),
                row["pdbx_auth_comp_id_2"],
                "N",
                source,
            )
            for row in _rows(block, "struct_mon_prot_cis", path)
            if row.get("pdbx_PDB_model_num", "1") == "1"
        ]
        declared = sum(1 for _ in _rows(block, "pdbx_poly_seq_scheme", path))
    except KeyError as error:
        raise InputError(f"{file}: a table of bonds or cis peptides lacks {error}") from None
    return _records(model, links, cis, declared, source)


def _rows(block: CIFBlock, category: str, path: Path) -> Iterator[dict[str, str]]:
    table = cif_table(block, category, path) if category in block else {}
    columns = {tag: column.as_array(str) for tag, column in table.items()}
    for values in zip(*columns.values(), strict=True):
        yield dict(zip(columns, map(str, values), strict=True))


def _partner(row: dict[str, str], side: int, source: Source) -> AtomPattern:
    insertion = row.get(f"pdbx_ptnr{side}_PDB_ins_code", "").strip(".?")
    return _atom(
        row[f"ptnr{side}_auth_asym_id"],
        row[f"ptnr{side}_auth_seq_id"] + insertion,
        row[f"ptnr{side}_label_comp_id"],
        row[f"ptnr{side}_label_atom_id"],
        source,
    )


def _atom(chain: str, code: str, residue_name: str, name: str, source: Source) -> AtomPattern:
    number, insertion = fields.residue_code(code.strip(), source)
    return AtomPattern(chain.strip() or None, number, insertion, residue_name.strip(), name.strip())


def _cycles(model: AtomArray, source: Source) -> Iterator[BondRecord]:
    """Find head-to-tail bonds, which deposited files often leave unstated."""
    for chain in dict.fromkeys(model.chain_id.tolist()):
        heads, tails = (model[(model.chain_id == chain) & (model.atom_name == n)] for n in "NC")
        if min(heads.array_length(), tails.array_length()) > 2:
            ends = heads[0], tails[-1]
            length = np.linalg.norm(ends[0].coord - ends[1].coord)
            if _SHORTEST_PEPTIDE_BOND < length < _LONGEST_PEPTIDE_BOND:
                head, tail = (
                    _atom(chain, f"{e.res_id}{e.ins_code}", e.res_name, e.atom_name, source)
                    for e in ends
                )
                yield BondRecord(source, head, tail)


def _without_false_disulfides(
    model: AtomArray, links: list[BondRecord]
) -> tuple[list[BondRecord], list[BondRecord]]:
    """Return the links that can all hold, and the disulfides that cannot.

    The PDB declares a disulfide wherever two sulfurs are close, even if they have other partners.
    """
    sulfurs = model[model.atom_name == "SG"]
    where = {(s.chain_id or None, s.res_id, s.ins_code): s.coord for s in sulfurs}
    lengths = {
        link: np.linalg.norm(where[link.first[:3]] - where[link.second[:3]])
        for link in links
        if all(end.name == "SG" and end[:3] in where for end in link[1:])
    }
    partners: dict[object, set[object]] = {}
    for _, *ends in (link for link in links if link not in lengths):
        for end, other in (ends, ends[::-1]):
            if end.name == "SG":
                partners.setdefault(end[:3], set()).add(other[:3])
    taken: dict[object, object] = {}
    false = []
    for link in sorted(lengths, key=lambda each: float(lengths[each])):
        first, second = link.first[:3], link.second[:3]
        mine, theirs = partners.get(first, set()), partners.get(second, set())
        outdone = taken.get(first, second) != second or taken.get(second, first) != first
        # Two thiolates on one metal are as close as the restraints let them be.
        if outdone or mine & theirs or (mine | theirs and lengths[link] > _LONGEST_DISULFIDE):
            false.append(link)
        else:
            taken |= {first: second, second: first}
    return [link for link in links if link not in false], false


def _records(
    model: AtomArray, links: list[BondRecord], cis: list[AtomPattern], declared: int, source: Source
) -> Records:
    cis_places = {atom[:3] for atom in cis}
    residues: list[SequenceResidue] = []
    bonded = set()
    carbonyl = np.empty((0, 3))
    solute = model[~np.isin(model.res_name, list(WATERS))]
    for atoms in residue_iter(solute) if solute.array_length() else ():
        place = (str(atoms.chain_id[0]) or None, int(atoms.res_id[0]), str(atoms.ins_code[0]))
        name, amide = str(atoms.res_name[0]).upper(), atoms.coord[atoms.atom_name == "N"]
        if len(amide) and len(carbonyl) and residues[-1].chain == place[0]:
            before = residues[-1]
            # Only a jump in numbering too makes a gap: templates come without real coordinates.
            apart = np.linalg.norm(amide[0] - carbonyl[0]) > _LONGEST_PEPTIDE_BOND
            if apart and place[1] - before.number not in (0, 1):
                residues[-1] = before._replace(linking="break")
            else:
                bonded.add(frozenset({(before.chain, before.number, "C"), (*place[:2], "N")}))
        is_cis = place in cis_places or None
        linking: Linking = "dummy" if DUMMY.fullmatch(name) else ""
        residues.append(SequenceResidue(source, *place[:2], name, place[2], (), linking, is_cis))
        carbonyl = atoms.coord[atoms.atom_name == "C"]
    stated = bonded | {frozenset((e.chain, e.number, e.name) for e in link[1:]) for link in links}
    for link in _cycles(solute, source):
        if frozenset((end.chain, end.number, end.name) for end in link[1:]) not in stated:
            links.append(link)
    places = {(residue.chain, residue.number) for residue in residues}
    # LINK also states the ordinary peptide bonds of modified residues, and bonds to water.
    links = [
        link
        for link in links
        if frozenset((end.chain, end.number, end.name) for end in link[1:]) not in bonded
        and all(end[:2] in places for end in link[1:])
    ]
    missing = declared - len(residues)
    reason = "they are in the declared sequence but have no coordinates, and so no numbers"
    notes: tuple[Skipped, ...] = (
        (Skipped(source, "residues", reason, missing),) if missing > 0 else ()
    )
    links, false = _without_false_disulfides(solute, links)
    if false:
        pairs = ", ".join(f"{link.first.number}–{link.second.number}" for link in false)
        reason = f"a sulfur of {pairs} has another bond, which the first model's geometry favours"
        notes += (Skipped(false[0].source, "declared disulfides", reason, len(false)),)
    return Records(tuple(residues), tuple(links), skipped=notes)
