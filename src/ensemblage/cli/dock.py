"""`ensemblage dock`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import ensemblage
from ensemblage.arguments.integrative import DockArguments
from ensemblage.cli.assess import print_assessment
from ensemblage.cli.main import NOT_CONVERGED
from ensemblage.cli.options import options_of

if TYPE_CHECKING:
    from ensemblage.docking.result import DockResult

_MOST_LINKS = 12  # that are printed, the least satisfied first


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


@options_of(DockArguments)
def dock(files: list[Path], /, *, crosslinks: Path, out: Path, **options: Any) -> int:
    from ensemblage.cli.progress import live_status

    with live_status() as progress:
        result = ensemblage.dock(
            files, crosslinks=crosslinks, out=out, progress=progress, **options
        )
    _print(result)
    print(f"\nWrote {out}")
    return 0 if result.exhaustive else NOT_CONVERGED
