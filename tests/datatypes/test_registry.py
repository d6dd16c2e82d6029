"""Every data type, and a new one, from its file to the report and the export."""

import json
from dataclasses import fields, replace

import numpy as np
import pytest
from datatypes.fret_type import FRET, Efficiencies, efficiency
from jobs import NO_TIME, helix
from reports import Parsed
from systems import chains, shaped

import ensemblage
from ensemblage.cli.tables import show_fit
from ensemblage.datatypes.registry import DATA_TYPES
from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.nef_writer import write_nef
from ensemblage.formats.nmr.read import read_files
from ensemblage.model.build import build_posterior
from ensemblage.model.observations import Problem
from ensemblage.restraints.prepare import prepare
from ensemblage.simulation.as_records import as_records
from ensemblage.simulation.truth import read_truth
from ensemblage.workflows.simulation import generators

SEQUENCE = "AEVLAKAF"
PAIRS = [(i, j) for i in range(1, 9) for j in range(i + 3, 9)]
KINDS = [*DATA_TYPES, FRET.kind]
NOT_IN_NEF = {"custom", "fret", "pcs"}


def pseudocontact_shifts(points, site, tensor):
    apart = points - site
    return 1e4 * np.vecdot(apart @ tensor, apart) / (4 * np.pi * np.vecdot(apart, apart) ** 2.5)


