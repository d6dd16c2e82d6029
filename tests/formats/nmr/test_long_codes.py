"""The wwPDB's component codes of five characters, which mostly begin alike."""

import pytest

from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.read import read_files


def test_sequences_that_differ_late_in_a_code_are_not_one_sequence(tmp_path):
    def sequence(*codes):
        paths = [tmp_path / f"pdb_1000axy{index}.seq" for index in range(len(codes))]
        for path, code in zip(paths, codes, strict=True):
            path.write_text(f"ALA 1\nGLY 2\n{code} 3\nLYS 4\nTHR 5\n")
        return [residue.name for residue in read_files(paths).sequence]

    assert sequence("A1AL8", "A1AL8")[2] == "A1AL8"
    assert sequence("HIS+", "HIS")[2] == "HIS+"
    with pytest.raises(InputError, match="sequence"):
        sequence("A1AL8", "A1AWS")
