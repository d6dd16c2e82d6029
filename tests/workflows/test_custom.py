"""A likelihood of one's own, against quadrature and a closed form."""

import math
from dataclasses import replace

import numba
import numpy as np
import pytest
from model import likelihood_checks as checks
from scipy import special, stats
from systems import chains, frozen, shaped

import ensemblage
from ensemblage.exceptions import InputError
from ensemblage.lanes.types import LANES
from ensemblage.model.workspace import ORIENTATIONS
from ensemblage.molecule.kinematics import coordinates
from ensemblage.restraints.custom import CustomLikelihood, custom_dataset
from ensemblage.sampling.hmc import Hamiltonian
from ensemblage.sampling.mass_matrix import factorise_masses
from ensemblage.workflows.infer import infer

REACH = 3.0


def efficiency(points):
    return 1 / (1 + (np.linalg.norm(points[0] - points[1]) / REACH) ** 6)


def length(points):
    squares = 0.0
    for axis in range(3):
        squares += (points[0, axis] - points[1, axis]) ** 2
    return math.sqrt(squares)


FRET = CustomLikelihood(
    name="fret",
    atoms=[("2 H", "2 CG"), ("2 HA", "A 2 CG"), ("3 H", "2 CG"), ("2 O", "2 HB2")],
    observed=[0.5, 0.7, 0.15, 0.6],
    forward=efficiency,
    sigma=(0.1, 2.0),
    errors="lognormal",
)


@pytest.fixture(scope="module")
def fret():
    return custom_dataset(FRET, chains("ALAAA"))


def test_the_gradient_the_scopes_and_the_strength(fret):
    batch = checks.batch_of(chains("ALAAA"), fret)
    batch.nuisance[0][1][:] = 0.3
    checks.check_strength(batch, ORIENTATIONS)
    checks.check_scopes(batch)


def test_a_torsion_and_sigma_follow_the_posterior_that_quadrature_gives(fret):
    molecule = frozen(shaped(chains("ALAAA"), {"phi": -120, "psi": 130}), (1, "chi1"))
    batch, rng = checks.batch_of(molecule, fret), np.random.default_rng(1)
    angles = np.linspace(-np.pi, np.pi, 360, endpoint=False)
    models = coordinates(batch.posterior.tree, angles[:, None]).astype(float)
    predicted = np.array([[efficiency(each) for each in model[fret.atoms]] for model in models])
    sigmas = np.geomspace(*FRET.sigma, 1000)
    errors = np.log(FRET.observed / predicted)[..., None]
    weights = special.softmax(stats.norm.logpdf(errors, scale=sigmas).sum(axis=1))
    waves = np.array([np.sin(angles), np.cos(angles), np.cos(2 * angles)])
    expected = [*waves @ weights.sum(axis=1), np.log(sigmas) @ weights.sum(axis=0)]
    assert abs(np.array(expected[:3])).max() > 0.2

    hamiltonian, metric, draws = Hamiltonian(batch), factorise_masses(np.eye(1)), []
    for _ in range(2100):
        batch.resample_nuisance(rng)
        hamiltonian.move(metric, rng.uniform(0.02, 0.4, LANES), 8, rng)
        angle, sigma = batch.workspace.state
        draws.append([np.sin(angle), np.cos(angle), np.cos(2 * angle), np.log(sigma)])
    means = np.mean(draws[100:], axis=0)
    error = stats.sem(means, axis=1)
    assert error.max() < 0.02
    assert (abs(means.mean(axis=1) - expected) < 4.5 * error).all()


def test_where_the_function_raises_the_structure_is_all_but_forbidden():
    compiled = numba.njit(length)

    def short_only(points):
        if compiled(points) > 9:
            raise ValueError("too far")
        return compiled(points)

    own = replace(FRET, atoms=[("1 CA", "4 CA")], observed=[6.0], forward=short_only)
    molecule = shaped(chains("AAAA"))
    batch = checks.batch_of(molecule, custom_dataset(own, molecule))
    ends = batch.workspace.pose.positions[[molecule.atom_index(i, "CA") for i in (0, 3)]]
    far = np.square(ends[0] - ends[1]).sum(axis=0) > 81
    assert 0 < far.sum() < LANES
    assert ((checks.energy(batch) > 1000) == far).all()


