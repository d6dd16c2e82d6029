import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from systems import angles_of, chains

from ensemblage.molecule.kinematics import coordinates
from ensemblage.molecule.measure import lengths
from ensemblage.molecule.tree import build_tree

SEQUENCES = st.lists(
    st.text("ACDEFGHIKLMNPQRSTVWY", min_size=2, max_size=12), min_size=1, max_size=3
)


@given(SEQUENCES, st.booleans(), st.integers(0, 2**32))
def test_joints_are_dihedrals_and_groups_stay_rigid(sequences, swivel, seed):
    molecule = chains(*sequences)
    tree = build_tree(molecule, swivel=swivel)
    values = np.random.default_rng(seed).uniform(-np.pi, np.pi, (17, tree.size)).astype(np.float32)
    models = coordinates(tree, values).astype(float)
    error = angles_of(molecule, models) - values[:, tree.joints_of_torsions()]
    np.testing.assert_allclose(np.exp(1j * error), 1, atol=1e-4)
    standard = lengths(molecule.coordinates, molecule.bonds)
    np.testing.assert_allclose(lengths(models[-1], molecule.bonds), standard, atol=2e-4)
    for group in np.unique(molecule.group_of):
        atoms = molecule.group_of == group
        expected = pdist(molecule.coordinates[atoms])
        np.testing.assert_allclose(pdist(models[-1, atoms]), expected, atol=2e-4)


def test_a_further_chain_slides_as_a_whole():
    molecule = chains("GAV", "LK")
    tree = build_tree(molecule)
    values = np.ones((2, tree.size), np.float32)
    values[1, tree.joints_of_bodies()[0, :3]] += [3, -4, 12]
    before, after = coordinates(tree, values)
    assert after - before == pytest.approx(np.outer(molecule.residue_of > 2, [3, -4, 12]), abs=1e-4)
