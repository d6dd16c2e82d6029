"""The fitted torsion densities, against quadrature, Top8000 and crystal structures."""

import csv
import gzip
import itertools
from collections import defaultdict

import gemmi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from ensemblage.model.torsion_densities import backbone_density, rotamer_density

GRIDS = {
    "general": "general-noGPIVpreP",
    "glycine": "gly-sym",
    "isoleucine_valine": "ileval-nopreP",
    "pre_proline": "prepro-noGP",
    "trans_proline": "transpro",
    "cis_proline": "cispro",
}
# The atoms after N, CA and CB that define the chi angles.
CHAINS = {
    "ARG": "CG CD NE CZ",
    "ASN": "CG OD1",
    "ASP": "CG OD1",
    "CYS": "SG",
    "GLN": "CG CD OE1",
    "GLU": "CG CD OE1",
    "HIS": "CG ND1",
    "ILE": "CG1 CD1",
    "LEU": "CG CD1",
    "LYS": "CG CD CE NZ",
    "MET": "CG SD CE",
    "PHE": "CG CD1",
    "SER": "OG",
    "THR": "OG1",
    "TRP": "CG CD1",
    "TYR": "CG CD1",
    "VAL": "CG1",
}
TWO_FOLD = ["ASP", "GLU", "PHE", "TYR"]
PLANAR_END = [*TWO_FOLD, "ARG", "ASN", "GLN", "HIS", "TRP"]
PROLINES = ["trans_proline", "cis_proline"]
NAMES = [*GRIDS, *CHAINS]
CIRCLE = np.radians(np.arange(1, 360, 2))


def density(name):
    return backbone_density(name) if name in GRIDS else rotamer_density(name)


def log_density(mixture, angles):
    offset = np.asarray(angles)[:, None, :] - mixture.mean
    terms = mixture.log_weight + (mixture.kappa * np.cos(offset)).sum(axis=2)
    return logsumexp(terms + mixture.coupling * np.sin(offset[..., :2]).prod(axis=2), axis=1)


def well_masses(mixture):
    """By quadrature, the mass with each torsion in its p, t or m third: shape (3,) * k."""
    total = 0
    for log_weight, mean, kappa, coupling in zip(*mixture, strict=True):
        offset = CIRCLE - mean[:, None]
        factors = np.exp(kappa[:, None] * np.cos(offset)) * np.radians(2)
        thirds = factors.reshape(-1, 3, 60).sum(axis=2)
        mass = thirds[0]
        if len(mean) > 1:
            pair = np.outer(*factors[:2]) * np.exp(coupling * np.outer(*np.sin(offset[:2])))
            mass = pair.reshape(3, 60, 3, 60).sum(axis=(1, 3))
        for third in thirds[2:]:
            mass = np.multiply.outer(mass, third)
        total = total + np.exp(log_weight) * mass
    return total


def contour_masses(name, data, levels):
    """The mass of the mixture inside the contours of Top8000 at these percentiles."""
    if name in GRIDS:
        path = f"rama/rama8000-{GRIDS[name]}.data.gz"
    else:
        path = f"rota/rota8000-{'phetyr' if name in ('PHE', 'TYR') else name.lower()}.data.gz"
    rows = np.loadtxt(data / "top8000" / path)
    angles = np.radians(rows[:, :-1])
    cell = np.prod([np.diff(np.unique(axis)).min() for axis in angles.T])
    mass = np.exp(log_density(density(name), angles)) * cell * (2 if name in TWO_FOLD else 1)
    return np.array([mass[rows[:, -1] >= level].sum() for level in levels])


