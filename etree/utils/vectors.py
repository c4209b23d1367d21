"""Vectors of sixteen int32 values, with + − & |, and of sixteen float64 values.

LLVM vectorizes long loops by itself. These are for loops over about a hundred numbers, where its checks and
remainder loops would cost more than the work. LLVM maps them to the processor's vector registers. With
NUMBA_DISABLE_JIT=1 they are numpy arrays.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from etree.utils.intrinsics import VectorType, emit_broadcast, emit_vector_address, register_intrinsic
from etree.utils.jit import Integer

LANES = 16
MAX_BYTE_TERMS = 31  # of 8 bits each, so that their sum fits a byte
Int32x16 = np.ndarray
Float64x16 = np.ndarray


def load(array: np.ndarray, offset: Integer) -> Int32x16:
    """Read from a contiguous int32 array of any shape, by flat index."""
    return array.reshape(-1)[offset : offset + LANES].copy()


def store(array: np.ndarray, offset: Integer, vector: Int32x16) -> None:
    array.reshape(-1)[offset : offset + LANES] = vector


def broadcast(number: Integer) -> Int32x16:
    return np.full(LANES, number).astype(np.int32)


def add_byte_popcounts(sums: Int32x16, vector: Int32x16) -> Int32x16:
    """Add the set bits of each byte of `vector` to that byte of `sums`, which holds MAX_BYTE_TERMS terms."""
    return (sums.view(np.uint8) + np.bitwise_count(vector.view(np.uint8))).view(np.int32)


def sum_bytes(vector: Int32x16, shift: Integer) -> Int32x16:
    """Return the sum of each lane's four unsigned bytes, shifted left."""
    return vector.view(np.uint8).reshape(LANES, 4).sum(axis=1, dtype=np.int32) << int(shift)


def transpose_square(
    source: np.ndarray, offset: Integer, target: np.ndarray, first: Integer, second: Integer
) -> None:
    """Transpose the 32 × 32 bits at `offset` of an int32 array into the vectors at `first` and `second`."""
    bits = np.unpackbits(source.reshape(-1)[offset : offset + 32].view(np.uint8), bitorder="little")
    words = np.packbits(bits.reshape(32, 32).T.ravel(), bitorder="little").view(np.int32)
    store(target, first, words[:LANES])
    store(target, second, words[LANES:])


def maximum(first: Int32x16, second: Int32x16) -> Int32x16:
    return np.maximum(first, second)


def select_less(first: Int32x16, second: Int32x16, values: Int32x16) -> Int32x16:
    """Return `values` in the lanes where `first` is less than `second`, and zero in the others."""
    return np.where(first < second, values, 0).astype(np.int32)


def reduce_max(vector: Int32x16) -> int:
    return int(vector.max())


def convert_to_floats(vector: Int32x16) -> Float64x16:
    return vector.astype(np.float64)


def broadcast_float(number: float) -> Float64x16:
    return np.full(LANES, number, np.float64)


def add_scaled(sums: Float64x16, terms: Float64x16, factor: float) -> Float64x16:
    return sums + terms * factor


def minimum(first: Float64x16, second: Float64x16) -> Float64x16:
    return np.minimum(first, second)


def reduce_min(vector: Float64x16) -> float:
    return float(vector.min())


_INT32 = ir.IntType(32)
_INT_VECTOR = ir.VectorType(_INT32, LANES)
_INTEGERS = VectorType(_INT_VECTOR)


def _emit_address(builder: Any, data: Any, offset: Any) -> Any:
    return emit_vector_address(builder, _INT_VECTOR, data, offset)


def _emit_broadcast(builder: Any, number: Any) -> Any:
    return emit_broadcast(builder, _INT_VECTOR, builder.trunc(number, _INT32))


def _emit_add_byte_popcounts(builder: Any, sums: Any, vector: Any) -> Any:
    # Without a vector popcount instruction, widening the counts to 32 bits would take most of the time.
    byte_vector = ir.VectorType(ir.IntType(8), 4 * LANES)
    function_type = ir.FunctionType(byte_vector, [byte_vector])
    popcount = builder.module.declare_intrinsic(f"llvm.ctpop.v{4 * LANES}i8", fnty=function_type)
    counts = builder.call(popcount, [builder.bitcast(vector, byte_vector)])
    return builder.bitcast(builder.add(builder.bitcast(sums, byte_vector), counts), _INT_VECTOR)


def _emit_sum_bytes(builder: Any, vector: Any, left_shift: Any) -> Any:
    for shift, mask in ((8, 0x00FF00FF), (16, 0xFFFF)):
        masks, shifted = _INT_VECTOR([mask] * LANES), builder.lshr(vector, _INT_VECTOR([shift] * LANES))
        vector = builder.add(builder.and_(vector, masks), builder.and_(shifted, masks))
    return builder.shl(vector, _emit_broadcast(builder, left_shift))


