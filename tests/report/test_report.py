"""The report as files: what it says, its figures' numbers, and its place beside the results."""

import csv
import json
import pickle
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from biotite.structure import dihedral_backbone
from hypothesis import given
from hypothesis import strategies as st
from pmi_runs import copy_toy
from reports import CHAIN, COMPONENT, DATASET, FILE, Parsed
from scipy.spatial.distance import cdist, pdist

import ensemblage
from ensemblage.cli.main import main
from ensemblage.formats.ensembles.coordinates import read_models
from ensemblage.formats.model_files import as_cif
from ensemblage.report import densities, figures, scenes, writing
from ensemblage.report.plots import style
from ensemblage.report.source import ReportSource
from ensemblage.runtime import output


def names(folder):
    return {path.stem for path in folder.glob("figures/*.svg")}


def numbers(folder, name):
    return figures.read_csv(folder / f"figures/{name}.csv")


def svg_text(folder, name):
    return "".join(ElementTree.parse(folder / f"figures/{name}.svg").getroot().itertext())


def heading(folder):
    """The verdict's class, and the page's text from its verdict on."""
    page, summary = Parsed(folder), json.loads((folder / "summary.json").read_bytes())
    (look,) = (a["class"] for _, a in page.tags if a.get("class", "").startswith("verdict"))
    assert summary.get("verdict", "Selected").split(". ")[0] in page.text[:600]
    return look.split()[1]


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        ("inferred", "spread contacts ramachandran residue_fit sigma nuisance traces thresholds"),
        ("annealed", "spread contacts ramachandran agreement restraint_counts energy_rmsd"),
        ("assessed", "best_score scores thresholds populations densities quantities"),
        ("docked", "scores thresholds populations densities crosslinks enumeration"),
    ],
)
def test_a_report_has_its_figures_and_needs_nothing_outside_itself(made, expected, request):
    out, result = request.getfixturevalue(made)
    passed = result.converged if hasattr(result, "converged") else result.exhaustive
    assert heading(out) == ("good" if passed else "bad")
    assert set(expected.split()) <= names(out)
    tags = Parsed(out).tags
    assert all(a["src"].startswith("data:") for _, a in tags if "src" in a)
    links = {a["href"] for _, a in tags if not a.get("href", "#").startswith(("#", "data:"))}
    assert links == {f"figures/{name}.{end}" for name in names(out) for end in ("svg", "csv")}
    assert all((out / link).is_file() for link in links)
    assert not list(out.glob(".partial.*"))
    for name in names(out):  # The CSV file is enough to draw the figure again.
        again = "".join(ElementTree.fromstring(style.as_svg(ensemblage.plot(out, name))).itertext())
        assert again.split() == svg_text(out, name).split()


def test_the_table_keeps_its_footnotes_and_guesses_about_the_molecule_come_first(inferred):
    out, result = inferred
    text = Parsed(out).text
    assert all(note in text for note in result.summary["statistics_notes"])
    assert text.index("taken as linear") < text.index("What to do next")
    assert "as asked" not in text


def test_a_precision_that_a_fixed_part_flatters_is_flagged(tmp_path):
    rng = np.random.default_rng(1)
    shape, component = rng.normal(0, 10, (20, 3)), np.repeat(["held", "free"], 10)
    for name in "AB":
        models = shape + rng.normal(size=(60, 1, 3)) * (component == "free")[:, None]
        np.savez(tmp_path / f"{name}.npz", coordinates=models, component=component)
    for select in (None, "held,free"):
        out = tmp_path / str(bool(select))
        files = tmp_path / "A.npz", tmp_path / "B.npz"
        ensemblage.assess(*files, select=select, align=False, out=out)
        assert ("includes what never moves (held)" in Parsed(out).text) == bool(select)


def test_names_stay_text(inferred, assessed):
    nmr, beads = inferred[0], assessed[0]
    page = Parsed(nmr)
    assert all(name in page.text for name in (FILE, DATASET, f"chain {CHAIN},"))
    assert COMPONENT in Parsed(beads).text
    for folder in (nmr, beads):
        tags = Parsed(folder).tags
        assert [tag for tag, _ in tags].count("script") == 4
        assert not any(tag == "b" or "onerror" in attributes for tag, attributes in tags)
    assert DATASET[:12] in svg_text(nmr, "sigma")
    assert DATASET[:9] in svg_text(beads, "quantities")
    guarded = 0
    for path in (*nmr.glob("figures/*.csv"), *beads.glob("figures/*.csv")):
        with path.open(encoding="utf-8-sig") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
        assert not any(cell.startswith(("=", "@", "+")) for cell in cells)
        guarded += any(cell.startswith("'=") for cell in cells)
    assert guarded >= 8


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1))
def test_any_name_survives_a_csv_file_and_a_figure(tmp_path_factory, name):
    path, name = tmp_path_factory.getbasetemp() / "names.csv", name + "$^$"
    figures.write_csv(path, {"name": np.array([name], object), "x": np.array([-np.nan])})
    assert figures.read_csv(path)["name"].tolist() == [name]
    figure = matplotlib.figure.Figure((1, 1))
    figure.text(0, 0, style.literal(name))
    assert "$^$" in "".join(ElementTree.fromstring(style.as_svg(figure)).itertext())


