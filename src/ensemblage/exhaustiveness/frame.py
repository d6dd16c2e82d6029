"""Whether models are compared as they stand, or after superposition.

Rigid motion is noise in an NMR ensemble, and it is the result itself in a docking or a fit to a
map. Where the user does not say which, the models do.
"""

from dataclasses import replace

import numpy as np

from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.distances import batches
from ensemblage.exhaustiveness.rigid import LEAST_WIDTH, width
from ensemblage.exhaustiveness.structures import STILL, Mask, Structures
from ensemblage.exhaustiveness.superpose import Floats, superpose, superpose_on_mean

# The samples are in one frame if superposition moves a model by less than the first share of its
# radius of gyration, in the second share of the pairs across them. The first is about 35°, which
# one pair in eighty meets by chance. The second is about 12°, met by one in two thousand, and finds
# a frame with many poses, or with two that the samples fill very unequally.
SIGNS_OF_A_FRAME = ((1 / 2, 0.2), (1 / 6, 0.03))
_PROBE = 50  # models per sample that decide


def _decide(structures: Structures, in_solution: bool) -> tuple[bool, str]:
    still = structures.still
    anchor = width(structures.coordinates[0, still])
    if anchor > LEAST_WIDTH or (anchor > STILL and still.mean() > 0.1):
        return False, f"{still.sum()} beads never move, and so fix a frame"
    probe = structures.probe(_PROBE)
    a, b = np.split(np.arange(sum(probe.sizes)), probe.sizes[:1])
    standing, fitted = (replace(probe, superposed=s).metric.block(a, b) for s in (False, True))
    if fitted.max() < 2 * STILL:
        return False, "all have one shape, so their placement is the only result"
    if in_solution:
        return True, "they are NMR structures or in a periodic box, so placement means nothing"
    motion = np.sqrt(np.maximum(standing**2 - fitted**2, 0))
    typical = f"{np.median(motion):.3g} Å between typical models"
    # With many copies to choose from, a randomly turned model finds some partner nearby.
    most_copies = max([2, *map(len, structures.matched_copies)])
    size = probe.radii_of_gyration().mean() * np.sqrt(2 / most_copies)
    shared = any(np.mean(motion < small * size) >= least for small, least in SIGNS_OF_A_FRAME)
    if shared and not still.any():
        return False, (
            f"the samples seem to share a frame; rigid motion ({typical}) counts as a "
            "difference, so pass --align if it means nothing"
        )
    return True, (
        f"the samples share no frame; rigid motion ({typical}) is ignored, so pass --no-align if "
        "a map or a membrane gives it meaning"
    )


def choose_frame(
    structures: Structures, align: bool | None, *, in_solution: bool = False
) -> Structures:
    """Settle whether pairs are superposed; with `align` None, the models decide."""
    reason = "as asked"
    if align is None:
        align, reason = _decide(structures, in_solution)
        reason = f"because {reason}"
    done = "Each pair of models was superposed" if align else "Models were compared as they stand"
    return replace(structures, superposed=align, alignment=f"{done}, {reason}.")


def superpose_on_part(structures: Structures, weights: Floats, part: Mask, name: str) -> Structures:
    """Superpose all models on the mean of a part, and compare them in that frame."""
    if width(structures.coordinates[0, part]) < STILL:
        raise InputError(f"superposition on {name} needs three beads that are not in a line")
    _, mean = superpose_on_mean(structures.probe(_PROBE).coordinates, weights, part)
    moved = np.empty_like(structures.coordinates)
    for batch in batches(*moved.shape[:2]):
        moved[batch] = superpose(structures.coordinates[batch], mean, weights, part)
    alignment = f"Models were superposed on {name}, and compared in that frame."
    return replace(structures, coordinates=moved, superposed=False, alignment=alignment, frame=name)
