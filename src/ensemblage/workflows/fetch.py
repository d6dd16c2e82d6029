"""Download an entry's restraints and models from the wwPDB archive."""

import re
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import Literal
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from ensemblage.errors import InputError
from ensemblage.formats.text import MEGABYTE, SIZE_LIMIT, read_bytes
from ensemblage.version import __version__
from ensemblage.workflows.output import (
    Stopwatch,
    begin_writing,
    checksums,
    claim_folder,
    provenance,
    whole_file,
    write_summary,
)

ARCHIVE = "https://files.wwpdb.org/pub/pdb"
# In seconds, that the server may stay silent.
TIMEOUT = 60.0

Form = Literal["nef", "nmr-star", "original"]
# Folder and end of name, best first: NEF and NMR-STAR bring the sequence that fits their numbers.
_RESTRAINTS: dict[Form, tuple[str, str]] = {
    "nef": ("nmr_data", "_nmr-data.nef.gz"),
    "nmr-star": ("nmr_restraints_v2", "_mr.str.gz"),
    "original": ("nmr_restraints", ".mr.gz"),
}
_MODELS = ("mmCIF", ".cif.gz")


@dataclass(frozen=True)
class Download:
    """The files of one entry."""

    entry: str
    restraints: Path
    models: Path


def fetch(
    pdb_id: str,
    out: Path | str,
    *,
    form: Form | None = None,
    archive: str = ARCHIVE,
    overwrite: bool = False,
) -> Download:
    """Download the models and one restraint file: the best that the entry has, or this `form`.

    `archive` is the root of the PDB archive or of a mirror, the folder that holds data/structures.
    """
    stopwatch, folder = Stopwatch(), Path(out)
    match = re.fullmatch(r"(?:pdb_0000)?([1-9][a-z0-9]{3})", pdb_id.strip().lower())
    if not match:
        raise InputError(f"{pdb_id!r} is not a PDB ID, such as 1d3z")
    if not archive.lower().startswith(("https://", "http://")):
        raise InputError(f"the archive must be an http or https address, not {archive!r}")
    if form is not None and form not in _RESTRAINTS:
        raise InputError(f"the form must be one of {', '.join(_RESTRAINTS)}, not {form!r}")
    entry = match[1]
    inputs = [{"name": entry, "form": form or "best"}]
    claim_folder(folder, "fetch", inputs, overwrite=overwrite)

    def address(place: tuple[str, str]) -> str:
        root = f"{archive.rstrip('/')}/data/structures/divided"
        return f"{root}/{place[0]}/{entry[1:3]}/{entry}{place[1]}"

    models = folder / f"{entry}{_MODELS[1]}"
    if (models_content := _download(address(_MODELS))) is None:
        raise InputError(f"{archive} has no entry {entry}")
    for place in [_RESTRAINTS[form]] if form else _RESTRAINTS.values():
        if (content := _download(address(place))) is not None:
            break
    else:
        wanted = f" in the form {form}" if form else ""
        raise InputError(f"entry {entry} has no NMR restraints{wanted} in {archive}")
    restraints = folder / f"{entry}{place[1]}"
    with whole_file(models) as models_scratch, whole_file(restraints) as restraints_scratch:
        _save(models_content, models_scratch, address(_MODELS))
        _save(content, restraints_scratch, address(place))
        begin_writing(folder, {"command": "fetch", "inputs": inputs})
    summary = provenance("fetch", inputs, {"archive": archive, "form": form}, None, stopwatch)
    files = [
        record | {"url": address(each)}
        for record, each in zip(checksums([restraints, models]), (place, _MODELS), strict=True)
    ]
    write_summary(folder, summary | {"entry": entry, "files": files})
    return Download(entry, restraints, models)


def _download(url: str) -> bytes | None:
    """Return a file's content, or None if the archive does not have it."""
    try:
        request = Request(url, headers={"User-Agent": f"ensemblage/{__version__}"})
        with urlopen(request, timeout=TIMEOUT) as response:
            too_large = int(response.headers.get("Content-Length", 0)) > SIZE_LIMIT
            content = b"" if too_large else response.read(SIZE_LIMIT + 1)
    except (OSError, HTTPException, ValueError) as error:
        if isinstance(error, HTTPError) and error.code == HTTPStatus.NOT_FOUND:
            return None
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
