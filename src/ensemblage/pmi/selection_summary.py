"""What `select` tells its user: the fields on offer, and what became of the frames."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ensemblage.exceptions import InputError
from ensemblage.pmi.criteria import Criterion, Values, link_groups, link_of
from ensemblage.pmi.runs import kind_of

PERCENTILES = (0, 25, 50, 75, 100)
_FEW_MODELS = 100  # in a sample; a cluster counts only with 10 from each
_LOPSIDED = 4  # ratio of the samples' sizes
_MOST_NAMED = 6


def is_summarised(field: str) -> bool:
    """Tell the fields to describe from those that come one for each link or mover."""
    return not ("|" in field or link_of(field) or "_Acceptance_" in field or "rmf_" in field)


def describe_fields(fields: Sequence[str], values: Mapping[str, Values]) -> dict[str, Any]:
    """List the fields, with the percentiles of those that were read, and the sets of links."""
    rows = []
    for name in sorted(fields):
        finite = values[name][np.isfinite(values[name])] if name in values else np.empty(0)
        spread = np.percentile(finite, PERCENTILES).tolist() if len(finite) else None
        rows.append({"name": name, "percentiles": spread})
    labelled = defaultdict(list)
    for name in fields:
        if link := link_of(name):
            labelled[link.label].append(name)
    sets = {label: len(link_groups(names)) for label, names in labelled.items()}
    return {"fields": rows, "crosslink_sets": sets}


def describe_criterion(criterion: Criterion, values: Values) -> dict[str, Any]:
    """Say how many of the equilibrated frames meet a criterion, and how near the best one is."""
    finite = values[np.isfinite(values)]
    best = (finite.min() if criterion.is_upper else finite.max()) if len(finite) else np.nan
    return {
        "text": str(criterion),
        "field": criterion.measure.name,
        "max" if criterion.is_upper else "min": round(criterion.limit, 8),
        "frames": int(criterion.holds(values).sum()),
        "best": float(best),
    }


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return ", ".join(names[:_MOST_NAMED]) + more


def require_two_runs(runs: Sequence[Mapping], criteria: Sequence[Mapping], usable: int) -> None:
    """Refuse a selection that cannot be split by run, and say what each criterion lets through."""
    filled = [run["name"] for run in runs if run["good"]]
    if len(filled) > 1:
        return
    if not usable:
        raise InputError("no frame with coordinates and a score is left after the --burn-in")
    lines = [
        f"\n  {each['text']}: met by {each['frames']:,}; the best is {each['best']:g}"
        for each in criteria
    ]
    problem = f"only {filled[0]} has good models" if filled else "no model is good"
    need = ", and the two samples must come from different runs" if filled else ""
    raise InputError(
        f"{problem}{need}; sample more, or loosen the criteria. "
        f"Of {usable:,} equilibrated frames:{''.join(lines)}"
    )


def cautions(runs: Sequence[Mapping], sizes: Sequence[int], has_criteria: bool) -> list[str]:
    """Point out what may mislead the tests that follow."""
    notes = []
    if not has_criteria:
        notes.append("No criterion was given, so every equilibrated frame counts as good.")
    if len(kinds := {kind_of(run["name"]): run["name"] for run in runs}) > 1:
        notes.append(
            f"{_listed(list(kinds.values()))} were taken as independent runs; if one continues "
            "another, name only the later one."
        )
    if drifting := [run["name"] for run in runs if not run["steady"]]:
        notes.append(
            f"The score still drifts in the second half of {_listed(drifting)}, "
            "which may be too short."
        )
    if empty := [run["name"] for run in runs if not run["good"]]:
        notes.append(
            f"No model of {_listed(empty)} is good. The tests of assess cannot see such a run, "
            "though it is a sign that the runs disagree."
        )
    if min(sizes) < _FEW_MODELS:
        notes.append(f"A sample has only {min(sizes)} models, which is few for the tests.")
    elif max(sizes) > _LOPSIDED * min(sizes):
        notes.append("One sample is much the larger, so the runs may differ in length or in score.")
    return notes
