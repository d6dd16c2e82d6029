"""What a result says of its own making: protocol, cross-links, and what a depositor must add."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from ensemblage.formats.ihmcif.records import (
    CrossLinks,
    IhmChain,
    IhmEntry,
    IhmResidue,
    IhmSite,
    Program,
    Step,
)

Summary = Mapping[str, Any]

TO_ADD = (
    "Add the authors, citations, sequence database references, starting models, and any data "
    "sets and restraints that the entry does not list."
)


def docked_residues(summary: Summary) -> dict[tuple[str, int], list[IhmResidue]]:
    """Return the residues of a docking's bodies, by component and copy."""
    columns = ("residue_numbers", "insertion_codes", "residue_names")
    return {
        (each["component"], each["copy"]): list(map(IhmResidue, *(each[key] for key in columns)))
        for body in summary.get("bodies", ())
        for each in body["molecules"]
    }


def cluster_details(summary: Summary, index: int) -> str:
    """Say how a cluster's figures are defined."""
    cluster = summary["clusters"][index]
    from_centre = summary["preset"] == "sampcon"
    measure = "mean RMSD to the centre" if from_centre else "RMSF about the mean"
    for words, key in (("over", "compared"), ("in the frame of", "frame")):
        measure += f", {words} {summary[key]}" if summary.get(key) else ""
    return (
        f"The precision is the {measure}. The centre is the model with the most neighbours. "
        f"The densities of the two samples correlate at {cluster['density_correlation']:.3f}."
    )


def _docking_filter(summary: Summary) -> str:
    rule, distance = summary["criterion"], summary["max_distance"]
    text = f"At least {rule['needed']} of {rule['links']} cross-links within {distance:g} Å"
    return text + ("." if rule["max_score"] is None else f"; score ≤ {rule['max_score']:g}.")


def protocol(
    summary: Summary, history: Summary
) -> tuple[str | None, Step | None, Step | None, Step]:
    """Return the method, and the steps of sampling, filtering and clustering."""
    ours, assessed = Program("ensemblage", summary["version"]), sum(summary["sizes"])
    method, sampling, filtering = history.get("method"), None, None
    selection = history.get("selection")
    if summary["command"] == "dock":
        method = "Replica exchange Monte Carlo"
        sampling = Step(ours, "Rigid-body docking, in independent runs.", 0, None)
        filtering = Step(ours, _docking_filter(summary), None, assessed)
    elif "program" in history:
        details = f"{selection['runs']} independent runs." if selection else None
        sampling = Step(
            Program(**history["program"]), details, 0, selection and selection["frames"]
        )
    if selection:
        by = Program("ensemblage", selection["version"])
        filtering = Step(by, selection["details"], selection["frames"], selection["models"])
    details = f"Threshold of {summary['cluster_threshold']:.3g} Å. {summary['alignment']}"
    if (part := summary["settings"].get("select")) and not summary.get("compared"):
        details += f" The RMSD covers {part}."
    if selection and selection["models"] != assessed:
        details += f" {assessed} of the {selection['models']} selected models were used."
    clustered = sum(sum(cluster["sizes"]) for cluster in summary["clusters"])
    return method, sampling, filtering, Step(ours, details, assessed, clustered)


class _Sites:
    """Finds residues by the names that cross-links give them."""

    def __init__(self, chains: Sequence[IhmChain]) -> None:
        self._places = [
            {f"{r.number}{r.insertion}": place for place, r in enumerate(chain.residues, 1)}
            for chain in chains
        ]
        self._all = chains
        self._chains = defaultdict(list)
        for index, chain in enumerate(chains):
            self._chains[chain.component].append(index)
        for name, copies in list(self._chains.items()):
            for copy, index in enumerate(copies):
                label = chains[index].label
                self._chains.setdefault(f"{name}.{copy}" if label == name else label, [index])

    def if_shared(self, site: IhmSite) -> str:
        """Name a site whose number, without an insertion code, does not tell its residue."""
        chain = self._all[site.chain]
        number = chain.residues[site.place - 1].number
        near = chain.residues[max(0, site.place - 2) : site.place + 1]
        return f"{chain.label}:{number}" * (sum(each.number == number for each in near) > 1)

    def find(self, protein: str, residue: int | str) -> list[IhmSite]:
        """Find a residue, such as 184 or "184A". As in PMI, a name alone is the first copy."""
        key, chains = str(residue), self._chains.get(protein, [])[:1]
        return [IhmSite(i, self._places[i][key]) for i in chains if key in self._places[i]]


