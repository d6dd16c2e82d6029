"""What `anneal`, `cross-validate` and `kalman` do before and after they calculate."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ensemblage.analysis.deposited_restraints import fit_deposited
from ensemblage.analysis.ensemble import Ensemble
from ensemblage.analysis.goodness import fitted_restraints
from ensemblage.arguments.nmr import Annealing
from ensemblage.calculation import limits
from ensemblage.calculation.annealing_energy import AnnealingEnergy
from ensemblage.calculation.bond_trials import prepare_bonded
from ensemblage.publication.files import add_statistics, write_statistics
from ensemblage.results.store import store_result
from ensemblage.runtime import output
from ensemblage.version import __version__
from ensemblage.workflows.folder import ResultFolder


class NmrJob:
    """Read the restraints, and claim the folder. Results are only replaced by the same ones."""

    def __init__(
        self,
        arguments: Annealing,
        folder: ResultFolder,
        settings: Mapping[str, Any],
        results: Iterable[str] = (),
        energy: AnnealingEnergy | None = None,
    ) -> None:
        """`results` names the files to be written that could also be given as the sequence."""
        self.folder, self.threads = folder, output.choose_threads(arguments.threads)
        files, inputs = arguments.files, arguments.inputs
        self.prepared = prepare_bonded(files, inputs, (), self.threads, arguments.progress)
        covariance = settings.get("covariance", False)
        limits.require_calculable(self.prepared.problem, covariance=covariance)
        chosen = asdict(inputs) | (energy.settings() if energy else {}) | dict(settings)
        self.settings, self.seed = output.plain(chosen), folder.seed(arguments.seed)
        # Files are known by their checksums, so that they may move.
        fixed = {name: each for name, each in chosen.items() if not isinstance(each, Path)}
        fixed |= {"version": __version__, "seed": self.seed}
        paths = [*self.prepared.paths, *(energy.paths if energy else ())]
        folder.protect(paths, results)
        folder.claim(output.checksums(paths), output.plain(fixed))

    def begin_writing(self) -> None:
        self.folder.begin_writing(**self.folder.provenance(self.settings, self.seed))

    def complete(self, summary: dict[str, Any], ensemble: Ensemble | None = None) -> None:
        """Add what was read, the provenance and any models' statistics, and store the models."""
        reading = self.prepared.summary()
        for row, figures in zip(reading["datasets"], summary["datasets"], strict=True):
            row |= figures
        reading["notes"] += summary["notes"]
        settings = self.settings | {"threads": self.threads}
        summary |= output.plain(reading) | self.folder.provenance(settings, self.seed)
        if ensemble:
            problem, written = self.prepared.problem, np.arange(len(ensemble.models))
            add_statistics(summary, problem, ensemble, written)
            if out := self.folder.path:
                fits = fit_deposited(problem, ensemble.models, self.seed, self.settings["errors"])
                restraints = fitted_restraints(problem, fits)
                store_result(out, self.prepared, ensemble, written, fits, restraints)
                write_statistics(out, summary)