def rotamer_populations(code, data):
    """Fitted and tabulated populations of the staggered wells of the tetrahedral torsions."""
    fitted = well_masses(density(code))
    if code in PLANAR_END:
        fitted = fitted.sum(axis=-1)
    tabulated = np.zeros_like(fitted)
    with gzip.open(data / "top8000" / "rota_central" / f"{code}.csv.gz", "rt") as stream:
        for row in csv.DictReader(stream):
            well = [int(float(row[f"chi{i + 1}_mean"]) % 360 // 120) for i in range(fitted.ndim)]
            tabulated[tuple(well)] += float(row["frequency%"]) / 100
    return fitted, tabulated


def crystal_torsions(data):
    """Per density, the torsions of the first chain of each crystal structure."""
    found = defaultdict(list)
    for path in {path.name: path for path in sorted(data.glob("nmr/*/xray_*"))}.values():
        structure = gemmi.read_structure(str(path))
        structure.setup_entities()
        structure.remove_alternative_conformations()
        residues = list(structure[0][0].get_polymer())
        for residue in residues:
            names = ["N", "CA", "CB", *CHAINS.get(residue.name, "").split()]
            atoms = [residue.find_atom(name, "*") for name in names]
            if residue.name in CHAINS and all(atoms):
                places = [atom.pos for atom in atoms]
                chis = [gemmi.calculate_dihedral(*places[i : i + 4]) for i in range(len(names) - 3)]
                found[residue.name].append(chis)
        for before, residue, after in zip(residues, residues[1:], residues[2:], strict=False):
            if after.seqid.num - before.seqid.num != 2:
                continue
            if residue.name == "GLY":
                name = "glycine"
            elif residue.name == "PRO":
                name = PROLINES[int(abs(gemmi.calculate_omega(before, residue)) < np.pi / 2)]
            elif after.name == "PRO":
                name = "pre_proline"
            else:
                name = "isoleucine_valine" if residue.name in ("ILE", "VAL") else "general"
            found[name].append(gemmi.calculate_phi_psi(before, residue, after))
    return found


@pytest.mark.parametrize("name", NAMES)
def test_shapes_and_normalisation(name):
    mixture = density(name)
    count, k = len(mixture.log_weight), len(CHAINS[name].split()) if name in CHAINS else 2
    assert [field.shape for field in mixture] == [(count,), (count, k), (count, k), (count,)]
    assert k > 1 or not mixture.coupling.any()
    assert well_masses(mixture).sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_no_component_is_narrower_than_seven_degrees_in_any_direction(name):
    mixture = density(name)
    for kappa, coupling in zip(mixture.kappa, mixture.coupling, strict=True):
        curvature = np.diag(kappa)
        if len(kappa) > 1:
            curvature[0, 1] = curvature[1, 0] = -coupling
        assert np.linalg.eigvalsh(curvature).max() < np.radians(6.99) ** -2


@pytest.mark.parametrize("name", NAMES)
def test_nowhere_is_far_below_the_peak(name):
    mixture = density(name)
    angles = np.random.default_rng(0).uniform(-np.pi, np.pi, (2000, mixture.mean.shape[1]))
    if name in PROLINES:
        angles[:, 0] = np.radians(-70)
    assert log_density(mixture, mixture.mean).max() - log_density(mixture, angles).min() < 12.1


@pytest.mark.parametrize("name", PROLINES)
def test_proline_phi_has_no_floor(name):
    mixture = density(name)
    angles = list(itertools.product(np.radians([20, 60, 120, 180]), CIRCLE))
    assert log_density(mixture, mixture.mean).max() - log_density(mixture, angles).max() > 15


@given(st.sampled_from([*TWO_FOLD, "glycine"]), st.tuples(*[st.floats(-np.pi, np.pi)] * 3))
def test_symmetries(name, angles):
    mixture = density(name)
    point = np.array(angles[: mixture.mean.shape[1]])
    image = -point if name == "glycine" else [*point[:-1], point[-1] + np.pi]
    first, second = log_density(mixture, [point, image])
    assert first == pytest.approx(second, abs=2e-3)


def test_residues_without_a_density():
    assert [rotamer_density(code) for code in ("GLY", "ALA", "PRO")] == [None] * 3
    with pytest.raises(KeyError):
        rotamer_density("S")


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("ARG", "LYS")])
def test_mass_inside_the_top8000_contours(name, data):
    half, favoured, allowed = contour_masses(name, data, [0.5, 0.02, 0.0005])
    # The least width and the counted populations both take mass from the sharpest peaks.
    assert 0.38 < half < 0.52
    assert favoured == pytest.approx(0.98, abs=0.025)
    assert allowed > 0.98


@pytest.mark.parametrize("code", CHAINS)
def test_rotamer_populations(code, data):
    fitted, tabulated = rotamer_populations(code, data)
    assert fitted == pytest.approx(tabulated, abs=0.012)
    common = tabulated > 0.01
    assert fitted[common] == pytest.approx(tabulated[common], rel=0.3)


def test_crystal_structures_are_likelier_than_under_a_uniform_density(data):
    torsions = crystal_torsions(data)
    for name in NAMES:
        angles = np.array(torsions[name])
        gain = log_density(density(name), angles).mean() + angles.shape[1] * np.log(2 * np.pi)
        assert gain > 0.3, name