def test_the_numbers_are_those_of_the_models(annealed):
    out, result = annealed
    models = read_models(out / "ensemble.cif")
    carbons = models.coord[:, models.atom_name == "CA"]
    spread = np.sqrt(carbons.var(axis=0).sum(axis=1))
    np.testing.assert_allclose(numbers(out, "spread")["spread"], spread, atol=2e-3)

    phi, psi, _ = (np.degrees(each)[:, 1:-1].ravel() for each in dihedral_backbone(models))
    angles = numbers(out, "ramachandran")
    np.testing.assert_allclose([angles["phi"], angles["psi"]], [phi, psi], atol=0.2)  # 0.001 Å

    glycine = (models.res_name == "GLY") & (models.atom_name == "CA")
    betas = models.coord[:, (models.atom_name == "CB") | glycine]
    shares = np.mean([cdist(each, each) < 8 for each in betas], axis=0)
    contacts, found = numbers(out, "contacts"), np.zeros_like(shares)
    cells = contacts["first_index"].astype(int), contacts["second_index"].astype(int)
    found[cells] = contacts["share_in_contact"]
    np.testing.assert_allclose(found, np.triu(shares), atol=1e-6)
    (row,) = result.summary["datasets"]
    apart = cells[1] - cells[0]
    counted = [contacts["restraints"][chosen].sum() for chosen in (apart == 1, apart >= 0)]
    assert counted == [row["ranges"]["sequential"], row["count"]]
    assert numbers(out, "restraint_counts")["medium"].sum() == 2 * row["ranges"]["medium"]


def test_a_wrong_restraint_heads_the_suspects_and_is_drawn_between_its_atoms(helix, tmp_path):
    """The models here lack a residue, which shifts every atom's place in the scene."""
    wrong = tmp_path / "wrong.tbl"
    wrong.write_text("assign (resid 43 and name HA) (resid 52 and name HA) 3.0 1.0 0.5\n")
    atoms = read_models(helix[1])
    atoms = atoms[:, atoms.res_id > 41]
    twice = atoms[[0, 0]]
    twice.coord[1] += np.random.default_rng(0).normal(0, 0.05, twice.coord[1].shape)
    as_cif(twice, "two").write(tmp_path / "two.cif")
    result = ensemblage.check([helix[0], wrong], models=tmp_path / "two.cif", out=tmp_path / "out")
    suspects = numbers(tmp_path / "out", "suspects")
    assert suspects["restraint"][0].startswith("wrong.tbl, line 1")
    assert str(tmp_path) not in (tmp_path / "out/report.html").read_text()
    assert np.isnan(numbers(tmp_path / "out", "spread")["spread"]).tolist() == [True] + [False] * 11

    source = ReportSource(result.summary, None, result)
    scene = scenes.structure_viewer(source, writing.find_suspects(source)).scene
    ends = [scene["atoms"][atom] for atom in scene["lines"][0]["atoms"]]
    found = {(scene["residues"][residue][0], name) for name, _, residue in ends}
    assert found == {(f"{CHAIN}:VAL43", "HA"), (f"{CHAIN}:ALA52", "HA")}


def test_a_cross_link_is_drawn_between_the_beads_of_its_residues(docked):
    out, result = docked
    scene = scenes.cluster_viewer(ReportSource(result.summary(), out)).scene
    drawn = {line["label"].split(",")[0]: line["beads"] for line in scene["clusters"][0]["links"]}
    assert len(drawn) == len(result.crosslinks) > 0
    for link in result.crosslinks:
        for bead, end in zip(drawn[link["label"]], "12", strict=True):
            beads = result.beads[bead]
            assert beads.component == link[f"protein{end}"]
            assert beads.first_residue <= link[f"residue{end}"] <= beads.last_residue


@given(st.integers(0, 99), st.integers(200, 20_000))
def test_a_shrunken_map_stays_in_its_place(seed, most):
    rng, origin, voxel = np.random.default_rng(seed), np.array([5.0, -20, 3]), 0.7

    def places(values, origin, voxel):
        return origin + voxel * np.moveaxis(np.indices(values.shape), 0, -1)

    grid = places(np.empty((40, 33, 37)), origin, voxel)
    centres = origin + voxel * rng.uniform(13, 20, (2, 3))
    values = np.array([np.exp(-np.square(grid - each).sum(axis=-1) / 12) for each in centres])
    small = densities.shrunk("", values, origin, voxel, most)
    assert small.values[0].size <= most
    for own, centre in zip(small.values, centres, strict=True):
        found = np.tensordot(own / own.sum(), places(own, small.origin, small.voxel), 3)
        assert np.linalg.norm(found - centre) < 0.25 * small.voxel


def test_large_ensembles_are_thinned_and_say_so(inferred, monkeypatch):
    out, result = inferred
    monkeypatch.setattr(scenes, "MOST_ATOMS", 3 * result.ensemble.models.shape[1])
    viewer = scenes.structure_viewer(ReportSource(result.summary, out), None)
    assert len(viewer.scene["models"]) == 3
    assert "Of the 20 models, 3 are drawn." in viewer.caption


