"""A vector of sixteen floats for numba kernels.

numba's automatic vectoriser leaves loops over 32 channels mostly scalar. Explicit vectors also
keep the state in a register and read bfloat16 in place. LLVM maps them to whatever the
processor has: AVX-512, AVX2 or NEON.

numba's cache does not notice edits to this file: delete `__pycache__` after one.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_WORDS = ir.VectorType(ir.IntType(32), LANES)
_HALF_WORDS = ir.VectorType(ir.IntType(16), LANES)

Vector = Any  # exists only inside compiled code


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


vector = VectorType()


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: VectorType) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _words(value: int) -> ir.Constant:
    return ir.Constant(_WORDS, [value] * LANES)


def _call(builder: Any, name: str, result: ir.Type, *values: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, values, **options)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == vector:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(_FLOATS, None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _words(0))


def _lanewise(emit: Callable[..., Any], result: Any, *kinds: Any) -> Any:
    """The signature and code of an operation whose scalar arguments are broadcast."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair) for pair in pairs))

    return result(*kinds), codegen


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(builder: Any, a: Any, b: Any) -> Any:
            return getattr(builder, instruction)(a, b, flags=["contract"])

        return _lanewise(emit, vector, left, right)

    @overload(symbol)
    def for_vectors(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if vector in (left, right) else None


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return _lanewise(lambda builder, lanes: lanes, vector, value)


@intrinsic
def lane_sum(_: Any, value: Any) -> Any:
    def emit(builder: Any, lanes: Any) -> Any:
        zero = ir.FloatType()(-0.0)
        return _call(builder, "vector.reduce.fadd", zero.type, zero, lanes, fastmath=["reassoc"])

    return _lanewise(emit, types.float32, value)


@intrinsic
def _at_least(_: Any, value: Any, floor: Any) -> Any:
    def emit(builder: Any, lanes: Any, lowest: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", lanes, lowest), lowest, lanes)

    return _lanewise(emit, vector, value, floor)


@intrinsic
def _magnitude(_: Any, value: Any) -> Any:
    return _lanewise(lambda builder, lanes: _call(builder, "fabs", _FLOATS, lanes), vector, value)


@intrinsic
def _two_to_the(_: Any, shifted: Any) -> Any:
    """Move the whole number held in a float's lowest bits into its exponent."""

    def emit(builder: Any, lanes: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(lanes, _WORDS), _words(23)), _FLOATS)

    return _lanewise(emit, vector, shifted)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    element = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    lanes = _FLOATS if kind.dtype == types.float32 else _HALF_WORDS
    return builder.bitcast(element, lanes.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Read a vector at a flat offset of a float32 array, or of bfloat16 viewed as int16."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = builder.load(_address(context, builder, array, *values), align=2)
        if array.dtype == types.float32:
            return lanes
        return builder.bitcast(builder.shl(builder.zext(lanes, _WORDS), _words(16)), _FLOATS)

    return vector(array, types.intp), codegen


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """The reverse of `load`, rounding to the nearest bfloat16 where it must."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = values[2]
        if array.dtype != types.float32:
            rounded = builder.add(builder.bitcast(lanes, _WORDS), _words(0x8000))
            lanes = builder.trunc(builder.lshr(rounded, _words(16)), _HALF_WORDS)
        builder.store(lanes, _address(context, builder, array, *values[:2]), align=2)

    return types.void(array, types.intp, vector), codegen


_LOG2_E = math.log2(math.e)
# Adding this rounds a float32 to a whole number and leaves its biased exponent in the low bits.
_ROUNDER = 1.5 * 2**23 + 127


@njit(forceinline=True)
def exp(x: Vector) -> Vector:
    """e**x for x below 88, from a Chebyshev fit of 2**f on [-1/2, 1/2]."""
    power = _at_least(x * _LOG2_E, -80.0)  # stays clear of slow denormal numbers
    shifted = power + _ROUNDER
    f = power - (shifted - _ROUNDER)
    high = 0.055503571 + f * (0.0096180826 + f * (0.0013390863 + f * 0.00015453163))
    return (1.0 + f * (0.69314719 + f * (0.24022651 + f * high))) * _two_to_the(shifted)


@njit(forceinline=True)
def softplus(x: Vector) -> Vector:
    """log(1 + e**x), from a Chebyshev fit of log(1 + e) / e on [0, 1]."""
    e = exp(0.0 - _magnitude(x))
    high = 0.17687477 + e * (-0.10685003 + e * (0.0434939 + e * -0.0083711525))
    low = 0.99999978 + e * (-0.49997175 + e * (0.33271928 + e * (-0.24474774 + e * high)))
    return _at_least(x, 0.0) + e * low
