"""The entries of the reference data, and small files written for one test."""

import csv

from ensemblage.restraints.options import InputOptions
from ensemblage.restraints.prepare import prepare

PEPTIDE = "MET ALA CYS LEU PRO GLY PHE HIS VAL CYS SER LYS"


def entry(data, name, **options):
    """Return the table's row, the restraint files and the options that name the sequence."""
    with (data / "nmr/targets.tsv").open() as table:
        row = next(row for row in csv.DictReader(table, delimiter="\t") if row["name"] == name)
    folder, files = data / "nmr" / name, row["restraint_files"]
    sequence = None if ".nef" in files or ".str" in files else folder / "sequence.seq"
    return (
        row,
        [folder / file for file in files.split()],
        InputOptions(sequence=sequence, **options),
    )


def atom(text):
    """Write "3 HA" or "B 3 HA" as an XPLOR selection."""
    *chain, number, name = text.split()
    return f"({''.join(f'segid {code} and ' for code in chain)}resid {number} and name {name})"


def assign(*atoms_then_numbers):
    atoms = [atom(each) for each in atoms_then_numbers if isinstance(each, str)]
    numbers = [str(each) for each in atoms_then_numbers if not isinstance(each, str)]
    return " ".join(["assign", *atoms, *numbers]) + "\n"


def noe(first, second, upper=5.0):
    return assign(first, second, upper, round(upper - 1.8, 3), 0)


def rdc(first, second, value, axis=500):
    return assign(*(f"{axis} {name}" for name in ("OO", "Z", "X", "Y")), first, second, value, 0.5)


def written(folder, files, sequence=PEPTIDE, project=None, **options):
    """Write files, given by name, and return what `prepare` takes."""
    for name, text in files.items():
        (folder / name).write_text(text)
    if sequence is not None:
        numbered = "\n".join(f"{name} {i}" for i, name in enumerate(sequence.split(), 1))
        (folder / "protein.seq").write_text(numbered + "\n")
        options["sequence"] = folder / "protein.seq"
    if project is not None:
        (folder / "project.toml").write_text(project)
        options["project"] = folder / "project.toml"
    return [folder / name for name in files], InputOptions(**options)


def prepared(folder, files, *arguments, **options):
    return prepare(*written(folder, files, *arguments, **options))


def names(problem, points):
    """Name points as "A4 HB2", with ~ for one that floats and + between a centre's atoms."""
    molecule, count = problem.molecule, len(problem.molecule.atom_names)
    words = []
    for point in points:
        site = problem.sites[point - count] if point >= count else None
        atoms = site.atoms if site else [point]
        residue = molecule.residues[molecule.residue_of[atoms[0]]]
        text = "+".join(molecule.atom_names[each] for each in atoms)
        floats = "~" if site and site.pairing >= 0 else ""
        words.append(f"{residue.chain}{residue.number} {text}{floats}")
    return words


def pairs(problem, dataset=0):
    """Return the named pairs of each distance."""
    data = problem.datasets[dataset]
    return [
        {" ".join(sorted(names(problem, pair))) for pair in data.pairs[start:end]}
        for start, end in zip(data.starts[:-1], data.starts[1:], strict=True)
    ]
