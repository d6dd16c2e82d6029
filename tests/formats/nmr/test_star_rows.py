"""What NEF and NMR-STAR say of potentials, weights, unassigned rows, bonds and data blocks."""

import pytest

from ensemblage.exceptions import InputError


def loop(category, tags, rows):
    names = "".join(f"_{category}.{tag}\n" for tag in tags.split())
    return f"loop_\n{names}" + "".join(f"{row}\n" for row in rows) + "stop_\n"


def frame(owner, category, name, *loops, **tags):
    tags = {"sf_category": category, "sf_framecode": name} | tags
    lines = "".join(f"_{owner}.{tag} '{value}'\n" for tag, value in tags.items())
    return f"save_{name}\n{lines}{''.join(loops)}save_\n"


def ends(tags, count=2):
    return " ".join(f"{tag}_{side + 1}" for side in range(count) for tag in tags.split())


def nef(*rows, kind="distance", **tags):
    """A row is a restraint's number, its atoms, and its weight, target and two limits."""
    atoms = ends("sequence_code atom_name", 4 if kind == "dihedral" else 2)
    columns = f"restraint_id {atoms} weight target_value lower_limit upper_limit"
    category = f"nef_{kind}_restraint_list"
    rows = loop(f"nef_{kind}_restraint", columns, rows)
    return frame(category, category, f"{category}_a", rows, **tags)


def star(*rows, more="", **tags):
    values = "Weight Distance_val Distance_lower_bound_val Distance_upper_bound_val"
    rows = loop("Gen_dist_constraint", f"ID {ends('Auth_seq_ID Atom_ID')} {values}", rows)
    return frame(
        "Gen_dist_constraint_list", "general_distance_constraints", "a", rows, more, **tags
    )


def assembly(*bonds):
    residues = [f"1 {n} CYS" for n in range(1, 10)]
    return frame(
        "Assembly",
        "assembly",
        "assembly",
        loop("Chem_comp_assembly", "Entity_assembly_ID Comp_index_ID Comp_ID", residues),
        loop("Entity_assembly", "ID Entity_ID", ["1 1"]),
        loop("Bond", f"Type {ends('Comp_index_ID Atom_ID')}", bonds),
    )


def restraints(records):
    return [restraint for each in records.lists for restraint in each.restraints]


either = pytest.mark.parametrize("write", [nef, star])
GOOD = "9 3 H 4 H 1 . . 4"


@either
@pytest.mark.parametrize(
    ("potential", "values", "expected"),
    [
        ("lower-bound-parabolic", "6 5 .", (None, 5, None)),
        ("lower-bound-parabolic", "5 . .", (None, 5, None)),
        ("lower-bound-parabolic-linear", "6 5 0", (None, 5, None)),
        ("upper-bound-parabolic", "3 2 5", (None, None, 5)),
        ("upper-bound-parabolic-linear", "5 . .", (None, None, 5)),
        ("square-well-parabolic", "3 2 5", (3, 2, 5)),
        ("square-well-parabolic-linear", "6 5 .", (None, 5, None)),
        ("parabolic", "3 . .", (3, None, None)),
        ("log-harmonic", "3 3 .", (3, 3, None)),
        ("undefined", "5.0 5 .", (None, 5, None)),
        ("undefined", "3 1.8 .", (3, 1.8, None)),
    ],
)
def test_a_distance_has_the_values_of_its_potential(read, write, potential, values, expected):
    text = write(f"1 2 H 9 H 1 {values}", potential_type=potential)
    assert restraints(read({"a": text}))[0][2:5] == expected


def test_nmrstars_types_of_constraint(read):
    unseen = read({"a": star("1 2 H 9 H 1 5 . .", Constraint_type="NOE not seen")})
    assert restraints(unseen)[0][2:5] == (None, 5, None)
    symmetry = read({"a": star("1 2 CA 9 CA 1 0 0 0", Constraint_type="symmetry") + star(GOOD)})
    assert [note.what for note in symmetry.skipped] == ["symmetry restraints"]


@pytest.mark.parametrize(
    ("kind", "row", "potential"),
    [
        ("dihedral", "1 1 C 2 N 2 CA 2 C 1 -60 . -30", "upper-bound-parabolic"),
        ("dihedral", "1 1 C 2 N 2 CA 2 C 1 . -90 .", "undefined"),
        ("rdc", "1 2 N 2 H 1 8 8 .", "lower-bound-parabolic"),
    ],
)
def test_one_sided_angles_and_couplings_are_listed(read, kind, row, potential):
    records = read({"a": nef(GOOD) + nef(row, kind=kind, potential_type=potential)})
    assert [each.kind for each in records.lists] == ["distance"]
    assert "one side" in records.skipped[0].reason


