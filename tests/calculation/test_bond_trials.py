"""Disulfides and head-to-tail bonds that the files leave open are made, or asked for."""

from itertools import combinations
from pathlib import Path

import gemmi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from systems import chains, shaped

import ensemblage
from ensemblage import InputError, InputOptions
from ensemblage.calculation.bond_trials import missing_bonds, pairings, prepare_bonded
from ensemblage.molecule.molecule import Link
from ensemblage.restraints.open_bonds import OpenBonds
from ensemblage.restraints.prepare import prepare

HAIRPIN = Path(__file__).parents[2] / "examples" / "cyana"
LINEAR = "cyclic = false"


def with_project(tmp_path, *lines, **options):
    (tmp_path / "project.toml").write_text("\n".join(["[molecule]", *lines]) + "\n")
    return InputOptions(project=tmp_path / "project.toml", **options)


def bonded(files, options):
    return prepare_bonded(files, options, (), 1, lambda status: None)


def bonds(prepared):
    rows = prepared.summary()["molecule"]["bonds"]
    return {(*row["residues"], row["inferred"]) for row in rows}


def answer(error, start):
    return next(line for line in map(str.strip, str(error).splitlines()) if line.startswith(start))


@given(st.lists(st.floats(3, 9), min_size=15, max_size=15))
def test_the_first_pairing_is_the_shortest_of_all(lengths):
    links = [Link(i, "SG", j, "SG") for i, j in combinations(range(6), 2)]
    spans = dict(zip(links, lengths, strict=True))
    whole = [some for some in combinations(links, 3) if len({i for a in some for i in a[::2]}) == 6]
    found = pairings(spans, range(6))
    assert set(found) <= set(whole)
    shortest = min(sum(map(spans.get, some)) for some in whole)
    assert sum(map(spans.get, found[0])) == pytest.approx(shortest)


@pytest.fixture
def cystine(tmp_path):
    """The hairpin's backbone restraints, with cysteines for two residues that face each other."""

    def write(name):
        for path in HAIRPIN.iterdir():
            rows = [
                line.split()
                for line in path.read_text().splitlines()[: -1 if path.suffix == ".upl" else None]
            ]
            kept = []
            for row in rows:
                places = [i for i in range(len(row) - 1) if {*row[i : i + 2]} in MUTATED]
                atoms = [row[i + 2] for i in places if path.suffix == ".upl"]
                for i in places:
                    row[i + (path.suffix != ".seq")] = name
                if set(atoms) <= {"H", "HA"}:
                    kept.append(" ".join(row))
            (tmp_path / path.name).write_text("\n".join(kept) + "\n")
        return [tmp_path / path.name for path in HAIRPIN.iterdir()]

    return write


MUTATED = ({"44", "THR"}, {"53", "THR"})


def test_cysteines_in_contact_are_asked_about_and_either_answer_works(cystine, tmp_path):
    files = cystine("CYS")
    with pytest.raises(InputError, match=r"A:CYS44 SG–A:CYS53 SG.* in contact") as asked:
        bonded(files, InputOptions())
    oxidised = bonded(files, with_project(tmp_path, answer(asked.value, "oxidised"), LINEAR))
    assert bonds(oxidised) == {("A:CYS44", "A:CYS53", True)}
    options = with_project(tmp_path, answer(asked.value, "reduced"), LINEAR)
    summary = ensemblage.anneal(files, inputs=options, models=16, seed=1).summary
    table = {row["name"]: row["value"] for row in summary["statistics"]}
    assert (table["Backbone"], table["Disulfides"]) == ("linear", "none")
    assert table["Unbonded cysteines"] == "A:CYS44, A:CYS53"
    assert "unbonded cysteines: A:CYS44, A:CYS53" in summary["methods"]
    with pytest.raises(InputError, match="both reduced and bonded"):
        prepare(files, with_project(tmp_path, "disulfides = [[44, 53]]", "reduced = [44]"))


def test_an_oxidised_cysteine_without_a_partner_stops_the_calculation(cystine, tmp_path):
    with pytest.raises(InputError, match="A:CYS44 should be in disulfides"):
        bonded(cystine("CYS"), with_project(tmp_path, "oxidised = [44]", "reduced = [53]"))


def test_a_hairpin_is_not_taken_for_a_cycle():
    assert not bonds(bonded([HAIRPIN], InputOptions()))


