"""The findings in plain words."""

import math

from ensemblage.exhaustiveness.clusters import LEAST_CORRELATION
from ensemblage.exhaustiveness.findings import GYRATION, SCORE, Findings
from ensemblage.exhaustiveness.homogeneity import INTERVAL_LEVEL
from ensemblage.exhaustiveness.imbalance import Imbalance

_FEW_MODELS = 100  # per sample; fewer can easily miss a mode of 5%, and make noisy maps
_MOST_NAMED = 5  # groups in one sentence


def length(found: Findings, value: float) -> str:
    """Write a distance, in Å if it is between structures."""
    digits = f"{value:.4g}" if value >= 10 else f"{value:.3g}"
    return f"{digits} Å" if found.structures else digits


def verdict(found: Findings) -> str:
    """State the result."""
    if found.sampling_precision is None:
        return "Sampling is not exhaustive: no threshold passes the test of cluster populations."
    precision = length(found, found.sampling_precision)
    details = []
    if found.precision_interval:
        low, high = (length(found, x) if x < math.inf else "none" for x in found.precision_interval)
        details.append(f"{INTERVAL_LEVEL:.0%} interval {low} to {high}")
    if found.largest_bead_diameter:
        details.append(f"largest bead {length(found, found.largest_bead_diameter)} across")
    precision += f" ({'; '.join(details)})" if details else ""
    if found.exhaustive:
        return (
            f"The two samples agree at a precision of {precision}. That is necessary for "
            "exhaustive sampling, not sufficient: both may have missed the same region."
        )
    if found.failed == ["target_precision"]:
        return f"Sampling is not exhaustive at the precision asked for, only at {precision}."
    return f"Sampling is not exhaustive, although cluster populations agree at {precision}."


def _imbalance(found: Findings, imbalance: Imbalance) -> str:
    at = f"At {length(found, imbalance.threshold)}"
    if imbalance.kind == "unequal modes":
        a, b = (
            ":".join(f"{100 * pair[side] / size:.0f}" for pair in imbalance.sizes[:_MOST_NAMED])
            for side, size in enumerate(found.sizes)
        )
        return (
            f"{at} there are {len(imbalance.sizes)} separate modes, filled {a}% by sample A and "
            f"{b}% by sample B (p = {imbalance.p:.1g}); a coarser threshold only hides that."
        )
    ((a_count, b_count),) = imbalance.sizes
    counts = f"{a_count} of sample A's models and {b_count} of sample B's (p = {imbalance.p:.1g})"
    if imbalance.kind == "one-sided remainder":
        return f"{at}, the models outside the shared clusters are mostly one sample's: {counts}."
    weight = "one sample has all but missed it" if imbalance.decisive else "it may be chance"
    return f"{at}, the cluster around model {imbalance.centres[0]} has {counts}; {weight}."


def _differs(found: Findings, name: str) -> str:
    tests = found.quantities[name]
    return (
        f"The {name} is distributed differently in the two samples "
        f"(Kolmogorov–Smirnov D = {tests.d:.2f}, p = {tests.p:.1g})."
    )


def reasons(found: Findings) -> list[str]:
    """Explain each failed condition."""
    lines = [
        _differs(found, name)
        for name, tests in found.quantities.items()
        if not tests.similar and name != GYRATION
    ]
    least = found.settings.conventions.least_members
    if min(found.sizes) < least:
        lines.append(f"A cluster needs {least} models of each sample, and one has fewer in all.")
    elif found.sampling_precision is None:
        lines.append("At no threshold do the samples fill the clusters in proportion.")
    lines += [_imbalance(found, each) for each in found.imbalances if each.decisive]
    lines += [
        f"In the cluster around model {cluster.centre}, the densities of the two samples "
        f"correlate at only {cluster.density_correlation:.3f}; "
        f"{cluster.needed_correlation:.2f} is needed."
        for cluster in found.dissimilar_clusters
    ]
    if "target_precision" in found.failed and found.settings.precision:
        row = found.scan.at(found.settings.precision).row
        lines.append(
            f"At the target of {length(found, row.threshold)}, shared clusters hold "
            f"{row.population:.0f}% of the models (p = {row.p:.2g}, V = {row.cramers_v:.2f})."
        )
    return lines


