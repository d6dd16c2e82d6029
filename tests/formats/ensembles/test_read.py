import shutil
from dataclasses import fields

import fastavro
import ihm
import ihm.dumper
import ihm.model
import ihm.representation
import numpy as np
import pytest
from biotite.structure.io.dcd import DCDFile
from biotite.structure.io.xtc import XTCFile
from hypothesis import given
from hypothesis import strategies as st

from ensemblage import InputError
from ensemblage.formats.ensembles.arrays import write_npz
from ensemblage.formats.ensembles.atoms import write_model
from ensemblage.formats.ensembles.coordinates import read_models
from ensemblage.formats.ensembles.ensemble import Beads
from ensemblage.formats.ensembles.read import Reader


def assert_same_beads(found, expected):
    for field in fields(Beads):
        np.testing.assert_array_equal(getattr(found, field.name), getattr(expected, field.name))


@pytest.mark.parametrize(
    ("rmf", "npz", "start"),
    [
        *[(f"toy/Sampled{n}.rmf3", f"toy/Sampled{n}.npz", 0) for n in ("A", "C", "Acomplex")],
        ("toy/modeling/run1/output/rmfs", "toy/modeling/all_frames.npz", 0),
        ("toy/modeling/run2/output/rmfs/0.rmf3", "toy/modeling/all_frames.npz", 50),
        ("actin_ssrl/selected_models_A.rmf3", "actin_ssrl/ensemble.npz", 0),
        ("actin_ssrl/selected_models_B.rmf3", "actin_ssrl/ensemble.npz", 384),
        ("actin/rmf_examples/sample_B", "actin/ensemble.npz", 722),
    ],
)
def test_rmf_equals_what_imp_reads(data, rmf, npz, start):
    found, expected = (Reader().read(data / "ensembles" / name) for name in (rmf, npz))
    models = expected.coordinates[start : start + len(found.coordinates)]
    np.testing.assert_allclose(found.coordinates, models, atol=1e-5)
    assert_same_beads(found.beads, expected.beads)


def test_a_coarser_resolution_has_its_beads_among_their_residues(data):
    path = data / "ensembles/actin_ssrl/testrun_1/0.rmf3"
    fine, coarse = Reader().read(path), Reader(resolution=10).read(path)
    assert len(coarse.beads) == 92 and coarse.beads.residues_per_bead.sum() == len(fine.beads)
    for bead in range(92):
        own, residues = coarse.beads[bead], fine.beads.first_residue
        inside = (residues >= own.first_residue) & (residues <= own.last_residue)
        centre = fine.coordinates[-1, inside & (fine.beads.component == own.component)].mean(axis=0)
        assert np.linalg.norm(centre - coarse.coordinates[-1, bead]) < 3


