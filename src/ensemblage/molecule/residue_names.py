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


class ResidueForm(NamedTuple):
    """The fields of a `Residue` that its name settles."""

    name: str
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    cis: bool = False


# CYANA's, AMBER's, CHARMM's and GROMACS's. HIP and HSE are also dictionary codes, of
# phosphohistidine and homoserine, but in files with restraints they mean histidine.
_SPELLINGS = {
    "HID HSD HISD HISA": ResidueForm("HIS"),
    "HIST HIE HSE HISE HISB": ResidueForm("HIS", ("HE2",), ("HD1",)),
    "HIS+ HIP HSP HISH": ResidueForm("HIS", ("HE2",)),
    "ASP-": ResidueForm("ASP"),
    "ASH ASPH ASPP": ResidueForm("ASP", ("HD2",)),
    "GLU-": ResidueForm("GLU"),
    "GLH GLUH GLUP": ResidueForm("GLU", ("HE2",)),
    "ARG+": ResidueForm("ARG"),
    "LYS+ LYSH": ResidueForm("LYS"),
    "LYN LSN LYSN": ResidueForm("LYS", (), ("HZ3",)),
    "CYSH": ResidueForm("CYS"),
    "CYSS CYSZ CYS- CYS2 CYX CYM": ResidueForm("CYS", (), ("HG",)),
    "NHE": ResidueForm("NH2"),
    "ZN2 ZN2+ ZN+2 ZINC": ResidueForm("ZN"),
    "ADE RADE": ResidueForm("A"),
    "CYT RCYT": ResidueForm("C"),
    "GUA RGUA": ResidueForm("G"),
    "URA URI RURA": ResidueForm("U"),
    "THY": ResidueForm("DT"),
}
_FORMS = {name: ResidueForm(name) for name in ONE_LETTER.values()}
_FORMS |= {name: form for names, form in _SPELLINGS.items() for name in names.split()}
_FORMS |= {f"D{name}": ResidueForm(code) for name, code in MIRROR_IMAGES.items()}


def without_variant(name: str) -> str:
    """Cut the mark off HIS+ or ZN2+, but leave a code of five characters, such as A1AAB, whole."""
    return name if len(name) == 5 and name[:3] not in ONE_LETTER.values() else name[:3]


def canonical_residue(name: str, *, one_letter: bool = False) -> ResidueForm:
    """What a residue name means, in any letter case. An unknown name comes back in upper case.

    A, C and G are nucleotides in the dictionary, so single letters are read as amino acids only
    with `one_letter`.
    """
    name = name.strip().upper()
    if one_letter and name in ONE_LETTER:
        return ResidueForm(ONE_LETTER[name])
    if name in _FORMS:
        return _FORMS[name]
    if name.startswith("C") and name[1:] in _FORMS:  # CYANA's cPRO
        return _FORMS[name[1:]]._replace(cis=True)
    return ResidueForm(name)
