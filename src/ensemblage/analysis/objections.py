"""The reasons not to rely on a structure, and the headline that each gives."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

Objection = Literal["not converged", "misfit", "missing bond", "prior"]

LABELS: dict[Objection, str] = {
    "not converged": "NOT CONVERGED",
    "misfit": "DOES NOT FIT THE DATA",
    "missing bond": "A BOND MAY BE MISSING",
    "prior": "NOT DETERMINED BY THE DATA",
}


def headline(objections: Sequence[Objection]) -> str:
    advice = "do not rely on these models or their spread."
    if "prior" in objections:
        advice = "this ensemble is the prior's, so do not rely on it."
    return f"{'; '.join(LABELS[each] for each in objections)}: {advice}"


def verdict_keys(reasons: Mapping[Objection, Sequence[str]], passed: str) -> dict[str, Any]:
    """Return the verdict's keys of summary.json. `passed` is the headline if nothing objects."""
    objections = [each for each in LABELS if reasons.get(each)]
    return {
        "converged": not objections,
        "objections": objections,
        "verdict": headline(objections) if objections else passed,
        "reasons": [reason for each in objections for reason in reasons[each]],
    }


def objections_to(summary: Mapping[str, Any]) -> list[Objection]:
    """Stored results of format 1, and those of `assess` and `dock`, may not list them."""
    return summary.get("objections", [] if summary.get("converged") else ["not converged"])


def warning(summary: Mapping[str, Any]) -> str:
    """Return the headline with which a result's files are marked, or nothing if it is sound."""
    return "" if summary["converged"] else headline(objections_to(summary))


def sampling_converged(summary: Mapping[str, Any]) -> bool:
    """Whether the runs or the annealed models agree, whatever else speaks against the result."""
    return "not converged" not in objections_to(summary)
