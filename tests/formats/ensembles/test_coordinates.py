import gzip

import gemmi
import numpy as np
import pytest

from ensemblage import InputError
from ensemblage.formats.ensembles.coordinates import read_models


def atom(name, x, *, residue="ALA", number=1, chain="A", altloc=" ", tail=""):
    label = f"{name:<4}{altloc}{residue:<4}{chain}{number:>4}"
    return f"ATOM      1 {label}    {x:8.3f}{0:8.3f}{0:8.3f}{tail}"


def write(tmp_path, *models, separator="ENDMDL"):
    path = tmp_path / "models.pdb"
    path.write_text("".join("\n".join([*model, separator, ""]) for model in models))
    return path


@pytest.mark.parametrize(
    "name",
    [
        "nmr/ubq_1d3z/nmr_1d3z.pdb.gz",
        "nmr/casd_2l9r/nmr_2l9r.cif.gz",
        "nmr/hewl_1e8l/xray_4lzt.pdb",
    ],
)
def test_agrees_with_gemmi(data, name):
    models = read_models(data / name)
    expected = gemmi.read_structure(str(data / name))
    expected.remove_alternative_conformations()
    assert len(models) == len(expected)
    positions = {
        (a.chain.name, a.residue.seqid.num, a.atom.name): (a.atom.pos.tolist(), a.atom.element.name)
        for a in expected[len(expected) - 1].all()
    }
    protein = models[-1][~models.hetero]
    for found in protein:
        position, element = positions[found.chain_id, found.res_id, found.atom_name]
        np.testing.assert_allclose(found.coord, position, atol=1e-4)
        assert found.element == element.upper()
    assert len(protein) == sum(a.residue.het_flag == "A" for a in expected[0].all())


def test_files_without_elements_or_with_long_residue_names(data):
    docked = read_models(data / "docking/1I2M/1I2M_l_u.pdb")
    assert set(docked.element) == set("CNOS") and set(docked.chain_id) == {"B"}
    cyana = read_models(data / "nmr/tfiiia_2hgh/cyana_named_model1.pdb")
    assert (cyana.res_name[0], cyana.chain_id[0], cyana.element[0]) == ("RGUA", "A", "P")


@pytest.mark.parametrize("separator", ["ENDMDL", "END"])
def test_atoms_are_matched_by_name(tmp_path, separator):
    first, second = [atom("CA", 1), atom("1HB", 2)], [atom("HB1", 4), atom("CA", 3)]
    path = write(tmp_path, first, second, separator=separator)
    packed = tmp_path / "packed"
    packed.write_bytes(gzip.compress(path.read_bytes()))
    assert read_models(packed).coord[..., 0].tolist() == [[1, 2], [3, 4]]


def test_residue_numbers_go_on_in_hybrid_36(tmp_path):
    numbers = {"-999": -999, "9999": 9999, "A000": 10000, "A00Z": 10035, "ZZZZ": 1223055}
    numbers |= {"a000": 1223056, "zzzz": 2436111}
    path = write(tmp_path, [atom("CA", 1, number=field) for field in numbers])
    assert read_models(path).res_id.tolist() == list(numbers.values())
    with pytest.raises(InputError, match="line 1"):
        read_models(write(tmp_path, [atom("CA", 1, number="Aa00")]))


def test_segments_name_chains_that_have_no_name(tmp_path):
    tail = "  1.00  0.00      "
    path = write(tmp_path, [atom("CA", 1, chain=" ", tail=tail + s) for s in ("   A", "   B")])
    assert read_models(path).chain_id.tolist() == ["A", "B"]


def test_a_missing_hydrogen_warns_and_a_missing_carbon_is_an_error(tmp_path):
    whole = [atom("CA", 1), atom("CB", 2), atom("HA", 3)]
    with pytest.warns(UserWarning, match="left out 1 hydrogens"):
        assert read_models(write(tmp_path, whole, whole[:2])).shape == (2, 2)
    with pytest.raises(InputError, match="A ALA 1 CB is in model 1 but not in model 2"):
        read_models(write(tmp_path, whole, whole[:1]))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["REMARK nothing"], "no atoms"),
        ([atom("CA", 1), atom("CB", 1)[:40]], "line 2"),
        ([atom("CA", np.nan)], "not a finite number"),
        ([atom("CA", 1), atom("CA", 2)], "appears twice"),
        (["data_x", "loop_", "_atom_site.id", "_atom_site.Cartn_x", "1 2", "3"], "cut short"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, lines, message):
    path = tmp_path / "bad"
    path.write_text("\n".join(lines))
    with pytest.raises(InputError, match=message):
        read_models(path)


def test_the_common_atoms_serve_unless_a_model_is_cut_short(tmp_path):
    whole = [atom("CA", number, number=number) for number in range(1, 11)]
    path = write(tmp_path, [*whole, atom("OXT", 11, number=10)], whole[1:])
    with pytest.warns(UserWarning, match=r"some models lack \(2\)"):
        stack = read_models(path, common_atoms=True)
    assert stack.coord[:, :, 0].tolist() == [list(range(2, 11))] * 2
    with pytest.raises(InputError, match="not in model 2"):
        read_models(write(tmp_path, whole, whole[:5]), common_atoms=True)
