"""The chains of the bodies' files, the names that a table may call them by, and their beads."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import combinations, pairwise, permutations
from operator import add
from pathlib import Path
from typing import Any

import numpy as np
from biotite.structure import AtomArray, get_residue_starts
from biotite.structure.info import one_letter_code
from numpy.typing import NDArray

from ensemblage.docking.copies import same_stretch
from ensemblage.exceptions import InputError
from ensemblage.formats.ensembles.coordinates import WATERS, read_models
from ensemblage.formats.ensembles.ensemble import Beads
from ensemblage.model.term import Values
from ensemblage.molecule.polymer_types import POLYMER_TYPES, PROTEIN

MAX_BODIES = 40
MAX_RESIDUES = 100_000  # A ribosome has 20,000.

RADII = {
    **{"ALA": 2.516, "ARG": 3.244, "ASN": 2.887, "ASP": 2.866, "CYS": 2.710, "GLN": 3.008},
    **{"GLU": 2.997, "GLY": 2.273, "HIS": 3.051, "ILE": 3.047, "LEU": 3.052, "LYS": 3.047},
    **{"MET": 3.068, "PHE": 3.259, "PRO": 2.780, "SER": 2.609, "THR": 2.799, "TRP": 3.456},
    **{"TYR": 3.318, "VAL": 2.888},
}
"""Å: of a ball with the residue's van der Waals volume, as in IMP."""
_POLYMER_OF = {
    name: each for each in POLYMER_TYPES for name in (each.trace_atom, *each.trace_stand_ins)
}
_LONGEST_LOOP = 50  # residues between two domains; more hardly restrain them


@dataclass(eq=False)
class Chain:
    """The residues of one chain, each at its Cα or C4'."""

    body: int
    path: Path
    label: str
    numbers: NDArray[np.int64]
    insertions: list[str]
    residues: list[str]
    points: Values
    radii: Values
    component: str = ""
    copy: int = 0
    aliases: set[str] = field(default_factory=set)

    @property
    def stem(self) -> str:
        return Path(self.path.name.removesuffix(".gz")).stem

    @cached_property
    def index_of(self) -> dict[tuple[int, str], int]:
        return {
            key: i for i, key in enumerate(zip(self.numbers.tolist(), self.insertions, strict=True))
        }

    @cached_property
    def sequence(self) -> str:
        return "".join((one_letter_code(name) or "X")[0] for name in self.residues)

    @property
    def stretch(self) -> str:
        return f"{self.stem}:{self.label} (residues {self.numbers.min()} to {self.numbers.max()})"

    def overlaps(self, other: "Chain") -> bool:
        return same_stretch(self.index_of.keys(), other.index_of.keys())

    def same_protein(self, other: "Chain") -> bool:
        """Tell whether two chains agree at the many residue numbers that both have."""
        shared = self.index_of.keys() & other.index_of.keys()
        own, others = self.sequence, other.sequence
        agree = all(own[self.index_of[k]] == others[other.index_of[k]] for k in shared)
        return agree and self.overlaps(other)

    def summary(self) -> dict[str, Any]:
        return {
            "chain": self.label,
            "component": self.component,
            "copy": self.copy,
            "sequence": self.sequence,
            "residue_names": self.residues,
            "residue_numbers": self.numbers,
            "insertion_codes": self.insertions,
        }


def _trace(atoms: AtomArray) -> tuple[list[int], Counter[str]]:
    """Pick the atom that stands for each residue of a polymer, and count the other residues."""
    chosen, others = [], Counter[str]()
    starts = get_residue_starts(atoms, add_exclusive_stop=True).tolist()
    for first, last in pairwise(starts):
        names = [name.replace("*", "'") for name in atoms.atom_name[first:last].tolist()]
        # Calcium has the name of the Cα atom, and a ligand such as ATP has a C4'.
        if atoms.hetero[first] or atoms.res_name[first] == PROTEIN.trace_atom:
            wanted = [PROTEIN.trace_atom] if set(PROTEIN.backbone) <= set(names) else []
        else:
            wanted = list(_POLYMER_OF)
        if name := next((name for name in wanted if name in names), None):
            chosen.append(first + names.index(name))
        elif atoms.res_name[first] not in WATERS:
            others[str(atoms.res_name[first])] += 1
    return chosen, others


def _read_body(body: int, path: Path, notes: list[str]) -> list[Chain]:
    with warnings.catch_warnings(action="ignore"):  # They concern models after the first.
        stack = read_models(path, name_chains=True)
    if len(stack) > 1:
        notes.append(f"{path.name} has {len(stack)} models; the first is the body.")
    chosen, others = _trace(stack[0])
    if not chosen:
        raise InputError(f"{path}: there are no residues with a CA or C4' atom")
    if others:
        listed = ", ".join(f"{count} {name}" for name, count in others.most_common(8))
        notes.append(f"{path.name}: left out what has no Cα or C4' of a chain ({listed}).")
    trace, chains = stack[0][np.array(chosen)], []
    for label in dict.fromkeys(trace.chain_id.tolist()):
        own = trace[trace.chain_id == label]
        residues, atoms = own.res_name.tolist(), np.char.replace(own.atom_name, "*", "'")
        radii = [
            RADII.get(r, _POLYMER_OF[a].bead_radius) for r, a in zip(residues, atoms, strict=True)
        ]
        codes, points = np.char.upper(own.ins_code).tolist(), own.coord.astype(float)
        chains.append(
            Chain(body, path, label, own.res_id, codes, residues, points, np.array(radii))
        )
    return chains


