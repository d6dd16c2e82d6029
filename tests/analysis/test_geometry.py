"""Ramachandran ratings, clashes and escaping. test_export.py checks the table of a whole run."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator
from systems import HELIX, chains, shaped

from ensemblage.analysis.clashes import clashes, per_thousand
from ensemblage.analysis.ensemble import residue_ranges, residues_in
from ensemblage.analysis.model_mapping import read_onto
from ensemblage.analysis.ramachandran import ramachandran, rate
from ensemblage.molecule.build import build_molecule
from ensemblage.molecule.molecule import Residue
from ensemblage.publication.files import latex_text
from ensemblage.restraints.prepare import prepare_leniently


@pytest.mark.parametrize(
    ("name", "file", "allowed"),
    [
        ("general", "general-noGPIVpreP", 0.0005),
        ("glycine", "gly-sym", 0.001),
        ("isoleucine_valine", "ileval-nopreP", 0.001),
        ("pre_proline", "prepro-noGP", 0.001),
        ("trans_proline", "transpro", 0.001),
        ("cis_proline", "cispro", 0.002),
    ],
)
def test_the_outlines_rate_as_the_published_grids_do(data, name, file, allowed):
    phi, psi, percentile = np.loadtxt(data / f"top8000/rama/rama8000-{file}.data.gz").T
    grid, axis = np.zeros((180, 180)), np.arange(-181, 183, 2)
    grid[(phi.astype(int) + 179) // 2, (psi.astype(int) + 179) // 2] = percentile
    points = np.random.default_rng(0).uniform(-180, 180, (20_000, 2))
    values = RegularGridInterpolator((axis, axis), np.pad(grid, 1, "wrap"))(points)
    assert (rate(name, *points.T) != 2 - np.digitize(values, [allowed, 0.02])).mean() < 0.002


def test_a_deposited_ensemble_scores_as_ramalyze_and_probe_score_it(data):
    """Their figures are from benchmarks/peers/statistics_vs_peers.py."""
    path = data / "nmr/this_2k5p/nmr_2k5p.pdb.gz"
    molecule = prepare_leniently(path).problem.molecule
    models = read_onto(molecule, path).coordinates[:5]
    ratings = ramachandran(molecule, models).ratings
    assert [round(100 * (ratings == i).mean(), 2) for i in (0, 2)] == [87.11, 1.84]
    score = per_thousand(clashes(molecule, models), np.ones(models.shape[1], bool)).mean()
    assert score == pytest.approx(14.48, rel=0.15)


def test_classes_and_mirror_images():
    molecule = shaped(chains("AGVAPA"), HELIX | {(4, "omega"): 0})
    found = ramachandran(molecule, molecule.coordinates[None])
    assert found.classes[0].tolist() == [
        *("glycine", "isoleucine_valine", "pre_proline", "cis_proline")
    ]
    np.testing.assert_allclose([found.phi, found.psi], np.full((2, 1, 4), [[[-62]], [[-42]]]), 1e-3)
    mirrored = build_molecule([Residue("A", i, "DVA") for i in range(3)])
    for sign, rating in ((-1, 0), (1, 2)):
        model = shaped(mirrored, {"phi": sign * -120, "psi": sign * 130}).coordinates
        assert ramachandran(mirrored, model[None]).ratings.tolist() == [[rating]]


@pytest.mark.parametrize(("names", "limit"), [(("HA", "HA"), 1.94), (("H", "O"), 1.4)])
def test_two_atoms_clash_from_their_limit_and_hydrogen_bonds_come_closer(names, limit):
    molecule = chains("AAA", "AAA")
    pair = [molecule.atom_index(1, names[0]), molecule.atom_index(4, names[1])]
    models = np.tile(molecule.coordinates, (2, 1, 1))
    models[:, pair[0]] = 500
    models[:, pair[1]] = 500 + np.outer([limit - 0.01, limit + 0.01], [1, 0, 0])
    assert [pair in found.tolist() for found in clashes(molecule, models)] == [True, False]


@given(st.sets(st.integers(0, 7)))
def test_ranges_read_back(chosen):
    names = [("A:-", -2, ""), ("A:-", -1, ""), ("A:-", 0, ""), ("A:-", 0, "B"), ("A:-", 7, "")]
    names += [("B", 1, ""), ("B", 2, ""), ("B", 3, "")]
    residues = tuple(Residue(chain, number, "GLY", code) for chain, number, code in names)
    molecule, indices = replace(chains("G"), residues=residues), np.array(sorted(chosen), int)
    assert residues_in(molecule, residue_ranges(molecule, indices)).tolist() == sorted(chosen)


def test_latex_shows_text_and_runs_none():
    assert latex_text(r"\input{x}_5% & $#") == r"\textbackslash{}input\{x\}\_5\% \& \$\#"
    assert (
        latex_text("σ\n\n^^5c 蛋") == r"$\sigma$  \textasciicircum{}\textasciicircum{}5c (U+86CB)"
    )
    assert latex_text("r⁻⁶") == "r$^{-6}$"
