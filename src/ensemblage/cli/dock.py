"""`ensemblage dock`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import ensemblage
from ensemblage.cli.assess import print_assessment
from ensemblage.cli.main import NOT_CONVERGED
from ensemblage.docking.options import DockOptions

if TYPE_CHECKING:
    from ensemblage.docking.result import DockResult

_DEFAULTS = DockOptions()
_MOST_LINKS = 12  # that are printed, the least satisfied first

Flag = Annotated[bool, Parameter(negative="")]


def _print(result: "DockResult") -> None:
    print_assessment(result)
    rows = sorted(result.crosslinks, key=lambda row: row["satisfied"])
    print(f"\n{'Link':<28}{'satisfied':>10}{'distance':>16}")
    for row in rows[:_MOST_LINKS]:
        distance = "{mean:.1f} ± {sd:.1f} Å".format(**row["distance"])
        print(f"{row['label']:<28}{row['satisfied']:>10.0%}{distance:>16}")
    if len(rows) > _MOST_LINKS:
        print(f"and {len(rows) - _MOST_LINKS} more, in crosslinks.csv")
    print()
    for name, unit in (("sigma", " Å"), ("psi", "")):
        found = result.parameters[name]
        text = f"{found['mean']:.3g}{unit}, fixed"
        if found["inferred"]:
            good = found["in_good_models"]["mean"]
            text = f"{found['mean']:.2f} ± {found['sd']:.2f}{unit}; {good:.2f}{unit} in good models"
        print(f"{name:<10}{text}")
    if (poses := result.enumeration) and poses.coverage is not None:
        within = f"within {result.clusters[0].threshold:.4g} Å of" if result.clusters else "near"
        print(
            f"Coverage  {poses.coverage:.2%} of the {poses.good:,} good poses, among "
            f"{poses.poses:.2g} enumerated, lie {within} a cluster's centre"
        )


def dock(
    files: list[Path],
    /,
    *,
    crosslinks: Path,
    out: Path,
    enumerate: Flag = False,
    precision: float | None = None,
    threshold: float | None = None,
    step: float | None = None,
    options: Annotated[DockOptions, Parameter(name="*", group="Model", negative="")] = _DEFAULTS,
    seed: int | None = None,
    threads: int | None = None,
    overwrite: Flag = False,
) -> int:
    """Sample the poses of rigid bodies under cross-links, until two independent runs agree.

    Exits with status 3 if they do not.

    Parameters
    ----------
    files
        PDB or mmCIF files, each one rigid body. The first is held. Repeat a file for copies.
    crosslinks
        A table with the columns protein1, residue1, protein2 and residue2, or names like them.
    out
        The folder for the results.
    enumerate
        For two bodies, also try every pose on a grid, and say what share of the good ones the
        sampled clusters cover.
    precision
        Go on until sampling is exhaustive at this RMSD, in Å, or the good models prove broader.
    threshold
        Report clusters and coverage at this RMSD, in Å, and not at the sampling precision.
    step
        The spacing of thresholds, in Å. By default it follows the range of RMSDs.
    seed
        Makes the result repeatable.
    threads
        By default, all the cores that the process may use.
    overwrite
        Replace other results in the folder.
    """
    arguments = dict(locals())
    arguments |= asdict(arguments.pop("options"))
    from ensemblage.cli.progress import live_status

    with live_status() as progress:
        result = ensemblage.dock(**arguments, progress=progress)
    _print(result)
    print(f"\nWrote {out}")
    return 0 if result.exhaustive else NOT_CONVERGED
