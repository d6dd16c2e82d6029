"""Every chain of a file stays a chain, with all its residues and at one scale."""

import json

import fastavro
import gemmi
import ihm.reader
import numpy as np
import pytest

from ensemblage.cli.main import main
from ensemblage.deposition.integrative_chains import build_chains
from ensemblage.formats.ensembles.atoms import molecule_names, write_model
from ensemblage.formats.ensembles.ensemble import Beads
from ensemblage.formats.ensembles.read import Reader


@pytest.fixture
def cases(data):
    return data.parent / "cases/integrative"


def polymer(chain, first, segment="", end="TER"):
    place = "".join(f"{x:8.3f}" for x in (1, 2, 3))
    lines = [
        f"ATOM      1  CA  GLY {chain}{number:4}    {place}  1.00  0.00      {segment}"
        for number in range(first, first + 3)
    ]
    return "\n".join([*lines, end, ""])


ZINC = "HETATM    1 ZN    ZN    50       1.000   2.000   3.000\nTER\n"


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([polymer("A", 1), polymer(".", 101)], {"A": 3, ".": 3}),
        ([polymer(" ", 101), polymer("A", 1)], {"B": 3, "A": 3}),
        ([polymer(" ", 1), ZINC, polymer(" ", 1), polymer(" ", 4)], {"A": 4, "B": 3, "C": 3}),
        ([polymer("P", 1, "PROA", ""), polymer("P", 1, "PROB")], {"PROA": 3, "PROB": 3}),
        ([polymer("A", 1, "12"), polymer("A", 11, "13")], {"A": 6}),
        ([polymer("A", 1, "A"), polymer("A", 5, "B"), polymer("B", 9)], {"A": 3, "AB": 3, "B": 3}),
        ([polymer(".", 1)], {"A": 3}),
    ],
)
def test_the_chains_of_a_pdb_file_stay_apart(tmp_path, parts, expected):
    (tmp_path / "model.pdb").write_text("".join(parts))
    found = molecule_names(Reader().read(tmp_path / "model.pdb").beads)
    assert {name: len(beads) for name, beads in found.items()} == expected


def test_odd_chain_names_survive_the_centre_model(tmp_path):
    names = [".", "?", "_", "#", ";", "$", "'", "data_1", "a b", "a_b", "P.1", "P", "P"]
    beads = Beads.of(len(names), component=names, copy=[0] * 12 + [1], first_residue=1)
    write_model(tmp_path / "centre.cif", np.zeros((len(names), 3)), beads)
    expected = [*names[:8], "a_b", "a_b_", "P.1", "P.0", "P.1_"]
    assert [c.name for c in gemmi.read_structure(str(tmp_path / "centre.cif"))[0]] == expected
    assert Reader().read(tmp_path / "centre.cif").beads.component.tolist() == expected


def test_arrays_whose_numbering_starts_again_hold_copies(tmp_path):
    numbers = [1, 1, 2, 5, 3, 1, 1, 2, 5, 3]
    np.savez(tmp_path / "models.npz", coordinates=np.zeros((1, 10, 3)), first_residue=numbers)
    assert Reader().read(tmp_path / "models.npz").beads.copy.tolist() == [0] * 5 + [1] * 5


def rewritten(source, target, change):
    with source.open("rb") as file:
        reader = fastavro.reader(file, return_record_name=True)
        schema, records = reader.writer_schema, list(reader)
    for record in records:
        for node in record["nodes"]:
            node["name"] = change(node["name"])
    with target.open("wb") as file:
        fastavro.writer(file, schema, records)
    return target


def test_molecules_of_one_name_and_copy_index_are_copies(data, tmp_path):
    source = data / "ensembles/toy/SampledA.rmf3"
    alike = rewritten(source, tmp_path / "alike.rmf3", lambda name: name.replace("A.3", "A.1"))
    expected, found = (Reader().read(path).beads.molecules() for path in (source, alike))
    assert {name for name, _ in found} == {"ProteinA.1"}
    assert [each.tolist() for each in found.values()] == [b.tolist() for b in expected.values()]


@pytest.mark.parametrize(("resolution", "count"), [(0, 22), (1, 22), (10, 4), (30, 4)])
def test_a_pmi1_file_is_read_at_one_scale(cases, resolution, count):
    beads = Reader(resolution=resolution).read(cases / "pmi1-scales/A.rmf3").beads
    residues = np.hstack(list(map(np.arange, beads.first_residue, beads.last_residue + 1)))
    assert len(beads) == count and sorted(residues) == list(range(1, 41))


@pytest.mark.parametrize(
    ("case", "kind", "threshold", "lengths"),
    [
        ("short-sequence", "rmf3", 9, [100]),
        ("pmi1-scales", "rmf3", 20, [40]),
        ("chain-dot", "pdb", 9, [15, 15]),
    ],
)
def test_exported_chains_have_their_true_length(cases, tmp_path, case, kind, threshold, lengths):
    files = [str(cases / case / f"{sample}.{kind}") for sample in "AB"]
    main(["assess", *files, "--threshold", str(threshold), "--out", str(tmp_path)])
    main(["export", str(tmp_path), "--unconverged"])
    with (tmp_path / "export/ensemble.cif").open() as file:
        (system,) = ihm.reader.read(file)
    assert [len(unit.entity.sequence) for unit in system.asym_units] == lengths
    assert len(json.loads((tmp_path / "maps.json").read_text())) == len(lengths)


def test_a_bead_keeps_its_residues_when_only_others_are_named():
    beads = Beads.of(
        3, first_residue=[1, 2, 12], last_residue=[1, 11, 21], residues_per_bead=[1, 10, 2]
    )
    (chain,) = build_chains(beads, {"all": {1: "ALA", 12: "GLY", 21: "SER"}}, [], {})
    assert chain.spans.tolist() == [[1, 1], [2, 11], [12, 13]]
