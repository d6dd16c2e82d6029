"""Moving vectors to and from memory, and the operations that are single instructions.

An array of shape (..., LANES) holds the same quantity for every replica. Kernels address it by
flat row, unchecked: validate indices when a table is built. These functions work only in kernels.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

from ensemblage.lanes.types import (
    FLOATS,
    INTEGERS,
    LANES,
    as_lanes,
    each_axis,
    join,
    lanes,
    mask,
    triple,
)

LaneArray32 = NDArray[np.float32]
LaneArray64 = NDArray[np.float64]
Indices = NDArray[np.int32]

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_CACHE_LINE = 64
_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127


def rows(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Return zeros of shape (*shape, LANES), placed so that no row straddles a cache line."""
    size = int(np.prod(shape)) * LANES * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(*shape, LANES)


def _primitive(function: Callable[..., Any]) -> Any:
    return intrinsic(function)


def _holds(array: Any, dtype: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and array.dtype == dtype


def _pointers(
    context: Any, builder: Any, signature: Any, arguments: Any, count: int, element: Any = FLOATS
) -> list[Any]:
    """Point at the `count` rows of item `arguments[1]` of the array `arguments[0]`."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    data = builder.bitcast(data, element.as_pointer())
    index = arguments[1].type
    first = builder.gep(data, [builder.mul(arguments[1], index(count))])
    return [builder.gep(first, [index(offset)]) for offset in range(count)]


def _loader(result: Any, count: int) -> Any:
    def load(_: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointers = _pointers(context, builder, signature, arguments, count)
            parts = [builder.load(pointer, align=4) for pointer in pointers]
            return join(builder, parts) if result == triple else parts[0]

        return (result(array, types.intp), generate) if _holds(array, types.float32) else None

    return _primitive(load)


load = _loader(lanes, 1)
load_triple = _loader(triple, 3)


@_primitive
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write item `index`: one row for lanes or a number, three rows for a triple."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        whole = as_lanes(context, builder, arguments[2], value)
        parts = [builder.extract_value(whole, i) for i in range(3)] if value == triple else [whole]
        pointers = _pointers(context, builder, signature, arguments, len(parts))
        for part, pointer in zip(parts, pointers, strict=True):
            builder.store(part, pointer, align=4)

    return (
        (types.void(array, types.intp, value), generate) if _holds(array, types.float32) else None
    )


@_primitive
def accumulate(_: Any, sums: Any, index: Any, value: Any) -> Any:
    """Add to a row of float64: energies need that precision for the Metropolis test."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        (pointer,) = _pointers(context, builder, signature, arguments, 1, _DOUBLES)
        total = builder.fadd(builder.load(pointer, align=8), builder.fpext(arguments[2], _DOUBLES))
        builder.store(total, pointer, align=8)

    return (types.void(sums, types.intp, lanes), generate) if _holds(sums, types.float64) else None


@_primitive
def broadcast(_: Any, number: Any) -> Any:
    """Give a number to every lane."""
    return lanes(number), lambda context, builder, _, v: as_lanes(context, builder, v[0], number)


@_primitive
def vector(_: Any, x: Any, y: Any, z: Any) -> Any:
    """Make a triple from lanes or numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return join(builder, [as_lanes(context, builder, *pair) for pair in pairs])

    return triple(x, y, z), generate


@_primitive
def select(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """Take `chosen` in the lanes where the condition holds, and `other` elsewhere."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return each_axis(builder, builder.select, *[as_lanes(context, builder, *p) for p in pairs])

    return (triple if triple in (chosen, other) else lanes)(mask, chosen, other), generate


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    declaration = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, declaration, name), values)


@_primitive
def any_lane(_: Any, condition: Any) -> Any:
    """Tell whether the condition holds in at least one lane."""
    name = f"llvm.vector.reduce.or.v{LANES}i1"
    return types.boolean(mask), lambda _, builder, __, v: _call(builder, name, ir.IntType(1), *v)


def _instruction(name: str) -> Any:
    def apply(_: Any, value: Any) -> Any:
        full_name = f"llvm.{name}.v{LANES}f32"
        return lanes(lanes), lambda _, builder, __, v: _call(builder, full_name, FLOATS, *v)

    return _primitive(apply)


sqrt = _instruction("sqrt")
absolute = _instruction("fabs")
floor = _instruction("floor")


@_primitive
def binary_exponent(_: Any, value: Any) -> Any:
    """Return floor(log2(value)) of a positive value."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], INTEGERS)
        biased = builder.lshr(bits, INTEGERS([_MANTISSA_BITS] * LANES))
        return builder.sitofp(builder.sub(biased, INTEGERS([_EXPONENT_BIAS] * LANES)), FLOATS)

    return lanes(lanes), generate


@_primitive
def power_of_two(_: Any, exponent: Any) -> Any:
    """Return 2**exponent of a whole number from -126 to 127."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # The sum leaves the biased exponent in the low bits of the mantissa.
        shifter = FLOATS([float(2**_MANTISSA_BITS + _EXPONENT_BIAS)] * LANES)
        bits = builder.bitcast(builder.fadd(arguments[0], shifter), INTEGERS)
        return builder.bitcast(builder.shl(bits, INTEGERS([_MANTISSA_BITS] * LANES)), FLOATS)

    return lanes(lanes), generate