@pytest.fixture(scope="module")
def registered():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(DATA_TYPES, FRET.kind, FRET)
        yield


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A helix, a NEF file of the four common types, FRET efficiencies and pseudocontact shifts."""
    folder, rng = tmp_path_factory.mktemp("types"), np.random.default_rng(1)
    model, _ = helix(folder, SEQUENCE)
    made = ensemblage.simulate(model, seed=1, completeness=1.0, dihedrals=True, rdcs=1)
    molecule, points = made.problem.molecule, made.coordinates
    atoms = generators.named_atoms(molecule, "H N CA HA")
    scalar = generators.scalar_couplings(points, atoms, (7.0, -1.4, 1.7), 0.3, rng)
    records = as_records(read_truth(model, 1), [*made.problem.datasets, scalar])
    write_nef(folder / "data.nef", records)
    ends = points[[[molecule.atom_index(n - 1, "CA") for n in pair] for pair in PAIRS]]
    values = rng.normal([efficiency(each) for each in ends], 3)
    lines = (f"{i} {j} {value:.2f}\n" for (i, j), value in zip(PAIRS, values, strict=True))
    (folder / "dyes.fret").write_text("".join(lines))
    site = points.mean(axis=0) + np.array([6, 6, 6])
    shifts = rng.normal(pseudocontact_shifts(points, site, np.diag([-1, -3, 4])), 0.02)
    rows = zip(molecule.residue_of + 1, molecule.atom_names, shifts, strict=True)
    lines = (f"{i} {name} {x:.3f} 0\n" for i, name, x in rows if name in ("N", "CA", "C", "HA"))
    (folder / "tag.npc").write_text("".join(lines))
    return model, [folder / name for name in ("data.nef", "dyes.fret", "tag.npc")], values


@pytest.fixture(scope="module")
def finished(registered, files):
    model, paths, values = files
    own = ensemblage.CustomLikelihood(
        name="own", atoms=[(f"{i} CA", f"{j} CA") for i, j in PAIRS], observed=values,
        forward=efficiency, sigma=(1, 30), unit="per cent",
    )  # fmt: skip
    out = model.parent / "out"
    ensemblage.infer(paths, out, likelihoods=[own], seed=1, threads=1, max_time=NO_TIME)
    notes = ensemblage.export(out, model.parent / "exported", unconverged=True).notes
    (nef,) = (model.parent / "exported").rglob("*.nef")
    problem = prepare(paths, own=[own]).problem
    return out, json.loads((out / "summary.json").read_bytes()), problem, nef, notes


@pytest.mark.parametrize("kind", KINDS)
def test_a_type_reaches_the_summary_the_table_the_methods_and_the_report(finished, kind):
    out, summary, problem, *_ = finished
    (data,) = (each for each in problem.datasets if each.kind == kind)
    (row,) = (each for each in summary["datasets"] if each["kind"] == kind)
    datatype, count = DATA_TYPES[kind], f"{len(data):,}"
    assert row["count"] == row["evaluated"] == len(data) and row["sigma"]["mean"] > 0
    table = {each["name"]: each["value"] for each in summary["statistics"]}
    assert table[datatype.wording.in_table] == count
    assert f"σ of {data.name} ({datatype.sigma_unit(row)})" in table
    assert f"{count} {datatype.wording.in_methods}" in summary["methods"]
    assert datatype.methods_clause(row) in summary["methods"]
    assert f"{data.name}{datatype.wording.plural}{count}" in Parsed(out).text.replace("\n", "")


@pytest.mark.parametrize("kind", KINDS)
def test_a_type_is_stored_whole_and_is_exported_or_noted(finished, kind):
    out, _, problem, nef, notes = finished
    (data,) = (each for each in problem.datasets if each.kind == kind)
    (stored,) = (each for each in ensemblage.open_run(out).problem.datasets if each.kind == kind)
    assert type(stored) is type(data)
    for name in {each.name for each in fields(data)} - {"kernel"}:
        np.testing.assert_array_equal(getattr(stored, name), getattr(data, name))
    written = [len(each.restraints) for each in read_files([nef]).lists if each.kind == kind]
    noted = any(note.startswith(f"{data.name} is not in the NEF") for note in notes)
    assert (written, noted) == (([], True) if kind in NOT_IN_NEF else ([len(data)], False))


@pytest.mark.parametrize("kind", ["fret", "custom"])
def test_the_misfit_of_a_new_type_is_that_of_its_forward_model(finished, kind):
    out, summary, problem, *_ = finished
    (data,) = (each for each in problem.datasets if each.kind == kind)
    (row,) = (each for each in summary["datasets"] if each["kind"] == kind)
    models = ensemblage.open_run(out).models.astype(float)
    errors = [[efficiency(ends) for ends in model[data.atoms]] - data.value for model in models]
    assert row["rms_misfit"] == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-3)


def test_a_metal_is_placed_in_the_frame_of_the_written_models(files, finished):
    out, summary, problem, *_ = finished
    (data,) = (each for each in problem.datasets if each.kind == "pcs")
    annealed = ensemblage.anneal(files[1], out.parent / "with_metal", models=16, seed=1, threads=1)
    # `infer` had no time to fold the helix, so its models fit less well. Another frame gives 1.
    for folder, found, q in (
        (out, summary, 0.6),
        (out.parent / "with_metal", annealed.summary, 0.15),
    ):
        (row,) = (each for each in found["datasets"] if each["kind"] == "pcs")
        nuclei = ensemblage.open_run(folder).models[:, data.atoms[:, 0]]
        sites, tensors = row["metal_site"]["per_model"], np.array(row["delta_chi_per_model"])
        shifts = [pseudocontact_shifts(*each) for each in zip(nuclei, sites, tensors, strict=True)]
        assert np.median(abs(shifts - data.value)) < q * np.median(abs(data.value))
        assert "Metal site of tag" in Parsed(folder).text


def test_check_and_anneal_take_a_new_type(registered, files, capsys):
    model, paths, _ = files
    checked = ensemblage.check(paths, models=model).summary
    annealed = ensemblage.anneal(
        paths, model.parent / "annealed", models=16, effort=0.1, seed=1, threads=1
    )
    for summary in (checked, annealed.summary):
        (row,) = (each for each in summary["datasets"] if each["kind"] == "fret")
        assert row["unit"] == "%" and 1 < row["rms_misfit"] < 6  # The noise is 3.
    show_fit(checked)
    assert "dyes" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "message"), [("1 4 50\n1 5\n", "line 2"), ("", "no restraints"), ("1 4 nan", "line 1")]
)
def test_a_faulty_file_of_a_new_type_is_refused_even_in_a_folder(
    registered, tmp_path, text, message
):
    (tmp_path / "peptide.seq").write_text("ALA 1\nALA 2\nALA 3\nALA 4\nALA 5\n")
    (tmp_path / "dyes.fret").write_text(text)
    with pytest.raises(InputError, match=f"dyes.fret.*{message}"):
        prepare([tmp_path])


def test_an_unknown_kind_is_refused_before_sampling_and_on_opening(finished, monkeypatch):
    monkeypatch.delitem(DATA_TYPES, FRET.kind)
    data = Efficiencies("dyes", ("one",), np.ones(1), np.array([[1, 20]], np.int32), np.ones(1))
    with pytest.raises(InputError, match="'fret'"):
        build_posterior(Problem(shaped(chains("AAA")), (data,)))
    with pytest.raises(InputError, match="'fret'"):
        _ = ensemblage.open_run(finished[0]).problem


def test_a_stored_likelihood_of_ones_own_cannot_be_sampled_again(finished):
    problem = ensemblage.open_run(finished[0]).problem
    with pytest.raises(InputError, match="own: a result does not store"):
        build_posterior(replace(problem, datasets=problem.datasets[-1:]))
