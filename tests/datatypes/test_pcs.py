"""Files of pseudocontact shifts, and calbindin's against paramagpy's fits."""

import numpy as np
import pytest

import ensemblage
from ensemblage.analysis.fit import fit_models
from ensemblage.analysis.misses import misfit_reasons, misses
from ensemblage.exceptions import InputError
from ensemblage.restraints.prepare import prepare

SEQUENCE = "ALA 1\nLEU 2\nVAL 3\nSER 4\n"


def read(folder, name, text, sequence=SEQUENCE):
    (folder / "peptide.seq").write_text(sequence)
    (folder / name).write_text(text)
    return prepare([folder])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tag.npc", "2 H -0.25 0.0\n3 N 1.5 0.0\n"),
        ("tag.npc", "Residue Atom PCS\n2\tHN\t-0.25\n\n3 n 1.5 # weak\n"),
        ("tag.pcs", "# Tensor\n1 30.5 0.25 100\n2 LEU H -0.25 0.02 1 1\n3 VAL N 1.5 0.02 1 1\n"),
        ("tag.pcs", "2 XXX H -0.25 1 0.0 1.0 1\n3 XXX N 1.5 1 0.0 1.0 1\n"),
        ("tag.pcs", "2 LEU H -0.25 0.02 1\n3 VAL N 1.5 0.02 1\n4 SER H 9 0.02 0\n"),
    ],
)
def test_each_layout_gives_the_same_shifts(tmp_path, name, text):
    problem = read(tmp_path, name, text).problem
    (data,), index = problem.datasets, problem.molecule.atom_index
    assert (data.kind, data.name, data.value.tolist()) == ("pcs", "tag", [-0.25, 1.5])
    assert data.atoms.tolist() == [[index(1, "H")], [index(2, "N")]]


def test_each_tensor_number_is_a_data_set(tmp_path):
    text = "2 LEU H 0.1 0 1 1\n2 LEU H 0.2 0 1 2\n3 VAL H 0.3 0 1 1\n"
    found = {d.name: d.value.tolist() for d in read(tmp_path, "a.pcs", text).problem.datasets}
    assert found == {"a_1": [0.1, 0.3], "a_2": [0.2]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 H 0.1 0\n3 H 0,2 0\n", "line 2"),
        ("2 H nan 0\n", "line 1"),
        ("2 H 0.1 0\n3 H\n", "line 2"),
        ("2 H 0.1 0\n2 H 0.3 0\n", "line 2.*already has a shift"),
        ("2 H 0.125 0.01\n3 H 0.1", "truncated"),
        ("2 H 0.1 0\n9 H 0.1 0\n", "line 2"),
        ("# none\n", "no restraints"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=f"tag.npc.*{message}"):
        read(tmp_path, "tag.npc", text)


def test_shifts_of_a_symmetric_dimer_are_refused(tmp_path):
    (tmp_path / "dimer.fasta").write_text(">A\nALVS\n>B\nALVS\n")
    (tmp_path / "tag.npc").write_text("2 H 0.1 0\n3 H 0.2 0\n")
    with pytest.raises(InputError, match="single metal"):
        prepare([tmp_path])


def calbindin(data, metal):
    folder = data / "other/pcs_calbindin"
    model, shifts = folder / "xray_4icb.pdb", folder / f"calbindin_{metal}_HN_PCS.npc"
    return ensemblage.check(
        shifts, sequence=model, models=model, leave_out_unsupported=True, seed=1
    )


@pytest.mark.parametrize(
    ("metal", "axial", "rhombic", "site", "q"),
    [
        ("Er", -8.69, -4.19, (25.52, 8.65, 6.36), 0.044),
        ("Tb", 31.88, 12.88, (26.13, 9.30, 6.22), 0.093),
        ("Yb", -4.92, -2.42, (25.60, 9.63, 6.54), 0.081),
    ],
)
def test_calbindin_agrees_with_paramagpy(data, metal, axial, rhombic, site, q):
    """The figures are those of benchmarks/peers/pcs_paramagpy.py."""
    (row,) = calbindin(data, metal).summary["datasets"]
    for name, expected in (("delta_chi_ax", axial), ("delta_chi_rh", rhombic)):
        assert abs(row[name]["mean"] - expected) < row[name]["sd"] < 0.1 * abs(expected)
    found = row["metal_site"]
    assert np.linalg.norm(np.subtract(found["position"], site)) < found["spread"] < 0.6
    assert row["q_factor"]["mean"] == pytest.approx(q, abs=0.003)


def test_the_verdict_objects_to_shifts_on_the_wrong_nuclei(data):
    checked = calbindin(data, "Er")
    problem = checked.prepared.problem

    def reasons():
        fits = fit_models(problem, checked.models, errors="robust")
        return misfit_reasons(problem, [misses(fit) for fit in fits])

    assert not reasons()
    np.random.default_rng(0).shuffle(problem.datasets[0].value)
    assert "PCSs" in reasons()[0]
