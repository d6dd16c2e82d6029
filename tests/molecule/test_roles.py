"""The roles of atoms and torsions, and that the code above `molecule` goes by them alone."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from systems import HELIX, chains, joint_values, shaped

import ensemblage
from ensemblage.analysis.ensemble import superpose_ensemble
from ensemblage.analysis.ramachandran import ramachandran
from ensemblage.calculation.convergence import check_convergence
from ensemblage.formats.run_store import Trace
from ensemblage.model.build import build_posterior
from ensemblage.model.observations import Problem
from ensemblage.molecule.build import build_molecule
from ensemblage.molecule.molecule import Link, Residue
from ensemblage.molecule.polymer_types import DNA, PROTEIN, RNA, polymer_type
from ensemblage.molecule.polymers import further_bonds, linkages
from ensemblage.sampling.run import WARM_UP

ATOMS = {"N": "P", "H": "OP1", "CA": "C4'", "HA": "H4'", "C": "O3'", "O": "O2'", "CB": "C1'"}
TORSIONS = {"phi": "alpha", "psi": "epsilon", "omega": "zeta", "chi1": "chi"}


def as_rna(molecule, chain="A"):
    """Keep the geometry of a peptide, but give it the names of a nucleic acid."""
    chosen = [residue.chain == chain for residue in molecule.residues]
    return replace(
        molecule,
        residues=tuple(replace(r, name="U") if r.chain == chain else r for r in molecule.residues),
        parents=tuple(None if c else p for c, p in zip(chosen, molecule.parents, strict=True)),
        atom_names=tuple(
            ATOMS.get(name, name) if chosen[residue] else name
            for name, residue in zip(molecule.atom_names, molecule.residue_of, strict=True)
        ),
        torsions=tuple(
            each._replace(name=TORSIONS.get(each.name, each.name)) if chosen[each.residue] else each
            for each in molecule.torsions
        ),
    )


def names(molecule, atoms):
    return np.array(molecule.atom_names)[atoms].tolist()


def test_a_residue_is_typed_by_the_component_dictionary():
    codes = ("ALA", "DAL", "NH2", "MSE", "U", "PSU", "DT", "5CM", "ZN", "CA", "ATP")
    assert [polymer_type(code) for code in codes] == [
        *[PROTEIN] * 4,
        RNA,
        RNA,
        DNA,
        DNA,
        *[None] * 3,
    ]


def test_the_roles_in_a_capped_peptide_with_zinc():
    codes = ("ACE", "GLY", "CYS", "PRO", "ASP", "PHE", "NH2", "ZN")
    molecule = build_molecule(
        [Residue("A", number, code) for number, code in enumerate(codes)], [Link(2, "SG", 7, "ZN")]
    )
    assert [residue.is_ion for residue in molecule.residues] == [False] * 7 + [True]
    assert molecule.residue_of[molecule.trace_atoms].tolist() == [1, 2, 3, 4, 5]
    assert names(molecule, molecule.backbone()) == ["C", *["N", "CA", "C"] * 5, "N"]
    assert names(molecule, molecule.contact_atoms) == ["CH3", "CA", *["CB"] * 4, "N", "ZN"]
    assert molecule.residue_of[molecule.backbone_donors[:, 0]].tolist() == [1, 2, 4, 5]
    assert names(molecule, molecule.backbone_acceptors) == [["C", "O"]] * 6
    ring, carboxylate = (names(molecule, pairs) for pairs in molecule.equivalent_atoms)
    assert sorted(ring) == [["CD1", "CD2"], ["CE1", "CE2"], ["HD1", "HD2"], ["HE1", "HE2"]]
    assert carboxylate == [["OD1", "OD2"]]
    assert {
        (t.name, k) for t, k in zip(molecule.torsions, molecule.torsion_kinds, strict=True)
    } == {
        *(("phi", "backbone"), ("psi", "backbone"), ("omega", "peptide"), ("pucker", "pucker")),
        *(("chi1", "side chain"), ("chi2", "side chain"), ("rotor", "rotor")),
    }


def test_each_chain_of_a_complex_has_the_roles_of_its_own_type():
    molecule = as_rna(shaped(chains("AAAA", "SSS")), "B")
    assert names(molecule, molecule.trace_atoms) == ["CA"] * 4 + ["C4'"] * 3
    assert molecule.trace_label == "Cα/C4'"
    assert names(molecule, list(linkages(molecule).values())).count(["O3'", "P"]) == 2
    assert further_bonds(molecule) == []
    assert len(molecule.torsions_of_kind("peptide")) == 3
    assert len(molecule.torsions_of_kind("glycosidic")) == 3
    assert ramachandran(molecule, molecule.coordinates[None]).residues.tolist() == [1, 2]


def test_an_ensemble_and_its_domains_do_not_depend_on_the_names_of_the_trace_atoms():
    protein, rng = shaped(chains("A" * 60)), np.random.default_rng(0)
    models = protein.coordinates + rng.normal(0, 0.1, (20, *protein.coordinates.shape))
    models[:, protein.residue_of >= 35] += rng.normal(0, 8, (20, 1, 3))
    expected, found = (superpose_ensemble(each, models) for each in (protein, as_rna(protein)))
    assert len(found.domains) == 2
    assert [each.tolist() for each in found.domains] == [each.tolist() for each in expected.domains]
    assert set(names(found.molecule, found.fitted)) == {"P", "C4'"}
    trace = protein.trace_atoms
    assert found.spread[trace] == pytest.approx(expected.spread[trace], abs=0.1)


def test_runs_that_differ_only_in_the_rna_of_a_complex_have_not_converged():
    molecule = as_rna(protein := chains("A" * 12, "A" * 12), "B")
    posterior, rng = build_posterior(Problem(molecule, ())), np.random.default_rng(0)
    tree = posterior.tree

    def run(shape):
        states = rng.normal(0, 0.005, (600, posterior.size)).astype(np.float32)
        states[:, : tree.size] += joint_values(protein, tree, shape)
        return Trace(WARM_UP + np.arange(600), rng.normal(size=600), states)

    assert check_convergence(posterior, [run(HELIX), run(HELIX)], None, final=True).converged
    bent = HELIX | {(18, "psi"): 140}
    found = check_convergence(posterior, [run(HELIX), run(bent)], None, final=True)
    assert not found.converged
    assert "B:U" in found.reasons[0]


ROLE_LITERAL = re.compile(r"""["](CA|CB|C[14]['*]|ZN|chi\d+)["]|with\("chi"|METALS|ZINC_NAMES""")
CHEMICAL = {"molecule", "model", "formats", "restraints", "simulation"}
"""The packages that hold priors, file conventions or rules for particular kinds of residue."""


def test_general_code_asks_the_molecule_for_roles():
    root = Path(ensemblage.__file__).parent
    found = {
        file.relative_to(root): ROLE_LITERAL.search(file.read_text("utf-8"))
        for file in root.rglob("*.py")
    }
    naming = [file for file, match in found.items() if match]
    assert Path("molecule/polymer_types.py") in naming
    assert {file: found[file][0] for file in naming if file.parts[0] not in CHEMICAL} == {}
