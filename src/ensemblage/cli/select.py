"""`ensemblage select`."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import ensemblage
from ensemblage.arguments.integrative import SelectArguments
from ensemblage.cli.options import options_of

Repeated = tuple[str, ...]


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


@options_of(SelectArguments)
def select(
    runs: list[Path],
    /,
    *,
    maximum: Annotated[Repeated, Parameter(name="--max")] = (),
    minimum: Annotated[Repeated, Parameter(name="--min")] = (),
    max_distance: Repeated = (),
    satisfied: Repeated = (),
    columns: Annotated[Repeated, Parameter(name="--column")] = (),
    **options: Any,
) -> int:
    options |= {"maximum": maximum, "minimum": minimum, "columns": columns}
    options |= {"max_distance": max_distance, "satisfied": satisfied}
    summary = ensemblage.select(runs, **options).summary()
    out, fields = options.get("out"), options.get("fields")
    (_print_fields if fields else _print_runs)(summary)
    for note in summary["notes"]:
        print(f"Note: {note}")
    if out and not fields:
        print(f"Wrote {out}. Next: ensemblage assess {shlex.quote(str(out))} --out assessed")
    else:
        print("No files were written" + ("." if fields else "; name a folder with --out."))
    return 0
