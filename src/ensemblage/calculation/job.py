"""What `anneal`, `cross-validate` and `kalman` do before and after they calculate."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ensemblage.analysis.deposited_restraints import fit_deposited
from ensemblage.analysis.ensemble import Ensemble
from ensemblage.analysis.goodness import fitted_restraints
from ensemblage.calculation import limits
from ensemblage.calculation.annealing_energy import AnnealingEnergy
from ensemblage.calculation.bond_trials import prepare_bonded
from ensemblage.exceptions import InputError
from ensemblage.publication.files import add_statistics, write_statistics
from ensemblage.restraints.options import Files, InputOptions
from ensemblage.results.store import store_result
from ensemblage.runtime import output
from ensemblage.version import __version__


class NmrJob:
    """Read restraints, and a folder that is free to take the results."""

    def __init__(
        self,
        command: str,
        files: Files,
        inputs: InputOptions,
        sequence: Path | str | None,
        settings: Mapping[str, Any],
        threads: int,
        progress: Callable[[str], None],
        energy: AnnealingEnergy | None = None,
    ) -> None:
        self.command, self.stopwatch = command, output.Stopwatch()
        if sequence is not None:
            inputs = replace(inputs, sequence=Path(sequence))
        self.prepared = prepare_bonded(files, inputs, (), threads, progress)
        covariance = settings.get("covariance", False)
        limits.require_calculable(self.prepared.problem, covariance=covariance)
        self.read = output.checksums([*self.prepared.paths, *(energy.paths if energy else ())])
        self.paths = {name: each for name, each in asdict(inputs).items() if isinstance(each, Path)}
        """Known by their checksums, so that they may move."""
        chosen = energy.settings() if energy else {}
        self.settings = output.plain(asdict(inputs) | chosen | dict(settings))

    def claim(self, out: Path | None, seed: int | None, overwrite: bool) -> int:
        """Return the seed to use. Earlier results are only ever replaced by the same ones."""
        if out is None:
            return output.choose_seed(seed)
        output.claim_folder(out, self.command, self.read, overwrite=overwrite)
        if overwrite or not (earlier := output.earlier_record(out)):
            return output.choose_seed(seed)
        asked = self.settings | {"version": __version__} | ({} if seed is None else {"seed": seed})
        stored = earlier.get("settings", {}) | {
            key: earlier.get(key) for key in ("seed", "version")
        }
        if other := [key for key in asked.keys() - self.paths if asked[key] != stored.get(key)]:
            raise InputError(
                f"{out} holds results with another {', '.join(sorted(other))} setting; choose "
                "another --out, or pass --overwrite"
            )
        return output.choose_seed(stored["seed"])

    def begin_writing(self, out: Path, seed: int) -> None:
        record = output.provenance(self.command, self.read, self.settings, seed, self.stopwatch)
        output.begin_writing(out, record)

    def close(
        self,
        summary: dict[str, Any],
        out: Path | None,
        seed: int,
        threads: int,
        ensemble: Ensemble | None = None,
    ) -> None:
        """Add what was read, the provenance and any models' statistics, and write the summary."""
        reading = self.prepared.summary()
        for row, figures in zip(reading["datasets"], summary["datasets"], strict=True):
            row |= figures
        reading["notes"] += summary["notes"]
        settings = self.settings | {"threads": threads}
        record = output.provenance(self.command, self.read, settings, seed, self.stopwatch)
        summary |= output.plain(reading | record)
        if ensemble:
            problem, written = self.prepared.problem, np.arange(len(ensemble.models))
            add_statistics(summary, problem, ensemble, written)
            if out is not None:
                fits = fit_deposited(problem, ensemble.models, seed, self.settings["errors"])
                restraints = fitted_restraints(problem, fits)
                store_result(out, self.prepared, ensemble, written, fits, restraints)
                write_statistics(out, summary)
        if out is not None:
            output.write_summary(out, summary)
