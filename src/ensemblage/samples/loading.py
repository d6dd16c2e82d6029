"""From the user's samples and options to the arrays that the protocol compares."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.complexes import BeadTable, default_frame, without_frame
from ensemblage.exhaustiveness.findings import SCORE
from ensemblage.exhaustiveness.frame import choose_frame, superpose_on_part
from ensemblage.exhaustiveness.protocol import Pair
from ensemblage.exhaustiveness.settings import Settings
from ensemblage.exhaustiveness.structures import Mask, Structures
from ensemblage.formats.ensembles.arrays import read_npy
from ensemblage.formats.ensembles.atoms import molecule_names
from ensemblage.formats.ensembles.ensemble import BeadEnsemble, Beads, require_same_beads
from ensemblage.formats.ensembles.read import Reader, from_array
from ensemblage.formats.ensembles.scores import ScoreTable, column_key
from ensemblage.formats.ensembles.selection import (
    describe_part,
    identical_copies,
    parse_selection,
    read_ranges,
    read_symmetry,
    select,
)
from ensemblage.runtime.memory import memory_budget
from ensemblage.samples.options import ModelOptions


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def is_file(value: Any) -> bool:
    """Tell a file's name from a selection as typed, which may be too long for a name."""
    return is_path(value) and os.path.isfile(value)  # noqa: PTH113


def _one_sample(source: Any, name: str, reader: Reader) -> BeadEnsemble:
    if isinstance(source, BeadEnsemble):
        return source
    if is_path(source):
        return reader.read(Path(source))
    try:
        coordinates = np.asarray(getattr(source, "coord", source))  # biotite's stacks have that
    except ValueError:
        raise InputError(f"the models of sample {name} differ in their numbers of beads") from None
    return from_array(coordinates, f"sample {name}")


