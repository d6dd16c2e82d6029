"""What restraint and sequence files say, as they say it, whatever their format.

Nothing here is matched to a molecule, merged or judged. Lengths are in Å, angles in degrees and
couplings in Hz; None means that the file gives no value. Residue and atom names are in upper
case, except for NEF's `x` and `y` (HBx, HDy%) and CYANA's `c` of cis residues, which is taken off.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Convention = Literal["iupac", "xplor", "cyana", "nef"]
"""The atom names that a list's format calls for. Real files often use another's.

Wildcards: in "xplor", `*` is any string, `%` any character, `#` any digits and `+` one digit; in
"nef", `%` is any digits and `*` any string. "iupac" (NMR-STAR) may hold pseudoatoms (MB, QB).
"""

Linking = Literal["start", "middle", "end", "single", "cyclic", "break", "dummy", ""]
"""As in NEF. Both ends of a head-to-tail cycle are "cyclic"; "break" is not bonded to its
neighbour across the gap; "dummy" is a linker or tensor, not part of the molecule; "" is unsaid."""


class Source(NamedTuple):
    """Where a record stands, in the words that its owner would look for it by."""

    file: str
    line: int | None = None
    entry: str = ""
    """For NEF and NMR-STAR, such as "list noe, restraint 12"."""

    def __str__(self) -> str:
        line = f"line {self.line}" if self.line else ""
        return ", ".join(part for part in (self.file, line, self.entry) if part)


class AtomPattern(NamedTuple):
    """The atoms that meet every field that is not None, less those that `excluded` selects."""

    chain: str | None = None
    """Chain code or XPLOR segid, stripped of blanks."""
    number: int | None = None
    insertion: str = ""
    residue_name: str | None = None
    name: str | None = None
    """An atom name, a pseudoatom or a pattern with wildcards."""
    last_number: int | None = None
    """Set for XPLOR's `resid 3:7`: the residues from `number` to this, inclusive."""
    excluded: tuple["AtomPattern", ...] = ()
    """XPLOR's `not`. These patterns may have exclusions of their own."""

    def __str__(self) -> str:
        number = "" if self.number is None else f"{self.number}{self.insertion}"
        span = number if self.last_number is None else f"{number}:{self.last_number}"
        text = " ".join(part for part in (self.chain, span, self.residue_name, self.name) if part)
        return " ".join([text or "all", *(f"not ({other})" for other in self.excluded)])


Selection = tuple[AtomPattern, ...]
"""The union of what its patterns select. Most have one; XPLOR's `or` gives several."""


class SequenceResidue(NamedTuple):
    """One residue of a sequence. Residues come in chain order."""

    source: Source
    chain: str | None
    number: int
    name: str
    """As written (HIS+, CYSS, MSE, LL2); one-letter codes are expanded."""
    insertion: str = ""
    variant: tuple[str, ...] = ()
    """NEF's atoms added or removed, such as ("-HD1", "+HE2")."""
    linking: Linking = ""
    cis: bool | None = None
    """Whether the peptide bond before this residue is cis; None if the file does not say."""


class BondRecord(NamedTuple):
    """A covalent or metal bond beyond those of the chain: a disulfide, a cycle, a zinc site."""

    source: Source
    first: AtomPattern
    second: AtomPattern


class StereoAssignment(NamedTuple):
    """A declaration that these prochiral atoms are named stereospecifically (CYANA names)."""

    source: Source
    atoms: Selection


class DistanceRestraint(NamedTuple):
    """A distance, r⁻⁶-summed over all atom pairs of all `alternatives`.

    The upper limit and the target are positive where given, and the lower limit is not negative.
    An assigned peak has only a volume or a height.
    """

    source: Source
    alternatives: tuple[tuple[Selection, Selection], ...]
    target: float | None = None
    lower: float | None = None
    upper: float | None = None
    weight: float = 1.0
    volume: float | None = None
    height: float | None = None


