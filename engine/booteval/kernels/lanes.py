"""A value, inside kernels, that holds one number for each of many resamples, in vector registers.

A kernel written with it reads like the code for one resample and runs `LANES` at once. Arithmetic
works as on a float and mixes with floats. LLVM maps the vector onto whatever registers the processor has.
The type and its functions are defined through `numba.extending`, and work only inside kernels.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from booteval.arrays import Counts

WIDTH = 64
"""The resamples in a batch are a multiple of this, so that a unit's counts fill cache lines."""
LANES = WIDTH if binding.get_host_cpu_features().get("avx512f") else WIDTH // 2
"""Smaller registers spill less with fewer lanes. Lanes never mix, so their number changes no result."""
AHEAD = 24
"""How many entries ahead a kernel prefetches counts that lie in another order."""


def padded_width(resamples: int) -> int:
    """The next multiple of `WIDTH`."""
    return -(-resamples // WIDTH) * WIDTH


def empty_counts(units: int, resamples: int, dtype: type = np.uint8) -> Counts:
    """A count matrix that starts on a cache line and has room for `load` to read past its last row."""
    size = units * resamples * np.dtype(dtype).itemsize
    memory = np.empty(size + 9 * WIDTH, np.uint8)
    start = -memory.ctypes.data % 64
    memory[start + size :] = 0
    return memory[start : start + size].view(dtype).reshape(units, resamples)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES, _VECTOR = _LanesType("Lanes"), ir.VectorType(ir.DoubleType(), LANES)
_INT32, _BYTES = ir.IntType(32), ir.IntType(8).as_pointer()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """The definition takes a context and the arguments' types, and gives a signature and a generator of code."""
    return cast(Callable[..., Any], intrinsic(definition))


def _vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_VECTOR(None), number, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)(None))


def _elementwise(emit: Callable[..., Any], *kinds: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return emit(builder, *(_vector(context, builder, *pair) for pair in zip(values, kinds, strict=True)))

    return _LANES(*kinds), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A pointer to the elements from `matrix[row, first]` on, given as the first three arguments."""
    kind = signature.args[0]
    row, first = (context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2))
    matrix = context.make_array(kind)(context, builder, values[0])
    offset = builder.mul(row, builder.extract_value(matrix.strides, 0))
    start = builder.bitcast(builder.gep(builder.bitcast(matrix.data, _BYTES), [offset]), matrix.data.type)
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(builder.gep(start, [first]), vector.as_pointer())


def _call(builder: Any, name: str, result: Any, arguments: Any) -> Any:
    """Call one of LLVM's own functions."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), arguments)


@_intrinsic
def load(_: Any, matrix: Any, row: Any, first: Any) -> Any:
    """`LANES` columns of a row. Those past the row's end hold meaningless numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = builder.load(_address(context, builder, signature, values), align=1)
        return loaded if matrix.dtype == types.float64 else builder.uitofp(loaded, _VECTOR)

    return _LANES(matrix, row, first), generate


@_intrinsic
def store(_: Any, matrix: Any, row: Any, first: Any, value: Any) -> Any:
    """Write lanes into a float matrix whose width is a multiple of `WIDTH`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values), align=1)

    return types.void(matrix, row, first, value), generate


@_intrinsic
def prefetch(_: Any, matrix: Any, row: Any, first: Any) -> Any:
    """Start fetching what a later `load` needs."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), _BYTES)
        how = [_INT32(0), _INT32(3), _INT32(1)]  # to read, kept close, as data
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, *how])

    return types.void(matrix, row, first), generate


@_intrinsic
def filled(_: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _elementwise(lambda _, vector: vector, number)


@_intrinsic
def if_at_most(_: Any, value: Any, bound: Any, then: Any, otherwise: Any) -> Any:
    """`then if value <= bound else otherwise`, lane by lane."""

    def emit(builder: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<=", a, b), yes, no)

    return _elementwise(emit, value, bound, then, otherwise)


@_intrinsic
def fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c in one step, rounded once on every processor."""
    return _elementwise(lambda builder, *abc: _call(builder, f"llvm.fma.v{LANES}f64", _VECTOR, abc), a, b, c)


def _define(instruction: str, *operators: Any) -> None:
    @_intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        return _elementwise(lambda builder, a, b: getattr(builder, instruction)(a, b), left, right)

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba wants the lambda's very signature
        return (lambda left, right: operation(left, right)) if _LANES in (left, right) else None

    for symbol in operators:
        overload(symbol, jit_options={"forceinline": True})(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)
