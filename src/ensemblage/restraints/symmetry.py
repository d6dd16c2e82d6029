"""Recognise symmetric oligomers, in which one measurement is written once for each chain."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache

from ensemblage.restraints.chains import identical_chains
from ensemblage.restraints.input_log import InputLog
from ensemblage.restraints.points import Points
from ensemblage.restraints.resolved import ResolvedRestraint, grouped
from ensemblage.text import counted, listed

_LEAST_SHARED = 0.9  # Of a chain's own restraints. Chains with separate shifts share far fewer.
_MOST_STRAY = 0.05  # A chain with less than this share of another's was not listed separately.


def find_symmetry(
    entries: Sequence[ResolvedRestraint], points: Points, declared: bool | None, input_log: InputLog
) -> tuple[tuple[str, ...], ...]:
    """Return the sets of symmetric chains, and share each measurement among its copies."""
    molecule = points.molecule
    candidates = [group for group in identical_chains(molecule.residues) if len(group) > 1]
    if not candidates or declared is False:
        return ()
    places, lengths = [], Counter[str]()
    for residue in molecule.residues:
        places.append(lengths[residue.chain])
        lengths[residue.chain] += 1

    @cache
    def describe(point: int) -> tuple[str, tuple[int, tuple[str, ...], bool]]:
        site, residue = points.sites[point], points.residue(point)
        names = tuple(molecule.atom_names[atom] for atom in site.atoms)
        return molecule.residues[residue].chain, (places[residue], names, site.pairing >= 0)

    def shape(entry: ResolvedRestraint, groups: Sequence[tuple[str, ...]]) -> Hashable:
        """What a spectrum shows: the atoms, and whether they lie in one copy or in two."""
        first_copy = {chain: group[0] for group in groups for chain in group}
        parts = set()
        for each in entry.points:
            chains, atoms = zip(*map(describe, each), strict=True)
            path = tuple(
                zip((first_copy.get(chain, chain) for chain in chains), atoms, strict=True)
            )
            parts.add((min(path, path[::-1]), len(set(chains))))
        if entry.kind != "distance":
            return entry.kind, frozenset(parts), entry.values
        return entry.dataset if entry.model == "intensity" else "", frozenset(parts)

    own: dict[str, set[Hashable]] = {chain: set() for chain in lengths}
    for entry in entries:
        chains = {describe(point)[0] for each in entry.points for point in each}
        if len(chains) == 1:
            own[chains.pop()].add((shape(entry, candidates), entry.values))
    symmetric = []
    for group in candidates:
        fullest = max((own[chain] for chain in group), key=len)
        if declared or all(
            len(own[chain] & fullest) >= _LEAST_SHARED * len(fullest)
            or len(own[chain]) <= _MOST_STRAY * len(fullest)
            for chain in group
        ):
            symmetric.append(group)
        else:
            input_log.notes.append(
                f"Chains {listed(group)} have one sequence but different restraints, so they are "
                "not held symmetric."
            )
    if symmetric:
        measurements = grouped(entries, lambda entry: shape(entry, symmetric))
        for copies in measurements.values():
            for entry in copies:
                entry.weight = 1 / len(copies)
        input_log.notes.append(
            f"Chains {'; '.join(map(listed, symmetric))} are taken as a symmetric oligomer: "
            f"{len(entries):,} restraints count as {counted(len(measurements), 'measurement')}."
        )
    return tuple(symmetric)
