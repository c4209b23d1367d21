"""Structs of arrays that kernels pass around as one pointer.

A named tuple of a dozen arrays is a hundred machine words, copied in every call. That costs more than most
subroutines do, and doubles the time to compile them.
"""

import zlib
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, dataclass_transform

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.extending import NativeValue, intrinsic, models, overload_attribute, register_model, unbox

from etree.utils.jit import USES_INTERNALS

if USES_INTERNALS:
    from etree.utils.numba_compat import register_members

WORD = ir.IntType(64)


@dataclass_transform(frozen_default=True, eq_default=False)
class ArrayStruct:
    """Subclasses declare fields like a dataclass: contiguous arrays, records of arrays, or integers."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False, repr=False)(cls)

    def __post_init__(self) -> None:
        words: list[int] = []
        field_types: list[tuple[str, np.dtype | None, int]] = []
        for name, value in self.__dict__.items():
            if isinstance(value, int):
                words.append(value)
                field_types.append((name, None, 0))
            else:
                array = np.asarray(value)  # of a record, a view
                assert array.flags.c_contiguous, name
                words += [array.ctypes.data, *array.shape]
                field_types.append((name, array.dtype, array.ndim))
        descriptor = np.array(words, np.int64)
        numba_type = _create_struct_type(type(self).__name__, tuple(field_types))
        self.__dict__.update(_descriptor=descriptor, _address=descriptor.ctypes.data, _numba_type_=numba_type)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy needs addresses of its own."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))  # type: ignore[arg-type]


class ArrayStructType(types.Type):
    def __init__(self, name: str, members: dict[str, tuple[int, types.Type]]) -> None:
        self.members = members  # name → its offset in the descriptor, and its type
        super().__init__(f"{name}_{zlib.crc32(repr(members).encode()):x}")


@cache
def _create_struct_type(
    name: str, field_types: tuple[tuple[str, np.dtype | None, int], ...]
) -> ArrayStructType:
    members, offset = {}, 0
    for member, dtype, dimension_count in field_types:
        element = types.int64 if dtype is None else from_dtype(dtype)
        members[member] = offset, types.Array(element, dimension_count, "C") if dimension_count else element
        offset += 1 + dimension_count
        if not USES_INTERNALS:
            _overload_member(member)
    return ArrayStructType(name, members)


@register_model(ArrayStructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, struct: ArrayStructType) -> None:
        super().__init__(manager, struct, WORD.as_pointer())


@unbox(ArrayStructType)
def _unbox_struct(_: ArrayStructType, struct: Any, context: Any) -> NativeValue:
    address = context.pyapi.object_getattr_string(struct, "_address")
    pointer = context.pyapi.long_as_voidptr(address)
    context.pyapi.decref(address)
    return NativeValue(context.builder.bitcast(pointer, WORD.as_pointer()))


@cache
def _overload_member(name: str) -> None:
    """Define a member through numba's documented API, which compiles one more function for each."""

    @intrinsic
    def load_member(_: Any, struct: ArrayStructType) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _emit_member(context, builder, struct, values[0], name)

        return struct.members[name][1](struct), emit

    # Only a function with numba's runtime may return an array that is not its argument.
    @overload_attribute(ArrayStructType, name, jit_options={"forceinline": True, "_nrt": True}, strict=False)
    def select_getter(struct: ArrayStructType) -> Any:
        return (lambda struct: load_member(struct)) if name in struct.members else None


def _emit_member(context: Any, builder: Any, struct: ArrayStructType, descriptor: Any, name: str) -> Any:
    offset, numba_type = struct.members[name]

    def load_word(index: int) -> Any:
        loaded = builder.load(builder.gep(descriptor, [WORD(offset + index)]))
        # The descriptor never changes, and saying so lets these loads leave the loops.
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
        return loaded

    if isinstance(numba_type, types.Record):
        return builder.inttoptr(load_word(0), context.get_value_type(numba_type))
    if not isinstance(numba_type, types.Array):
        return load_word(0)
    array = context.make_array(numba_type)(context, builder)
    shape = [load_word(1 + axis) for axis in range(numba_type.ndim)]
    strides = [WORD(context.get_abi_sizeof(context.get_data_type(numba_type.dtype)))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.inttoptr(load_word(0), array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


if USES_INTERNALS:
    register_members(ArrayStructType, _emit_member)
