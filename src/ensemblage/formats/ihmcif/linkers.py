"""Cross-linkers, under the names that the IHM dictionary allows."""

import re
from collections.abc import Mapping

import ihm
import ihm.cross_linkers

from ensemblage.formats.ihmcif.spelling import plain_text

OTHER = "Other"
# The values of _ihm_cross_link_list.linker_type, in version 1.29 of the dictionary.
TYPES = (
    *("ADH", "BMSO", "BrdU", "BrEtY", "BS2G", "BS3", "BSP", "CDI", "CYS", "DHSO", "DMTMM", "DSA"),
    *("DSBU", "DSG", "DSPP", "DSS", "DSSO", "DST", "EDC", "EGS", "KArGO", "L-Photo-Leucine"),
    *("LCSDA", "PDH", "SDA", "sulfo-SDA", "sulfo-SMCC", "TBDSPP"),
)
_SYNONYMS = {"PhoX": "DSPP", "tBu-PhoX": "TBDSPP", "BuUrBu": "DSBU"}
_KNOWN = [each for each in vars(ihm.cross_linkers).values() if isinstance(each, ihm.ChemDescriptor)]
_CHEMISTRY = {
    each.auth_name: {"chemical_name": each.chemical_name, "smiles": each.smiles} for each in _KNOWN
}


def _key(name: str) -> str:
    """Drop case, punctuation and an isotope label, as in BS3-d0/d4 or DSS-H12/D12."""
    name = re.sub(r"[-_ (]+[dh]\d+([-_/]?[dh]\d+)?\)?$", "", plain_text(name).lower())
    return re.sub(r"[\W_]", "", name)


_TYPE_OF = {_key(name): each for name, each in ({t: t for t in TYPES} | _SYNONYMS).items()}


def linker_type(name: str) -> str:
    return _TYPE_OF.get(_key(name), OTHER)


def descriptor(recorded: Mapping[str, str]) -> ihm.ChemDescriptor:
    """Describe a linker from what is known of it, as arguments of `ihm.ChemDescriptor`.

    `ihm` writes the author's name as the linker's type, which must be one of the dictionary's. Any
    other name is therefore kept as the common name.
    """
    given = {key: text for key, value in recorded.items() if (text := plain_text(value))}
    name = given.pop("auth_name", None)
    kind = linker_type(name or "")
    chemistry = given or _CHEMISTRY.get(kind, {})
    return ihm.ChemDescriptor(
        kind, common_name=None if name == kind else name or ihm.unknown, **chemistry
    )
