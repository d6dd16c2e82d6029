"""The residues that the files speak of, and how a chain code and a number find them."""

from collections import defaultdict
from dataclasses import replace

from ensemblage.formats.nmr.records import AtomPattern
from ensemblage.molecule.components import ZINC_NAMES
from ensemblage.molecule.molecule import Residue
from ensemblage.molecule.names import has_wildcard, xplor_pattern
from ensemblage.restraints.chains import Polymers, identical_chains, in_chain
from ensemblage.restraints.compatibility import same_residue
from ensemblage.restraints.input_log import UnmatchedError
from ensemblage.text import listed


class MislabelledError(UnmatchedError):
    """A restraint probably means atoms that the molecule has, so it should not be left out."""

    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(reason)
        self.remedy = remedy


def _chains_line(code: str, chain: str) -> str:
    return f'`chains = {{ "{code}" = "{chain}" }}` for its list in a project file'


class ResidueIndex:
    """All the residues of the sequence, whether or not they can be built."""

    def __init__(self, chains: Polymers) -> None:
        self.residues = list(chains.residues)
        self.written = list(chains.written)
        self.aliases, self.undecided = chains.aliases, chains.undecided
        self.zinc_of: dict[int, int] = {}
        """CYANA's CYSZ carries its zinc as an atom; here that is a residue of its own."""
        self._index()

    def _index(self) -> None:
        self.copies = {chain: group for group in identical_chains(self.residues) for chain in group}
        self._numbered: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
        for index, residue in enumerate(self.residues):
            self._numbered[residue.number, residue.insertion].append(index)

    def renumber(self, offset: int) -> None:
        self.residues = [replace(each, number=each.number + offset) for each in self.residues]
        self._index()

    def add_zinc(self, chain: str, number: int | None = None) -> int:
        """Add an ion, by default under the next free number, and return its index."""
        if number is None:
            number = 1 + max(residue.number for residue in self.residues)
        self.residues.append(Residue(chain, number, "ZN"))
        self.written.append(self.written[-1]._replace(name="ZN", linking=""))
        self._index()
        return len(self.residues) - 1

    def chains_of(self, code: str | None) -> tuple[str, ...]:
        """Return the chains that a code can mean."""
        if code is None:
            return tuple(self.copies)
        if code not in self.copies and has_wildcard(code):
            names = {chain: (chain,) for chain in self.copies} | self.aliases
            matches = xplor_pattern(code).fullmatch
            found = (chain for name in names if matches(name.upper()) for chain in names[name])
            return tuple(dict.fromkeys(found)) or (code,)
        return self.aliases.get(code, (code,))

    def find(self, pattern: AtomPattern) -> list[int]:
        """Return the residues that a pattern names: several for a range or a repeated chain."""
        chains = self.chains_of(pattern.chain)
        if chains[0] not in self.copies:
            reason = f"the molecule has no chain {pattern.chain}"
            if fitting := self.undecided.get(chains[0]):
                raise MislabelledError(
                    reason,
                    f"The names in {chains[0]} fit chain {' or '.join(fitting)}. Say which it is "
                    f"with {_chains_line(chains[0], fitting[0])}.",
                )
            raise UnmatchedError(reason)
        single = pattern.number is not None and pattern.last_number is None
        if pattern.number is None:
            found = list(range(len(self.residues)))
        elif pattern.last_number is None:
            found = self._numbered.get((pattern.number, pattern.insertion), [])
        else:
            span = range(pattern.number, pattern.last_number + 1)
            found = [index for index, each in enumerate(self.residues) if each.number in span]
        found = [index for index in found if self.residues[index].chain in chains]
        if not found:
            raise self._no_residue(pattern)
        if written := pattern.residue_name:
            named = [index for index in found if same_residue(written, self.residues[index].name)]
            if not named and single:
                raise UnmatchedError(f"it has {written} for {self.residues[found[0]].label}")
            found = named
        kinds = {self.copies[self.residues[index].chain] for index in found}
        if single and len(kinds) > 1 and not has_wildcard(pattern.chain or ""):
            labels = " or ".join(self.residues[index].label for index in found)
            raise MislabelledError(
                f"without a chain code, {pattern} could be in {labels}",
                "Give the restraints chain codes, or put all that have none in one chain with "
                f"{_chains_line(pattern.chain or '', chains[0])}.",
            )
        if pattern.name in ZINC_NAMES:
            return [self.zinc_of.get(index, index) for index in found]
        return found

    def _no_residue(self, pattern: AtomPattern) -> UnmatchedError:
        reason = f"the molecule has no residue {pattern._replace(name=None)}"
        ions = [residue.label for residue in self.residues if residue.is_ion]
        if ions and pattern.name in ZINC_NAMES:
            remedy = f"The sequence has its zinc as {listed(ions)}; number it as the restraints do."
            return MislabelledError(reason, remedy)
        return UnmatchedError(reason)

    def find_any(self, pattern: AtomPattern) -> list[int]:
        """Like `find`, for those who leave it to the matching of atoms to report a failure."""
        try:
            return self.find(pattern)
        except UnmatchedError:
            return []

    def span(self, chain: str) -> list[int]:
        """Return a chain's residues, without its ions and ligands."""
        return [i for i, r in enumerate(self.residues) if r.chain == chain and in_chain(r.name)]
