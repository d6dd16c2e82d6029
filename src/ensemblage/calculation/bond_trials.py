"""Test the disulfides and head-to-tail bonds that the files leave open, by short annealing.

Restraints can show which oxidised cysteines pair, and can rule a bond out. They seldom tell a
bond from a close contact, so where both fit, the user is asked.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ensemblage.calculation import limits
from ensemblage.calculation.annealed_models import anneal_batch
from ensemblage.calculation.annealing_energy import choose_energy
from ensemblage.exceptions import InputError
from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.formats.nmr.records import AtomPattern
from ensemblage.model.build import build_posterior
from ensemblage.model.observations import Distances, Problem
from ensemblage.model.sequence_separation import point_residues
from ensemblage.molecule.kinematics import coordinates
from ensemblage.molecule.measure import lengths
from ensemblage.molecule.molecule import Link, Molecule
from ensemblage.restraints.covalent_links import described
from ensemblage.restraints.open_bonds import OpenBonds
from ensemblage.restraints.options import Files, InputOptions
from ensemblage.restraints.prepare import prepare
from ensemblage.restraints.prepared import Prepared
from ensemblage.runtime.executor import Executor
from ensemblage.sampling.annealing import Stop

if TYPE_CHECKING:
    from ensemblage.restraints.custom import CustomLikelihood

CYSTEINE_CONTACT = 6.0
"""Å between two Cβ atoms, in half the models. A disulfide has about 4."""
TERMINAL_CONTACT = 8.0
"""Å between a chain's first N and last C, likewise."""
RULED_OUT = 40.0
"""kT by which a bond must worsen the best models to be dismissed without asking."""
CYCLE_RULED_OUT = 12.0
"""Likewise, for a cycle that nothing but the contact suggests: the ends of any hairpin touch."""
DECISIVE = 20.0
"""kT by which one pairing must beat all others to be made without asking."""

_BEST = 4  # Of a trial's 16 chains, those that count.
_MOST_PAIRINGS = 8
_FEWEST_PAIRINGS = 3  # However long: without data, the closest cysteines are so only by chance.
_RIVAL_WITHIN = 8.0  # Å of summed Cβ distances, beyond the best pairing's.
_BEAM = 500  # Partial pairings that are followed further.
_END_RESIDUES = 4  # At each terminus, of which a restraint must join two for the ends to be held.
_SURELY_TOUCHING = 0.85  # Of the contact distances, so that chance alone raises no late doubt.

Topology = tuple[Link, ...]
"""Bonds added to those of the files."""


class Trial(NamedTuple):
    """The best chains annealed with one topology."""

    molecule: Molecule
    models: Floats
    energy: float
    """Their mean, in kT."""


def prepare_bonded(
    files: Files,
    options: InputOptions,
    own: Sequence["CustomLikelihood"],
    threads: int,
    progress: Callable[[str], None],
) -> Prepared:
    """Like `prepare`, but pair oxidised cysteines, and stop to ask about any likely bond."""
    prepared = prepare(files, options, own)
    limits.require_calculable(prepared.problem, covariance=False)
    molecule, (oxidised, undecided, *_) = prepared.problem.molecule, prepared.open_bonds
    prepared = _with_held_termini(prepared)
    measured = any(isinstance(data, Distances) for data in prepared.problem.datasets)
    if not oxidised and not (measured and (len(undecided) > 1 or prepared.open_bonds.termini)):
        return prepared

    def patterns(topology: Topology) -> list[tuple[AtomPattern, AtomPattern]]:
        return [(_pattern(molecule, *each[:2]), _pattern(molecule, *each[2:])) for each in topology]

    def trials(topologies: Sequence[Topology]) -> list[Trial]:
        problems = [prepare(files, options, bonds=patterns(each)).problem for each in topologies]
        with Executor[object](threads, object, spread=False) as executor:
            return executor.map(_trial, problems)

    progress("Testing for disulfides and a head-to-tail bond")
    (trial,), made, notes = trials([()]), tuple[Link, ...](), []
    if oxidised:
        made, trial, note = _choose_pairing(trial, oxidised, undecided, trials)
        notes.append(note)
        prepared = _with_held_termini(prepare(files, options, own, patterns(made)))
    touching = _contacts(prepared.open_bonds, trial.molecule, trial.models)
    for link in touching:
        suggested = link.first_atom == "SG" or link.first_residue in prepared.open_bonds.amides
        cost = trials([(*made, link)])[0].energy - trial.energy
        if cost < (RULED_OUT if suggested else CYCLE_RULED_OUT):
            raise InputError("\n  ".join(_question(prepared.open_bonds, molecule, touching)))
        notes.append(
            f"No bond was made for {described(molecule.residues, [link])}, though the two are in "
            f"contact: it worsened the best models by {cost:.0f} kT."
        )
    left = prepared.open_bonds._replace(ruled_out=touching)
    return replace(prepared, notes=(*prepared.notes, *notes), inferred=made, open_bonds=left)