def _name_chains(chains: list[Chain], proteins: Sequence[str]) -> None:
    """Call a chain by the user's name, or else its own, or else its file's if that is taken."""
    sizes = Counter(chain.body for chain in chains)
    for chain in chains:
        files = [chain.stem, chain.path.name, str(chain.path)]
        chain.aliases = {chain.label, *files, *(f"{file}:{chain.label}" for file in files)}
    for entry in proteins:
        name, _, listed = (part.strip() for part in entry.partition("="))
        if not (name and listed):
            raise InputError(f"--protein takes NAME=CHAINS, such as actin=A,B; got {entry!r}")
        for word in map(str.strip, listed.split(",")):
            if not (meant := [chain for chain in chains if word in chain.aliases]):
                raise InputError(f"--protein {entry}: {word!r} is none of {describe(chains)}")
            for chain in meant:
                if chain.component not in ("", name):
                    raise InputError(f"--protein calls {word} both {chain.component} and {name}")
                chain.component = name
    unnamed = [chain for chain in chains if not chain.component]
    taken = {chain.component for chain in chains}
    choices = {}
    for chain in unnamed:
        by_file = chain.stem if sizes[chain.body] == 1 else f"{chain.stem}_{chain.label}"
        choices[chain] = [chain.label, by_file, f"{by_file}_{chain.body + 1}"]
    for first, second in combinations(unnamed, 2):
        if (shared := {*choices[first]} & {*choices[second]}) and not first.same_protein(second):
            taken |= shared
    for chain, names in choices.items():
        chain.component = next((name for name in names if name not in taken), names[-1])
    copies = Counter[str]()
    for chain in chains:
        chain.copy = copies[chain.component]
        copies[chain.component] += 1
        chain.aliases |= {chain.component, f"{chain.component}.{chain.copy}"}


def describe(chains: Sequence[Chain]) -> str:
    """List the chains for a message."""
    labels = [f"{chain.stem}:{chain.label}" for chain in chains]
    named = (
        f"{chain.component} ({label})" if chain.component else label
        for chain, label in zip(chains, labels, strict=True)
    )
    return ", ".join(dict.fromkeys(named))


def require_copies(name: str, chains: Sequence[Chain]) -> None:
    """Refuse chains that go by one name but are different parts of a protein."""
    for first, second in combinations(chains, 2):
        if not first.overlaps(second):
            raise InputError(
                f"{first.stretch} and {second.stretch} are both called {name}, but hold different "
                "stretches, so they are not copies. dock cannot yet keep a chain joined across "
                "rigid bodies. Put the parts in one file under one chain name, or give each a name "
                "of its own to dock them as unconnected molecules. If they are copies, number "
                "them alike."
            )


def _consecutive(chains: Sequence[Chain]) -> list[str]:
    """Point out bodies that may be the domains of one chain, under names of their own."""
    return [
        f"{first.stretch} and {second.stretch} are docked as separate molecules. If they are one "
        "chain, nothing keeps its ends together."
        for first, second in permutations(chains, 2)
        if first.body != second.body
        and first.label == second.label
        and first.numbers.max() < second.numbers.min() <= first.numbers.max() + _LONGEST_LOOP
    ]


def read_chains(paths: Sequence[Path], proteins: Sequence[str], notes: list[str]) -> list[Chain]:
    """Read a body from each file."""
    if not 2 <= len(paths) <= MAX_BODIES:
        raise InputError(f"give 2 to {MAX_BODIES} files, one per rigid body; got {len(paths)}")
    chains = [chain for body, path in enumerate(paths) for chain in _read_body(body, path, notes)]
    if (count := sum(len(chain.residues) for chain in chains)) > MAX_RESIDUES:
        raise InputError(f"the bodies have {count:,} residues; the limit is {MAX_RESIDUES:,}")
    _name_chains(chains, proteins)
    for name in dict.fromkeys(chain.component for chain in chains):
        require_copies(name, [chain for chain in chains if chain.component == name])
    notes += dict.fromkeys(_consecutive(chains))
    return chains


def _bead_starts(chain: Chain, resolution: int) -> NDArray[np.intp]:
    """Begin a bead every so many residues, and after each gap."""
    breaks = np.flatnonzero(~np.isin(np.diff(chain.numbers), (0, 1))) + 1
    stretches = np.split(np.arange(len(chain.numbers)), breaks)
    return np.concatenate([stretch[::resolution] for stretch in stretches])


def make_beads(chains: Sequence[Chain], resolution: int) -> tuple[Beads, Values, NDArray[np.int32]]:
    """Return the beads, their places and their bodies. A bead has the volume of its residues."""
    beads, points, bodies = [], [], []
    for chain in chains:
        starts = _bead_starts(chain, resolution)
        sizes = np.diff(starts, append=len(chain.numbers))
        beads.append(
            Beads.of(
                len(starts),
                component=chain.component,
                copy=chain.copy,
                first_residue=chain.numbers[starts],
                last_residue=chain.numbers[starts + sizes - 1],
                residues_per_bead=sizes,
                radii=np.cbrt(np.add.reduceat(chain.radii**3, starts)),
            )
        )
        points.append(np.add.reduceat(chain.points, starts) / sizes[:, None])
        bodies.append(np.full(len(starts), chain.body, np.int32))
    return reduce(add, beads), np.vstack(points), np.concatenate(bodies)