def on_noisy_maps(found: Findings) -> list[str]:
    """Say if the largest cluster passed test 4 only because it has too few models to fail."""
    return [
        f"The largest cluster's densities correlate at only {correlation:.3f}, but random halves "
        f"of its {len(cluster.members)} models can differ as much. Test 4 needs more models to "
        f"show a correlation of {LEAST_CORRELATION}."
        for cluster in found.tested_clusters[:1]
        if (correlation := cluster.density_correlation) is not None
        and correlation < LEAST_CORRELATION
        and not cluster.falls_short(correlation)
    ]


def _on_fixed_parts(found: Findings) -> list[str]:
    precisions, structures = found.component_precisions, found.structures
    fixed = [name for name, value in precisions.items() if value == 0]
    if structures is None or len(fixed) == len(precisions):
        return []
    if structures.held is None:
        dilution = (
            f"The RMSD includes what never moves ({', '.join(fixed[:_MOST_NAMED])}), so its "
            "precisions are finer than those of the sampled parts. See those by component, or "
            "--select the parts."
        )
        return [dilution] if fixed else []
    sampled = [structures.components[name] for name in precisions if name not in fixed]
    if any(structures.held[mask].any() for mask in sampled):
        return ["A component's own precision is that of its beads that move, however few."]
    return []


def notes(found: Findings) -> list[str]:
    """List what qualifies the result without deciding it."""
    lines = [found.structures.alignment] if found.structures else []
    if found.structures and (copies := found.structures.matched_copies):
        counts = ", ".join(str(len(group)) for group in copies)
        lines.append(f"Identical copies were matched, in groups of {counts}.")
    lines += _on_fixed_parts(found)
    if SCORE not in found.quantities:
        lines.append("Tests 1 and 2 were not run, because there are no scores.")
    elif not found.quantities[SCORE].converged:
        lines.append("The best score is still improving as models are added.")
    if not found.structures:
        lines.append("Test 4 was not run, because densities need coordinates.")
    lines += on_noisy_maps(found)
    if GYRATION in found.quantities and not found.quantities[GYRATION].similar:
        lines.append(_differs(found, GYRATION))
    if found.single_cluster:
        share = len(found.tested_clusters[0].members) / sum(found.sizes)
        a, b, between = (length(found, value) for value in found.spread)
        lines.append(
            f"Test 3 passed with a single cluster holding {share:.0%} of the models, as any two "
            f"samples do at some threshold. Two models are typically {a} apart within A, {b} "
            f"within B and {between} across."
        )
    if failures := found.coarser_failures:
        listed = ", ".join(length(found, value) for value in failures[:_MOST_NAMED])
        more = f" and {len(failures) - _MOST_NAMED} more" if len(failures) > _MOST_NAMED else ""
        lines.append(f"Test 3 fails again at coarser thresholds: {listed}{more}.")
    lines += [_imbalance(found, each) for each in found.imbalances if not each.decisive][
        :_MOST_NAMED
    ]
    weak = {
        name
        for cluster in found.tested_clusters
        for name, correlation in cluster.map_correlations.items()
        if cluster.falls_short(correlation)
    }
    if weak and "densities" not in found.failed:
        lines.append(f"Taken alone, these densities differ: {', '.join(sorted(weak))}.")
    threshold = found.settings.threshold
    if threshold and threshold < (found.sampling_precision or math.inf):
        lines.append(
            f"The clusters at {length(found, threshold)} are finer than the sampling precision, "
            "so their populations are not reliable."
        )
    if min(found.sizes) < _FEW_MODELS:
        lines.append(f"The tests are weak with so few models: {min(found.sizes)} in a sample.")
    return lines