def missing_bonds(open_bonds: OpenBonds, molecule: Molecule, models: Floats) -> list[str]:
    """Ask about contacts in the final models that the short trials did not see."""
    touching = _contacts(open_bonds, molecule, models, _SURELY_TOUCHING)
    return _question(open_bonds, molecule, touching) if touching else []


def _trial(_: object, problem: Problem, stop: Stop) -> Trial:
    """The seed is fixed, so that the molecule does not depend on that of the calculation."""
    posterior = build_posterior(problem)
    weighted, _ = choose_energy("log-harmonic", None, None).apply(posterior)
    chains = anneal_batch(posterior, weighted, np.random.default_rng(0), stop, 1.0)
    best = chains.take(np.argsort(chains.energy)[:_BEST])
    return Trial(problem.molecule, coordinates(weighted.tree, best.states.T), best.energy.mean())


def _pattern(molecule: Molecule, index: int, atom: str) -> AtomPattern:
    residue = molecule.residues[index]
    return AtomPattern(residue.chain, residue.number, residue.insertion, name=atom)


def _with_held_termini(prepared: Prepared) -> Prepared:
    """Leave open only the termini that a distance restraint holds together."""
    problem, molecule = prepared.problem, prepared.problem.molecule
    tables = [data.pairs for data in problem.datasets if isinstance(data, Distances)]
    pairs = np.concatenate([np.zeros((0, 2), np.int32), *tables])
    ends = np.sort(point_residues(molecule, problem.sites)[pairs])
    held = tuple(
        (first, last)
        for first, last in prepared.open_bonds.termini
        if np.isin((ends - (first, last)) * (1, -1), range(_END_RESIDUES)).all(axis=1).any()
    )
    return replace(prepared, open_bonds=prepared.open_bonds._replace(termini=held))


def _spans(molecule: Molecule, models: Floats, link: Link) -> Floats:
    """Return per model how far apart a bond's ends are. A free thiol turns, so Cβ stands for it."""
    atoms = [
        molecule.contact_atoms[i] if name == "SG" else molecule.atom_index(i, name)
        for i, name in (link[:2], link[2:])
    ]
    return lengths(models, atoms)[:, 0]


def _disulfides(molecule: Molecule, cysteines: Iterable[int]) -> list[Link]:
    """Neighbours in the chain are always close, and hardly ever bonded."""
    return [
        Link(i, "SG", j, "SG")
        for i, j in combinations(sorted(cysteines), 2)
        if j - i > 1 or molecule.residues[i].chain != molecule.residues[j].chain
    ]


def _contacts(
    open_bonds: OpenBonds, molecule: Molecule, models: Floats, scale: float = 1.0
) -> Topology:
    """Return the open bonds, not yet ruled out, whose ends the models hold in contact."""
    _, undecided, termini, _, ruled_out = open_bonds
    reach = dict.fromkeys(_disulfides(molecule, undecided), CYSTEINE_CONTACT)
    reach |= {Link(first, "N", last, "C"): TERMINAL_CONTACT for first, last in termini}
    return tuple(
        link
        for link, limit in reach.items()
        if link not in ruled_out and np.median(_spans(molecule, models, link)) < scale * limit
    )


