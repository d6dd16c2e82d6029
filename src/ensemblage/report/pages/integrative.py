"""The reports of `dock` and `select`."""

from ensemblage.report.blocks import Block, Figures, Page, Prose, outcome, share, table
from ensemblage.report.labels import number
from ensemblage.report.pages.samples import assess, length
from ensemblage.report.source import ReportSource, Summary

_PARAMETERS = {
    "sigma": "σ, the uncertainty of a position (Å)",
    "psi": "ψ, the share of false links",
}


def dock(source: ReportSource) -> Page:
    summary, page = source.summary, assess(source)
    if summary.get("coverage") is not None:
        name = f"Enumerated poses covered at {length(summary, summary['cluster_threshold'])}"
        page.facts[name] = f"{summary['coverage']:.1%}"
    if not summary["exhaustive"]:
        page.advice[0] = "Dock again with more `--models`, or a larger `--max-time`."
    bodies = (
        [row["file"], ", ".join(row["chains"]), "held" if row["held"] else "moves"]
        for row in summary["bodies"]
    )
    page.sections |= {
        "Cross-links": _links(summary),
        "Enumeration": _enumeration(summary) if "enumeration" in summary else [],
        "Bodies": [table("", ("File", "Chains", "Role"), bodies, sortable=False)],
    }
    return page


def _links(summary: Summary) -> list[Block]:
    links = (
        [
            index,
            row["label"],
            row["line"],
            share(row["satisfied"]),
            *(share(each) for each in row["satisfied_by_cluster"][:1] or [None]),
            row["distance"]["mean"],
            *row["distance"]["interval"],
            "" if row["counts"] else "not in the criterion",
        ]
        for index, row in enumerate(summary["crosslinks"], 1)
    )
    parameters = (
        [
            _PARAMETERS.get(name, name),
            "inferred" if row["inferred"] else "fixed",
            row["mean"],
            *(row["interval"] if row["inferred"] else (None, None)),
            row["in_good_models"]["mean"] if row["inferred"] else None,
        ]
        for name, row in summary["parameters"].items()
    )
    head = ("No.", "Link", "Line", "Satisfied", "In cluster 0", "Mean (Å)", "2.5%", "97.5%", "Note")
    criterion = "A good model satisfies at least {needed} of the {links} links".format(
        **summary["criterion"]
    )
    return [
        Prose(f"{criterion}, each below {summary['max_distance']:g} Å."),
        Figures(["crosslinks"]),
        table("In the good models", head, links, "crosslinks.csv also has the other clusters."),
        table(
            "Nuisance parameters",
            ("Parameter", "How", "Mean", "2.5%", "97.5%", "In good models"),
            parameters,
        ),
    ]


def _enumeration(summary: Summary) -> list[Block]:
    found = summary["enumeration"]
    words = "Of {poses:,} poses on the grid, {good:,} are good.".format(**found)
    for covered, limit, name in (
        (summary["coverage"], summary["cluster_threshold"], "threshold asked for"),
        (found["coverage_at_precision"], summary["sampling_precision"], "sampling precision"),
    )[summary["cluster_threshold"] == summary["sampling_precision"] :]:
        if covered is not None:
            words += f" The clusters at the {name}, {limit:.3g} Å, cover {covered:.1%} of them."
    return [Prose(words), Figures(["enumeration"])]


def select(source: ReportSource) -> Page:
    summary = source.summary
    runs, (a, b) = summary["runs"], summary["sizes"]
    verdict = (
        f"Selected {a:,} + {b:,} models from {len(runs):,} runs. Whether the sampling was "
        "exhaustive has not been tested yet."
    )
    page = Page("neutral", verdict, concerns=summary["notes"])
    page.facts = {
        name: number(sum(run[key] for run in runs))
        for name, key in (("Frames", "frames"), ("Usable", "usable"), ("Good", "good"))
    }
    page.advice = ["Run `ensemblage assess` on this folder."]
    keys = ("sample", "replicas", "frames", "dropped", "usable", "good", "models")
    rows = (
        [
            index,
            run["name"],
            *(run[key] for key in keys),
            outcome(run["steady"], ("steady", "drifts")),
        ]
        for index, run in enumerate(runs, 1)
    )
    criteria = ([row["text"], row["frames"], row["best"]] for row in summary["criteria"])
    page.sections = {
        "Runs": [
            Figures(["frames"]),
            table(
                "What became of the frames",
                ("No.", "Run", *map(str.capitalize, keys), "Score"),
                rows,
            ),
        ],
        "Criteria": [
            table("", ("Criterion", "Usable frames that meet it", "Best value"), criteria)
        ],
    }
    return page
