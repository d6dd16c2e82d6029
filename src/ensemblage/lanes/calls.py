"""Calls from one kernel to others that it was not compiled with.

A `Call` binds a kernel to a named tuple of arrays, its table. Other kernels reach it through two
addresses, so the sampler is compiled once and serves any mix of energy terms. The callee takes
the table as its first argument and begins with `table = opened(table)`.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

from ensemblage.exceptions import InputError
from ensemblage.lanes.jit import kernel

Addresses = NDArray[np.intp]


class _Reference(types.Type):
    """The address of a packed table."""

    def __init__(self, table: Any) -> None:
        self.table = table
        super().__init__(f"reference({table})")

    @property
    def key(self) -> Any:
        return self.table


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _Reference) -> None:
        super().__init__(manager, numba_type, cgutils.intp_t)


def _open(_: Any, reference: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        layout = context.get_value_type(reference.table)
        return builder.load(builder.inttoptr(arguments[0], layout.as_pointer()))

    return reference.table(reference), generate


def _invoke(_: Any, function: Any, table: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        passed = signature.args[1:]
        layout = context.call_conv.get_function_type(types.none, passed)
        callee = builder.inttoptr(arguments[0], layout.as_pointer())
        context.call_conv.call_function(builder, callee, types.none, passed, arguments[1:])

    return types.void(types.intp, types.intp, first, second), generate


def _store(_: Any, value: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        layout = context.get_value_type(value)
        builder.store(arguments[0], builder.inttoptr(arguments[1], layout.as_pointer()))

    return types.void(value, types.intp), generate


_store_at: Any = intrinsic(_store)
dereference: Any = intrinsic(_open)
invoke: Any = intrinsic(_invoke)


def _words(value: Any) -> list[int]:
    """Lay a value out as Numba does; an array as in its _arraystruct.h, without an owner."""
    if isinstance(value, tuple):
        return [word for field in value for word in _words(field)]
    if isinstance(value, np.ndarray):
        return [0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides]
    if type(value) in (int, float):
        return [np.array(value).view(np.int64).item()]
    raise TypeError(f"a table holds arrays, tuples, ints and floats, not {type(value).__name__}")


@kernel
def _lay_out(table: Any, address: int) -> None:
    _store_at(table, address)


@cache
def _require_known_layout() -> None:
    """Compare `_words` with what Numba itself stores, which is not part of its public interface."""
    table = (np.empty((3, 10), np.float32)[:, ::2], (7, 2.5), (11, 13), np.empty(17))
    expected = np.array(_words(table), np.int64)
    found = np.zeros(8 * len(expected), np.int64)  # With room for a larger layout.
    _lay_out(table, found.ctypes.data)
    owners = expected == 0
    if found[len(expected) :].any() or not (owners | (found[: len(expected)] == expected)).all():
        raise InputError(
            f"Numba {numba.__version__} lays out arrays in memory in a way that this ensemblage "
            "does not know, so energies would be wrong; upgrade ensemblage, or install an earlier "
            "Numba"
        )


class Call:
    """`function(table, first, second)`, for arguments of the same types as the examples."""

    def __init__(self, function: Any, table: tuple[Any, ...], first: Any, second: Any) -> None:
        _require_known_layout()
        self.table = table
        self._packed = np.array(_words(table), np.int64)
        signature = (_Reference(numba.typeof(table)), numba.typeof(first), numba.typeof(second))
        function.compile(signature)
        compiled = function.overloads[signature]
        entry = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        self.addresses = (entry, self._packed.ctypes.data)


def addresses(calls: Sequence[Call]) -> Addresses:
    """Return a row of `invoke`'s first two arguments per call. The calls must outlive it."""
    return np.array([call.addresses for call in calls], np.intp).reshape(-1, 2)
