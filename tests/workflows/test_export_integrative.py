import json
import shutil
import warnings
from dataclasses import replace

import ihm
import ihm.reader
import mrcfile
import numpy as np
import pytest
from biotite.structure.io.dcd import DCDFile
from ensembles import tumbled, two_samples
from ihm_rules import broken_rules
from pmi_runs import copy_toy

import ensemblage
from ensemblage import InputError
from ensemblage.deposition.integrative import export_integrative
from ensemblage.deposition.integrative_methods import crosslinks
from ensemblage.formats.ensembles.ensemble import BeadEnsemble, Beads
from ensemblage.formats.ensembles.read import Reader
from ensemblage.formats.ihmcif.records import IhmChain, IhmResidue, IhmSite
from ensemblage.workflows.assess import assess
from ensemblage.workflows.dock import dock
from ensemblage.workflows.select import select

COPIES = Beads.of(
    20,
    component=np.repeat(["P", "Q", "Q"], [10, 5, 5]),
    copy=np.repeat([0, 0, 1], [10, 5, 5]),
    first_residue=np.r_[3:13, 1:6, 1:6],
    radii=2,
)


def assessed(folder, beads=COPIES, threshold=3, **options):
    """Two modes, each model in a frame of its own."""
    rng = np.random.default_rng(1)
    samples = two_samples(1, [0.6, 0.4], [0.6, 0.4], 150, beads=len(beads))
    a, b = (BeadEnsemble(tumbled(rng, each), beads) for each in samples)
    return assess(a, b, out=folder / "result", threshold=threshold, align=True, seed=1, **options)


def exported(folder, **options):
    """Return the entry as `ihm` reads it, and the notes."""
    (out := folder / "export").mkdir(exist_ok=True)
    summary = json.loads((folder / "result/summary.json").read_text())
    with warnings.catch_warnings(record=True, action="always") as caught:
        files = export_integrative(folder / "result", out, summary, **options)
    assert sorted(files) == sorted(path for path in out.rglob("*") if path.is_file())
    assert broken_rules(out / "ensemble.cif") == []
    with (out / "ensemble.cif").open(encoding="ascii") as file:
        (system,) = ihm.reader.read(file)
    return system, " ".join(str(each.message) for each in caught)


def letters(entity):
    return "".join(each.code_canonical for each in entity.sequence)


def fasta(folder, text):
    (path := folder / "sequences.fasta").write_bytes(text.encode())
    return [path]


def test_centres_trajectories_and_maps_are_in_one_frame(tmp_path):
    result = assessed(tmp_path)
    system, _ = exported(tmp_path)
    assert len(system.ensembles) == len(result.clusters) == 2
    for ensemble, cluster in zip(system.ensembles, result.clusters, strict=True):
        assert [each.num_models for each in ensemble.subsamples] == list(cluster.sizes)
        frames = DCDFile.read(tmp_path / "export" / ensemble.file.path).get_coord()
        assert len(frames) == ensemble.num_models == len(cluster.members)
        fluctuation = np.sqrt(frames.var(axis=0).sum(axis=1).mean())
        assert ensemble.precision == pytest.approx(fluctuation, abs=2e-3)
        spheres = list(ensemble.model_group[0].get_spheres())
        centre = np.array([[each.x, each.y, each.z] for each in spheres])
        assert np.abs(frames - centre).max(axis=(1, 2)).min() < 2e-3
        assert len(ensemble.densities) == 3
        for density in ensemble.densities:
            with mrcfile.open(tmp_path / "export" / density.file.path) as file:
                places = np.indices(file.data.T.shape).reshape(3, -1).T * file.voxel_size.x
                middle = np.average(places, 0, file.data.T.ravel()) + file.header.origin.tolist()
            own = [each.asym_unit.id == density.asym_unit.asym.id for each in spheres]
            np.testing.assert_allclose(middle, frames[:, own].mean(axis=(0, 1)), atol=0.01)


def test_unknown_sequences_are_said_to_be_so_until_they_are_given(tmp_path):
    assessed(tmp_path)
    system, notes = exported(tmp_path)
    assert [letters(each) for each in system.entities] == ["X" * 10, "X" * 5]
    assert "written as UNK" in notes and "written as UNK" in system.entities[0].details
    assert "written as UNK" in (tmp_path / "export/notes.txt").read_text()

    text = "\ufeff>Q second\r\nWYWYW\r\n\r\n>p\r\n"
    system, _ = exported(tmp_path, sequences=fasta(tmp_path, text + "mkdefg hikl\r\nmnpq*"))
    assert [letters(each.entity) for each in system.asym_units] == [
        "MKDEFGHIKLMNPQ",
        *["WYWYW"] * 2,
    ]
    model = system.ensembles[0].model_group[0]
    assert next(iter(model.get_spheres())).seq_id_range == (3, 3)
    gaps = [(each.seq_id_begin, each.seq_id_end) for each in model.not_modeled_residue_ranges]
    assert gaps == [(1, 2), (13, 14)]
    for text, message in ((">P\nMKDEF", "do not fit P"), (">R\nMKDEF", "name them as P, Q")):
        with pytest.raises(InputError, match=message):
            exported(tmp_path, sequences=fasta(tmp_path, text))


