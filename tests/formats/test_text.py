import gzip

import pytest

from ensemblage.exceptions import InputError
from ensemblage.formats.text import read_text


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_byte_order_mark_line_ends_and_latin_1(tmp_path, pack):
    path = tmp_path / "file"
    path.write_bytes(pack(b"\xef\xbb\xbfa\r\nb\rG\xfcntert\n"))
    assert read_text(path) == "a\nb\nG\ufffdntert\n"


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (b"x" * 1001, "larger than the limit"),
        (gzip.compress(b"x" * 1001), "unpacks to more than the limit"),
        (gzip.compress(b"restraints")[:-3], "truncated or damaged"),
        ("assign".encode("utf-16"), "save it as UTF-8"),
    ],
    ids=["large", "large unpacked", "truncated", "utf-16"],
)
def test_refusals_name_the_file(tmp_path, raw, message):
    path = tmp_path / "file"
    path.write_bytes(raw)
    with pytest.raises(InputError, match=f"file: .*{message}"):
        read_text(path, limit=1000)


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match="absent: No such file"):
        read_text(tmp_path / "absent")
