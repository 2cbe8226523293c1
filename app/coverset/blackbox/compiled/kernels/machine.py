# mypy: allow-untyped-calls
"""Raw pointers and vectors, which numba does not offer.

A pointer carries no reference count and no wrap-around of negative indices. Vector arithmetic is
written out, never left to reassociation, so a result does not depend on a row's place in a batch.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from coverset.blackbox.compiled.instructions import LANES

Pointer = Any
Vector = Any

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
# ln(2), as a short part whose multiples are exact, and the rest.
_LN2_PARTS = (726817 / 2**20, 4.7493250390316726e-07)


class _VectorType(types.Type):
    pass


_vector = _VectorType("coverset.vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _DOUBLES)


def _instruction(result: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    """A function for kernels: `result` gives its type, and `emit(builder, *arguments)` its code."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = emit(builder, *cgutils.unpack_tuple(builder, arguments[0]))
        if signature.return_type == types.none:
            return context.get_dummy_value()
        if isinstance(signature.return_type, types.CPointer):
            return builder.bitcast(value, context.get_value_type(signature.return_type))
        return value

    def typer(context: Any, *arguments: Any) -> Any:
        return result(*arguments)(types.StarArgTuple.from_types(arguments)), generate

    return intrinsic(typer)


def _pointer_to(item: Any) -> Any:
    return _instruction(
        lambda *_: types.CPointer(item), lambda builder, base, index: builder.gep(base, [index])
    )


# `floats(pointer, i)` points at element i of `pointer`, and reads float64 from there on.
floats = _pointer_to(types.float64)
words = _pointer_to(types.int64)
halves = _pointer_to(types.uint32)
octets = _pointer_to(types.uint8)


def _start_of(context: Any, array: Any) -> Any:
    """A pointer to an array's data. It does not keep the array alive."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


start_of: Any = intrinsic(_start_of)


def _address(builder: Any, base: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(base, [index]), _DOUBLES.as_pointer())


def _splat(builder: Any, value: Any) -> Any:
    one = builder.insert_element(_DOUBLES(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), LANES)(None))


def _multiply_add(builder: Any, *terms: Any) -> Any:
    signature = ir.FunctionType(_DOUBLES, [_DOUBLES] * 3)
    name = f"llvm.fmuladd.v{LANES}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), terms)


def _clip(builder: Any, x: Any, low: Any, high: Any) -> Any:
    x = builder.select(builder.fcmp_ordered("<", x, low), low, x)
    return builder.select(builder.fcmp_ordered(">", x, high), high, x)


def _exp(builder: Any, x: Any) -> Any:
    """exp(x) = 2**k * exp(r) with |r| <= ln(2) / 2, by Taylor's series. Good to about an ulp."""

    def constant(value: float) -> Any:
        return _DOUBLES([value] * LANES)

    x = _clip(builder, x, constant(-746.0), constant(710.0))
    # Adding this rounds to an integer, and leaves it in the low bits.
    rounder = constant(1.5 * 2**52)
    shifted = _multiply_add(builder, x, constant(1 / math.log(2)), rounder)
    k = builder.fsub(shifted, rounder)
    for part in _LN2_PARTS:
        x = _multiply_add(builder, k, constant(-part), x)
    series = constant(1 / math.factorial(13))
    for power in range(12, -1, -1):
        series = _multiply_add(builder, series, x, constant(1 / math.factorial(power)))
    # 2**k is applied in two halves, so that underflow and overflow come out by themselves.
    whole = builder.sub(builder.bitcast(shifted, _INTEGERS), builder.bitcast(rounder, _INTEGERS))
    half = builder.ashr(whole, _INTEGERS([1] * LANES))
    for exponent in (half, builder.sub(whole, half)):
        biased = builder.add(exponent, _INTEGERS([1023] * LANES))
        bits = builder.shl(biased, _INTEGERS([52] * LANES))
        series = builder.fmul(series, builder.bitcast(bits, _DOUBLES))
    return series


def _on_vectors(emit: Callable[..., Any]) -> Any:
    return _instruction(lambda *_: _vector, emit)


load = _on_vectors(lambda builder, base, at: builder.load(_address(builder, base, at), align=8))
store = _instruction(
    lambda *_: types.none,
    lambda builder, base, at, value: builder.store(value, _address(builder, base, at), align=8),
)
splat = _on_vectors(_splat)
multiply_add = _on_vectors(_multiply_add)
# Both keep NaN.
clip = _on_vectors(_clip)
exp = _on_vectors(_exp)

# One of two values, without a jump that could be mispredicted.
choose = _instruction(lambda _, first, second: first, ir.IRBuilder.select)


def _define_operator(symbol: Any, emit: Callable[..., Any]) -> None:
    operation = _on_vectors(emit)

    @overload(symbol)
    def implement(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: operation(left, right)) if left == right == _vector else None


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)
