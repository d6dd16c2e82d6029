"""Calls from one kernel to others that it was not compiled with.

A `Call` binds a kernel to a named tuple of arrays, its table. Other kernels reach it through two
addresses, so the sampler is compiled once and serves any mix of energy terms. The callee takes
the table as its first argument and begins with `table = opened(table)`.
"""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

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


opened: Any = intrinsic(_open)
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


class Call:
    """`function(table, first, second)`, for arguments of the same types as the examples."""

    def __init__(self, function: Any, table: tuple[Any, ...], first: Any, second: Any) -> None:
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
