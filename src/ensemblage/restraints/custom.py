"""A likelihood of one's own: what the user writes, and its checks against the molecule."""

import hashlib
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any, get_args

import numpy as np
from numba.core.errors import NumbaError
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from ensemblage.exceptions import InputError
from ensemblage.model.custom import Errors, compile_forward
from ensemblage.model.observations import Custom
from ensemblage.molecule.molecule import Molecule

_ATOM = re.compile(r"\s*(?:(\S+)\s+)?(-?\d+[A-Za-z]?)\s+(\S+)\s*")
_TURN = Rotation.from_rotvec([0.7, -1.1, 1.9]).as_matrix()  # Any that is no symmetry of anything.
_SHIFT = np.array([3.0, -5.0, 7.0])
_SCALE_LIMITS = (1e-15, 1e15)  # The sampler's float32 must hold σ².


@dataclass(frozen=True, eq=False, kw_only=True)
class CustomLikelihood:
    """Measurements and a function that predicts them, for `infer(likelihoods=[...])`.

    Their error σ is inferred with the structure.
    """

    name: str
    atoms: Sequence[Sequence[str]]
    """Per measurement, equally many atoms such as "A 12 CA". A single chain needs no name."""
    observed: ArrayLike
    forward: Callable[[NDArray[np.float64]], float]
    """Predicts one measurement from its atoms' positions, (atoms, 3) in Å. Numba compiles it.

    It must not change its argument, nor depend on where the molecule lies or how it is turned.
    """
    sigma: tuple[float, float]
    """The least and the greatest σ that is credible; the prior between them is flat in ln σ."""
    errors: Errors = "normal"
    """With "lognormal", σ is the error of the logarithm."""
    unit: str = ""

    def fingerprint(self) -> str:
        """Identify the data and the function's code and constants, for resuming a run."""
        parts = [self.atoms, np.asarray(self.observed, float), self.sigma, self.errors]
        text = "\n".join(_identity([*parts, self.forward], set()))
        return f"{self.name} ({hashlib.sha256(text.encode()).hexdigest()[:16]})"


def _identity(value: Any, seen: set[int]) -> Iterator[str]:
    """Spell out a value, and for a function all that it refers to. Comments and places drop out."""
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType):
        if id(value) not in seen:
            seen.add(id(value))
            names = sorted(_names(value.__code__))
            used = [value.__globals__[name] for name in names if name in value.__globals__]
            used += [cell.cell_contents for cell in value.__closure__ or ()]
            # A constant or helper may be reached through a module of the user's.
            for module in [each for each in used if isinstance(each, ModuleType)]:
                used += [vars(module)[name] for name in names if name in vars(module)]
            yield from _identity([value.__code__, value.__defaults__, used], seen)
    elif isinstance(value, CodeType):
        yield from _identity([value.co_code, value.co_names, value.co_consts], seen)
    elif isinstance(value, np.ndarray | np.generic):
        yield from _identity(value.tolist(), seen)
    elif isinstance(value, list | tuple):
        yield f"[{len(value)}]"
        for item in value:
            yield from _identity(item, seen)
    elif isinstance(value, int | float | complex | str | bytes):
        yield repr(value)
    else:
        yield getattr(value, "__name__", type(value).__name__)


def _names(code: CodeType) -> set[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def custom_dataset(own: CustomLikelihood, molecule: Molecule) -> Custom:
    """Find the atoms, and compile and try the function."""
    try:
        observed, atoms = _observed(own), _atoms(own, molecule)
        kernel = _compiled(own, molecule.coordinates[atoms])
    except InputError as error:
        raise InputError(f"likelihood {own.name!r}: {error}") from error.__cause__
    labels = tuple(f"{own.name} {i}: {' – '.join(row)}" for i, row in enumerate(own.atoms, 1))
    sigma = float(own.sigma[0]), float(own.sigma[1])
    weights = np.ones(len(labels))
    return Custom(own.name, labels, weights, atoms, observed, own.errors, sigma, own.unit, kernel)


def _observed(own: CustomLikelihood) -> NDArray[np.float64]:
    observed = np.array(own.observed, float)
    if own.errors not in get_args(Errors):
        raise InputError(f'errors must be "normal" or "lognormal", not {own.errors!r}')
    least, most = _SCALE_LIMITS
    if np.shape(own.sigma) != (2,) or not least < own.sigma[0] < own.sigma[1] < most:
        raise InputError(
            f"sigma must be a range (low, high) within {least:g} to {most:g}, not {own.sigma!r}"
        )
    if observed.shape != (len(own.atoms),) or not observed.size:
        raise InputError(f"there are {len(own.atoms)} rows of atoms and {observed.size} values")
    if not np.isfinite(observed).all():
        raise InputError("every observed value must be finite; leave out the missing ones")
    if own.errors == "lognormal" and observed.min() <= 0:
        raise InputError("lognormal errors need positive observed values")
    return observed


def _atoms(own: CustomLikelihood, molecule: Molecule) -> NDArray[np.int32]:
    places: dict[tuple[str | None, str], list[int]] = {}
    for index, residue in enumerate(molecule.residues):
        for chain in (residue.chain, None):
            places.setdefault((chain, f"{residue.number}{residue.insertion}"), []).append(index)

    def find(text: str) -> int:
        if not (match := _ATOM.fullmatch(str(text))):
            raise InputError(f'{text!r} does not name an atom as "A 12 CA" or "12 CA" does')
        residues = places.get((match[1], match[2]), [])
        if len(residues) != 1:
            raise InputError(f"{text!r} names {len(residues)} residues of the molecule, not one")
        atoms, label = molecule.residue_atoms[residues[0]], molecule.residues[residues[0]].label
        if match[3].upper() not in atoms:
            raise InputError(f"{label} has no atom {match[3]} (it has {' '.join(atoms)})")
        return atoms[match[3].upper()]

    sizes = {0 if isinstance(row, str) else len(row) for row in own.atoms}
    if len(sizes) > 1 or 0 in sizes:
        raise InputError('each measurement needs equally many atoms, as in [("3 CA", "9 CA"), …]')
    return np.array([[find(text) for text in row] for row in own.atoms], np.int32)


def _compiled(own: CustomLikelihood, points: NDArray[np.float64]) -> Callable[..., None]:
    # Python goes first, as compiled code would read past the end of an array without a word.
    python, given = getattr(own.forward, "py_func", own.forward), points.copy()
    if not isinstance(python, FunctionType):
        raise InputError("forward must be a plain function")
    values = [python(each) for each in given]
    if any(np.ndim(value) or value is None for value in values):
        raise InputError("forward must return one number")
    if not np.array_equal(given, points, equal_nan=True):
        raise InputError("forward must not change its argument")
    moved = [python(each @ _TURN + _SHIFT) for each in points]
    slack = 0 if own.errors == "lognormal" else 1e-3 * own.sigma[0]
    if not np.allclose(values, moved, 1e-6, slack, equal_nan=True):
        raise InputError("forward changes as the molecule is turned or moved, and must not")
    try:
        predict, kernel = compile_forward(own.forward, own.errors)
        predictions = [predict(each) for each in given]
    except NumbaError as error:
        raise InputError(f"Numba cannot compile forward: {error}") from error
    if not any(map(math.isfinite, predictions)):
        wanted = "positive" if own.errors == "lognormal" else "finite"
        raise InputError(f"forward gives no {wanted} value for an extended chain")
    return kernel
