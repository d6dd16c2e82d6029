"""The text files of imp-sampcon, in its layout, for scripts that read them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ensemblage.exhaustiveness.findings import SCORE
from ensemblage.exhaustiveness.result import Assessment

_HISTOGRAM_BINS = 100


def _lines(rows: Iterable[Iterable[object]]) -> str:
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def _precision_text(found: Assessment, name: str) -> str:
    """Scripts take the numbers from the third line."""
    if found.sampling_precision is None:
        first, numbers = f"No threshold passes for {name}.", (np.nan,) * 4
    else:
        numbers = found.scan.at(found.sampling_precision).row[:4]
        first = f"The sampling precision of {name} is {numbers[0]:.3f}  A."
    values = "\t".join(f"{number:.3f}" for number in numbers)
    return f"{first}\nPrecision, p, Cramer's V and per cent of models clustered:\n{values}\n\n"


def text_files(found: Assessment, name: str, sources: Sequence[Path] = ()) -> dict[str, str]:
    """Return each file's name and content. `sources` has each model's file, if it has its own."""
    clusters = list(enumerate(found.clusters))
    tables = {
        "ChiSquare_Grid_Stats": _lines(row[:4] for row in found.thresholds),
        "Sampling_Precision_Stats": _precision_text(found, name),
        "Cluster_Population": _lines((i, *map(float, each.sizes)) for i, each in clusters),
        "Cluster_Precision": "".join(
            f"Cluster precision (average distance to cluster centroid) of cluster  {index}  "
            f"is {each.precision:.3f} A\n"
            for index, each in clusters
        ),
    }
    if score := found.quantities.get(SCORE):
        curve = zip(score.subset_sizes, score.best_mean, score.best_sd, strict=True)
        tables |= {"KS_Test": _lines([(score.d, score.p)]), "Top_Score_Conv": _lines(curve)}
        for sample, values in zip("AB", score.values, strict=True):
            counts, edges = np.histogram(values, _HISTOGRAM_BINS)
            tables[f"Score_Hist_{sample}"] = _lines(zip(edges[:-1], counts, strict=True))
    files = {f"{name}.{table}.txt": text for table, text in tables.items()}
    if sources:
        identities = [(source, model) for model, source in enumerate(sources)]
        files["Identities_A.txt"] = _lines(identities[: found.sizes[0]])
        files["Identities_B.txt"] = _lines(identities[found.sizes[0] :])
    for index, cluster in clusters:
        members = np.append(cluster.centre, cluster.members[cluster.members != cluster.centre])
        in_a = members < found.sizes[0]
        parts = {"all": members, "sample_A": members[in_a], "sample_B": members[~in_a]}
        for part, models in parts.items():
            files[f"cluster.{index}.{part}.txt"] = _lines(zip(models))
    return files
