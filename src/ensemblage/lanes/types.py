"""The Numba types that hold one value per replica, and their operators.

`Lanes` is LANES float32 numbers, `Mask` as many truth values and `Triple` as many 3-vectors.
LLVM maps each to vector registers of whatever width the machine has. Plain numbers mix freely
with them, so that a kernel reads like the scalar equation.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import infer_getattr, lower_builtin, lower_getattr, models, register_model

LANES = 16

# Inside kernels these are the Numba types below, which Python's type checkers cannot see.
Lanes: TypeAlias = Any
Mask: TypeAlias = Any
Triple: TypeAlias = Any

FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)
THREE = ir.ArrayType(FLOATS, 3)
_LLVM_TYPES = {"lanes": FLOATS, "mask": ir.VectorType(ir.IntType(1), LANES), "triple": THREE}


class VectorType(types.Type):
    """One of the three types, told apart by name."""


lanes, mask, triple = (VectorType(name) for name in _LLVM_TYPES)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: VectorType) -> None:
        super().__init__(manager, numba_type, _LLVM_TYPES[numba_type.name])


def as_lanes(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    """Give a plain number to every lane; pass a vector through."""
    if isinstance(numba_type, VectorType):
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, INTEGERS([0] * LANES))


def join(builder: Any, parts: list[Any]) -> Any:
    """Make a triple of three vectors."""
    whole = THREE(ir.Undefined)
    for axis, part in enumerate(parts):
        whole = builder.insert_value(whole, part, axis)
    return whole


def each_axis(builder: Any, emit: Callable[..., Any], *values: Any) -> Any:
    """Apply `emit` to vectors, or axis by axis if any of them is a triple."""
    if all(value.type != THREE for value in values):
        return emit(*values)
    axes = [
        [builder.extract_value(value, axis) if value.type == THREE else value for value in values]
        for axis in range(3)
    ]
    return join(builder, [emit(*operands) for operands in axes])


def _define(function: Callable[..., Any], emit: Callable[..., Any], result: Any = None) -> None:
    """Teach Numba an operator whose result is `result`, or else its widest operand."""

    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, operands: tuple[Any, ...], _: Any) -> Any:
            vectors = [operand for operand in operands if isinstance(operand, VectorType)]
            if vectors and all(isinstance(each, VectorType | types.Number) for each in operands):
                return (result or (triple if triple in vectors else vectors[0]))(*operands)
            return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        values = [as_lanes(context, builder, *pair) for pair in pairs]
        return each_axis(builder, lambda *operands: emit(builder, *operands), *values)

    one, number = VectorType, types.Number
    for operands in [(one,), (one, one), (one, number), (number, one)]:
        lower_builtin(function, *operands)(generate)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # "contract" lets LLVM fuse multiplies and adds without reordering sums.
    return lambda builder, *values: getattr(builder, instruction)(*values, flags=("contract",))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _arithmetic(_instruction))
    _define(getattr(operator, f"i{_name}"), _arithmetic(_instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), _comparison(_symbol), mask)
_define(operator.neg, _arithmetic("fneg"))
_define(operator.and_, lambda builder, left, right: builder.and_(left, right))
_define(operator.or_, lambda builder, left, right: builder.or_(left, right))
_define(operator.invert, lambda builder, value: builder.not_(value))


@infer_getattr
class _Axes(AttributeTemplate):
    key = VectorType

    def generic_resolve(self, owner: VectorType, name: str) -> Any:  # type: ignore[override]
        return lanes if owner == triple and name in ("x", "y", "z") else None


def _axis_getter(axis: int) -> Callable[..., Any]:
    return lambda context, builder, owner, value: builder.extract_value(value, axis)


for _axis, _name in enumerate("xyz"):
    lower_getattr(VectorType, _name)(_axis_getter(_axis))
