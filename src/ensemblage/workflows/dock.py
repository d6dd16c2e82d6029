"""`dock`: sample, and if asked enumerate, the poses of rigid bodies under cross-links."""

from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ensemblage.arguments.integrative import DockArguments
from ensemblage.arguments.shared import part_of
from ensemblage.arguments.signatures import takes
from ensemblage.docking import pose_summary
from ensemblage.docking.coverage import Enumeration, enumerate_poses, plan
from ensemblage.docking.independent_runs import Outcome, most_models, sample
from ensemblage.docking.job import DockingJob, prepare
from ensemblage.docking.options import DockOptions
from ensemblage.docking.result import DockResult, write_folder
from ensemblage.docking.runs import continue_or_replace, stored_settings
from ensemblage.exhaustiveness.findings import SCORE
from ensemblage.exhaustiveness.pairs import pair_bytes
from ensemblage.exhaustiveness.settings import Settings
from ensemblage.formats.ensembles.ensemble import BeadEnsemble
from ensemblage.restraints.options import as_paths
from ensemblage.runtime import output
from ensemblage.runtime.memory import memory_budget, require_memory
from ensemblage.workflows.folder import ResultFolder, result_folder

_BYTES_PER_BEAD = 12 * 6  # of a model: float32 coordinates, and the copies that the tests make
_OWN_FILES = ("crosslinks.csv", "summary.json", "*/centre.cif")


def _provenance(job: DockingJob) -> dict[str, Any]:
    """Return what travels with the models, for their deposition."""
    sequences: dict[str, dict[int, str]] = {}
    for chain in job.chains:
        plain = [(n, i) for (n, code), i in chain.index_of.items() if not code]
        sequences.setdefault(chain.component, {}).update({n: chain.residues[i] for n, i in plain})
    by_linker: dict[str, list] = {}
    for link in job.links:
        name = (link.record.linker or job.options.linker or "").strip()
        name = next((known for known in by_linker if known.lower() == name.lower()), name)
        by_linker.setdefault(name, []).append(pose_summary.molecule_pairs(link))
    sets = [
        {
            "file": job.posterior.links.data.name,
            "length": job.options.max_distance,
            "linker": {"auth_name": name} if name else None,
            "links": links,
        }
        for name, links in by_linker.items()
    ]
    history = {"method": "Replica exchange Monte Carlo", "crosslinks": sets}
    return {"sequences": sequences, "history": history}


def _result(job: DockingJob, outcome: Outcome, enumeration: Enumeration | None) -> DockResult:
    found, provenance = outcome.progress.assessment, _provenance(job)
    assert found.structures is not None
    a, b = (
        BeadEnsemble(
            coordinates,
            job.beads,
            {SCORE: each.scores, "sigma": each.states[:, -2], "psi": each.states[:, -1]},
            **provenance,
        )
        for coordinates, each in zip(
            np.split(found.structures.coordinates, found.sizes[:1]), outcome.samples, strict=True
        )
    )
    good = np.vstack([each.states for each in outcome.samples])
    rows = pose_summary.crosslinks(job, good, found.clusters)
    notes = job.notes + pose_summary.notes(job, good, rows)
    if outcome.cut_short:
        notes.append(f"A limit ended the sampling at {found.sizes[0]:,} independent models a run.")
    if enumeration and not enumeration.good:
        notes.append("No enumerated pose is good; try a finer grid or a larger --max-overlap.")
    return DockResult(
        **vars(found),
        **provenance,
        beads=job.beads,
        origins=(np.arange(found.sizes[0]), np.arange(found.sizes[1])),
        model_files=[],
        reading_notes=notes,
        record={},
        progress=outcome.progress,
        caveat=pose_summary.rarity(job, outcome.draws),
        samples=(a, b),
        crosslinks=rows,
        parameters=pose_summary.parameters(job, pose_summary.pooled(outcome.draws), good),
        enumeration=enumeration,
    )