def pairings(spans: dict[Link, float], oxidised: Sequence[int]) -> list[Topology]:
    """Return the likeliest ways to give each oxidised cysteine one partner, the shortest first."""
    partial: list[tuple[float, Topology]] = [(0.0, ())]
    for cysteine in oxidised:
        grown = []
        for length, links in partial:
            taken = {residue for link in links for residue in link[::2]}
            if cysteine in taken:
                grown.append((length, links))
                continue
            # A bond counts half for each oxidised end, so that pairings of any size compare.
            grown += [
                (length + span * len({*link[::2]} & {*oxidised}) / 2, (*links, link))
                for link, span in spans.items()
                if cysteine in link[::2] and taken.isdisjoint(link[::2])
            ]
        partial = sorted(grown, key=lambda each: each[0] / len(each[1]))[:_BEAM]
    ranked = sorted(partial)[:_MOST_PAIRINGS]
    close = sum(length < ranked[0][0] + _RIVAL_WITHIN for length, _ in ranked)
    return [tuple(sorted(each)) for _, each in ranked[: max(close, _FEWEST_PAIRINGS)]]


def _choose_pairing(
    unbonded: Trial,
    oxidised: Sequence[int],
    undecided: Sequence[int],
    trials: Callable[[Sequence[Topology]], list[Trial]],
) -> tuple[Topology, Trial, str]:
    molecule = unbonded.molecule
    spans = {
        link: float(np.median(_spans(molecule, unbonded.models, link)))
        for link in _disulfides(molecule, [*oxidised, *undecided])
    }
    candidates = pairings(spans, oxidised)
    ranked = sorted(zip(trials(candidates), candidates, strict=True), key=lambda x: x[0].energy)
    if not ranked or ranked[0][0].energy > unbonded.energy + RULED_OUT * len(ranked[0][1]):
        labels = ", ".join(molecule.residues[index].label for index in oxidised)
        raise InputError(
            f"{labels} should be in disulfides, but no pairing of them fits the restraints.\n"
            f"  {_HOW} `disulfides = [[3, 11], …]` for those that you know, and `reduced = [20, …]`"
            " for cysteines that have no partner in this molecule."
        )
    best, chosen = ranked[0]
    rivals = [links for trial, links in ranked if trial.energy < best.energy + DECISIVE]
    if len(rivals) > 1:
        lines = (f"  disulfides = {_as_list(molecule, links)}" for links in rivals)
        head = f"The restraints fit at least {len(rivals)} disulfide pairings about equally well."
        raise InputError("\n".join([f"{head}\n  {_HOW} the right one, such as:", *lines]))
    note = "The oxidised cysteines can be paired in only one way."
    if len(ranked) > 1:
        runner_up, links = ranked[1]
        note = (
            f"Of {len(ranked)} disulfide pairings tried, the next best was worse by "
            f"{runner_up.energy - best.energy:.0f} kT; it has "
            f"{described(molecule.residues, sorted({*links} - {*chosen}))}."
        )
    return chosen, best, note


_HOW = "In a file given as --project, under [molecule], put"


def _as_key(molecule: Molecule, index: int) -> str:
    """Write a residue as a project file does."""
    residue = molecule.residues[index]
    if residue.insertion or len({each.chain for each in molecule.residues}) > 1:
        return f'"{residue.chain}:{residue.number}{residue.insertion}"'
    return str(residue.number)


def _as_list(molecule: Molecule, links: Iterable[Link]) -> str:
    pairs = (f"[{_as_key(molecule, i)}, {_as_key(molecule, j)}]" for i, _, j, _ in links)
    return f"[{', '.join(pairs)}]"


def _question(open_bonds: OpenBonds, molecule: Molecule, links: Sequence[Link]) -> list[str]:
    """Ask whether these bonds exist, with the lines of a project file that answer."""
    lines = [
        f"The restraints hold {described(molecule.residues, links)} in contact, so a bond may be "
        "missing.",
        f"{_HOW} what you know of the sample:",
    ]
    if any(link.first_atom == "SG" for link in links):
        keys = f"[{', '.join(_as_key(molecule, index) for index in open_bonds.undecided)}]"
        lines.append(f"oxidised = {keys}  # those in disulfides; their pairing is then inferred")
        lines.append(f"reduced = {keys}  # or else: those that are free thiols, or bind a metal")
    if cycles := [f'"{molecule.residues[i].chain}"' for i, atom, _, _ in links if atom == "N"]:
        alone = len({each.chain for each in molecule.residues}) == 1
        value = "true" if alone else f"[{', '.join(cycles)}]"
        lines.append(f"cyclic = {value}  # if the ends are joined")
        lines.append("cyclic = false  # or else: if they are free")
    return lines
