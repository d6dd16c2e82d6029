from types import SimpleNamespace

from systems import chains, shaped

from ensemblage.analysis.ensemble import alpha_carbons
from ensemblage.report.scenes import _secondary


def test_a_helix_is_drawn_as_one():
    helix = shaped(chains("A" * 14))
    structure = SimpleNamespace(
        molecule=helix, carbons=alpha_carbons(helix), models=helix.coordinates[None]
    )
    assert _secondary(structure)[2:-2] == "h" * 10
