"""Tables of pseudocontact shifts: `.npc` (Numbat, paramagpy) and CYANA's `.pcs`."""

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import fields
from ensemblage.formats.nmr.ending import check_ending
from ensemblage.formats.nmr.records import (
    AtomPattern,
    Convention,
    RestraintList,
    Source,
    ValueRestraint,
)

_NPC = "a residue number, an atom, the shift in ppm and its error"
_CYANA = "a residue number and name, an atom, the shift in ppm, its error, weight and tensor number"


def read_shifts(text: str, file: str) -> tuple[RestraintList, ...]:
    """Return a list for each tensor number. The two layouts differ in the residue's name."""
    check_ending(text, file)
    by_tensor: dict[float, list[ValueRestraint]] = {}
    layout = None
    for number, line in enumerate(text.upper().splitlines(), 1):
        source, words = Source(file, number), fields.COMMENT.sub("", f" {line}").split()
        is_title = not any(map(fields.is_number, words[1:])) and not line.lstrip()[:1].isdigit()
        # CYANA first lists the tensors' sizes, which are inferred here.
        is_tensor = 2 < len(words) < 6 and all(map(fields.is_number, words))
        if not words or (layout is None and (is_title or is_tensor)):
            continue
        named = len(words) > 2 and not fields.is_number(words[2])
        if layout not in (None, (named, len(words))):
            raise InputError(f"{source}: this row has other columns than those above")
        layout = named, len(words)
        tensor, restraint = _row(words, named, source)
        by_tensor.setdefault(tensor, []).append(restraint)
    convention: Convention = "cyana" if layout and layout[0] else "iupac"
    return tuple(
        RestraintList(
            rows[0].source,
            fields.stem(file) + f"_{tensor:g}" * (len(by_tensor) > 1),
            "pcs",
            convention,
            tuple(rows),
        )
        for tensor, rows in by_tensor.items()
    )


def _row(words: list[str], named: bool, source: Source) -> tuple[float, ValueRestraint]:
    names, rest = words[1 : 2 + named], words[2 + named :]
    if not 0 < len(rest) <= (5 if named else 2) or any(map(fields.is_number, names)):
        raise InputError(f"{source}: expected {_NPC}; or {_CYANA}")
    value, *others = (fields.number(word, source, "value") for word in rest)
    # The older form of five numbers has a count of protons before the error.
    weight, tensor, *_ = *others[2 if len(others) == 4 else 1 :], 1.0, 1.0
    residue_name = names[0] if named and names[0] != "XXX" else None  # As paramagpy writes it.
    chain = words[0][0] if words[0][0].isalpha() else None
    residue = fields.residue_code(words[0].removeprefix(chain or ""), source)
    atom = AtomPattern(chain, *residue, residue_name, names[-1])
    return tensor, ValueRestraint(source, ((atom,),), value, weight)
