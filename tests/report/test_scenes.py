from types import SimpleNamespace

from systems import chains, shaped

from ensemblage.report.scenes import _secondary


def test_a_helix_is_drawn_as_one():
    helix = shaped(chains("A" * 14))
    structure = SimpleNamespace(
        molecule=helix, trace_atoms=helix.trace_atoms, models=helix.coordinates[None]
    )
    assert _secondary(structure)[2:-2] == "h" * 10