def read_samples(
    a: Any, b: Any, options: ModelOptions, settings: Settings
) -> tuple[BeadEnsemble, BeadEnsemble]:
    """Read two samples, or one file whose `sample` array tells them apart."""
    atoms = options.atoms or ("trace" if settings.conventions.weighted else "heavy")
    topology = Path(options.topology) if options.topology else None
    reader = Reader(topology, options.resolution, atoms, memory_budget(settings.memory) // 2)
    first = _one_sample(a, "A", reader)
    if b is None:
        labels = first.columns.get("sample", np.empty(0))
        if len(kinds := np.unique(labels)) != 2:
            raise InputError("two samples are needed, or one .npz with two values in 'sample'")
        return first.models(labels == kinds[0]), replace(first.models(labels == kinds[1]), files=())
    second = _one_sample(b, "B", reader)
    require_same_beads(first.beads, second.beads, ("sample A", "sample B"))
    beads = first.beads if first.beads.named or not second.beads.named else second.beads
    return replace(first, beads=beads), replace(second, beads=beads)


def _named(name: str, columns: Mapping[str, NDArray]) -> NDArray | None:
    return next((v for key, v in columns.items() if column_key(key) == column_key(name)), None)


def gather_quantities(
    scores: Sequence[Any] | None, names: Sequence[str], columns: Sequence[Mapping[str, NDArray]]
) -> dict[str, Pair]:
    """Take the scores and named quantities from score files, or else from the samples' own."""
    if scores is not None and (is_path(scores) or len(scores) != 2):
        raise InputError("the scores must be two files or arrays, one for each sample")
    if scores is not None and all(map(is_file, scores)) and Path(scores[0]).samefile(scores[1]):
        raise InputError(f"{scores[0]} is given twice; each sample needs its own scores")
    found: dict[str, list[Any]] = {name: [] for name in (SCORE, *names)}
    for side, own in enumerate(columns):
        source = None if scores is None else scores[side]
        if source is not None and is_path(source) and Path(source).suffix == ".npy":
            source = read_npy(Path(source))
        table = ScoreTable(Path(source)) if source is not None and is_path(source) else None
        score = table.scores(but=names) if table else source
        if table and score is None and not names:
            listed = ", ".join(table.names)
            raise InputError(f"{source}: no column is named 'score'; use --column with {listed}")
        found[SCORE].append(own.get(SCORE) if score is None else score)
        for name in set(names) - {SCORE}:
            values = table.column(name) if table else None
            values = _named(name, own) if values is None else values
            if values is None:
                listed = ", ".join([*(table.names if table else ()), *own]) or "none"
                raise InputError(f"sample {'AB'[side]} has no column {name!r}; it has {listed}")
            found[name].append(values)
    missing = [sample for sample, values in zip("AB", found[SCORE], strict=True) if values is None]
    if len(missing) == 1:
        raise InputError(f"sample {missing[0]} has no scores, and the other has; use --scores")
    return {name: pair for name, pair in found.items() if name != SCORE or not missing}


def _chosen(beads: Beads, choice: str | Path, option: str, settings: Settings) -> Mask:
    if not (isinstance(choice, Path) or is_file(choice)):
        return select(beads, parse_selection(choice), option)
    parts = [part for parts in read_ranges(Path(choice)).values() for part in parts]
    # In imp-sampcon's selection files, a name without a copy number means the first copy.
    return select(beads, parts, str(choice), None if settings.conventions.finds_copies else 0)


def _maps(beads: Beads, selected: Mask, densities: Path | None) -> dict[str, Mask]:
    if densities:
        ranges = read_ranges(Path(densities))
        return {label: select(beads, parts, str(densities)) for label, parts in ranges.items()}
    every = np.arange(len(beads))
    masks = {name: np.isin(every, members) for name, members in molecule_names(beads).items()}
    return {name: mask for name, mask in masks.items() if (mask & selected).any()}


def _copies(beads: Beads, weights: NDArray, options: ModelOptions, settings: Settings) -> list:
    if options.symmetry:
        if options.match_copies is False:
            raise InputError("--symmetry and --no-match-copies contradict each other")
        return read_symmetry(Path(options.symmetry), beads)
    wanted = options.match_copies
    wanted = settings.conventions.finds_copies if wanted is None else wanted
    return identical_copies(beads, weights) if wanted else []


def compare(
    samples: tuple[BeadEnsemble, BeadEnsemble], options: ModelOptions, settings: Settings
) -> Structures:
    """Settle weights, selection, copies, maps and frame."""
    if options.align_on and options.align is False:
        raise InputError("--align-on and --no-align contradict each other")
    beads = samples[0].beads
    whole = beads.residues_per_bead if settings.conventions.weighted else np.ones(len(beads))
    selected = np.ones(len(beads), bool)
    if options.select is not None:
        selected = _chosen(beads, options.select, "--select", settings)
    weights = whole * selected
    structures = replace(
        Structures.from_samples(
            samples[0].coordinates,
            samples[1].coordinates,
            weights=weights,
            masses=beads.masses,
            copies=_copies(beads, weights, options, settings),
        ),
        radii=beads.radii if beads.radii.any() else None,
        components={n: beads.component == n for n in dict.fromkeys(beads.component.tolist())},
        maps=_maps(beads, selected, options.densities),
    )
    molecules = beads.molecule_numbers()
    is_one = beads.named and not molecules.any()
    system = BeadTable(whole, molecules, partial(describe_part, beads), is_one)
    in_solution = any(sample.in_solution for sample in samples)
    moving_only, part = settings.conventions.finds_moving_parts, None
    if options.align_on is not None:
        part = _chosen(beads, options.align_on, "--align-on", settings)
        structures = superpose_on_part(structures, whole, part, Path(options.align_on).name)
    elif options.align is None and moving_only:
        return default_frame(structures, system, in_solution=in_solution)
    else:
        structures = choose_frame(structures, options.align, in_solution=in_solution)
    # With a frame and a selection of the user's own, nothing is left to decide.
    if moving_only and options.select is None:
        return without_frame(structures, system, part)
    return structures
