"""Residue names of NMR and simulation programs, as codes of the wwPDB component dictionary."""

from typing import NamedTuple

ONE_LETTER = dict(
    zip(
        "ACDEFGHIKLMNPQRSTVWY",
        "ALA CYS ASP GLU PHE GLY HIS ILE LYS LEU MET ASN PRO GLN ARG SER THR VAL TRP TYR".split(),  # noqa: SIM905
        strict=True,
    )
)

MIRROR_IMAGES = {
    "ALA": "DAL", "ARG": "DAR", "ASN": "DSG", "ASP": "DAS", "CYS": "DCY", "GLN": "DGN",
    "GLU": "DGL", "HIS": "DHI", "ILE": "DIL", "LEU": "DLE", "LYS": "DLY", "MET": "MED",
    "PHE": "DPN", "PRO": "DPR", "SER": "DSN", "THR": "DTH", "TRP": "DTR", "TYR": "DTY",
    "VAL": "DVA",
}  # fmt: skip


class NamedVariant(NamedTuple):
    """The fields of a `Residue` that its name settles."""

    name: str
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    cis: bool = False


# CYANA's, AMBER's, CHARMM's and GROMACS's. HIP and HSE are also dictionary codes, of
# phosphohistidine and homoserine, but in files with restraints they mean histidine.
_SPELLINGS = {
    "HID HSD HISD HISA": NamedVariant("HIS"),
    "HIST HIE HSE HISE HISB": NamedVariant("HIS", ("HE2",), ("HD1",)),
    "HIS+ HIP HSP HISH": NamedVariant("HIS", ("HE2",)),
    "ASP-": NamedVariant("ASP"),
    "ASH ASPH ASPP": NamedVariant("ASP", ("HD2",)),
    "GLU-": NamedVariant("GLU"),
    "GLH GLUH GLUP": NamedVariant("GLU", ("HE2",)),
    "ARG+": NamedVariant("ARG"),
    "LYS+ LYSH": NamedVariant("LYS"),
    "LYN LSN LYSN": NamedVariant("LYS", (), ("HZ3",)),
    "CYSH": NamedVariant("CYS"),
    "CYSS CYSZ CYS- CYS2 CYX CYM": NamedVariant("CYS", (), ("HG",)),
    "NHE": NamedVariant("NH2"),
    "ZN2 ZN2+ ZN+2 ZINC": NamedVariant("ZN"),
    "ADE RADE": NamedVariant("A"),
    "CYT RCYT": NamedVariant("C"),
    "GUA RGUA": NamedVariant("G"),
    "URA URI RURA": NamedVariant("U"),
    "THY": NamedVariant("DT"),
}
_VARIANTS = {name: NamedVariant(name) for name in ONE_LETTER.values()}
_VARIANTS |= {name: each for names, each in _SPELLINGS.items() for name in names.split()}
_VARIANTS |= {f"D{name}": NamedVariant(code) for name, code in MIRROR_IMAGES.items()}


def without_variant(name: str) -> str:
    """Cut the mark off HIS+ or ZN2+, but leave a code of five characters, such as A1AAB, whole."""
    return name if len(name) == 5 and name[:3] not in ONE_LETTER.values() else name[:3]


def canonical_residue(name: str, *, one_letter: bool = False) -> NamedVariant:
    """What a residue name means, in any letter case. An unknown name comes back in upper case.

    A, C and G are nucleotides in the dictionary, so single letters are read as amino acids only
    with `one_letter`.
    """
    name = name.strip().upper()
    if one_letter and name in ONE_LETTER:
        return NamedVariant(ONE_LETTER[name])
    if name in _VARIANTS:
        return _VARIANTS[name]
    if name.startswith("C") and name[1:] in _VARIANTS:  # CYANA's cPRO
        return _VARIANTS[name[1:]]._replace(cis=True)
    return NamedVariant(name)