def _account(job: DockingJob, outcome: Outcome) -> dict[str, Any]:
    """Return the summary's keys on what was modelled, and how it was sampled."""
    runs, bodies = outcome.runs, []
    for body in range(job.posterior.bodies.count):
        own = [chain for chain in job.chains if chain.body == body]
        bodies.append(
            {
                "name": own[0].stem,
                "file": own[0].path.name,
                "held": body == 0,
                "chains": [chain.label for chain in own],
                "sequences": {chain.label: chain.sequence for chain in own},
                "molecules": [chain.summary() for chain in own],
            }
        )
    return {
        "bodies": bodies,
        "max_distance": job.criterion.max_distance,
        "criterion": {
            "links": len(job.criterion.links),
            "needed": job.criterion.needed,
            "max_score": job.options.max_score,
            "share_of_posterior": pose_summary.good_share(outcome.draws),
        },
        "sampling": {
            "iterations": [run.iteration for run in runs],
            "moves": sum(run.moves for run in runs),
            "rungs": runs[0].rungs,
            "round_trips": [run.round_trips for run in runs],
            "arrivals": [run.arrivals for run in runs],
        },
    }


@takes(DockArguments)
def dock(arguments: DockArguments) -> DockResult:
    """Dock rigid bodies under cross-links, until two independent runs agree.

    A run in `out` is continued; without `out`, nothing is kept. Check `exhaustive` on the result.

    Examples
    --------
    >>> bodies = ["examples/docking/core.pdb", "examples/docking/partner.pdb"]
    >>> result = ensemblage.dock(bodies, crosslinks="examples/docking/crosslinks.csv", seed=1)
    >>> print(result.exhaustive, result.sampling_precision)
    """
    with result_folder("dock", arguments) as folder, ExitStack() as stack:
        # The runs are stored as they go, even where the user keeps nothing.
        out = folder.path or Path(stack.enter_context(TemporaryDirectory()))
        result = _dock(arguments, folder, out)
        folder.finish(result.summary(), report_on=result)
    return result


def _dock(arguments: DockArguments, folder: ResultFolder, out: Path) -> DockResult:
    options, progress = part_of(arguments, DockOptions), arguments.progress
    seed, threads = output.choose_seed(arguments.seed), output.choose_threads(arguments.threads)
    lengths = arguments.step, arguments.threshold, arguments.precision
    settings = Settings("paper", *lengths, threads=threads, seed=seed)
    paths, crosslinks = as_paths(arguments.files), Path(arguments.crosslinks)
    job = prepare(paths, crosslinks, options)
    count = 2 * most_models(options)
    needed = count * len(job.beads) * _BYTES_PER_BEAD + pair_bytes(count)
    advice = "ask for fewer --models, or a coarser --resolution"
    require_memory(needed, memory_budget(None), f"{count:,} models", advice)
    planned = plan(job) if arguments.enumerate else None
    folder.protect([*paths, crosslinks], _OWN_FILES)
    inputs = output.checksums([*paths, crosslinks])
    stored = None if folder.overwrite else stored_settings(out, inputs)
    folder.claim(inputs, continuing=bool(stored))
    seed = continue_or_replace(out, inputs, stored, job.options, settings, arguments.seed)
    settings = replace(settings, seed=seed)

    outcome, enumeration = sample(job, settings, out, folder.stopwatch, progress), None
    folder.stopwatch = outcome.stopwatch
    if planned:
        parameters = np.vstack([each.states[:, -2:] for each in outcome.samples])
        found = outcome.progress.assessment
        enumeration = enumerate_poses(job, planned, found, np.median(parameters, axis=0), progress)
    result = _result(job, outcome, enumeration)
    progress("Writing")
    result.record.update(command="dock", inputs=folder.inputs)
    files_written = write_folder(result, folder.path) if folder.path else []
    chosen = asdict(settings) | asdict(job.options) | {"enumerate": arguments.enumerate}
    result.record.update(_account(job, outcome), files=files_written)
    result.record.update(folder.provenance(chosen, seed))
    return result
