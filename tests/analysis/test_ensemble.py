from dataclasses import replace

import gemmi
import numpy as np
from biotite.structure.io import pdbx
from systems import chains, shaped

from ensemblage.analysis.ensemble import superpose_ensemble
from ensemblage.formats.nmr.coordinates import read_mmcif


def jittered(molecule):
    noise = np.random.default_rng(0).normal(0, 0.2, (30, *molecule.coordinates.shape))
    return superpose_ensemble(molecule, molecule.coordinates + noise)


def test_odd_numbers_and_long_chain_names_are_written_as_mmcif_asks(tmp_path):
    molecule = shaped(chains("AEVLAK", "GS"))
    places = [("Heavy", *each) for each in [(-1, ""), (0, ""), (1, ""), (1, "A"), (2, ""), (9, "")]]
    places += [("L", 3, ""), ("L", 4, "")]
    residues = tuple(
        replace(residue, chain=chain, number=number, insertion=code)
        for residue, (chain, number, code) in zip(molecule.residues, places, strict=True)
    )
    jittered(replace(molecule, residues=residues)).write(tmp_path, np.arange(3))

    last = gemmi.read_structure(str(tmp_path / "ensemble.cif"))[2]
    found = [(chain.name, each) for chain in last for each in chain]
    assert [(name, each.seqid.num, each.seqid.icode.strip()) for name, each in found] == places
    assert [each.label_seq for _, each in found] == [1, 2, 3, 4, 5, 9, 3, 4]
    atoms = pdbx.get_structure(pdbx.CIFFile.read(tmp_path / "ensemble.cif"), use_author_fields=True)
    carbons = atoms[:, atoms.atom_name == "CA"]
    assert list(zip(carbons.chain_id, carbons.res_id, carbons.ins_code, strict=True)) == places
    # As the sequence of the next calculation, it must number the residues as the restraints do.
    read = read_mmcif((tmp_path / "ensemble.cif").read_text(), "ensemble.cif").sequence
    assert [(each.chain, each.number, each.insertion) for each in read] == places


def test_a_covariance_written_in_parts_is_whole(tmp_path):
    ensemble = jittered(shaped(chains("A" * 40)))
    ensemble.write(tmp_path, np.arange(2), covariance=True)
    expected = np.cov(ensemble.models.reshape(30, -1).T, bias=True)
    assert len(expected) > 1024
    np.testing.assert_allclose(np.load(tmp_path / "covariance.npy"), expected, atol=1e-5)
