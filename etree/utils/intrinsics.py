"""Machine instructions for kernels. Each has a Python definition too, for runs with NUMBA_DISABLE_JIT=1."""

import ctypes
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from etree.utils.jit import inlined

ONE = np.uint64(1)
CALLBACK = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64)


def register_intrinsic(
    function: Any, result_type: Any, parameter_types: list[Any], emit: Callable[..., Any]
) -> None:
    """In kernels, replace calls of `function` by the code that `emit(builder, *arguments)` generates.

    An integer argument arrives with 64 bits, and an array as the pointer to its data.
    """

    def infer_signature(*argument_types: Any) -> Any:
        if len(argument_types) != len(parameter_types) or not all(
            map(isinstance, argument_types, parameter_types, strict=True)
        ):
            return None
        return result_type(*(types.int64 if isinstance(t, types.Integer) else t for t in argument_types))

    infer_signature.pysig = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(function)(lambda _: infer_signature)

    @lower_builtin(function, *parameter_types)
    def _lower_call(context: Any, builder: Any, call_signature: Any, values: Any) -> Any:
        arguments = [
            context.make_array(t)(context, builder, value).data if isinstance(t, types.Array) else value
            for t, value in zip(call_signature.args, values, strict=True)
        ]
        result = emit(builder, *arguments)
        return context.get_dummy_value() if result_type == types.none else result


class VectorType(types.Type):
    """The numba type of an LLVM vector."""

    def __init__(self, llvm_type: ir.VectorType) -> None:
        self.llvm_type = llvm_type
        super().__init__(str(llvm_type))


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: VectorType) -> None:
        super().__init__(manager, vector_type, vector_type.llvm_type)


def emit_vector_address(builder: Any, vector_type: ir.VectorType, data: Any, offset: Any) -> Any:
    """Emit the address of the vector that starts at an array's element."""
    return builder.bitcast(builder.gep(data, [offset]), vector_type.as_pointer())


def emit_broadcast(builder: Any, vector_type: ir.VectorType, number: Any) -> Any:
    """Emit a vector with `number` in every lane."""
    first = builder.insert_element(vector_type(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector_type.count)(None))


def popcount(word: Any) -> int:
    return int(word).bit_count()


def count_trailing_zeros(word: Any) -> int:
    """`word` must not be zero."""
    return (int(word) & -int(word)).bit_length() - 1


def match_range(codes: np.ndarray, offset: Any, low: Any, high: Any) -> np.uint64:
    """Return a word whose bit i is set if `low` ≤ `codes[offset + i]` ≤ `high`, for unsigned `codes`."""
    block = codes[offset : offset + 64].astype(np.int64)
    return np.packbits((low <= block) & (block <= high), bitorder="little").view(np.uint64)[0]


def prefetch(array: np.ndarray, index: Any) -> None:
    """Start to load an element into the cache."""


def invoke_callback(address: int, argument: int) -> float:
    """Call a CALLBACK by its address. A function passed as an argument would defeat the kernel cache."""
    return CALLBACK(int(address))(int(argument))


@inlined
def mix_bits(word: np.uint64) -> np.uint64:
    """Apply the SplitMix64 finalizer, so that sums of mixed words make a hash."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


def _emit_match_range(builder: Any, data: Any, offset: Any, low: Any, high: Any) -> Any:
    vector_type = ir.VectorType(data.type.pointee, 64)
    codes = builder.load(emit_vector_address(builder, vector_type, data, offset), align=1)
    lows, widths = (
        emit_broadcast(builder, vector_type, builder.trunc(number, vector_type.element))
        for number in (low, builder.sub(high, low))
    )
    return builder.bitcast(builder.icmp_unsigned("<=", builder.sub(codes, lows), widths), ir.IntType(64))


def _emit_prefetch(builder: Any, data: Any, index: Any) -> None:
    address, option = builder.bitcast(builder.gep(data, [index]), ir.IntType(8).as_pointer()), ir.IntType(32)
    function_type = ir.FunctionType(ir.VoidType(), [address.type, option, option, option])
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=function_type)
    read_access, high_locality, data_cache = option(0), option(3), option(1)
    builder.call(function, [address, read_access, high_locality, data_cache])


def _emit_callback(builder: Any, address: Any, argument: Any) -> Any:
    pointer_type = ir.FunctionType(ir.DoubleType(), [ir.IntType(64)]).as_pointer()
    return builder.call(builder.inttoptr(address, pointer_type), [argument])


register_intrinsic(popcount, types.int64, [types.Integer], lambda builder, word: builder.ctpop(word))
register_intrinsic(
    count_trailing_zeros,
    types.int64,
    [types.Integer],
    lambda builder, word: builder.cttz(word, ir.IntType(1)(1)),
)
register_intrinsic(match_range, types.uint64, [types.Array, *[types.Integer] * 3], _emit_match_range)
register_intrinsic(prefetch, types.none, [types.Array, types.Integer], _emit_prefetch)
register_intrinsic(invoke_callback, types.float64, [types.Integer, types.Integer], _emit_callback)