def test_infer_gives_the_closed_form_and_resumes_only_the_same_likelihood(tmp_path):
    """No torsion changes a bond's length, so σ⁻² is Gamma(n/2, rate χ²/2)."""
    sequence, out = tmp_path / "peptide.seq", tmp_path / "out"
    sequence.write_text("ALA 1\nALA 2\nALA 3\n")
    molecule = chains("AAA")
    bond = length(molecule.coordinates[[molecule.atom_index(1, name) for name in ("CA", "CB")]])
    errors = np.array([0.3, -0.1, 0.2, -0.4, 0.05, 0.25])
    own = CustomLikelihood(
        name="=bond", atoms=[("2 CA", "2 CB")] * 6, observed=bond + errors, forward=length,
        sigma=(1e-3, 100), unit="Å",
    )  # fmt: skip
    result = ensemblage.infer(sequence, out, likelihoods=[own], seed=1, threads=1)
    sigma = ensemblage.open_run(out).parameters["=bond"]["sigma"]
    exact = stats.gamma(3, scale=2 / np.sum(errors**2))
    assert sigma.size >= 800 and stats.kstest(sigma.ravel() ** -2, exact.cdf).pvalue > 1e-3
    np.testing.assert_allclose(result.restraints["misfit"], -errors, atol=1e-4)
    assert "=bond had normal errors" in result.summary["methods"]
    assert any("=bond is not in the NEF" in note for note in ensemblage.export(out).notes)

    again = infer(sequence, out, likelihoods=[replace(own)])
    np.testing.assert_array_equal(again.parameters["=bond"]["sigma"], sigma)
    with pytest.raises(InputError, match="was computed with likelihoods"):
        infer(sequence, out, likelihoods=[replace(own, sigma=(1e-3, 50))])
    assert (out / "summary.json").exists()


def test_the_fingerprint_follows_data_code_and_constants(monkeypatch):
    def scaled(factor):
        return replace(FRET, forward=lambda points: factor * efficiency(points))

    first = FRET.fingerprint()
    assert replace(FRET, observed=np.array(FRET.observed)).fingerprint() == first
    assert scaled(2.0).fingerprint() == scaled(2.0).fingerprint()
    others = [scaled(2.0), scaled(3.0), replace(FRET, forward=length)]
    others += [replace(FRET, errors="normal"), replace(FRET, observed=[0.5, 0.7, 0.15, 0.61])]
    others += [replace(FRET, atoms=FRET.atoms[::-1])]
    prints = [first, *(each.fingerprint() for each in others)]
    monkeypatch.setitem(efficiency.__globals__, "REACH", 3.1)
    prints += [FRET.fingerprint(), scaled(2.0).fingerprint()]
    assert len(set(prints)) == len(prints)


def overwrites(points):
    points[0] = 0
    return 1.0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"atoms": [("2 H", "2 CZ")] * 4}, "LEU2 has no atom CZ"),
        ({"atoms": [("B 2 H", "2 CG")] * 4}, "names 0 residues"),
        ({"atoms": ["2 H"] * 4}, "equally many atoms"),
        ({"observed": [1, 2, 3]}, "4 rows of atoms and 3 values"),
        ({"observed": [1, 2, 3, np.nan]}, "finite"),
        ({"observed": [1, 2, 3, 0]}, "positive"),
        ({"sigma": 0.1}, "must be a range"),
        ({"errors": "cauchy"}, "normal"),
        ({"forward": lambda points: points[0] - points[1]}, "one number"),
        ({"forward": lambda points: abs(points[0, 2] - points[1, 2])}, "turned or moved"),
        ({"forward": overwrites}, "must not change its argument"),
        ({"forward": lambda points: stats.norm.pdf(1.0)}, "Numba cannot compile"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(InputError, match=f"(?s)likelihood 'fret': .*{message}"):
        custom_dataset(replace(FRET, **change), chains("ALAAA"))
