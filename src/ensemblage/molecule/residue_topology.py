"""What a kind of residue consists of, before its place in a chain is known."""

from typing import NamedTuple

from ensemblage.molecule.amino_acid_geometry import (
    BACKBONES,
    BETA_HYDROGENS,
    OPTIONAL_PROTONS,
    RING_BONDS,
    SIDE_CHAINS,
    Backbone,
    InternalCoordinate,
)

EXTENDED_PHI = -120.0
PROLINE_PHI = -65.0


class ResidueTopology(NamedTuple):
    """An amino acid in its L form. A D residue is built as that and then reflected."""

    backbone: Backbone
    phi: float
    """In degrees. The dihedrals of CA's substituents go with it; those of N's count from CA."""
    alpha_hydrogens: str
    z_matrix: tuple[InternalCoordinate, ...]
    """A row for each atom beyond N, CA, C and O, parents first."""
    rings: tuple[tuple[str, str], ...] = ()
    """The bonds that close rings."""
    optional: tuple[str, ...] = ()
    """Protons that are absent unless added."""
    parent: str | None = None
    mirrored: bool = False
    puckers: bool = False
    """Whether it has proline's ring."""


def standard_topology(name: str) -> ResidueTopology:
    shape = BACKBONES[name]
    if name == "GLY":
        return ResidueTopology(shape, EXTENDED_PHI, "HA2 HA3", (), parent=name)
    phi = PROLINE_PHI if name == "PRO" else EXTENDED_PHI
    protons = BETA_HYDROGENS.get(name, "HB2 HB3")
    beta = InternalCoordinate(
        "CB", "CA", shape.ca_cb, shape.n_ca_cb, phi - shape.beta_offset, protons
    )
    rings, optional = RING_BONDS.get(name, ()), OPTIONAL_PROTONS.get(name, ())
    z_matrix = (beta, *SIDE_CHAINS[name])
    return ResidueTopology(shape, phi, "HA", z_matrix, rings, optional, name, puckers=name == "PRO")


def mirror_topology(name: str) -> ResidueTopology:
    """The D form of a standard amino acid.

    IUPAC names prochiral methyls by a sense of rotation, which a mirror reverses, so the two change
    names. The χ angle stays on the same carbon, and so remains the negative of the parent's.
    """
    topology = standard_topology(name)
    z_matrix = topology.z_matrix
    if name in ("VAL", "LEU"):
        *stem, first, second = z_matrix
        z_matrix = (
            *stem,
            second._replace(name=first.name, hydrogens=first.hydrogens),
            first._replace(name=second.name, hydrogens=second.hydrogens),
        )
    return topology._replace(z_matrix=z_matrix, mirrored=True)
