import gemmi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemblage.molecule.measure import angles, dihedrals, lengths, place


def test_measures_agree_with_gemmi_for_a_stack_of_models():
    models = np.random.default_rng(0).normal(size=(2, 3, 4, 3))
    for index in np.ndindex(2, 3):
        points = [gemmi.Position(*point) for point in models[index]]
        assert dihedrals(models, [[0, 1, 2, 3]])[index] == pytest.approx(
            gemmi.calculate_dihedral(*points)
        )
        assert angles(models, [[0, 1, 2]])[index] == pytest.approx(
            gemmi.calculate_angle(*points[:3])
        )
        assert lengths(models, [[0, 3]])[index] == pytest.approx(points[0].dist(points[3]))


@given(st.floats(0.5, 3), st.floats(5, 175), st.floats(-179, 179))
def test_a_placed_atom_measures_as_it_was_asked_to(length, angle, dihedral):
    points = np.random.default_rng(1).normal(size=(4, 3))
    points[3] = place(*points[:3], length, angle, dihedral)
    measured = (
        lengths(points, [2, 3]),
        *np.degrees([angles(points, [1, 2, 3]), dihedrals(points, range(4))]),
    )
    assert np.ravel(measured) == pytest.approx([length, angle, dihedral], abs=1e-6)
