"""How much NMR input is read. Each limit is several times the largest real case."""

from ensemblage.exceptions import InputError

MOST_RESIDUES = 5000
MOST_RESTRAINTS = 200_000
MOST_LINES = 1_000_000  # Of one file of tables or STAR. pynmrstar holds every value at once.
MOST_ATOM_PAIRS = 5_000_000  # Over all distances, once ambiguous ones are written out.


def require_at_most(count: int, limit: int, what: str, where: object) -> None:
    if count > limit:
        raise InputError(f"{where}: there are more {what} than the limit of {limit:,}")
