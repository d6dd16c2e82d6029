"""The exhaustiveness protocol of Viswanath 2017, on arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.clusters import describe_clusters, equivalent_fluctuation
from ensemblage.exhaustiveness.complexes import BeadTable, default_frame
from ensemblage.exhaustiveness.distances import (
    Distance,
    DistanceFunction,
    DistanceMatrix,
    ForEach,
    Metric,
    evenly_spaced,
    workers,
)
from ensemblage.exhaustiveness.findings import GYRATION, SCORE, Spread
from ensemblage.exhaustiveness.frame import choose_frame
from ensemblage.exhaustiveness.homogeneity import precision_interval, sampling_precision
from ensemblage.exhaustiveness.imbalance import Imbalance, among_modes, outside_the_table
from ensemblage.exhaustiveness.pairs import MAX_KEPT_MODELS, all_pairs, pair_bytes
from ensemblage.exhaustiveness.result import Assessment
from ensemblage.exhaustiveness.scan import Scan, scan
from ensemblage.exhaustiveness.scores import compare_quantity
from ensemblage.exhaustiveness.settings import Settings
from ensemblage.exhaustiveness.structures import STILL, Models, Structures, fluctuation, metric_of
from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.runtime.memory import memory_budget, require_memory

Pair = Sequence[ArrayLike]  # one array for each sample

_SPREAD_MODELS = 128  # per sample; their 16,000 pairs give the spread to a few per cent
_WORKING_COPIES = 3  # of the coordinates: for RMSDs, in a common frame, and for a component


def assess_arrays(
    a: Any,
    b: Any,
    *,
    scores: Pair | None = None,
    quantities: Mapping[str, Pair] | None = None,
    distance: Distance | None = None,
    weights: ArrayLike | None = None,
    copies: Sequence[ArrayLike] = (),
    align: bool | None = None,
    settings: Settings | None = None,
) -> Assessment:
    """Run the four tests on two independent samples of independent models.

    Without `distance`, `a` and `b` are coordinates (models, beads, 3) in Å. `weights` has one
    number per bead, each of `copies` lists the bead indices of interchangeable units, and `align`
    says whether to superpose (None decides from the models). With `distance`, a function of two
    models, they are sequences of anything. Lower `scores` are better.
    """
    settings = settings or Settings()
    models = as_models(a, b, distance, weights, copies, align, settings)
    quantities = with_scores(scores, quantities)
    return run_protocol(models, (len(a), len(b)), quantities, settings)


def as_models(
    a: Any,
    b: Any,
    distance: Distance | None,
    weights: ArrayLike | None,
    copies: Sequence[ArrayLike],
    align: bool | None,
    settings: Settings,
) -> Models:
    """Join two samples, with the arguments of `assess_arrays`."""
    if distance is not None:
        return DistanceFunction([*a, *b], distance)
    structures = Structures.from_samples(a, b, weights=weights, copies=copies)
    if align is None and settings.conventions.finds_moving_parts:
        return default_frame(structures, BeadTable.of_weights(structures.weights))
    return choose_frame(structures, align)


def with_scores(scores: Pair | None, quantities: Mapping[str, Pair] | None) -> dict[str, Pair]:
    """Put the scores first among the quantities."""
    return ({} if scores is None else {SCORE: scores}) | dict(quantities or {})


def checked_sizes(sizes: tuple[int, int]) -> tuple[int, int]:
    """Refuse an empty sample."""
    for name, size in zip("AB", sizes, strict=True):
        if size < 1:
            raise InputError(f"sample {name} is empty")
    return sizes


def checked_values(name: str, pair: Pair, sizes: tuple[int, int]) -> tuple[Floats, Floats]:
    """Refuse a quantity that is not one finite number for each model."""
    try:
        a, b = (np.asarray(values, np.float64) for values in pair)
    except (TypeError, ValueError):
        raise InputError(f"the {name} must be two lists of numbers, one per sample") from None
    for sample, values, size in zip("AB", (a, b), sizes, strict=True):
        if values.shape != (size,):
            raise InputError(f"sample {sample} has {size} models but {values.size} {name} values")
        for model in np.flatnonzero(~np.isfinite(values))[:1]:
            raise InputError(
                f"sample {sample}: the {name} of model {model} (counting from 0) is {values[model]}"
            )
    return a, b


def _refuse_one_sample_twice(models: Models, sizes: tuple[int, int]) -> None:
    advice = "the tests need two independent runs"
    if isinstance(models, Structures):
        a, b = (
            {hash(model.tobytes()) for model in sample}
            for sample in np.split(models.coordinates, sizes[:1])
        )
        if len(a & b) > min(len(a), len(b)) / 2:
            raise InputError(f"samples A and B share {len(a & b)} identical models; {advice}")
    first, second = (evenly_spaced(size, _SPREAD_MODELS) for size in sizes)
    block = metric_of(models).block(first, second + sizes[0])
    if isinstance(models, Structures) and block.max() < STILL and min(sizes) > 1:
        raise InputError(
            "the models do not differ as compared: the selection never moves, or it is one rigid "
            "body and was superposed"
        )
    # This also holds after rounding or a rotation.
    if sizes[0] == sizes[1] > 1 and block.diagonal().max() <= 0.01 * block.mean():
        raise InputError(f"samples A and B are the same models, as compared; {advice}")


def _imbalances(
    found: Scan, precision: float | None, sizes: tuple[int, int], settings: Settings
) -> list[Imbalance]:
    """Return the one-sided clusters at the precision, and the worst finding of each other kind."""
    named: list[Imbalance] = []
    others: list[Imbalance] = []
    for row, clustering, table, modes in found.skipped + found.levels:
        others += among_modes(row.threshold, modes, sizes)
        # Below the precision, small clusters are expected to be one sample's.
        if precision is not None and row.threshold >= precision:
            outside = outside_the_table(
                row.threshold, clustering, table, sizes, settings.conventions
            )
            (named if row.threshold == precision else others).extend(outside)
    for each in sorted(others, key=lambda each: each.p):
        if each.decisive and not any(seen.decisive and seen.kind == each.kind for seen in named):
            named.append(each)
    return named


def _spread(metric: Metric, sizes: tuple[int, int]) -> Spread:
    a, b = (evenly_spaced(size, _SPREAD_MODELS) for size in sizes)
    b += sizes[0]
    within = [
        equivalent_fluctuation(metric, s) ** 2 * 2 * len(s) / max(len(s) - 1, 1) for s in (a, b)
    ]
    between = np.square(metric.block(a, b), dtype=np.float64).mean()
    return Spread(*np.sqrt([*within, between]).tolist())


def _component_precisions(
    structures: Structures, placed: Floats, settings: Settings, budget: int, for_each: ForEach
) -> dict[str, float | None]:
    """Repeat test 3 on each component alone, in the frame that all models share."""
    selected = structures.weights > 0
    selected |= False if structures.held is None else structures.held
    parts = {
        name: structures.weights * mask
        for name, mask in structures.components.items()
        if (selected & mask).any()
    }
    wanted = settings.per_component
    if not (len(parts) > 1 and len(placed) <= MAX_KEPT_MODELS if wanted is None else wanted):
        return {}
    settings = replace(settings, step=None, threshold=None, precision=None)
    precisions: dict[str, float | None] = {}
    for name, weights in parts.items():
        part = replace(structures, coordinates=placed, weights=weights, superposed=False)
        precisions[name] = 0.0
        if not part.still[weights > 0].all():
            rows = scan(part.metric, part.sizes, settings, budget, for_each).rows
            precisions[name] = sampling_precision(rows, lenient=settings.conventions.lenient)
    return precisions


def budget_for_pairs(models: Models, count: int, settings: Settings) -> int:
    """Return the memory that is left for the pairs, refusing a job for which it is too little."""
    budget = memory_budget(settings.memory)
    working = _WORKING_COPIES * models.coordinates.nbytes if isinstance(models, Structures) else 0
    require_memory(working + pair_bytes(count), budget, f"{count:,} models and their pairs")
    return budget - working


def run_protocol(
    models: Models,
    sizes: tuple[int, int],
    quantities: Mapping[str, Pair],
    settings: Settings,
) -> Assessment:
    """Run the tests on structures, or on any models known by their distances."""
    rules, count = settings.conventions, sum(checked_sizes(sizes))
    values = {name: checked_values(name, pair, sizes) for name, pair in quantities.items()}
    structures = models if isinstance(models, Structures) else None
    budget = budget_for_pairs(models, count, settings)

    if not isinstance(models, Structures | DistanceMatrix):
        # A user's function may be slow, or unsafe in threads: call it once a pair, from here.
        require_memory(pair_bytes(count, 9), budget, f"the pairs of {count:,} models")
        models, budget = DistanceMatrix(all_pairs(models)), budget - 2 * count**2

    with workers(settings.threads) as for_each:
        metric = metric_of(models)
        if metric.count != count:
            raise InputError(f"the distances are among {metric.count} models, not {count}")
        _refuse_one_sample_twice(models, sizes)
        found = scan(metric, sizes, settings, budget, for_each)
        precision = sampling_precision(found.rows, lenient=rules.lenient)
        interval, tested = None, []
        if precision is not None:
            tested = describe_clusters(found.at(precision), models, rules, for_each)
            low, high = precision_interval(
                np.array([row.threshold for row in found.rows]),
                [level.clustering for level in found.levels],
                sizes,
                rules,
                np.random.default_rng(settings.seed),
            )
            interval = min(low, precision), max(high, precision)
        shown = describe_clusters(found.chosen, models, rules, for_each) if found.chosen else tested

        components: dict[str, float | None] = {}
        if structures:
            centre = structures.coordinates[tested[0].centre if tested else 0]
            placed = structures.placed(np.arange(count), centre)
            model_precision = fluctuation(placed, structures.weights)
            components = _component_precisions(structures, placed, settings, budget, for_each)
            if np.ptp(radii := structures.radii_of_gyration()) > STILL:
                values.setdefault(GYRATION, (radii[: sizes[0]], radii[sizes[0] :]))
        else:
            model_precision = equivalent_fluctuation(metric, np.arange(count))
        spread = _spread(metric, sizes)

    return Assessment(
        settings,
        sizes,
        structures,
        {name: compare_quantity(*pair) for name, pair in values.items()},
        found,
        precision,
        interval,
        _imbalances(found, precision, sizes, settings),
        tested,
        shown,
        model_precision,
        spread,
        components,
    )
