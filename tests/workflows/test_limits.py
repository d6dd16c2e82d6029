"""Limits on size. A benchmark passes each of them at full size, under a memory cap."""

import tracemalloc

import pytest

import ensemblage
from ensemblage.calculation import limits as calculations
from ensemblage.exceptions import InputError
from ensemblage.formats.nmr import limits
from ensemblage.formats.text import read_bytes
from ensemblage.restraints import resolve

ROW = "1 LEU HA 5 LEU H 4.00\n"


def files(folder, residues=6, rows=ROW, name="noe.upl"):
    (folder / "protein.fasta").write_text(f">made up\n{'L' * residues}\n")
    (folder / name).write_text(rows)
    return [folder / "protein.fasta", folder / name]


def test_a_small_file_reserves_little_memory(tmp_path):
    tracemalloc.start()
    try:
        assert read_bytes(files(tmp_path)[1], 2**31) == ROW.encode()
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "text"), [("p.fasta", ">made up\n" + "L" * 5001), ("p.seq", "LEU\n" * 5001)]
)
def test_too_many_residues(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=rf"{name}.*more residues than the limit of 5,000"):
        ensemblage.check(tmp_path / name)


def test_too_many_restraints_lines_and_pairs(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_RESTRAINTS", 10)
    monkeypatch.setattr(limits, "MOST_LINES", 20)
    monkeypatch.setattr(resolve, "MOST_ATOM_PAIRS", 50)
    assert ensemblage.check(files(tmp_path, rows=ROW * 10)).usable
    for rows, words in (
        (ROW * 11, "restraints"),
        (ROW + "# a remark\n" * 20, "lines"),
        ("data_x\n" + "\n" * 20 + "save_x\nsave_\n", "lines"),
        ("1 LEU QD1 5 LEU QD1 4.00\n" * 9, "pairs of atoms"),
    ):
        with pytest.raises(InputError, match=rf"noe\.upl.*{words} than the limit"):
            ensemblage.check(files(tmp_path, rows=rows))
    with pytest.raises(InputError, match="restraints in all"):
        ensemblage.check([*files(tmp_path, rows=ROW * 6), files(tmp_path, 6, ROW * 6, "b.upl")[1]])


@pytest.mark.parametrize("command", ["infer", "anneal", "cross_validate", "kalman"])
def test_a_molecule_too_large_to_calculate(tmp_path, monkeypatch, command):
    monkeypatch.setattr(calculations, "MOST_TORSIONS", 20)
    with pytest.raises(InputError, match="torsions, and the limit is 20"):
        getattr(ensemblage, command)(files(tmp_path), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_covariance_or_a_job_too_large_for_the_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(calculations, "MOST_COVARIANCE_ATOMS", 100)
    monkeypatch.setattr(calculations, "memory_budget", lambda: 10**5)
    with pytest.raises(InputError, match="limit for --covariance"):
        ensemblage.kalman(files(tmp_path), covariance=True)
    for command, remedy in (("infer", "runs"), ("anneal", "models"), ("cross_validate", "models")):
        with pytest.raises(InputError, match=f"GB of memory.*fewer --{remedy}"):
            getattr(ensemblage, command)(files(tmp_path))
