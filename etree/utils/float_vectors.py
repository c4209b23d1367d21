"""Four sums of fuzzy degrees in one vector register. With NUMBA_DISABLE_JIT=1 they are a numpy array."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from etree.utils.intrinsics import VectorType, emit_broadcast, emit_vector_address, register_intrinsic
from etree.utils.jit import Integer

DEGREE_LANES = 4
Float64x4 = np.ndarray


def create_zero_sums() -> Float64x4:
    return np.zeros(DEGREE_LANES)


def add_degrees(
    sums: Float64x4, degrees: np.ndarray, offset: Integer, weight: float, rounding_offset: float
) -> Float64x4:
    """Add `weight` × the float64 degrees at `offset`. Each term is rounded by `rounding_offset`."""
    return sums + (weight * degrees[offset : offset + DEGREE_LANES] + rounding_offset - rounding_offset)


def get_lane(sums: Float64x4, lane: Integer) -> float:
    return sums[lane]


_LLVM_TYPE = ir.VectorType(ir.DoubleType(), DEGREE_LANES)
_NUMBA_TYPE = VectorType(_LLVM_TYPE)


def _emit_add_degrees(
    builder: Any, sums: Any, data: Any, offset: Any, weight: Any, rounding_offset: Any
) -> Any:
    degrees = builder.load(emit_vector_address(builder, _LLVM_TYPE, data, offset), align=8)
    terms = builder.fmul(emit_broadcast(builder, _LLVM_TYPE, weight), degrees)
    rounding_offsets = emit_broadcast(builder, _LLVM_TYPE, rounding_offset)
    return builder.fadd(sums, builder.fsub(builder.fadd(terms, rounding_offsets), rounding_offsets))


register_intrinsic(create_zero_sums, _NUMBA_TYPE, [], lambda _: _LLVM_TYPE(None))
register_intrinsic(
    add_degrees,
    _NUMBA_TYPE,
    [VectorType, types.Array, types.Integer, types.Float, types.Float],
    _emit_add_degrees,
)
register_intrinsic(get_lane, types.float64, [VectorType, types.Integer], ir.IRBuilder.extract_element)
