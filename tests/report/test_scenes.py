from types import SimpleNamespace

from systems import chains, shaped

from ensemblage.report.scenes import _secondary
from ensemblage.workflows.structures import alpha_carbons


def test_a_helix_is_drawn_as_one():
    helix = shaped(chains("A" * 14))
    structure = SimpleNamespace(
        molecule=helix, carbons=alpha_carbons(helix), models=helix.coordinates[None]
    )
    assert _secondary(structure)[2:-2] == "h" * 10
