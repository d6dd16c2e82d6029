"""A verdict covers the fit, the information in the data, and each domain."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sampling.helix import HELIX, MOLECULE, noes
from systems import HELIX as HELIX_ANGLES
from systems import chains, joint_values, targets

import ensemblage
from ensemblage.analysis.ensemble import find_residue_domains, superpose_ensemble
from ensemblage.analysis.fit import fit_models
from ensemblage.analysis.misses import (
    information,
    misfit_reasons,
    misfit_remarks,
    misses,
    prior_reasons,
)
from ensemblage.calculation.agreement import judge_agreement
from ensemblage.calculation.verdict import judge_result
from ensemblage.cli.main import main
from ensemblage.model.build import build_posterior
from ensemblage.model.observations import Couplings, Dihedrals, DipolarCouplings, Problem
from ensemblage.molecule.kinematics import coordinates
from ensemblage.molecule.measure import dihedrals, lengths
from ensemblage.molecule.tree import build_tree
from ensemblage.restraints.open_bonds import ALL_SETTLED

HAIRPIN = Path(__file__).parents[2] / "examples" / "cyana"
(NOES,) = noes().datasets
PHI = np.array([each.atoms for each in MOLECULE.torsions if each.name in ("phi", "psi")], np.int32)


def judged(*datasets):
    problem = Problem(MOLECULE, datasets)
    sets = [misses(fit) for fit in fit_models(problem, HELIX[None])]
    return problem, sets


def spoiled(values, share, by):
    return np.where(np.arange(len(values)) % round(1 / share) == 0, by(values), values)


def data_set(kind, share):
    """Data that the helix meets, but for a share of them."""
    if kind in ("NOEs", "NOE intensities"):
        lengths = spoiled(NOES.target, share, lambda right: right / 3)
        if kind == "NOEs":
            return replace(NOES, model="bounds", upper=1.3 * lengths)
        return replace(NOES, model="intensity", target=lengths**-6)
    angles = dihedrals(HELIX, PHI)
    common = "made up", ("",) * len(PHI), np.ones(len(PHI))
    if kind == "dihedral restraints":
        return Dihedrals(*common, PHI, spoiled(angles, share, lambda x: x + 2), 0.2 + 0 * angles)
    if kind == "scalar couplings":
        values = 7 * np.cos(angles) ** 2 + 1.5
        return Couplings(*common, PHI, spoiled(values, share, lambda right: right + 9))
    bonds = MOLECULE.bonds[[MOLECULE.elements[j] == "H" for _, j in MOLECULE.bonds]]
    along = np.subtract(*HELIX[bonds.T])
    values = 10 * (3 * along[:, 2] ** 2 / np.square(along).sum(axis=1) - 1)
    noise = np.random.default_rng(0).choice([-40, 40], len(values))
    common = "made up", ("",) * len(bonds), np.ones(len(bonds))
    return DipolarCouplings(*common, "gel", bonds, spoiled(values, share, lambda _: noise))


@pytest.mark.parametrize(
    "kind", ["NOEs", "NOE intensities", "dihedral restraints", "scalar couplings", "RDCs"]
)
def test_a_large_share_of_misses_is_a_misfit_for_every_kind_of_data(kind):
    assert kind in misfit_reasons(*judged(data_set(kind, 1 / 3)))[0]
    assert not misfit_reasons(*judged(data_set(kind, 1 / 1000)))


@pytest.mark.parametrize("kind", ["NOEs", "NOE intensities"])
def test_a_small_share_is_named_with_the_worst(kind):
    problem, sets = judged(data_set(kind, 1 / 20))
    (remark,) = misfit_remarks(sets)
    assert not misfit_reasons(problem, sets)
    assert f"{len(NOES)} {kind}" in remark and "the worst by" in remark


def test_a_good_list_does_not_hide_a_bad_one():
    good = [replace(data_set("NOEs", 1 / 1000), name=name) for name in "abc"]
    (reason, _) = misfit_reasons(*judged(*good, replace(data_set("NOEs", 1 / 3), name="bad")))
    assert "NOEs of bad" in reason


def test_limits_that_any_chain_meets_carry_no_information():
    residues = np.arange(len(MOLECULE.residues))
    for scale, constrained in ((1.1, True), (10, False)):
        problem, sets = judged(replace(NOES, model="bounds", upper=scale * NOES.target))
        counts = information(build_posterior(problem), sets)
        assert bool(prior_reasons(counts, residues)) != constrained


def test_one_restraint_gives_the_prior(tmp_path):
    (tmp_path / "one.upl").write_text("47 ASP HA 47 ASP HB2 2.45\n")
    (tmp_path / "four.seq").write_text("ASP 46\nASP 47\nALA 48\nTHR 49\n")
    out = tmp_path / "out"
    files = [str(tmp_path / name) for name in ("one.upl", "four.seq")]
    assert main(["infer", *files, "--out", str(out), "--seed", "1"]) == 3
    summary = json.loads((out / "summary.json").read_bytes())
    assert summary["objections"] == ["prior"] and not summary["converged"]
    assert "the prior's" in summary["verdict"] and summary["structure"]["well_defined"] == []
    with pytest.raises(ensemblage.InputError, match=r"not fit to deposit\. NOT DETERMINED"):
        ensemblage.export(out)


def test_a_misfit_is_marked_alike_everywhere(tmp_path):
    rows = [f"{n} {name}\n" for n, name in enumerate(["GLU", "TRP", "THR", "TYR", "ASP"], 42)]
    angles = [f"{row.strip()} {angle} 50 70\n" for row in rows for angle in ("PHI", "PSI")]
    (tmp_path / "wrong.aco").write_text("".join(angles[1:]))
    out, label = tmp_path / "out", "DOES NOT FIT THE DATA"
    (project := tmp_path / "project.toml").write_text("[molecule]\ncyclic = false\n")
    files, options = [HAIRPIN, tmp_path / "wrong.aco"], ensemblage.InputOptions(project=project)
    summary = ensemblage.anneal(files, out, inputs=options, seed=1, models=48).summary
    assert "misfit" in summary["objections"] and label in summary["verdict"]
    ensemblage.export(out, unconverged=True, formats=["deposition", "pymol"])
    exported = (f"export/{name}" for name in ("coordinates.cif", "nmr_data.nef", "models.pdb"))
    for name in ("report.html", "statistics.txt", "methods.txt", "export/view.pml", *exported):
        text = (out / name).read_text("utf-8")
        assert label in text, name
        assert ("NOT CONVERGED" in text) <= ("not converged" in summary["objections"]), name


TWO_HELICES = chains("A" * 50)


def hinged(bend=None, count=20):
    """Two rigid helices, between which four residues are random, or bend by so many radians."""
    tree, rng = build_tree(TWO_HELICES), np.random.default_rng(0)
    states = joint_values(TWO_HELICES, tree, HELIX_ANGLES) + rng.normal(0, 0.01, (count, tree.size))
    linker = [23 <= each.residue < 27 and each.name != "omega" for each in TWO_HELICES.torsions]
    turns = rng.uniform(-1, 1, (count, sum(linker))) * (bend or np.pi)
    states[:, tree.joints_of_torsions()[linker]] += turns
    return coordinates(tree, states.astype(np.float32))


def test_domains_converge_one_by_one_unless_the_data_tie_them_together():
    models, kept = hinged(), np.arange(20)
    free = judge_agreement(Problem(TWO_HELICES, ()), models, kept)
    assert not free.reasons and free.rmsds.max() < 0.5
    first, second = sorted(free.domains, key=min)
    assert set(range(22)) <= set(first) and set(range(28, 50)) <= set(second)
    ties = targets(TWO_HELICES, *((i, "HA", 49 - i, "HA", 4.0) for i in range(10)))
    tied = judge_agreement(Problem(TWO_HELICES, (ties,)), models, kept)
    assert "10 of the 10 long-range restraints" in tied.reasons[0]


def test_a_hinge_that_bends_a_little_does_not_condemn_its_domains():
    models = hinged(bend=0.3)
    assert len(find_residue_domains(TWO_HELICES, models)) == 1
    found = judge_agreement(Problem(TWO_HELICES, ()), models, np.arange(20))
    assert not found.reasons and len(found.domains) == 2


def test_two_domains_on_a_linker_are_annealed_and_exported(data, tmp_path):
    result = ensemblage.anneal(
        data.parent / "cases/verdicts/two_domain", tmp_path, models=48, seed=1
    )
    summary = result.summary
    assert result.converged and "domain by domain" in summary["verdict"]
    assert summary["compared_domains"] == summary["structure"]["well_defined"]
    assert [len(each) > 45 for each in result.ensemble.domains] == [True, True]
    assert ensemblage.export(tmp_path).converged
    for name in ("statistics.txt", "methods.txt", "export/coordinates.cif"):
        text = (tmp_path / name).read_text("utf-8")
        assert "domain" in text and "exhaustive" not in text


def test_a_domain_without_data_is_not_called_well_defined():
    models = hinged()
    pairs = [(i, "HA", i + 3, "H") for i in range(20)]
    atoms = [
        [TWO_HELICES.atom_index(*pair[:2]), TWO_HELICES.atom_index(*pair[2:])] for pair in pairs
    ]
    rows = ((*pair, span) for pair, span in zip(pairs, lengths(models[0], atoms), strict=True))
    one_helix = targets(TWO_HELICES, *rows)
    one_helix = replace(one_helix, model="bounds", upper=one_helix.target + 0.3)
    problem, ensemble = Problem(TWO_HELICES, (one_helix,)), superpose_ensemble(TWO_HELICES, models)
    assert len(ensemble.domains) == 2
    missed, first = [misses(fit) for fit in fit_models(problem, models)], [np.arange(23)]
    posterior = build_posterior(problem)
    summary, shown = judge_result(posterior, ensemble, first, missed, ALL_SETTLED, [], "Agreed.")
    assert [domain.min() for domain in shown.domains] == [0]
    assert "-50 comes from the prior" in summary["verdict"]


@pytest.fixture
def contradictory(tmp_path):
    """Every amide proton of a peptide is close to all the distant ones."""
    (tmp_path / "peptide.seq").write_text("".join(f"ALA {i}\n" for i in range(1, 13)))
    rows = (f"{i} ALA H {j} ALA H 2.8\n" for i in range(2, 13) for j in range(i + 3, 13))
    (tmp_path / "noes.upl").write_text("".join(rows))
    (tmp_path / "project.toml").write_text("[molecule]\ncyclic = false\n")
    files = [str(tmp_path / name) for name in ("peptide.seq", "noes.upl")]
    return [*files, "--project", str(tmp_path / "project.toml"), "--seed=1"]


@pytest.mark.parametrize(
    "command",
    ["anneal --models 16", "kalman", "cross-validate --folds 2 --models 1 --weights 4 16"],
)
def test_contradictory_data_are_a_misfit_and_not_too_few(contradictory, tmp_path, command):
    name, *options = command.split()
    assert main([name, *contradictory, "--out", str(tmp_path / "out"), *options]) == 3
    verdict = json.loads((tmp_path / "out/summary.json").read_bytes())["verdict"]
    assert "DOES NOT FIT THE DATA" in verdict and "prior" not in verdict
    assert "DOES NOT FIT THE DATA" in (tmp_path / "out/report.html").read_text("utf-8")


def test_the_filter_says_when_its_result_is_the_priors(tmp_path):
    (tmp_path / "one.upl").write_text("47 ASP HA 47 ASP HB2 2.45\n")
    (tmp_path / "four.seq").write_text("ASP 46\nASP 47\nALA 48\nTHR 49\n")
    summary = ensemblage.kalman(tmp_path, seed=1).summary
    assert "prior" in summary["objections"] and summary["well_defined"] == []
