"""The report of `assess`, and the section on the four tests wherever they are run."""

from ensemblage.report.blocks import (
    Block,
    Cell,
    Figures,
    Items,
    Page,
    Prose,
    fixed,
    outcome,
    share,
    table,
)
from ensemblage.report.labels import number
from ensemblage.report.scenes import cluster_viewer
from ensemblage.report.source import ReportSource, Summary

_TESTS = {
    "best_score": "1. The best score has stopped improving (this only advises)",
    "score_distributions": "2. The samples have similar scores",
    "cluster_populations": "3. They fill the clusters in proportion, at some threshold",
    "densities": "4. Their localisation densities agree",
    "balance": "No cluster is one sample's alone",
    "other_quantities": "The further quantities are distributed alike",
    "target_precision": "The precision asked for is reached",
}
_OPTIONAL = ("other_quantities", "target_precision")
_PASSED = {"passed": True, "failed": False, "not run": None}
_PANELS = ("best_score", "scores", "thresholds", "populations", "densities", "quantities")


def length(tests: Summary, value: float | None) -> str:
    """Write a distance. Those of a user's own matrix have no unit."""
    if value is None:
        return "none"
    return f"{value:.{3 + (value >= 10)}g}" + " Å" * (tests["alignment"] is not None)


def tests_section(tests: Summary | None, samples: str = "") -> list[Block]:
    """Describe the tests. With `samples`, which says what they are, also give their verdict."""
    if not tests:
        return [Prose("The four tests were not run: there are too few models or residues.")]
    rows = (
        [words, outcome(_PASSED[tests["tests"][name]])]
        for name, words in _TESTS.items()
        if name not in _OPTIONAL or tests["tests"][name] != "not run"
    )
    clusters = (
        [
            index,
            *each["sizes"],
            share(sum(each["sizes"]) / sum(tests["sizes"])),
            Cell(length(tests, each["precision"]), each["precision"]),
            fixed(each["density_correlation"], 3),
        ]
        for index, each in enumerate(tests["clusters"])
    )
    components = (
        [name, "fixed" if value == 0 else Cell(length(tests, value), value)]
        for name, value in tests["component_precisions"].items()
    )
    head = ("Cluster", "From A", "From B", "Share", "Precision", "Map correlation")
    note = "A cluster's precision is the spread of its models."
    # It was the command that asked, not the reader.
    notes = [each.replace(", as asked.", ".") for each in tests["notes"]]
    return [
        Prose(f"{samples} {tests['verdict']}") if samples else None,
        table("", ("Test", "Outcome"), rows, sortable=False),
        Figures(_PANELS),
        table(f"Clusters at {length(tests, tests['cluster_threshold'])}", head, clusters, note),
        table("By component", ("Component", "Sampling precision"), components),
        Items("Notes on the tests", notes) if samples else None,
    ]


def assess(source: ReportSource) -> Page:
    tests = source.summary
    page = Page("good" if tests["exhaustive"] else "bad", tests["verdict"])
    at = tests["cluster_threshold"]
    page.facts = {
        "Sampling precision": length(tests, tests["sampling_precision"]),
        "Model precision": length(tests, tests["model_precision"]),
        "Clusters" + (f" at {length(tests, at)}" if at else ""): number(len(tests["clusters"])),
        "Models in A + B": "{:,} + {:,}".format(*tests["sizes"]),
    }
    for name, key in (("Precisions are of", "compared"), ("In the frame of", "frame")):
        if tests.get(key):
            page.facts[name] = tests[key]
    page.concerns = tests["reasons"] + tests["notes"]
    if tests["exhaustive"]:
        page.advice = [
            "Report the sampling precision, and interpret no feature of the models that is finer. "
            "Their uncertainty is the model precision, which more sampling does not reduce.",
            "Report every cluster with its population and precision, not the largest alone.",
        ]
        if tests["tests"]["score_distributions"] == "not run":
            page.advice.insert(
                0, "Give `--scores`, without which two of the four tests are not run."
            )
        if tests["alignment"] is not None:
            page.advice.append("To deposit the clusters, run `ensemblage export` on this folder.")
    elif [name for name, found in tests["tests"].items() if found == "failed"] == [
        "target_precision"
    ]:
        page.advice = ["Sample further, or report the precision that was reached."]
    else:
        page.advice = [
            "Sample further, with more or longer independent runs, and assess them again.",
            "Until then, rely neither on the clusters' populations nor on the precision.",
        ]
    page.sections = {"Models": [cluster_viewer(source)], "Exhaustiveness": tests_section(tests)}
    return page