def test_atoms_ligands_and_an_authors_numbering(tmp_path):
    names = ["GLY", "MSE", "LYS", "TRP", "TYR", "ASP", "GLU", "PHE", "HIS", "ILE", "ZN"]
    beads = Beads.of(
        12,
        component=["A"] * 11 + ["B"],
        first_residue=[-2, -1, 0, 1, 1, 10, 11, 12, 13, 14, 300, 1],
        last_residue=[-2, -1, 0, 1, 1, 10, 11, 12, 13, 14, 300, 8],
        residue_name=[*names, ""],
        atom_name=["CA"] * 10 + ["ZN", ""],
        element=["C"] * 10 + ["ZN", ""],
    )
    assessed(tmp_path, beads[[11, *range(11)]])
    system, _ = exported(tmp_path, sequences=fasta(tmp_path, ">1ABC_1|Chain A\nSSGMKWYPPDEFHIS"))
    bead, protein, zinc = system.asym_units
    assert letters(protein.entity) == "SSGMKWYPPDEFHIS" and protein.entity.sequence[3].id == "MSE"
    assert zinc.entity.type == "non-polymer" and len(bead.entity.sequence) == 8
    model = system.ensembles[0].model_group[0]
    atoms = list(model.get_atoms())
    assert [atom.seq_id for atom in atoms[:10]] == [3, 4, 5, 6, 7, 10, 11, 12, 13, 14]
    assert [int(protein.residue(place).auth_seq_id) for place in (3, 7, 10)] == [-2, 1, 10]
    centre = [[each.x, each.y, each.z] for each in (*atoms, *model.get_spheres())]
    frames = DCDFile.read(tmp_path / "export/cluster_0/models.dcd").get_coord()
    assert np.abs(frames - centre).max(axis=(1, 2)).min() < 2e-3


def test_users_names_stay_text(tmp_path):
    name = 'α\'; print(1) "#1"\n;x'
    assessed(tmp_path, replace(COPIES, component=np.repeat([name, "Q", "Q"], [10, 5, 5])))
    system, _ = exported(tmp_path, title="Å_\n;loop_ 'é' \"b\"")
    assert system.title == "A_ ;loop_ 'e' 'b'"
    assert system.entities[0].description == "alpha'; print(1) '#1' ;x"
    for script in ("view.pml", "view.cxc"):
        text = (tmp_path / "export" / script).read_text()
        assert "cluster_1/LPD_alpha_print_1_1_x.mrc" in text and "print(" not in text


def test_from_pmi_runs_that_are_gone_by_then(data, tmp_path):
    select(copy_toy(data, tmp_path / "runs"), max_distance=15, out=tmp_path / "good")
    assess(tmp_path / "good", threshold=30, out=tmp_path / "result")
    for folder in ("runs", "good"):
        shutil.rmtree(tmp_path / folder)
    system, notes = exported(tmp_path, title="Toy")
    assert [letters(each) for each in system.entities] == ["MVGQQ" * 4] and "UNK" not in notes
    ((link,),) = (restraint.cross_links for restraint in system.restraints)
    ends = link.experimental_cross_link
    assert (ends.residue1.seq_id, ends.residue2.seq_id) == (1, 18)
    assert system.restraints[0].linker.auth_name == "DSS"
    (protocol,) = system.orphan_protocols
    assert "Integrative Modeling Platform" in protocol.steps[0].software.name
    steps = [(s.type, s.num_models_begin, s.num_models_end) for s in protocol.analyses[0].steps]
    assert steps == [("filter", 100, 30), ("cluster", 30, 30)]
    assert "../" not in (tmp_path / "export/ensemble.cif").read_text()


