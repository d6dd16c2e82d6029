"""Simulated annealing in torsion space, from random chains to the posterior's own temperature.

The temperature stays at 1 and each kind of energy rises at its own pace, which comes to the same
as cooling but lets the parts freeze in a useful order. The chain finds its fold with one soft bead
per residue in place of its atoms. That keeps it from collapsing into a knot or a mirror image, lets
strands pass through each other, and costs a tenth of the repulsion between atoms.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ensemblage.lanes.types import LANES
from ensemblage.lanes.vector import LaneArray32
from ensemblage.model.posterior import Batch, Posterior
from ensemblage.sampling.adaptation import initial_tuning
from ensemblage.sampling.dynamics import Dynamics
from ensemblage.sampling.folding_bounds import tightened
from ensemblage.sampling.isomers import evidence_for_cis, peptide_bonds
from ensemblage.sampling.metropolis import MetropolisSweep

Stop = Callable[[], bool]


class Stage(NamedTuple):
    """Conditions that turn into the next stage's, geometrically, over a number of steps."""

    steps: float
    """Per joint."""
    time_step: float
    """Å that a rigid group moves in a step."""
    bead_repulsion: float
    """kT that it costs to put two residues in one place."""
    strengths: tuple[float, ...]
    """Of contacts, torsions, geometry, distances, angles and orientations."""
    sweeps: int = 0
    """Of rotamer moves, pivots and stereo swaps, spread over the stage."""
    flips: int = 0
    """Likewise, of peptide planes."""
    fitted: bool = False
    """Whether the nuisance parameters follow the structure, which needs a fold."""


# Geometry stays weak while time steps are long. A spring too stiff for the step vibrates with most
# of the kinetic energy, so that the thermostat freezes the chain before it has folded.
FOLDING = (
    Stage(5.0, 0.7, 0.4, (0, 0.3, 0.05, 0.02, 0.2, 0), sweeps=2),
    Stage(0.0, 0.2, 8.0, (0, 0.4, 0.1, 0.4, 0.3, 0)),
)
# Loose limits are sparse too, and hold a chain together only at greater strengths.
LOOSE_FOLDING = (
    Stage(5.0, 0.5, 2.5, (0, 0.35, 0.07, 0.12, 0.25, 0), sweeps=2),
    Stage(0.0, 0.25, 14.0, (0, 0.4, 0.1, 0.7, 0.3, 0)),
)
COOLING = (
    Stage(1.0, 0.28, 0.0, (0.004, 0.3, 0.1, 0.2, 0.3, 0), sweeps=6, flips=2),
    Stage(0.6, 0.17, 0.0, (0.2, 0.6, 0.35, 0.6, 0.7, 0.05), sweeps=5, flips=2, fitted=True),
    Stage(0.1, 0.08, 0.0, (1, 1, 1, 1, 1, 1), sweeps=1, fitted=True),
    Stage(0.0, 0.08, 0.0, (1, 1, 1, 1, 1, 1)),
)

FEWEST_JOINTS = 300
"""A smaller molecule gets the steps of one this size, since local rearrangements take no less."""
ONE_DOMAIN = 900
"""Joints. Folding takes steps in proportion to the square of a larger size."""
TRANS_BIAS = 2.0
"""kT: half the cost of a cis proline while ω is soft. Above the prior's, as strain is not data."""
_LARGEST_BIAS = 3.0  # kT, so that the restraints can still overrule it.
_EVIDENCE_SCALE = 2.0  # Evidence is reckoned at the initial σ, about twice the final one.
_QUENCH = (0.3, 3e-4, 8)  # The first and last temperature, and how many.
_MINIMISING_STEP = 0.07  # A third of the period of the stiffest bounds and springs.
_CHUNK = 25  # Steps between changes of the conditions.
_SPREAD_OF_BODIES = 10.0  # Å


def randomise(batch: Batch, rng: Generator) -> None:
    """Draw every torsion, swap and body afresh."""
    posterior, state = batch.posterior, batch.workspace.state
    joints = posterior.tree.size
    state[:joints] = rng.uniform(-np.pi, np.pi, (joints, LANES))
    state[:joints][posterior.tree.slides] *= _SPREAD_OF_BODIES / np.pi
    swaps = len(posterior.pairings)
    state[joints : joints + swaps] = np.pi * rng.integers(2, size=(swaps, LANES))
    batch.reset_nuisance()


def _start(dynamics: Dynamics, rng: Generator) -> None:
    """Draw random chains with flat peptide bonds, the undecided biased to the likelier side."""
    batch = dynamics.batch
    joints, residues, cis = peptide_bonds(batch.posterior)
    undecided = np.isnan(cis)
    randomise(batch, rng)
    if undecided.any():
        batch.workspace.strength[:] = 0
        evidence = evidence_for_cis(batch, rng)[residues[undecided]]
        omega_bias = np.clip(TRANS_BIAS - _EVIDENCE_SCALE * evidence, -_LARGEST_BIAS, _LARGEST_BIAS)
        dynamics.omega_bias[joints[undecided]], cis[undecided] = omega_bias, omega_bias < 0
    batch.workspace.state[joints] = np.pi * (1 - cis[:, None])


