"""The residues that the files speak of, and how a chain code and a number find them."""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

from ensemblage.formats.nmr.records import AtomPattern
from ensemblage.molecule.components import L_FORMS, ZINC_NAMES, read_component
from ensemblage.molecule.molecule import Residue
from ensemblage.molecule.names import canonical_residue
from ensemblage.molecule.residue_names import ONE_LETTER
from ensemblage.workflows.preparation.chains import Chains, identical_chains, in_chain
from ensemblage.workflows.preparation.ledger import UnmatchedError


@lru_cache(maxsize=4096)
def same_residue(written: str, name: str) -> bool:
    """Whether a name in a restraint can mean the residue with this dictionary code."""
    code = canonical_residue(written).name
    if name in (code, ONE_LETTER.get(code)) or L_FORMS.get(name) == code:
        return True
    if "*" in written or "%" in written:
        return name.startswith(written.replace("%", "*").partition("*")[0])
    # Restraints often keep the parent's name: MET for selenomethionine, ADE in DNA.
    component = None if name in ONE_LETTER.values() else read_component(name)
    return component is not None and (component.parent == code or name == f"D{code}")


class Layout:
    """All the residues of the sequence, whether or not they can be built."""

    def __init__(self, chains: Chains) -> None:
        self.residues = list(chains.residues)
        self.written = list(chains.written)
        self.aliases = chains.aliases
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
        return tuple(self.copies) if code is None else self.aliases.get(code, (code,))

    def find(self, pattern: AtomPattern) -> list[int]:
        """Return the residues that a pattern names: several for a range or a repeated chain."""
        chains = self.chains_of(pattern.chain)
        if chains[0] not in self.copies:
            raise UnmatchedError(f"the molecule has no chain {pattern.chain}")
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
            raise UnmatchedError(f"the molecule has no residue {pattern._replace(name=None)}")
        if written := pattern.residue_name:
            named = [index for index in found if same_residue(written, self.residues[index].name)]
            if not named and single:
                raise UnmatchedError(f"it has {written} for {self.residues[found[0]].label}")
            found = named
        if single and len({self.copies[self.residues[index].chain] for index in found}) > 1:
            labels = " or ".join(self.residues[index].label for index in found)
            raise UnmatchedError(f"without a chain code, {pattern} could be in {labels}")
        if pattern.name in ZINC_NAMES:
            return [self.zinc_of.get(index, index) for index in found]
        return found

    def find_any(self, pattern: AtomPattern) -> list[int]:
        """Like `find`, for those who leave it to the matching of atoms to report a failure."""
        try:
            return self.find(pattern)
        except UnmatchedError:
            return []

    def span(self, chain: str) -> list[int]:
        """Return a chain's residues, without its ions and ligands."""
        return [i for i, r in enumerate(self.residues) if r.chain == chain and in_chain(r.name)]
