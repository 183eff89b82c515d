"""Eight float64 values as one number, for kernels whose sums must stay in registers.

The compiler vectorises simple loops by itself, but it will not hold a block of a matrix product in registers. LLVM
maps these operations to whatever vector instructions the processor has.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_FUSE = ("contract",)
intrinsic: Any = extending.intrinsic  # callers leave out the first argument, which its annotations deny


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(cgutils.gep_inbounds(builder, data, index), _VECTOR.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), LANES), order))


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """`array.flat[index : index + LANES]` of a contiguous array, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=8)

    return _LANES(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=8)

    return types.none(array, types.intp, _LANES), generate


@intrinsic
def same(typing: Any, value: Any) -> Any:
    """One value in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), args[0], ir.IntType(32)(0))
        return _shuffle(builder, first, [0] * LANES)

    return _LANES(types.float64), generate


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (value,) = args
        for half in (4, 2, 1):
            value = builder.fadd(value, _shuffle(builder, value, [i ^ half for i in range(LANES)]))
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float64(_LANES), generate


@intrinsic
def where_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b; a NaN compares as false."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args[:2]), *args[2:])

    return _LANES(_LANES, _LANES, _LANES, _LANES), generate


@intrinsic
def nearest_power(typing: Any, x: Any) -> Any:
    """The whole number n nearest to x, and 2ⁿ, for |x| < 1000."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rint = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.rint.v{LANES}f64"
        )
        whole, wide = builder.call(rint, args), ir.VectorType(ir.IntType(64), LANES)
        exponent = builder.sext(builder.fptosi(whole, ir.VectorType(ir.IntType(32), LANES)), wide)
        bits = builder.shl(builder.add(exponent, ir.Constant(wide, [1023] * LANES)), ir.Constant(wide, [52] * LANES))
        return context.make_tuple(builder, signature.return_type, [whole, builder.bitcast(bits, _VECTOR)])

    return types.UniTuple(_LANES, 2)(_LANES), generate


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda context: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(operation, _Lanes, _Lanes)(
        lambda _, builder, __, args: getattr(builder, instruction)(*args, flags=_FUSE)
    )


for _operation, _instruction in {
    operator.add: "fadd",
    operator.iadd: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
}.items():
    _define(_operation, _instruction)