class DihedralRestraint(NamedTuple):
    """A torsion, given by four `atoms`, or else by `residue` and `angle`.

    The allowed range runs upwards from `lower` to `upper`, and lower ≤ upper ≤ lower + 360. Either
    both limits or the target are given, or all three.
    """

    source: Source
    atoms: tuple[Selection, ...] = ()
    residue: AtomPattern | None = None
    angle: str | None = None
    """PHI, PSI, OMEGA, CHI1, CHI21… as written."""
    target: float | None = None
    lower: float | None = None
    upper: float | None = None
    weight: float = 1.0


class CouplingRestraint(NamedTuple):
    """A three-bond scalar coupling."""

    source: Source
    atoms: tuple[Selection, ...]
    """The four atoms of the dihedral, or only the two that are coupled."""
    value: float
    error: float | None = None
    weight: float = 1.0


class DipolarRestraint(NamedTuple):
    """A residual dipolar coupling between two atoms."""

    source: Source
    atoms: tuple[Selection, ...]
    value: float
    error: float | None = None
    scale: float = 1.0
    """NEF's factor by which the measurement has been multiplied to give `value`."""
    weight: float = 1.0


class ValueRestraint(NamedTuple):
    """A measured value on a few atoms, from a file that its data type reads itself."""

    source: Source
    atoms: tuple[Selection, ...]
    value: float
    weight: float = 1.0


Restraint = (
    DistanceRestraint | DihedralRestraint | CouplingRestraint | DipolarRestraint | ValueRestraint
)
Kind = Literal["distance", "dihedral", "j_coupling", "rdc"]
"""The kinds of data that the formats of this package hold."""


@dataclass(frozen=True)
class RestraintList:
    """Restraints of one kind that their file keeps together. Never empty."""

    source: Source
    name: str
    """Unique among the lists that were read together."""
    kind: str
    convention: Convention
    restraints: tuple[Restraint, ...]
    origin: str | None = None
    """What the file declares, or its name or headings suggest: "noe", "hbond", "disulfide",
    "metal", "talos"… "peaks" marks assigned NOESY peaks, which have intensities and no limits."""
    potential: str | None = None
    """NEF's potential type, such as "log-harmonic"."""
    medium: str | None = None
    """For RDCs: lists that name the same medium share an alignment tensor."""
    karplus: tuple[float, ...] | None = None
    """For scalar couplings, XPLOR's `coefficients A B C phase`: the file's own curve is
    A cos²(θ + phase) + B cos(θ + phase) + C, where θ is the dihedral of the four atoms."""
    centred: bool = False
    """Whether the file says that distances run to the centre of each group of atoms."""


class Shift(NamedTuple):
    """A chemical shift, in ppm."""

    atom: AtomPattern
    value: float
    error: float | None
    assigned: bool
    """Whether a name such as HB2 means that atom, and not either of its pair."""


class ShiftList(NamedTuple):
    source: Source
    name: str
    convention: Convention
    shifts: tuple[Shift, ...]
    unread: int = 0
    """Rows without a value, or not assigned to one atom or group of a numbered residue."""


class Skipped(NamedTuple):
    """Something in the input that is not used."""

    source: Source
    """Where it stands, or the first of them."""
    what: str
    """Such as "chemical shifts" or "distance restraints"."""
    reason: str
    count: int = 1  # type: ignore[assignment]

    def __str__(self) -> str:
        return f"{self.source}: {self.what} ({self.count}) not used: {self.reason}"


@dataclass(frozen=True)
class Records:
    """All that was read from one or more files."""

    sequence: tuple[SequenceResidue, ...] = ()
    """Empty if no file gives one."""
    links: tuple[BondRecord, ...] = ()
    lists: tuple[RestraintList, ...] = ()
    spare_peaks: tuple[RestraintList, ...] = ()
    """Peak lists kept out of `lists` because distance restraints there may derive from them.
    They can replace those restraints, but must never be added to them."""
    stereo: tuple[StereoAssignment, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    files: tuple[tuple[str, str], ...] = ()
    """The path and format of each file that was read."""
    numbered: bool = True
    """False if the sequence came without residue numbers (FASTA) and was counted from 1."""
    shifts: tuple[ShiftList, ...] = ()
    """They are kept for deposition, and also listed in `skipped`."""