def test_rigid_parts_are_measured_and_the_entry_is_a_topology(data, tmp_path):
    files = [data / f"ensembles/actin_ssrl/selected_models_{name}.rmf3" for name in "AB"]
    result = assess(*files, out=tmp_path / "result", per_component=False, align=False)
    system, notes = exported(tmp_path)
    assert "not exhaustive" in system.model_details and "did not pass" in notes
    segments = system.ensembles[0].model_group[0].representation
    geltrop = [(s.asym_unit.seq_id_range, s.rigid) for s in segments if s.asym_unit.asym.id == "A"]
    assert geltrop == [((1, 126), True), ((127, 144), False), ((145, 324), True)]
    out = tmp_path / "export"
    found = Reader(topology=out / "ensemble.cif").read(out / "cluster_0/models.dcd")
    np.testing.assert_array_equal(found.coordinates, result.placed(result.clusters[0]))
    np.testing.assert_array_equal(found.beads.first_residue, result.beads.first_residue)


def test_a_docking_has_its_links_and_its_inserted_residues(data, tmp_path):
    case = data / "docking/1AVX"
    bodies, links = [case / f"1AVX_{end}_u.pdb" for end in "rl"], case / "1AVX.xlinks"
    options = {"iterations": 300, "models": 100, "threshold": 40, "sigma": 2, "psi": 0.25}
    dock(bodies, crosslinks=links, out=tmp_path / "result", resolution=5, seed=1, **options)
    system, notes = exported(tmp_path)
    records = [line for line in bodies[0].read_text().splitlines() if line[12:16] == " CA "]
    trypsin = system.asym_units[0]
    residues = [trypsin.residue(place + 1) for place in range(len(trypsin.entity.sequence))]
    found = [(r.comp.id, f"{r.auth_seq_id}{r.ins_code or ''}") for r in residues]
    assert found == [(line[17:20], line[22:27].strip()) for line in records if line[:4] == "ATOM"]
    (restraint,) = system.restraints
    ends = [
        (each.residue1.auth_seq_id, each.residue2.auth_seq_id) for each in restraint.cross_links
    ]
    assert ends == [(96, 70), (41, 65), (149, 14), (214, 63)]
    assert restraint.cross_links[0].psi == 0.25 and "the cross-linker" in notes


def test_docked_copies_of_two_shapes_are_rigid_and_share_a_link_to_an_inserted_residue(tmp_path):
    rng, paths = np.random.default_rng(1), [tmp_path / f"{name}.pdb" for name in "abc"]
    residues = ("1 ", "2 ", "2A", "3 ", "4 ", "5 ")
    for path, chain in zip(paths, "ABB", strict=True):
        lines = (
            f"ATOM      1  CA  ALA {chain}   {number}   {x:8.3f}{y:8.3f}{z:8.3f}\n"
            for number, (x, y, z) in zip(residues, rng.uniform(0, 9, (6, 3)), strict=True)
        )
        path.write_text("".join(lines))
    (tmp_path / "links.csv").write_text("prot1,res1,prot2,res2\nA,2A,B,4\nA,5,B,2A\n")
    options = {"iterations": 100, "models": 100, "threshold": 99, "radius": 20, "seed": 1}
    ensemblage.dock(paths, crosslinks=tmp_path / "links.csv", out=tmp_path / "result", **options)
    system, _ = exported(tmp_path)
    assert [each.rigid for each in system.ensembles[0].model_group[0].representation] == [True] * 3
    links = system.restraints[0].cross_links
    found = [(each.residue1.seq_id, each.asym2.id, each.residue2.seq_id) for each in links]
    assert found == [(3, "B", 5), (3, "C", 5), (6, "B", 3), (6, "C", 3)]
    assert not any(each.restrain_all for each in links)


def test_a_link_to_a_shared_number_needs_its_insertion_code():
    residues = [IhmResidue(184, "A", "GLY"), IhmResidue(184, "", "PHE"), IhmResidue(185, "", "LEU")]
    chains = [IhmChain("P", "P", residues, np.arange(3), np.repeat([[1], [2], [3]], 2, axis=1))]
    for residue, place, doubted in (("184A", 1, False), ("184", 2, False), (184, 2, True)):
        data = {"file": "", "length": 9, "linker": None, "links": [[["P.0", residue, "P", 185]]]}
        (found,), notes = crosslinks({"settings": {}}, {"crosslinks": [data]}, chains)
        assert found.links == [[(IhmSite(0, place), IhmSite(0, 3))]]
        assert ("check P:184" in "".join(notes)) == doubted


def test_results_without_clusters_or_coordinates_are_refused(tmp_path):
    assessed(tmp_path, threshold=0.01)
    with pytest.raises(InputError, match="no clusters"):
        exported(tmp_path)
    points = np.random.default_rng(1).normal(size=200)
    distances = np.abs(points[:, None] - points)
    assess(distances=distances, sizes=(100, 100), out=tmp_path / "result", overwrite=True)
    with pytest.raises(InputError, match="distances alone"):
        exported(tmp_path)
    assert not any((tmp_path / "export").iterdir())
