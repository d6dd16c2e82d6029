import gemmi
import numpy as np
import pytest

from ensemblage.analysis.ensemble import superpose_ensemble
from ensemblage.molecule.build import build_molecule
from ensemblage.molecule.molecule import Residue


@pytest.mark.parametrize("chain", ["#", "$", "_", "=1", "<b>", "'", "loop_", "[", ";"])
def test_a_chain_name_stays_text_in_mmcif(chain, tmp_path):
    molecule = build_molecule([Residue(chain, number, "ALA") for number in range(1, 5)])
    noise = np.random.default_rng(0).normal(0, 0.1, (3, *molecule.coordinates.shape))
    superpose_ensemble(molecule, molecule.coordinates + noise).write(
        tmp_path, np.arange(3), covariance=False
    )
    for name in ("ensemble.cif", "mean.cif"):
        (read,) = gemmi.read_structure(str(tmp_path / name))[0]
        assert (read.name, len(read)) == (chain, 4)
