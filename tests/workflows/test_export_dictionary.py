"""Integrative entries against the rules of the IHM dictionary, and the molecules that they list."""

from pathlib import Path

import gemmi
import numpy as np
import pytest
from ensembles import two_samples
from ihm_rules import ALLOWED, broken_rules

import ensemblage
from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.ensemble import BeadEnsemble, Beads
from ensemblage.formats.ihmcif.linkers import descriptor

EXAMPLE = Path(__file__).parents[2] / "examples" / "docking"
BODIES = [EXAMPLE / "core.pdb", EXAMPLE / "partner.pdb"]
ROWS = (EXAMPLE / "crosslinks.csv").read_text().splitlines()[1:5]
QUICK = {"max_distance": 15, "iterations": 60, "models": 100, "threshold": 99, "threads": 1}


def docked(folder, linkers=("",) * 4, bodies=BODIES, rows=ROWS, **options):
    lines = [f"{row},{linker}" for row, linker in zip(rows, linkers, strict=True)]
    links, out = folder / "links.csv", folder / "result"
    links.write_text("\n".join(["prot1,res1,prot2,res2,linker", *lines]), encoding="utf-8")
    ensemblage.dock(bodies, crosslinks=links, out=out, seed=1, **QUICK | options)
    return out


def valid_export(result, **options):
    """Return a way to read the entry's columns, and its notes."""
    exported = ensemblage.export(result, unconverged=True, **options)
    assert broken_rules(exported.folder / "ensemble.cif") == []
    block = gemmi.cif.read(str(exported.folder / "ensemble.cif")).sole_block()
    return lambda item: list(map(gemmi.cif.as_string, block.find_values(item))), exported.notes


@pytest.mark.parametrize(
    ("linkers", "options", "types"),
    [
        ([""] * 4, {}, ["Other"] * 4),
        ([""] * 4, {"linker": "dsso", "sigma": 2, "psi": 1e-6, "resolution": 7}, ["DSSO"] * 4),
        (["bs3", "BS3", "PhoX", ""], {"linker": "EDC"}, ["BS3", "BS3", "DSPP", "EDC"]),
        (["DSS", "α-link", "DMA", "-"], {"satisfied": 0.5}, ["DSS", *["Other"] * 3]),
        (["DSS"] * 4, {"max_score": 30, "bodies": [*BODIES, BODIES[1]]}, ["DSS"] * 4),
    ],
)
def test_a_docking_is_valid_with_any_linker_or_none(tmp_path, linkers, options, types):
    column, notes = valid_export(docked(tmp_path, linkers, **options))
    assert column("_ihm_cross_link_list.linker_type") == types
    assert ("the cross-linker" in " ".join(notes)) == (types[-1] == "Other")
    if "DMA" in linkers:
        assert {"alpha-link", "DMA"} < {*column("_ihm_chemical_component_descriptor.common_name")}


def test_every_linker_of_the_dictionary_is_known_however_it_is_typed():
    for name in ALLOWED["ihm_cross_link_list.linker_type"].split("|"):
        for typed in (name, name.lower().replace("-", " "), f"{name}-d0/d4", f"{name} (H12/D12)"):
            assert descriptor({"auth_name": typed}).auth_name == name
    assert descriptor({"auth_name": "dss"}).chemical_name == "disuccinimidyl suberate"
    assert descriptor({"smiles": "CCO"}).smiles == "CCO"


def test_the_rules_can_be_broken(tmp_path):
    entry = ensemblage.export(docked(tmp_path, ["EGS"] * 4), unconverged=True).folder
    text = (entry / "ensemble.cif").read_text()
    for wrong, count in (("?", 2), ("egs", 1)):
        (tmp_path / "wrong.cif").write_text(text.replace(" EGS ", f" {wrong} "))
        broken = broken_rules(tmp_path / "wrong.cif")
        assert len(broken) == count and "ihm_cross_link_list.linker_type" in broken


@pytest.mark.parametrize(
    "labels",
    [{}, {"radii": 2}, {"atom_name": "CA", "residue_name": "ALA"}],
    ids=["bare points", "spheres", "atoms without elements"],
)
def test_an_assessment_is_valid_however_little_is_known(tmp_path, labels):
    beads = Beads.of(20, component="P", first_residue=np.arange(3, 23), **labels)
    a, b = (BeadEnsemble(each, beads) for each in two_samples(1, [1], [1], 100, beads=20))
    ensemblage.assess(a, b, out=tmp_path, threshold=99, seed=1, threads=1)
    valid_export(tmp_path)


@pytest.mark.parametrize("names", [["TRP"], ["XYZ", "XYZ"]], ids=["one residue", "unknown ones"])
def test_any_docked_chain_can_take_a_link(tmp_path, names):
    (path := tmp_path / "short.pdb").write_text(
        "".join(
            f"ATOM  {n:5}  CA  {name} C{n:4}    {3.8 * n:8.3f}{0:8.3f}{0:8.3f}\n"
            for n, name in enumerate(names, 1)
        )
    )
    column, _ = valid_export(docked(tmp_path, ["DSS"], [BODIES[0], path], ["A,6,C,1"]))
    assert column("_entity.type") == ["polymer"] * 2


def test_files_of_the_new_archive_keep_their_long_names(tmp_path):
    bodies = [tmp_path / f"pdb_1000axy{last}.cif" for last in "12"]
    for source, path in zip(BODIES, bodies, strict=True):
        structure = gemmi.read_structure(str(source))
        structure.name, chain = path.stem, structure[0][0]
        chain.name, chain[8].name = "AAA", "A1AAB"
        structure.make_mmcif_document().write_file(str(path))
    rows = [f"{bodies[0].stem},{r.split(',')[1]},{bodies[1].stem},{r.split(',')[3]}" for r in ROWS]
    column, _ = valid_export(docked(tmp_path, bodies=bodies, rows=rows))
    assert column("_entity.pdbx_description") == [path.stem for path in bodies]
    assert column("_entity_poly_seq.mon_id").count("A1AAB") == 2


def test_the_domains_of_one_chain_are_not_deposited_as_copies(tmp_path, data):
    case = data.parent / "cases/integrative/domains-as-copies"
    rows = [f"n_domain,{a},c_domain,{b}" for a, b in ((50, 70), (40, 80), (30, 90), (55, 65))]
    bodies = [case / "n_domain.pdb", case / "c_domain.pdb"]
    result = docked(tmp_path, bodies=bodies, rows=rows, max_distance=30)
    assert len(valid_export(result)[0]("_entity.id")) == 2
    with pytest.raises(InputError, match=r"n_domain \(residues 1 to 60\) and c_.* two copies"):
        valid_export(result, sequence=case / "P.fasta")
