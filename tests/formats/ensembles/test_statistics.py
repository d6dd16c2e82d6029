import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pmi_runs import read_rows, write_rows

from ensemblage import InputError
from ensemblage.formats.ensembles import statistics
from ensemblage.formats.ensembles.stat_lines import WHOLE, LineScanner, plain_decimals
from ensemblage.formats.ensembles.statistics import open_stat_file

HEADER = (
    "{'STAT2HEADER': 'STAT2HEADER', 'STAT2HEADER_ENVIRON': \"{'KEY': 'secret'}\", 0: 'a', 1: 'b'}\n"
)
JUNK = st.recursive(
    st.none() | st.text("{}[]():,'\"\\ \na1é") | st.integers(),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.integers(0, 3), inner),
    max_leaves=6,
)


def table(path, fields):
    return np.vstack(list(open_stat_file(path).tables(fields)))


def test_a_real_file_reads_as_python_reads_it(data):
    path = data / "ensembles/actin_ssrl/testrun_1/stat.0.out"
    found, rows = open_stat_file(path), read_rows(path)
    assert set(found.fields) - set(found.numeric) == {"rmf_file"}
    expected = [[float(row[name]) for name in found.numeric] for row in rows]
    np.testing.assert_array_equal(table(path, found.numeric), expected)


@given(JUNK, JUNK, st.floats(), st.booleans())
def test_a_value_is_found_whatever_surrounds_it(before, after, number, quoted):
    line = repr({0: before, 1: str(number) if quoted else number, 2: after}).encode()
    cells, kinds = LineScanner([b"1"]).scan([line])
    assert (cells.tolist(), kinds.tolist()) == ([[str(number).encode()]], [WHOLE])


def test_decimals_are_converted_to_the_last_bit():
    rng = np.random.default_rng(1)
    values = rng.choice([-1, 1], 10**5) * 10 ** rng.uniform(-4, 15, 10**5)
    cells = np.array(list(map(repr, values.tolist())), "S32")
    np.testing.assert_array_equal(plain_decimals(cells), values)
    others = np.array(["", "-", ".", "1.2.3", "1e3", "1,5", "1-", "9" * 20, "0" * 32], "S32")
    assert np.isnan(plain_decimals(others)).all()


@given(JUNK, st.data())
def test_no_part_of_a_line_passes_for_a_whole_one(junk, data):
    line = repr({0: junk, 1: "12.5"}).encode()
    part = line[: data.draw(st.integers(0, len(line) - 1))]
    assert LineScanner([b"1"]).scan([part])[1].tolist() != [WHOLE]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: b"\n" + text.replace(b"\n", b"\n \n"),
        lambda text: text.rstrip(),
        lambda text: text + b"\0" * 99,
        lambda text: text.replace(b"'1.5'", b"np.float64(1.5)"),
        lambda text: text.replace(b": '", b": u'"),
        gzip.compress,
    ],
)
def test_other_spellings_read_the_same(tmp_path, change):
    text = HEADER + "{0: '1.5', 1: -2} \n{1: '1e-3', 0: 'None'} \n"
    (path := tmp_path / "stat.0.out").write_bytes(change(text.encode()))
    np.testing.assert_array_equal(table(path, ["b", "a"]), [[-2, 1.5], [1e-3, np.nan]])


def test_the_first_format_has_names_in_every_line(tmp_path):
    write_rows(
        path := tmp_path / "stat.0.out", [{"a's, b:": "1", "c": 2}, {"c": 4, "a's, b:": 3}], 1
    )
    np.testing.assert_array_equal(table(path, ["a's, b:", "c"]), [[1, 2], [3, 4]])


@pytest.mark.parametrize("batch", [1, 10**6])
def test_only_the_last_line_may_be_cut_short(tmp_path, monkeypatch, batch):
    monkeypatch.setattr(statistics, "_BATCH", batch)
    path, whole = tmp_path / "stat.0.out", "{0: '1', 1: '25'}\n"
    path.write_text(HEADER + whole + "{0: '1', 1: '2")
    with pytest.warns(UserWarning, match="cut short"):
        np.testing.assert_array_equal(table(path, ["b"]), [[25]])
    path.write_text(HEADER + whole + "{0: '1', 1: '2" + whole + whole)
    with pytest.raises(InputError, match="line 3: not a whole"):
        table(path, ["b"])


def test_code_is_not_run_and_the_environment_is_not_quoted(tmp_path):
    path, mark = tmp_path / "stat.0.out", tmp_path / "mark"
    code = f"open({str(mark)!r}, 'w')"
    path.write_text(HEADER.replace("0: 'a'", f"2: {code}, 0: 'a'") + f"{{0: 1, 1: {code}}}\n")
    with pytest.raises(InputError, match="line 2: the value of b is not a number") as error:
        table(path, ["a", "b"])
    assert not mark.exists() and "secret" not in str(error.value)