def test_compressed_truncated_and_damaged_rmf(data, tmp_path):
    source, path = data / "ensembles/actin_ssrl/selected_models_B.rmf3", tmp_path / "models"
    whole, content = Reader().read(source).coordinates, source.read_bytes()
    with source.open("rb") as file, path.open("wb") as packed:
        records = fastavro.reader(file, return_record_name=True)
        fastavro.writer(packed, records.writer_schema, records, codec="deflate")
    np.testing.assert_array_equal(Reader().read(path).coordinates, whole)

    path.write_bytes(content[: len(content) // 2])
    with pytest.warns(UserWarning, match="cut short"):
        found = Reader().read(path).coordinates
    assert len(found) > 40
    np.testing.assert_array_equal(found, whole[: len(found)])
    for damaged in (content[:300], content[:200_000] + content[200_100:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            Reader().read(path)


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.floats(0, 0.9999), st.integers(0, 255)), min_size=1, max_size=4))
def test_corrupt_bytes_in_rmf_give_models_or_a_message(data, tmp_path_factory, changes):
    content = bytearray((data / "ensembles/toy/modeling/run1/output/rmfs/0.rmf3").read_bytes())
    for place, byte in changes:
        content[int(place * len(content))] = byte
    path = tmp_path_factory.getbasetemp() / "corrupt.rmf3"
    path.write_bytes(content)
    try:
        assert Reader().read(path).coordinates.shape[2] == 3
    except InputError as error:
        assert "corrupt.rmf3" in str(error)


def test_a_folder_is_read_in_numeric_order_past_stray_files(data, tmp_path):
    source = data / "ensembles/actin/rmf_examples/sample_A"
    shutil.copy(source / "0.rmf3", tmp_path / "9.rmf3")
    shutil.copy(source / "1.rmf3", tmp_path / "10.rmf3")
    for stray in ("scores.txt", "._9.rmf3"):
        (tmp_path / stray).write_text("1")
    expected = Reader().read(source).coordinates
    np.testing.assert_array_equal(Reader().read(tmp_path).coordinates, expected)
    shutil.copy(data / "ensembles/toy/SampledA.rmf3", tmp_path / "11.rmf3")
    with pytest.raises(InputError, match=r"11\.rmf3 has 30"):
        Reader().read(tmp_path)


@pytest.mark.parametrize(("atoms", "count"), [("trace", 76), ("backbone", 228), ("heavy", 602)])
def test_atoms_share_the_weight_of_their_residue(data, atoms, count):
    beads = Reader(atoms=atoms).read(data / "nmr/ubq_1d3z/xray_1ubq.pdb").beads
    assert len(beads) == count and beads.residues_per_bead.sum() == pytest.approx(76)


@pytest.mark.parametrize(("kind", "tolerance"), [(DCDFile, 1e-5), (XTCFile, 0.01)])
def test_trajectories_with_a_topology(data, tmp_path, kind, tolerance):
    topology, path, file = data / "nmr/ubq_1d3z/nmr_1d3z.pdb.gz", tmp_path / "frames", kind()
    file.set_structure(read_models(topology))
    file.write(path)
    found, expected = Reader(topology).read(path), Reader().read(topology)
    np.testing.assert_allclose(found.coordinates, expected.coordinates, atol=tolerance)
    with pytest.raises(InputError, match="needs --topology"):
        Reader().read(path)
    with pytest.raises(InputError, match="1231 atoms, and the topology 660"):
        Reader(data / "nmr/ubq_1d3z/xray_1ubq.pdb").read(path)


def test_spheres_and_atoms_as_python_ihm_writes_them(tmp_path):
    system, entity = ihm.System(), ihm.Entity("A" * 12, description="Nup 1")
    chains = [ihm.AsymUnit(entity), ihm.AsymUnit(entity)]
    system.entities.append(entity)
    system.asym_units.extend(chains)
    segments = [ihm.representation.AtomicSegment(c(1, 2), False) for c in chains]
    segments += [ihm.representation.FeatureSegment(c(3, 12), False, "sphere", 1) for c in chains]
    layout = ihm.Assembly(chains), None, ihm.representation.Representation(segments)
    models = [ihm.model.Model(*layout) for _ in range(3)]
    for x, model in enumerate(models):
        for y, chain in enumerate(chains):
            model.add_atom(ihm.model.Atom(chain, 1, "CA", "C", x, y, 0))
            model.add_sphere(ihm.model.Sphere(chain, (3, 12), x, y, 5, radius=6))
    state = ihm.model.State([ihm.model.ModelGroup(models)])
    system.state_groups.append(ihm.model.StateGroup([state]))
    with (tmp_path / "entry.cif").open("w") as file:
        ihm.dumper.write(file, [system])
    found = Reader().read(tmp_path / "entry.cif")
    assert found.coordinates[2].tolist() == [[2, 0, 0], [2, 1, 0], [2, 0, 5], [2, 1, 5]]
    assert list(found.beads.molecules()) == [("Nup 1", 0), ("Nup 1", 1)]
    assert found.beads.residues_per_bead.tolist() == [1, 1, 10, 10]
    assert found.beads.radii.tolist() == [0, 0, 6, 6]


@pytest.mark.parametrize("name", ["docking/1AVX/1AVX_r_u.pdb", "ensembles/toy/SampledCcomplex.npz"])
def test_what_is_written_reads_back(data, tmp_path, name):
    source = Reader(atoms="heavy").read(data / name)
    write_model(tmp_path / "model.cif", source.coordinates[0], source.beads)
    write_npz(tmp_path / "models.npz", source)
    np.testing.assert_allclose(
        read_models(tmp_path / "model.cif").coord, source.coordinates, atol=6e-4
    )
    again = Reader().read(tmp_path / "models.npz")
    assert again.beads.molecules().keys() == source.beads.molecules().keys()
    np.testing.assert_array_equal(again.beads.residues_per_bead, source.beads.residues_per_bead)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"coordinates": np.array([None])}, "plain arrays"),
        ({"coordinates": np.ones((0, 4, 3))}, "empty"),
        ({"coordinates": np.ones((4, 3))}, "shape"),
        ({"score": np.ones(3)}, "2 models but 3 scores"),
        ({"radii": np.ones(5)}, "'radii' must have one value"),
        ({"coordinates": np.zeros((1000, 100, 3))}, "GB of memory"),
    ],
)
def test_bad_arrays_name_the_cause(tmp_path, arrays, message):
    np.savez_compressed(tmp_path / "bad.npz", **{"coordinates": np.ones((2, 4, 3))} | arrays)
    with pytest.raises(InputError, match=message):
        Reader(budget=10**6).read(tmp_path / "bad.npz")