def _due(times: int, chunk: int, chunks: int) -> bool:
    """Spread `times` events evenly over the chunks, the last of them after the last chunk."""
    return (chunk + 1) * times // chunks > chunk * times // chunks


def _follow(
    schedule: Sequence[Stage],
    dynamics: Dynamics,
    rng: Generator,
    stop: Stop,
    effort: float,
    substeps: float = 1.0,
) -> None:
    batch = dynamics.batch
    posterior, strength = batch.posterior, batch.workspace.strength
    metropolis, basin_offsets = MetropolisSweep(batch), initial_tuning(posterior).basin_offsets
    moves = np.arange(len(posterior.moves.rows.starts) - 1, dtype=np.int32)
    flips, others = np.split(moves, [len(posterior.moves.ends)])
    no_bases = np.empty((0, 0, 0), np.float32)
    steps = effort * max(posterior.tree.size, FEWEST_JOINTS)
    for stage, following in pairwise(schedule):
        start, end = (
            np.array([each.time_step, each.bead_repulsion, *each.strengths])
            for each in (stage, following)
        )
        chunks = math.ceil(stage.steps * steps / _CHUNK)
        for chunk in range(chunks):
            if stop():
                break
            conditions = start ** (1 - chunk / chunks) * end ** (chunk / chunks)
            (time_step, bead_repulsion), strength[:] = conditions[:2], conditions[2:]
            dynamics.run(round(_CHUNK * substeps), 1.0, time_step / substeps, bead_repulsion)
            if stage.fitted:
                batch.resample_nuisance(rng)
            if _due(round(effort * stage.flips), chunk, chunks):
                metropolis.sweep(flips, metropolis.fit_bases(), basin_offsets, rng)
            if _due(round(effort * stage.sweeps), chunk, chunks):
                metropolis.sweep(others, no_bases, basin_offsets, rng)
    strength[:] = 1


def continued(posterior: Posterior, states: LaneArray32) -> Batch:
    """Make a batch with the joints and swaps of these states, and fresh nuisance parameters."""
    batch = Batch(posterior)
    _adopt(batch, states)
    return batch


def _adopt(batch: Batch, states: LaneArray32) -> None:
    size = batch.posterior.tree.size + len(batch.posterior.pairings)
    batch.workspace.state[:size] = states[:size]


def fold(posterior: Posterior, rng: Generator, stop: Stop, effort: float = 1.0) -> LaneArray32:
    """Return the states of LANES folded chains. `effort` multiplies the steps and sweeps."""
    tight = tightened(posterior)
    dynamics, schedule = Dynamics(Batch(tight or posterior)), LOOSE_FOLDING if tight else FOLDING
    _start(dynamics, rng)
    _follow(schedule, dynamics, rng, stop, effort * max(posterior.tree.size / ONE_DOMAIN, 1))
    return dynamics.batch.workspace.state


def cool(
    batch: Batch, rng: Generator, stop: Stop, effort: float = 1.0, substeps: float = 1.0
) -> None:
    """Pack the atoms of folded chains, and leave them evaluated at the posterior's temperature.

    `substeps` splits each step into that many, for energies stiffer than the schedule expects.
    """
    schedule: Sequence[Stage] = COOLING
    if tight := tightened(batch.posterior):
        first, schedule = continued(tight, batch.workspace.state), COOLING[2:]
        # The stand-in limits are no data, so no error is fitted to them.
        unfitted = [stage._replace(fitted=False) for stage in COOLING[:3]]
        _follow(unfitted, Dynamics(first), rng, stop, effort)
        _adopt(batch, first.workspace.state)
    _follow(schedule, Dynamics(batch), rng, stop, effort, substeps)
    batch.evaluate()


def anneal(batch: Batch, rng: Generator, stop: Stop) -> None:
    """Fold and cool, which leaves the nuisance parameters drawn to fit."""
    _adopt(batch, fold(batch.posterior, rng, stop))
    batch.reset_nuisance()
    cool(batch, rng, stop)


def minimise(batch: Batch, rng: Generator, stop: Stop, substeps: float = 1.0) -> None:
    """Descend to the nearest minimum by quenching, and leave the batch evaluated there."""
    dynamics = Dynamics(batch)
    for temperature in np.geomspace(*_QUENCH):
        if stop():
            break
        dynamics.run(round(_CHUNK * substeps), temperature, _MINIMISING_STEP / substeps)
        batch.resample_nuisance(rng)
    batch.evaluate()
    batch.resample_nuisance(rng)
    batch.evaluate()
