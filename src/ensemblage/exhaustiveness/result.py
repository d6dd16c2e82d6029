"""The result that users hold: the findings, in words, as maps and as JSON."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ensemblage.exhaustiveness import messages
from ensemblage.exhaustiveness.clusters import Cluster, localise
from ensemblage.exhaustiveness.density import Densities
from ensemblage.exhaustiveness.findings import SCORE, Findings
from ensemblage.exhaustiveness.homogeneity import INTERVAL_LEVEL, sampling_precision
from ensemblage.exhaustiveness.superpose import Floats


class Assessment(Findings):
    """The four tests on two samples; see `Findings` for the numbers."""

    def __repr__(self) -> str:
        return f"<Assessment: {self.verdict}>"

    @property
    def verdict(self) -> str:
        """The result in a sentence or two."""
        return messages.verdict(self)

    @property
    def reasons(self) -> list[str]:
        """Why the sampling is not exhaustive, in plain words; empty if it is."""
        return messages.reasons(self)

    @property
    def notes(self) -> list[str]:
        """What else a reader of the precision should know."""
        return messages.notes(self)

    def placed(self, cluster: Cluster) -> Floats:
        """Return a cluster's members, relabelled and superposed as they are in its densities."""
        if self.structures is None or cluster.centre_coordinates is None:
            raise ValueError("an assessment of distances alone has no coordinates")
        return self.structures.placed(cluster.members, cluster.centre_coordinates)

    def densities(self, cluster: Cluster) -> Iterator[tuple[str, Densities]]:
        """Compute a cluster's maps one at a time, each with its name."""
        if self.structures is not None:
            masses, rules = self.structures.masses, self.settings.conventions
            localisation = localise(cluster, self.placed(cluster), masses, rules)
            for name, mask in (self.structures.maps or {"all": masses > 0}).items():
                yield name, localisation.densities(np.flatnonzero(mask))

    def summary(self) -> dict[str, Any]:
        """Return everything as strict JSON values, with the numbers of the paper's Figure 3."""
        score, structures = self.quantities.get(SCORE), self.structures
        interval = self.precision_interval
        outcome = {True: "passed", False: "failed", None: "not run"}
        return {
            "exhaustive": self.exhaustive,
            "verdict": self.verdict,
            "reasons": self.reasons,
            "notes": self.notes,
            "tests": {name: outcome[ok] for name, ok in self.tests.items()},
            "preset": self.settings.preset,
            "sizes": list(self.sizes),
            "sampling_precision": self.sampling_precision,
            "target_precision": self.settings.precision,
            "precision_interval": interval and [x if x < math.inf else None for x in interval],
            "precision_interval_level": INTERVAL_LEVEL,
            "precision_by_rule": {
                "paper": sampling_precision(self.thresholds),
                "sampcon": sampling_precision(self.thresholds, lenient=True),
            },
            "coarser_failures": self.coarser_failures,
            "component_precisions": self.component_precisions,
            "model_precision": self.model_precision,
            "largest_bead_diameter": self.largest_bead_diameter,
            "single_cluster": self.single_cluster,
            "spread": self.spread._asdict(),
            "distance_range": [self.scan.least, self.scan.greatest],
            "superposed": structures and structures.superposed,
            "alignment": structures and structures.alignment,
            "frame": structures and structures.frame,
            "compared": structures and structures.compared,
            "matched_copies": structures and [len(group) for group in structures.matched_copies],
            "ks": score and {"d": score.d, "p": score.p},
            "quantities": {name: tests.summary() for name, tests in self.quantities.items()},
            "thresholds": [row._asdict() for row in self.thresholds],
            "imbalances": [each.summary() for each in self.imbalances],
            "cluster_threshold": self.settings.threshold or self.sampling_precision,
            "clusters": [cluster.summary() for cluster in self.clusters],
        }
