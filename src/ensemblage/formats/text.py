"""The one way to read a user's file: gzip is unpacked, and size is limited."""

import gzip
import io
import zlib
from pathlib import Path

from ensemblage.exceptions import InputError

MEGABYTE = 2**20
# In bytes, on disk and unpacked. The largest deposited restraint files hold tens of megabytes.
SIZE_LIMIT = 256 * MEGABYTE
# Characters searched for a NUL. Some files of the PDB have stray ones further on.
_TEXT_PROBE = 1024
_GZIP_MAGIC = b"\x1f\x8b"


def read_bytes(path: Path, limit: int = SIZE_LIMIT) -> bytes:
    """Return a file's content, unpacked if it is gzipped, refusing more than `limit` bytes."""
    try:
        with path.open("rb") as file:
            if path.stat().st_size > limit:
                raise InputError(f"{path}: larger than the limit of {limit / MEGABYTE:g} MB")
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP_MAGIC else file
            # In parts, since a read reserves all that it is asked for.
            content = io.BytesIO()
            while content.tell() <= limit and (part := stream.read(MEGABYTE)):
                content.write(part)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip file is truncated or damaged ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    if content.tell() > limit:
        raise InputError(f"{path}: unpacks to more than the limit of {limit / MEGABYTE:g} MB")
    return content.getvalue()


def read_text(path: Path, limit: int = SIZE_LIMIT) -> str:
    """Return a file's text with "\\n" line ends. Bytes that are not UTF-8 become U+FFFD."""
    content = io.BytesIO(read_bytes(path, limit))
    text = io.TextIOWrapper(content, encoding="utf-8-sig", errors="replace").read()
    if "\0" in text[:_TEXT_PROBE]:
        raise InputError(f"{path}: not plain text (it is binary or UTF-16); save it as UTF-8")
    return text