def test_no_report_outlives_its_results(helix, tmp_path, monkeypatch):
    ensemblage.check(helix[0], models=helix[1], out=tmp_path)
    (tmp_path / "figures/mine.svg").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(ensemblage.InputError, match="overwrite"):
        ensemblage.check(helix[0], out=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before

    ensemblage.check(helix[0], out=tmp_path, overwrite=True)
    assert names(tmp_path) == {"contacts", "restraint_counts", "mine"}

    write_summary = output.write_summary

    def interrupted(folder, summary):
        assert not (folder / "report.html").exists()  # So even a kill leaves none.
        write_summary(folder, summary)
        raise KeyboardInterrupt

    monkeypatch.setattr(output, "write_summary", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ensemblage.check(helix[0], out=tmp_path)
    assert {path.name for path in tmp_path.rglob("*.*")} == {"summary.json", "mine.svg"}


def test_a_report_of_somebody_else_is_not_replaced(helix, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(ensemblage.InputError, match="overwrite"):
        ensemblage.check(helix[0], out=tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_files_that_cannot_be_used_still_get_their_report(helix, tmp_path):
    (tmp_path / "bad.tbl").write_text(
        "assign (resid 43 and name HX) (resid 45 and name HA) 3 1 1\n"
    )
    assert (
        main(["check", str(helix[0]), str(tmp_path / "bad.tbl"), "--out", str(tmp_path / "o")]) == 2
    )
    assert heading(tmp_path / "o") == "bad"
    assert "bad.tbl, line 1" in Parsed(tmp_path / "o").text


def test_samples_that_disagree_and_have_no_coordinates(tmp_path):
    points = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([[0], [30]], 30, axis=0)
    result = ensemblage.assess(distances=pdist(points), sizes=(30, 30), out=tmp_path, seed=1)
    text = Parsed(tmp_path).text
    assert (heading(tmp_path), "Å" in text) == ("bad", False)
    assert result.reasons[0] in text
    assert "NGL" not in (tmp_path / "report.html").read_text()


def test_the_other_commands(helix, tmp_path, data):
    restraints, model = helix
    ensemblage.kalman(restraints, tmp_path / "kalman", seed=1, threads=1)
    assert {"spread", "sweeps"} <= names(tmp_path / "kalman")
    options = {"weights": [1, 30], "folds": 2, "models": 1, "effort": 0.3, "seed": 1}
    scan = ensemblage.cross_validate(restraints, tmp_path / "scan", **options).summary["scan"]
    found = numbers(tmp_path / "scan", "cross_validation")["rms_cv"]
    np.testing.assert_allclose(found, [row["rms_cv"] for row in scan], rtol=1e-6)
    ensemblage.error_distribution(restraints, models=model, out=tmp_path / "errors")
    found = numbers(tmp_path / "errors", "lognormal")
    assert found["density"] @ (found["to"] - found["from"]) == pytest.approx(1, abs=1e-4)
    runs = copy_toy(data, tmp_path / "runs")
    ensemblage.select(runs, fields=True, out=tmp_path / "select")
    assert not (tmp_path / "select").exists()
    sizes = ensemblage.select(runs, out=tmp_path / "select").summary()["sizes"]
    assert numbers(tmp_path / "select", "frames")["models"].sum() == sum(sizes)
    assert {heading(tmp_path / name) for name in ("errors", "select")} == {"neutral"}
    assert heading(tmp_path / "scan") == "bad", "no model fits NOEs as noisy as these"


def test_plot_takes_results_and_says_what_there_is(inferred, assessed, tmp_path):
    out, result = inferred
    with matplotlib.rc_context({"text.usetex": True}):  # A user's own setting changes nothing.
        assert DATASET[:5] in ensemblage.plot(result, "sigma")._repr_svg_()
    (line, *_) = ensemblage.plot(ensemblage.open_run(out), "traces").axes[0].lines
    assert np.isin(line.get_xdata(), ensemblage.open_run(out).iterations).all()
    bars = ensemblage.plot(assessed[1], "populations").axes[0].patches
    assert bars[0].get_height() == pytest.approx(assessed[1].clusters[0].sizes[0] / 2)
    shutil.copytree(out, tmp_path / "edited")
    (tmp_path / "edited/figures/spread.csv").write_text("chain;number\nA;1\n")
    for source, name, words in (
        (out, "sprad", "try spread"),
        (out, "densities", "only: spread"),
        (result, "traces", "result folder"),
        (tmp_path / "edited", "spread", "not as the report wrote it"),
    ):
        with pytest.raises(ensemblage.InputError, match=words):
            ensemblage.plot(source, name)


def test_the_top_level_is_lazy_and_complete():
    code = "import sys, ensemblage; sys.exit(bool({'numpy', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
    assert {"InputError", "__version__", "infer", "open_run"} <= set(dir(ensemblage))
    assert all(getattr(ensemblage, name) for name in ensemblage.__all__)
    assert pickle.loads(pickle.dumps(ensemblage.assess)) is ensemblage.assess