@either
@pytest.mark.parametrize("order", [1, -1])
def test_only_the_row_of_weight_zero_goes(read, write, order):
    rows = ["1 2 H 9 H 0.0 . . 9", "1 2 H 7 H 1 . . 5"][::order]
    first, second = restraints(read({"a": write(*rows, "2 2 H 5 H 0 . . 5", "3 2 H 6 H 0 . . .")}))
    assert [pair[1][0].number for pair in first.alternatives] == [7]
    assert (first.upper, first.weight, second.weight) == (5, 1, 0)


@either
@pytest.mark.parametrize("code", ["@12", "@12-1", "."])
def test_a_restraint_with_an_unassigned_alternative_is_listed(read, write, code):
    records = read({"a": write(GOOD, "1 2 H 7 H 1 . . 5", f"1 2 H {code} H 1 . . 5")})
    assert [each.upper for each in restraints(records)] == [4]
    assert [(note.count, "not assigned" in note.reason) for note in records.skipped] == [(1, True)]


@pytest.mark.parametrize(
    ("bond", "count"),
    [
        ("hydrogen 2 SG 8 SG", 0),
        ("na 2 O 8 H", 0),
        (". 2 O 8 N", 0),
        ("peptide 2 C 3 N", 0),
        ("peptide 9 C 1 N", 1),
        ("disulfide 2 SG 8 SG", 1),
        ("thioether 2 SG 8 CA", 1),
        (". 2 SG 8 SG", 1),
    ],
)
def test_only_covalent_bonds_beyond_the_chain_are_links(read, bond, count):
    assert len(read({"a": assembly(bond)}).links) == count


def test_an_entitys_own_bonds_are_links(read):
    bonds = loop("Entity_bond", f"Type {ends('Comp_index_ID Atom_ID')}", ["disulfide 2 SG 8 SG"])
    (link,) = read({"a": assembly() + frame("Entity", "entity", "e", bonds, ID=1)}).links
    assert [str(end) for end in link[1:]] == ["A 2 SG", "A 8 SG"]


def test_a_repeated_loop_adds_its_rows(read):
    text = star("1 2 H 9 H 1 . . 5")
    again = text[text.index("loop_") : text.rindex("save_")]
    assert len(restraints(read({"a": star(GOOD, more=again)}))) == 2


@pytest.mark.parametrize(
    "other", ["_a.b 1\n", "loop_\n_a.b\n1\n2\n", star(GOOD), "_a.b\n;\nsave_x\nloop_\n;\n"]
)
def test_a_foreign_data_block_is_listed(read, other):
    own = f"data_nef_a\n{nef(GOOD)}"
    for text in (f"{own}data_b\n{other}", f"data_b\n{other}{own}"):
        records = read({"a": text})
        assert len(restraints(records)) == 1
        assert [note.what for note in records.skipped] == ["data blocks"]


def test_a_block_with_another_molecule_is_listed(read):
    records = read({"a": f"data_a\n{assembly()}{star(GOOD)}" * 2 + f"data_b\n{star(GOOD)}"})
    assert (len(records.sequence), len(restraints(records))) == (9, 2)
    assert "molecule of their own" in records.skipped[0].reason


def test_a_malformed_loop_names_its_line(read):
    text = nef(GOOD) + nef(GOOD, "2 3 H 'open 4 H 1 . . 4")
    line = text[: text.index("'open")].count("\n") + 1
    with pytest.raises(InputError, match=f"line {line}: truncated or malformed"):
        read({"a": text})


def test_a_file_that_lost_most_distances_in_conversion_is_refused(read):
    def converted(*lost):
        errors = loop("Gen_dist_constraint_conv_err", "Parse_file_constraint_ID", lost)
        return assembly() + star(GOOD, "1 2 H 9 H 1 . . 5", more=errors, Entry_ID="rr_1abc")

    assert read({"a": converted(5, 5, 5, 6)}).skipped[0].count == 2
    with pytest.raises(InputError, match=r"3 of its 5 distance restraints .* Give 1abc\.mr"):
        read({"a": converted(5, 6, 7)})
    assert len(read({"a": converted(5, 6, 7)}, sequence="a").sequence) == 9
