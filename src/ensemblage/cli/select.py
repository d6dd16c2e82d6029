"""`ensemblage select`."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import ensemblage

Repeated = Annotated[tuple[str, ...], Parameter(negative="")]
Flag = Annotated[bool, Parameter(negative="")]


def _print_fields(summary: Mapping[str, Any]) -> None:
    rows = summary["fields"]
    for row in rows:
        if row["percentiles"] is None:
            print(row["name"])
    described = [row for row in rows if row["percentiles"]]
    width = max((len(row["name"]) for row in described), default=0)
    usable = sum(run["usable"] for run in summary["runs"])
    heads = "".join(f"{head:>11}" for head in ("least", "25%", "median", "75%", "most"))
    print(f"\n{f'In {usable:,} equilibrated frames':{width}}{heads}")
    for row in described:
        print(f"{row['name']:{width}}" + "".join(f" {x:10.5g}" for x in row["percentiles"]))
    for label, count in summary["crosslink_sets"].items():
        print(f"Cross-links {f'labelled {label}' if label else 'without a label'}: {count}")


def _print_runs(summary: Mapping[str, Any]) -> None:
    keys = ("replicas", "frames", "dropped", "usable", "good", "models", "sample")
    runs = summary["runs"]
    width = max(3, *(len(run["name"]) for run in runs))
    print(f"{'Run':{width}}" + "".join(f"{key:>10}" for key in keys))
    for run in runs:
        print(f"{run['name']:{width}}" + "".join(f"{run[key]:>10}" for key in keys))
    print()
    for each in summary["criteria"]:
        print(f"{each['text']}: met by {each['frames']:,} usable frames")
    print(f"Models: {summary['sizes'][0]} + {summary['sizes'][1]}")


def select(
    *runs: Path,
    out: Path | None = None,
    fields: Flag = False,
    maximum: Annotated[Repeated, Parameter(name="--max")] = (),
    minimum: Annotated[Repeated, Parameter(name="--min")] = (),
    max_distance: Repeated = (),
    satisfied: Repeated = (),
    burn_in: str = "auto",
    most: int | None = None,
    score: str | None = None,
    columns: Annotated[Repeated, Parameter(name="--column")] = (),
    resolution: float = 1.0,
    memory: float | None = None,
    seed: int | None = None,
    threads: int | None = None,
    overwrite: Flag = False,
) -> int:
    """Select the good-scoring models of IMP/PMI runs, as two samples for assess.

    A model is good if it meets all the criteria. The first half of the runs make sample A.

    Parameters
    ----------
    runs
        Run folders, or a folder that holds them. Statistics are read from stat files or RMF3.
    out
        The folder for A.npz, B.npz, models.csv and summary.json. Without it, the result is only
        printed.
    fields
        List the fields of the statistics, with their ranges, and select nothing.
    maximum
        FIELD=VALUE, such as Total_Score=120, or a percentile, as in Total_Score=25%. A * in FIELD
        stands for any text. May be repeated.
    minimum
        A lower limit, written like --max.
    max_distance
        The distance, in Å, up to which a cross-link is satisfied; or LABEL=DISTANCE for each set.
    satisfied
        The share of cross-links that must be satisfied, such as 0.9; or LABEL=SHARE. By default,
        all.
    burn_in
        The frames to drop from the start of each run: a number, a share such as 20%, or auto,
        which finds where the score settles.
    most
        Keep at most so many models in each sample, evenly spaced.
    score
        The field that is the total score. By default, Total_Score.
    columns
        A further field to keep with the models. May be repeated.
    resolution
        The residues per bead to choose in multi-scale trajectories.
    memory
        The most memory to use, in GB. By default, what is free.
    seed
        Only recorded, as the selection draws nothing at random.
    threads
        By default, all the cores that the process may use.
    overwrite
        Replace other results in the folder.
    """
    summary = ensemblage.select(**locals()).summary()
    (_print_fields if fields else _print_runs)(summary)
    for note in summary["notes"]:
        print(f"Note: {note}")
    if out and not fields:
        print(f"Wrote {out}. Next: ensemblage assess {shlex.quote(str(out))} --out assessed")
    else:
        print("No files were written" + ("." if fields else "; name a folder with --out."))
    return 0