def _likelihood(summary: Summary) -> str:
    settings = summary["settings"]
    inferred = [
        f"{name} was inferred as {each['mean']:.3g} (s.d. {each['sd']:.2g}) over the posterior, "
        f"and {each['in_good_models']['mean']:.3g} in good models"
        for name, each in summary["parameters"].items()
        if each["inferred"]
    ]
    scored = (
        f"scored with a length of {settings['length']:g} Å and a slope of {settings['slope']:g}"
    )
    return ", " + "; ".join([scored, *inferred]) + ". The threshold is that of good models."


def crosslinks(
    summary: Summary, history: Summary, chains: Sequence[IhmChain]
) -> tuple[list[CrossLinks], list[str]]:
    """Return the sets of cross-links that the result knows in full, and notes on them."""
    sites, sets, notes = _Sites(chains), [], []
    for data in history.get("crosslinks", ()):
        links = [
            [
                pair
                for one, a, other, b in alternatives
                for pair in product(sites.find(one, a), sites.find(other, b))
            ]
            for alternatives in data.get("links", ())
        ]
        details = f"Cross-links of {data['file'] or 'the modelling'}"
        if lost := links.count([]):
            notes.append(f"{details}: {lost} join residues that are in no chain, and are left out.")
        given = (pair for alternatives in data.get("links", ()) for pair in alternatives)
        bare = (end for pair in given for end in (pair[:2], pair[2:]) if isinstance(end[1], int))
        ends = {site for end in bare for site in sites.find(*end)}
        if unsure := sorted(filter(None, map(sites.if_shared, ends))):
            notes.append(
                f"{details}: check {', '.join(unsure)}, whose number other residues share."
            )
        fixed = {key: summary["settings"].get(key) for key in ("sigma", "psi")}
        if links := list(filter(None, links)):
            details += _likelihood(summary) if "parameters" in summary else ""
            sets.append(CrossLinks(links, data["length"], data["linker"] or {}, details, **fixed))
    return sets, notes


def notes(summary: Summary, entry: IhmEntry) -> list[str]:
    """Say what the entry lacks, and what should give its depositor pause."""
    found = []
    if not summary["exhaustive"]:
        found.append("The sampling did not pass the tests, and the entry says so.")
    moving_only = "bodies" in summary or summary.get("compared")
    if 0 in summary["component_precisions"].values() and not moving_only:
        found.append("The precisions count parts that never move; assess --select leaves them out.")
    remarks = defaultdict(list)
    for chain in entry.chains:
        remarks[chain.remark].append(chain.component)
    for remark, components in remarks.items():
        if remark:
            advice = "" if "taken as" in remark else " Give whole sequences with --sequence FASTA."
            found.append(f"{', '.join(dict.fromkeys(components))}: {remark}{advice}")
    inserted = any(residue.insertion for chain in entry.chains for residue in chain.residues)
    if inserted and "bodies" not in summary:
        found.append("Residues that share a number got insertion codes in their order; check them.")
    if any("@" in chain.component for chain in entry.chains):
        found.append("Molecules of several states are written as the chains of one state.")
    if (entry.beads.atom_name != "").any() and summary["settings"].get("atoms") != "heavy":
        found.append("The models have only the atoms that were compared; see assess --atoms heavy.")
    lacking = {
        "a title (give --title)": not entry.title,
        "the radii of the beads": not (
            entry.beads.radii.any() or (entry.beads.atom_name != "").all()
        ),
        "the method of sampling": not entry.method,
        "the restraints": not entry.crosslinks,
        "the cross-linker, whose type is given as Other (see dock --linker)": any(
            not data.linker for data in entry.crosslinks
        ),
    }
    if missing := [what for what, lacks in lacking.items() if lacks]:
        found.append(f"Not known, and so not in the entry: {'; '.join(missing)}.")
    return found
