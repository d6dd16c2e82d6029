"""Download an entry's restraints and models from the wwPDB archive.

Until 21 July 2027 the archive has a folder for each kind of file, and IDs of four characters. From
then on it has a folder for each entry, and IDs of twelve. Mirrors may change over on other days, so
the layout is found by asking for the entry's models in each.
"""

import re
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from ensemblage.arguments.archive import ARCHIVE, FetchArguments, Form
from ensemblage.arguments.signatures import takes
from ensemblage.exceptions import InputError
from ensemblage.formats.text import MEGABYTE, SIZE_LIMIT, read_bytes
from ensemblage.runtime.output import checksums, whole_file
from ensemblage.version import __version__
from ensemblage.workflows.folder import ResultFolder, result_folder

# The new layout before the change, which the wwPDB is to redirect for some years after it.
BETA_ARCHIVE = "https://files-beta.wwpdb.org/pub/wwpdb/pdb"
# In seconds, that the server may stay silent.
TIMEOUT = 60.0

_PADDING = "pdb_0000"  # before an ID of four characters, in its extended form


class _Kind(NamedTuple):
    """Of file, with its folder in the old layout and in an entry's own."""

    ending: str
    divided: str
    within_entry: str


# The best first: NEF and NMR-STAR bring the sequence that fits their numbers.
_RESTRAINTS: dict[Form, _Kind] = {
    "nef": _Kind("_nmr-data.nef.gz", "nmr_data", "experimental_data"),
    "nmr-star": _Kind("_mr.str.gz", "nmr_restraints_v2", "experimental_data"),
    "original": _Kind(".mr.gz", "nmr_restraints", "experimental_data"),
}
_MODELS = _Kind(".cif.gz", "mmCIF", "structures")


class _Location(NamedTuple):
    """An entry in one archive. The form of its ID tells the layout."""

    root: str
    entry: str

    def url(self, kind: _Kind) -> str:
        group, name = self.entry[-3:-1], self.entry + kind.ending
        if self.entry.startswith("pdb_"):
            return f"{self.root}/data/entries/{group}/{self.entry}/{kind.within_entry}/{name}"
        return f"{self.root}/data/structures/divided/{kind.divided}/{group}/{name}"


class _RefusedError(InputError):
    """The server answered with an error, other than that it has no such file."""


@dataclass(frozen=True)
class Download:
    """The files of one entry."""

    entry: str
    restraints: Path
    models: Path


@takes(FetchArguments)
def fetch(arguments: FetchArguments) -> Download:
    """Download an entry's models and one file of NMR restraints from the wwPDB archive.

    Files are named by the ID of four characters, where the entry has one.

    Examples
    --------
    >>> entry = ensemblage.fetch("1d3z", "ubiquitin")
    >>> print(entry.restraints, entry.models)
    """
    with result_folder("fetch", arguments) as folder:
        return _fetch(arguments, folder)


def _fetch(arguments: FetchArguments, folder: ResultFolder) -> Download:
    pdb_id, form, archive = arguments.pdb_id, arguments.form, arguments.archive
    given = pdb_id.strip().lower()
    match = re.fullmatch(rf"(?:{_PADDING})?([1-9][a-z0-9]{{3}})|(pdb_[a-z0-9]{{8}})", given)
    if not match:
        raise InputError(f"{pdb_id!r} is not a PDB ID, such as 1d3z or pdb_00001d3z")
    if not archive.lower().startswith(("https://", "http://")):
        raise InputError(f"the archive must be an http or https address, not {archive!r}")
    if form is not None and form not in _RESTRAINTS:
        raise InputError(f"the form must be one of {', '.join(_RESTRAINTS)}, not {form!r}")
    entry = match[1] or match[2]
    folder.claim([{"name": entry, "form": form or "best"}])

    location, models_content = _find_models(entry, archive.rstrip("/"))
    for kind in [_RESTRAINTS[form]] if form else _RESTRAINTS.values():
        if (content := _download(location.url(kind))) is not None:
            break
    else:
        wanted = f" in the form {form}" if form else ""
        raise InputError(f"entry {entry} has no NMR restraints{wanted} in {location.root}")
    restraints, models = (Path(arguments.out, entry + each.ending) for each in (kind, _MODELS))
    with whole_file(models) as models_scratch, whole_file(restraints) as restraints_scratch:
        _save(models_content, models_scratch, location.url(_MODELS))
        _save(content, restraints_scratch, location.url(kind))
        folder.begin_writing()
    summary = folder.provenance({"archive": archive, "form": form}, None)
    files = [
        record | {"url": location.url(each)}
        for record, each in zip(checksums([restraints, models]), (kind, _MODELS), strict=True)
    ]
    ids = {"entry": entry, "extended_id": _extended(entry)}
    folder.finish(summary | ids | {"files": files})
    return Download(entry, restraints, models)


def _extended(entry: str) -> str:
    return entry if entry.startswith("pdb_") else _PADDING + entry


def _find_models(entry: str, root: str) -> tuple[_Location, bytes]:
    """Try the new layout first, since an old one that is left beside it may be out of date."""
    moved = re.sub(r"(?<!/wwpdb)/pdb$", "/wwpdb/pdb", root)
    locations = [_Location(moved, _extended(entry)), _Location(root, _extended(entry))]
    locations.append(_Location(root, entry))
    if root == ARCHIVE:
        locations.append(_Location(BETA_ARCHIVE, _extended(entry)))
    refusal = None
    for location in dict.fromkeys(locations):
        try:
            if (content := _download(location.url(_MODELS))) is not None:
                return location, content
        except _RefusedError as error:  # A server may forbid the layout that it lacks.
            refusal = error
    raise refusal or InputError(f"{root} has no entry {entry}")


def _download(url: str) -> bytes | None:
    """Return a file's content, or None if the archive does not have it."""
    try:
        request = Request(url, headers={"User-Agent": f"ensemblage/{__version__}"})
        with urlopen(request, timeout=TIMEOUT) as response:
            too_large = int(response.headers.get("Content-Length", 0)) > SIZE_LIMIT
            content = b"" if too_large else response.read(SIZE_LIMIT + 1)
    except HTTPError as error:
        if error.code in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
            return None
        raise _RefusedError(f"cannot download {url}: {error}") from None
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(f"cannot download {url}: {error}") from None
    if too_large or len(content) > SIZE_LIMIT:
        raise InputError(f"{url}: larger than the limit of {SIZE_LIMIT / MEGABYTE:g} MB")
    return content


def _save(content: bytes, path: Path, url: str) -> None:
    """Write a download, and check that it is a whole gzipped file."""
    path.write_bytes(content)
    try:
        unpacked = read_bytes(path)
    except InputError as error:
        raise InputError(str(error).replace(str(path), url)) from None
    if unpacked == content:
        raise InputError(f"{url}: the server sent something other than a gzipped file")
