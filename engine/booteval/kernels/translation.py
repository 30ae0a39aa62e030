"""From a kernel's Python to machine code that needs no Numba to run. Only this file and `intrinsics` import it."""

from collections.abc import Callable, Iterator
from itertools import count
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.np.arrayobj import populate_array

from booteval.kernels.intrinsics import OPERATIONS
from booteval.kernels.lanes import Operation
from booteval.kernels.machine_code import ENTRY, MachineCode, Signature, helpers

Unwrap = Callable[[object], Callable[..., Any] | None]
"""Gives the function behind a kernel, and None for any other value."""

_WORD = ir.IntType(64)
_DATA, _SHAPE, _STRIDES = (object.__basicsize__ // 8 + field for field in (0, 2, 3))
"""The words of a NumPy array's object, as its C interface fixes them."""

_dispatchers: dict[Callable[..., Any], Any] = {}


def translate(function: Callable[..., Any], signature: Signature, unwrap: Unwrap) -> MachineCode:
    """Compile a function for these arguments."""
    kinds, dispatcher = tuple(map(_numba_type, signature)), _dispatcher(function, unwrap)
    with global_compiler_lock:
        dispatcher.compile(kinds)
        compiled = dispatcher.overloads[kinds]
        _require_portable(compiled.library, function.__name__)
        entry = compiled.target_context.codegen().create_library(ENTRY)
        entry.enable_object_caching()
        with compiled.target_context.push_code_library(entry):
            module, result, words = _entry_module(compiled)
        entry.add_ir_module(module)
        entry.finalize()
        objects = [library._get_compiled_object() for library in (compiled.library, entry)]
    return MachineCode(objects, result, words)


def _dispatcher(function: Callable[..., Any], unwrap: Unwrap) -> Any:
    """Numba's form of a function, which sees Numba's forms of the kernels and operations that it names."""
    if function not in _dispatchers:
        scope = dict(function.__globals__)
        copy = FunctionType(function.__code__, scope, closure=function.__closure__)
        options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
        _dispatchers[function] = numba.njit(copy, **options)
        for name, value in function.__globals__.items():
            if isinstance(value, Operation):
                scope[name] = OPERATIONS[value.name]
            elif inner := unwrap(value):
                scope[name] = _dispatcher(inner, unwrap)
    return _dispatchers[function]


def _numba_type(kind: Any) -> Any:
    match kind:
        case (dtype, dimensions, ordered):
            return types.Array(numba.from_dtype(dtype), dimensions, "C" if ordered else "A")
        case (tuple_class, parts):
            return types.BaseTuple.from_types(list(map(_numba_type, parts)), tuple_class)
    return types.none if kind is type(None) else numba.from_dtype(np.dtype(kind))


def _require_portable(library: Any, name: str) -> None:
    """Another process could not supply an address of this one, or a function that only Numba's import defines."""
    called = (own.name for own in library._final_module.functions if own.is_declaration)
    unknown = [own for own in called if own.lower().startswith(("numba", "nrt")) and own not in helpers()]
    if unknown or library.has_dynamic_globals:
        raise TypeError(f"The kernel {name} cannot be stored, since it needs {unknown or 'a large global'}.")


def _entry_module(compiled: Any) -> tuple[Any, Any, int]:
    """The function that `ENTRY` describes, the form of its result, and how many words that takes."""
    context, kinds, returned = (
        compiled.target_context,
        compiled.signature.args,
        compiled.signature.return_type,
    )
    module = context.create_module(ENTRY)
    function = ir.Function(module, ir.FunctionType(_WORD, [_WORD.as_pointer()]), ENTRY)
    builder = ir.IRBuilder(function.append_basic_block())

    def places() -> Iterator[Any]:
        return (builder.gep(function.args[0], [_WORD(index)]) for index in count())

    given = map(builder.load, places())
    arguments = [_argument(context, builder, kind, given) for kind in kinds]
    callee = ir.Function(
        module, context.call_conv.get_function_type(returned, kinds), compiled.fndesc.mangled_name
    )
    status, value = context.call_conv.call_function(builder, callee, returned, kinds, arguments)
    with builder.if_then(status.is_error, likely=False):
        pickled, length = cgutils.unpack_tuple(builder, builder.load(status.excinfoptr), 2)
        builder.store(builder.ptrtoint(pickled, _WORD), function.args[0])
        builder.ret(builder.zext(length, _WORD))
    words: list[Any] = []
    result = _result(context, builder, returned, value, words)
    for word, place in zip(words, places(), strict=False):
        builder.store(word, place)
    builder.ret(_WORD(0))
    return module, result, len(words)


def _argument(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_argument(context, builder, part, words) for part in kind])
    word = next(words)
    if kind == types.none:
        return context.get_dummy_value()
    if isinstance(kind, types.Float):
        return context.cast(builder, builder.bitcast(word, ir.DoubleType()), types.float64, kind)
    if not isinstance(kind, types.Array):
        return context.cast(builder, word, types.int64, kind)

    def at(address: Any, index: int) -> Any:
        return builder.load(builder.gep(builder.inttoptr(address, _WORD.as_pointer()), [_WORD(index)]))

    array = context.make_array(kind)(context, builder)
    shape, strides = (
        [at(at(word, field), axis) for axis in range(kind.ndim)] for field in (_SHAPE, _STRIDES)
    )
    data = builder.inttoptr(at(word, _DATA), array.data.type)
    size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    populate_array(array, data, shape, strides, size, meminfo=None)  # the caller keeps it alive
    return array._getvalue()


def _result(context: Any, builder: Any, kind: Any, value: Any, words: list[Any]) -> Any:
    if kind == types.none:
        return None
    if isinstance(kind, types.BaseTuple):
        parts = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        return [_result(context, builder, *part, words) for part in parts]
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        words += (builder.ptrtoint(pointer, _WORD) for pointer in (array.meminfo, array.data))
        words += cgutils.unpack_tuple(builder, array.shape) + cgutils.unpack_tuple(builder, array.strides)
        return str(kind.dtype), kind.ndim
    if isinstance(kind, types.Float):
        words.append(builder.bitcast(context.cast(builder, value, kind, types.float64), _WORD))
        return "float64"
    words.append(context.cast(builder, value, kind, types.int64))
    return str(kind) if kind in (types.uint64, types.boolean) else "int64"
