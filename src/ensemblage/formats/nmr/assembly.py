"""NMR-STAR's molecule. The format counts residues from 1; users want the author's numbers."""

from string import ascii_uppercase
from typing import cast, get_args

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.records import AtomPattern, Linking, SequenceResidue, Source
from ensemblage.formats.nmr.star import Frame, Row
from ensemblage.formats.nmr.star_rows import assigned_residue, grouped, required

Assembly = dict[tuple[str, str], SequenceResidue]
"""Residues in chain order, by Entity_assembly_ID and Comp_index_ID."""

_SIDES = ("", "_1", "_2", "_3", "_4")


def read_assembly(frames: list[Frame], file: str) -> Assembly:
    """Return the residues under the numbers that their author gave them, where that is known."""
    source = Source(file, entry="assembly")
    chains = _chains(frames, source)
    members = {row.get("id"): row for frame in frames for row in frame.rows("entity_assembly")}
    mentions = _mentions(frames)
    assembly: Assembly = {}
    used: set[str] = set()
    for identifier, rows in chains.items():
        member = members.get(identifier, {})
        names = [rows[0].get("auth_asym_id"), member.get("pdb_chain_id"), member.get("asym_id")]
        chain = next(
            (name for name in [*names, *ascii_uppercase] if name and name not in used), identifier
        )
        used.add(chain)
        indices = [required(row, "comp_index_id", source) for row in rows]
        own = {
            index: row["auth_seq_id"]
            for index, row in zip(indices, rows, strict=True)
            if "auth_seq_id" in row
        }
        candidates = [own, *(by_tag.get(identifier, {}) for by_tag in mentions)]
        codes = _numbering(indices, candidates, source)
        for index, row, (number, insertion) in zip(indices, rows, codes, strict=True):
            linking = row.get("sequence_linking", "").lower()
            where = source._replace(entry=f"entity {identifier} of the assembly, residue {index}")
            assembly[identifier, index] = SequenceResidue(
                where,
                chain,
                number,
                required(row, "comp_id", where).upper(),
                insertion,
                tuple(row.get("auth_variant_id", "").upper().replace(",", " ").split()),
                cast(Linking, linking if linking in get_args(Linking) else ""),
                {"yes": True, "no": False}.get(row.get("cis_residue", "").lower()),
            )
    return assembly


def _chains(frames: list[Frame], source: Source) -> dict[str, list[Row]]:
    """Return the rows that describe the residues of each member of the assembly."""
    if listed := [row for frame in frames for row in frame.rows("chem_comp_assembly")]:
        return grouped(listed, "entity_assembly_id", source)
    entities = {}
    for frame in frames:
        if frame.category == "entity":
            rows = [
                row | {"comp_index_id": row.get("id") or required(row, "num", source)}
                for row in frame.rows("entity_comp_index")
            ]
            if not rows and (name := frame.tags.get("nonpolymer_comp_id")):
                rows = [{"comp_index_id": "1", "comp_id": name}]
            entities[frame.tags.get("id")] = rows
    return {
        required(member, "id", source): entities[member.get("entity_id")]
        for frame in frames
        for member in frame.rows("entity_assembly")
        if entities.get(member.get("entity_id"))
    }


def _mentions(frames: list[Frame]) -> list[dict[str, dict[str, str]]]:
    """Return the author's and the PDB's number for each residue that a restraint names."""
    tags = ("auth_seq_id", "pdb_residue_no")
    found: list[dict[str, dict[str, str]]] = [{} for _ in tags]
    loops = (rows for frame in frames for name, rows in frame.loops.items() if "constr" in name)
    for row in (row for rows in loops for row in rows):
        for side in _SIDES:
            if index := row.get(f"comp_index_id{side}"):
                member = row.get(f"entity_assembly_id{side}", "1")
                for tag, codes in zip(tags, found, strict=True):
                    if code := row.get(tag + side):
                        codes.setdefault(member, {}).setdefault(index, code)
    return found


def _numbering(
    indices: list[str], candidates: list[dict[str, str]], source: Source
) -> list[tuple[int, str]]:
    """Take the first numbering that, counted on through its gaps, gives no number twice."""
    counts = [fields.residue_code(index, source)[0] for index in indices]
    for codes in candidates:
        known = {
            count: fields.residue_code(codes[index], source)
            for index, count in zip(indices, counts, strict=True)
            if fields.RESIDUE_CODE.fullmatch(codes.get(index, ""))
        }
        if not known:
            continue
        offset = known[min(known)][0] - min(known)
        numbering = []
        for count in counts:
            numbering.append(known.get(count, (count + offset, "")))
            offset = numbering[-1][0] - count
        if len(set(numbering)) == len(numbering):
            return numbering
    return [(count, "") for count in counts]


def locate(assembly: Assembly, row: Row, side: str, source: Source) -> AtomPattern:
    """Return the residue that a row names in the tags that end in `side`."""
    index = row.get(f"comp_index_id{side}") or row.get(f"seq_id{side}")
    name = row.get(f"comp_id{side}") or row.get(f"auth_comp_id{side}")
    name = name and name.upper()
    if assembly and index:
        member = row.get(f"entity_assembly_id{side}", "1")
        if (residue := assembly.get((member, index))) is None:
            raise InputError(f"{source}: entity {member} of the assembly has no residue {index}")
        return AtomPattern(residue.chain, residue.number, residue.insertion, name)
    code = row.get(f"auth_seq_id{side}") or index
    return AtomPattern(row.get(f"auth_asym_id{side}"), *assigned_residue(code, source), name)
