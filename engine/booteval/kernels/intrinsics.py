"""Lanes and their operations, as Numba compiles them."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from booteval.kernels.lanes import LANES

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _elementwise(emit: Callable[..., Any], *kinds: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return emit(builder, *(_vector(context, builder, *pair) for pair in zip(values, kinds, strict=True)))

    return _LANES(*kinds), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A pointer to the elements from `matrix[row, first]` on, given as the first three arguments."""
    kind = signature.args[0]
    row, first = (context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2))
    matrix = context.make_array(kind)(context, builder, values[0])
    pointer = cgutils.get_item_pointer(context, builder, kind, matrix, [row, first])
    return builder.bitcast(pointer, ir.VectorType(context.get_data_type(kind.dtype), LANES).as_pointer())


def _load(_: Any, matrix: Any, row: Any, first: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = builder.load(_address(context, builder, signature, values), align=1)
        return loaded if matrix.dtype == types.float64 else builder.uitofp(loaded, _VECTOR)

    return _LANES(matrix, row, first), generate


def _store(_: Any, matrix: Any, row: Any, first: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values), align=1)

    return types.void(matrix, row, first, value), generate


def _prefetch(_: Any, matrix: Any, row: Any, first: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        word, pointer = ir.IntType(32), cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        address = builder.bitcast(_address(context, builder, signature, values), pointer)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])  # read, keep close, data

    return types.void(matrix, row, first), generate


def _filled(_: Any, number: Any) -> Any:
    return _elementwise(lambda _, vector: vector, number)


def _if_at_most(_: Any, value: Any, bound: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<=", a, b), yes, no)

    return _elementwise(emit, value, bound, then, otherwise)


def _fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    def emit(builder: Any, *vectors: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.fma.v{LANES}f64"), vectors
        )

    return _elementwise(emit, a, b, c)


OPERATIONS = {
    function.__name__.removeprefix("_"): intrinsic(function)
    for function in (_load, _store, _prefetch, _filled, _if_at_most, _fused)
}


def _define(instruction: str, *operators: Any) -> None:
    def operation(_: Any, left: Any, right: Any) -> Any:
        return _elementwise(lambda builder, a, b: getattr(builder, instruction)(a, b), left, right)

    compiled = intrinsic(operation)

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba wants the lambda's very signature
        return (lambda left, right: compiled(left, right)) if _LANES in (left, right) else None

    for symbol in operators:
        overload(symbol, jit_options={"forceinline": True})(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)
