"""`ensemblage simulate`."""

from pathlib import Path

import ensemblage


def simulate(
    model: Path,
    /,
    *,
    out: Path,
    model_number: int = 1,
    sigma: float = 0.15,
    calibration: float = 1.0,
    completeness: float = 0.5,
    cutoff: float = 5.0,
    upper_bounds: bool = False,
    dihedrals: bool = False,
    dihedral_sigma: float = 10.0,
    dihedral_range: float = 0.0,
    rdcs: int = 0,
    rdc_sigma: float = 1.0,
    seed: int | None = None,
    overwrite: bool = False,
) -> int:
    """Make synthetic NMR data with known noise from a model.

    Parameters
    ----------
    model
        A PDB or mmCIF file. Hydrogens are built where it has none.
    out
        The folder for data.nef and summary.json.
    model_number
        Which of the file's models to use, counting from 1.
    sigma
        The standard deviation of the logarithm of each NOE distance.
    calibration
        The factor by which NOE distances exceed the true ones.
    completeness
        The share, from 0 to 1, of the contacts within the cutoff that are observed.
    cutoff
        The longest true distance, in Å, that gives an NOE.
    upper_bounds
        Write the NOEs as upper bounds only, two standard deviations above each distance.
    dihedrals
        Add restraints on φ and ψ.
    dihedral_sigma
        Their error, in degrees.
    dihedral_range
        Half the width of their ranges, in degrees.
    rdcs
        Add N–H residual dipolar couplings in this many media.
    rdc_sigma
        Their error, in Hz.
    seed
        Makes the data repeatable.
    overwrite
        Replace other results in the folder.
    """
    summary = ensemblage.simulate(**locals()).summary
    for note in summary["notes"]:
        print(f"Note: {note}")
    for data in summary["datasets"]:
        print(f"{data['name']}: {data['count']} restraints, true σ {data['true']['sigma']:g}")
    print(f"Wrote {out / 'data.nef'} (simulated, seed {summary['seed']})")
    return 0
