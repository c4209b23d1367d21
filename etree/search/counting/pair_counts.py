"""The number of a node's rows in each pair of bitsets, which is all that two more levels of splits depend on.

The node's rows are first packed densely, a block at a time, so that the rows that it lacks cost nothing.
A vector then holds 32 rows of 16 bitsets, so its lanes count 16 pairs and need no horizontal sum.
"""

import numpy as np

from etree.search.counting.binned_data import BinnedData, allocate_bit_matrix
from etree.utils.array_struct import ArrayStruct
from etree.utils.intrinsics import ONE, count_trailing_zeros
from etree.utils.jit import Integer, inlined, kernel, subroutine
from etree.utils.vectors import (
    LANES,
    MAX_BYTE_TERMS,
    add_byte_popcounts,
    broadcast,
    load,
    store,
    sum_bytes,
    transpose_square,
)

BLOCK_ROWS = 4096  # 64 bitsets of this length fit the first-level cache
TILE_SIZE = LANES * BLOCK_ROWS // 32 + LANES  # the extra vector keeps tiles from sharing cache sets
MIN_MIRRORED_ROWS = 700  # above this, copying half of the pairs is faster than counting them


class PairCountWorkspace(ArrayStruct):
    bits_by_row: np.ndarray  # (group of 64 bitsets, row, 2) int32
    rows: np.ndarray  # (row,) uint32: those of the current block
    row_bits: np.ndarray  # (row,) int32: 32 bitsets of each of those rows
    block: np.ndarray  # int32: a tile for each 16 bitsets, with a vector for each 32 rows


def transpose_bits(bits: np.ndarray) -> np.ndarray:
    """Return the (word, bitset) uint64 `bits` as (group of 64 bitsets, row) uint64."""
    bits_by_row = np.zeros((-(-bits.shape[1] // 64), 64 * len(bits)), np.uint64)
    _transpose_words(bits, bits_by_row)
    return bits_by_row


def create_pair_workspace(bits_by_row: np.ndarray) -> PairCountWorkspace:
    """`bits_by_row` is from `transpose_bits`."""
    return PairCountWorkspace(
        bits_by_row.view(np.int32).reshape(len(bits_by_row), -1, 2),
        np.empty(BLOCK_ROWS + 64, np.uint32),
        np.empty(BLOCK_ROWS + 64, np.int32),
        allocate_bit_matrix(4 * len(bits_by_row), TILE_SIZE // 2).view(np.int32).ravel(),
    )


@kernel
def _transpose_words(bits: np.ndarray, bits_by_row: np.ndarray) -> None:
    """Transpose each 64 × 64 block of bits by swapping its off-diagonal halves, quarters and so on."""
    for group in range(len(bits_by_row)):
        for word_index in range(len(bits)):
            bitsets, block = bits[word_index, 64 * group :], bits_by_row[group, 64 * word_index :]
            for bitset in range(min(len(bitsets), 64)):
                block[bitset] = bitsets[bitset]
            size, mask = np.uint64(32), np.uint64(0xFFFFFFFF)
            while size:
                index = np.uint64(0)
                while index < 64:
                    swapped = ((block[index] >> size) ^ block[index + size]) & mask
                    block[index] ^= swapped << size
                    block[index + size] ^= swapped
                    index = (index + size + np.uint64(1)) & ~size
                size >>= np.uint64(1)
                mask ^= mask << size


@subroutine
def count_pairs(
    data: BinnedData,
    workspace: PairCountWorkspace,
    word_indices: np.ndarray,
    words: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """Fill `pairs`, (bitset + 1, class, bitset) int32, for a mask. Its last row counts single bitsets."""
    bitset_count, index, plane_count = len(pairs) - 1, np.uint64(0), data.plane_ends.shape[1]
    for class_index in range(len(data.class_ends)):
        is_first, is_mirrored = True, False
        for plane in range(plane_count):
            stop, shift = index, plane_count - 1 - plane
            while stop < len(words) and word_indices[stop] < data.plane_ends[class_index, plane]:
                stop += ONE
            while index < stop or (is_first and shift == 0):
                row_count = np.uint64(0)
                while index < stop and row_count <= BLOCK_ROWS - 64:
                    word, first_row = words[index], 64 * np.int64(word_indices[index])
                    while word:
                        workspace.rows[row_count] = first_row + count_trailing_zeros(word)
                        row_count += ONE
                        word &= word - ONE
                    index += ONE
                is_mirrored = True if row_count > MIN_MIRRORED_ROWS else is_mirrored
                length = _pack_rows(workspace, np.int64(row_count), bitset_count)
                _add_pairs(workspace.block, length, pairs, class_index, shift, is_first, is_mirrored)
                is_first = False
        for bitset in range(bitset_count):
            pairs[bitset_count, class_index, bitset] = pairs[bitset, class_index, bitset]
            for other in range(bitset // LANES * LANES * is_mirrored):
                pairs[other, class_index, bitset] = pairs[bitset, class_index, other]


@inlined
def _pack_rows(workspace: PairCountWorkspace, row_count: Integer, bitset_count: int) -> Integer:
    """Write the listed rows into the tiles, and return the used length of each tile."""
    rows, row_bits, vector_count = workspace.rows, workspace.row_bits, -(-row_count // 32)
    for index in range(row_count, 32 * vector_count):
        row_bits[np.uint64(index)] = 0
    for half in range(-(-bitset_count // 32)):
        bits, tile = workspace.bits_by_row[half // 2], 2 * half * TILE_SIZE
        for index in range(row_count):
            row_bits[index] = bits[rows[index], np.uint64(half % 2)]
        for vector in range(vector_count):
            offset = tile + LANES * vector
            transpose_square(row_bits, 32 * vector, workspace.block, offset, offset + TILE_SIZE)
    return LANES * vector_count


@inlined
def _add_pairs(
    block: np.ndarray,
    length: int,
    pairs: np.ndarray,
    class_index: int,
    shift: int,
    is_first: bool,
    is_mirrored: bool,
) -> None:
    """Count four bitsets against sixteen at a time. The number of bitsets is a multiple of four."""
    stride = pairs.shape[1] * pairs.shape[2]
    for bitset in range(0, len(pairs) - 1, 4):
        words = block[bitset // LANES * TILE_SIZE + bitset % LANES :]
        for tile in range(bitset // LANES + 1 if is_mirrored else pairs.shape[2] // LANES):
            cell = bitset * stride + class_index * pairs.shape[2] + tile * LANES
            for start in range(0, max(length, 1), MAX_BYTE_TERMS * LANES):
                a = b = c = d = broadcast(0)
                for offset in range(start, min(start + MAX_BYTE_TERMS * LANES, length), LANES):
                    others = load(block, tile * TILE_SIZE + offset)
                    a = add_byte_popcounts(a, others & broadcast(words[np.uint64(offset)]))
                    b = add_byte_popcounts(b, others & broadcast(words[np.uint64(offset + 1)]))
                    c = add_byte_popcounts(c, others & broadcast(words[np.uint64(offset + 2)]))
                    d = add_byte_popcounts(d, others & broadcast(words[np.uint64(offset + 3)]))
                keep = broadcast(0 if is_first and start == 0 else -1)
                store(pairs, cell, (load(pairs, cell) & keep) + sum_bytes(a, shift))
                store(pairs, cell + stride, (load(pairs, cell + stride) & keep) + sum_bytes(b, shift))
                store(pairs, cell + 2 * stride, (load(pairs, cell + 2 * stride) & keep) + sum_bytes(c, shift))
                store(pairs, cell + 3 * stride, (load(pairs, cell + 3 * stride) & keep) + sum_bytes(d, shift))