def test_a_contact_that_the_trials_did_not_see_is_an_objection():
    helix = shaped(chains("ACAACAAAAAAC"))
    models, cysteines = helix.coordinates[None], (1, 4, 11)
    assert not missing_bonds(OpenBonds((), cysteines), helix, models)
    models[:, helix.atom_index(4, "CB")] = models[:, helix.atom_index(1, "CB")] + (4, 0, 0)
    assert "A:CYS2 SG–A:CYS5 SG in" in missing_bonds(OpenBonds((), cysteines), helix, models)[0]
    dismissed = OpenBonds((), cysteines, ruled_out=(Link(1, "SG", 4, "SG"),))
    assert not missing_bonds(dismissed, helix, models)


def test_sfti_is_oxidised_by_its_shifts_and_its_cycle_is_asked_for(data, tmp_path):
    files = [data / "nmr/sfti_6nox/6nox.str.gz"]
    with pytest.raises(InputError, match="A:GLY1 N–A:ASN14 C in contact") as asked:
        ensemblage.infer(files, tmp_path / "out")
    assert not (tmp_path / "out" / "run.db").exists()
    cyclic = bonded(files, with_project(tmp_path, answer(asked.value, "cyclic = true")))
    assert bonds(cyclic) == {("A:CYS3", "A:CYS11", True), ("A:GLY1", "A:ASN14", False)}


def test_ambiguous_disulfides_are_paired_reported_and_written(data, tmp_path):
    folder = data / "nmr/avbd11_6qeu"
    options = InputOptions(sequence=folder / "sequence.seq", leave_out_unmatched=True)
    result = ensemblage.anneal(folder / "6qeu.mr.gz", tmp_path, inputs=options, models=16, seed=1)
    deposited = [(8, 38), (15, 31), (21, 39), (49, 78), (56, 71), (63, 79)]
    rows = result.summary["molecule"]["bonds"]
    assert [row["residues"] for row in rows] == [[f"A:CYS{n}" for n in ends] for ends in deposited]
    assert "paired by the calculation: A:CYS8–A:CYS38" in result.summary["methods"]
    ensemblage.export(tmp_path, unconverged=True)
    entry = (tmp_path / "export" / "coordinates.cif").read_text("utf-8")
    assert all(f"disulf{number} " in entry for number in np.arange(6) + 1)


@pytest.mark.parametrize("restraints", ["sequential.upl", "angles.aco"])
def test_data_that_say_nothing_of_the_pairing_do_not_decide_it(tmp_path, restraints):
    names = ["CYSS" if each == "C" else "ALA" for each in "ACAACAAAAAACAAACA"]
    (tmp_path / "knot.seq").write_text("".join(f"{n} {i}\n" for i, n in enumerate(names, 1)))
    rows = (
        f"{i} {names[i - 1]} H {i + 1} {names[i]} H 4.5\n"
        if restraints.endswith("upl")
        else f"{i} {names[i - 1]} PHI -180 -30\n"
        for i in range(2, len(names))
    )
    (tmp_path / restraints).write_text("".join(rows))
    with pytest.raises(InputError, match="pairings about equally well") as asked:
        bonded([tmp_path], InputOptions())
    assert "disulfides = [[2, 5], [12, 16]]" in str(asked.value)


def test_every_written_structure_gives_its_bonds_back(cystine, tmp_path):
    files, out = cystine("CYSS"), tmp_path / "out"
    options = with_project(tmp_path, "cyclic = true")
    ensemblage.anneal(files, out, inputs=options, models=4, keep=2, effort=0.2, seed=1)
    ensemblage.export(out, formats=["deposition", "pymol"], unconverged=True)
    for name in ("ensemble.cif", "mean.cif", "export/coordinates.cif", "export/models.pdb"):
        declared = gemmi.read_structure(str(out / name)).connections
        ends = [sorted([each.partner1.atom_name, each.partner2.atom_name]) for each in declared]
        assert sorted(ends) == [["C", "N"], ["SG", "SG"]], name
        limits = [each for each in files if each.suffix == ".aco"]
        again = bonds(prepare(limits, InputOptions(sequence=out / name)))
        assert len(again) == 2 and ("A:CYS44", "A:CYS53", False) in again, name