def _emit_transpose(builder: Any, source: Any, offset: Any, target: Any, *target_offsets: Any) -> None:
    """Swap the off-diagonal halves of the square, then those of each quarter, and so on."""
    square = ir.VectorType(_INT32, 32)
    words = builder.load(emit_vector_address(builder, square, source, offset), align=4)
    for size, mask in ((16, 0xFFFF), (8, 0x00FF00FF), (4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555)):
        partners = builder.shuffle_vector(words, words, square([lane ^ size for lane in range(32)]))
        sizes, lanes = square([size] * 32), square([lane + 32 * bool(lane & size) for lane in range(32)])
        shifted = builder.shuffle_vector(builder.shl(partners, sizes), builder.lshr(partners, sizes), lanes)
        moved = square([mask if lane & size else ~mask for lane in range(32)])
        words = builder.xor(words, builder.and_(builder.xor(words, shifted), moved))
    for half, target_offset in enumerate(target_offsets):
        vector = builder.shuffle_vector(words, words, _INT_VECTOR([*range(LANES * half, LANES * (half + 1))]))
        builder.store(vector, _emit_address(builder, target, target_offset), align=4)


def _create_llvm_emitter(name: str, result_type: ir.Type = _INT_VECTOR) -> Any:
    def emit_call(builder: Any, *vectors: Any) -> Any:
        function_type = ir.FunctionType(result_type, [_INT_VECTOR] * len(vectors))
        return builder.call(
            builder.module.declare_intrinsic(f"llvm.{name}.v16i32", fnty=function_type), vectors
        )

    return emit_call


_ARRAY_AND_OFFSET = [types.Array, types.Integer]
register_intrinsic(
    load,
    _INTEGERS,
    _ARRAY_AND_OFFSET,
    lambda builder, *arguments: builder.load(_emit_address(builder, *arguments), align=4),
)
register_intrinsic(
    store,
    types.none,
    [*_ARRAY_AND_OFFSET, VectorType],
    lambda builder, data, offset, vector: builder.store(
        vector, _emit_address(builder, data, offset), align=4
    ),
)
register_intrinsic(broadcast, _INTEGERS, [types.Integer], _emit_broadcast)
register_intrinsic(add_byte_popcounts, _INTEGERS, [VectorType, VectorType], _emit_add_byte_popcounts)
register_intrinsic(sum_bytes, _INTEGERS, [VectorType, types.Integer], _emit_sum_bytes)
register_intrinsic(transpose_square, types.none, [*_ARRAY_AND_OFFSET * 2, types.Integer], _emit_transpose)
register_intrinsic(
    select_less,
    _INTEGERS,
    [VectorType] * 3,
    lambda builder, first, second, values: builder.select(
        builder.icmp_signed("<", first, second), values, _INT_VECTOR(None)
    ),
)
register_intrinsic(maximum, _INTEGERS, [VectorType, VectorType], _create_llvm_emitter("smax"))
register_intrinsic(reduce_max, types.int32, [VectorType], _create_llvm_emitter("vector.reduce.smax", _INT32))
for _name in ("add", "sub", "and_", "or_"):
    register_intrinsic(
        getattr(operator, _name), _INTEGERS, [VectorType, VectorType], getattr(ir.IRBuilder, _name)
    )

_FLOAT_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_FLOATS = VectorType(_FLOAT_VECTOR)


def _emit_add_scaled(builder: Any, sums: Any, terms: Any, factor: Any) -> Any:
    return builder.fadd(sums, builder.fmul(terms, emit_broadcast(builder, _FLOAT_VECTOR, factor)))


def _emit_minimum(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def _emit_reduce_min(builder: Any, vector: Any) -> Any:
    for distance in (8, 4, 2, 1):
        indices = _INT_VECTOR([lane % distance + distance for lane in range(LANES)])
        vector = _emit_minimum(builder, vector, builder.shuffle_vector(vector, vector, indices))
    return builder.extract_element(vector, _INT32(0))


register_intrinsic(
    convert_to_floats, _FLOATS, [VectorType], lambda builder, vector: builder.sitofp(vector, _FLOAT_VECTOR)
)
register_intrinsic(
    broadcast_float, _FLOATS, [types.Float], lambda builder, x: emit_broadcast(builder, _FLOAT_VECTOR, x)
)
register_intrinsic(add_scaled, _FLOATS, [VectorType, VectorType, types.Float], _emit_add_scaled)
register_intrinsic(minimum, _FLOATS, [VectorType, VectorType], _emit_minimum)
register_intrinsic(reduce_min, types.float64, [VectorType], _emit_reduce_min)
