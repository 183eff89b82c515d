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

WIDTH = 8
_LLVM_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_FUSE = ("contract",)
intrinsic: Any = extending.intrinsic  # callers leave out the first argument, which its annotations deny


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


_VECTOR = _Vector()
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _LLVM_VECTOR))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(cgutils.gep_inbounds(builder, data, index), _LLVM_VECTOR.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), order))


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """`array.flat[index : index + WIDTH]` of a contiguous array, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=8)

    return _VECTOR(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=8)

    return types.none(array, types.intp, _VECTOR), generate


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """One value in every place."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(_LLVM_VECTOR, ir.Undefined), args[0], ir.IntType(32)(0))
        return _shuffle(builder, first, [0] * WIDTH)

    return _VECTOR(types.float64), generate


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the values."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (value,) = args
        for half in (4, 2, 1):
            value = builder.fadd(value, _shuffle(builder, value, [i ^ half for i in range(WIDTH)]))
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float64(_VECTOR), generate


@intrinsic
def where_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` wherever a < b; a NaN compares as false."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args[:2]), *args[2:])

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR, _VECTOR), generate


@intrinsic
def nearest_power(typing: Any, x: Any) -> Any:
    """The whole number n nearest to x, and 2ⁿ, for |x| < 1000."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rint = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR]), f"llvm.rint.v{WIDTH}f64"
        )
        whole, wide = builder.call(rint, args), ir.VectorType(ir.IntType(64), WIDTH)
        exponent = builder.sext(builder.fptosi(whole, ir.VectorType(ir.IntType(32), WIDTH)), wide)
        bits = builder.shl(builder.add(exponent, ir.Constant(wide, [1023] * WIDTH)), ir.Constant(wide, [52] * WIDTH))
        return context.make_tuple(builder, signature.return_type, [whole, builder.bitcast(bits, _LLVM_VECTOR)])

    return types.UniTuple(_VECTOR, 2)(_VECTOR), generate


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda context: lambda a, b: _VECTOR if a == b == _VECTOR else None)
    lower_builtin(operation, _Vector, _Vector)(
        lambda _, builder, __, args: getattr(builder, instruction)(*args, flags=_FUSE)
    )


for _operation, _instruction in {
    operator.add: "fadd",
    operator.iadd: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
}.items():
    _define(_operation, _instruction)
