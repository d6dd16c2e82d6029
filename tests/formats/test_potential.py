import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemblage.exceptions import InputError
from ensemblage.formats.potential import RANGES, read_potential, write_potential

CONSTANTS = dict(zip(RANGES, [-0.1, 2.0, 0.5, 0.4, 3.0, 0.0], strict=True))


def test_round_trip_also_as_windows_saves_it(tmp_path):
    path = tmp_path / "potential.json"
    write_potential(path, CONSTANTS)
    assert read_potential(path) == CONSTANTS
    text = path.read_text(encoding="utf-8").replace("2.0", "2").replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "cp1252"):
        path.write_bytes(text.encode(encoding))
        assert read_potential(path) == CONSTANTS


@pytest.mark.parametrize(
    "change",
    [{"weight": 0}, {"centre": float("nan")}, {"slope_above": "1"}, {"version": 2}, {"format": ""}],
)
def test_a_wrong_value_is_named(tmp_path, change):
    path = tmp_path / "potential.json"
    write_potential(path, CONSTANTS)
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    with pytest.raises(InputError, match=next(iter(change))):
        read_potential(path)


@given(st.text() | st.just("[" * 100_000))
def test_other_text_is_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "other.json"
    path.write_text(text, encoding="utf-8")
    with pytest.raises(InputError):
        read_potential(path)
