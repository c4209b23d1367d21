"""Shorter bitsets for a table with many equal rows.

Equal rows of one class are stored once in each *plane* whose weight is a binary digit of their number.
"""

from dataclasses import replace

import numpy as np

from etree.search.counting.binned_data import BinnedData, allocate_bit_matrix
from etree.search.counting.pair_counts import transpose_bits
from etree.utils.intrinsics import ONE, mix_bits
from etree.utils.jit import define_record, scalar_kernel

MIN_PLANE_COUNT = 4
MIN_PLANE_ROWS = 8192  # of the table, per unit of the top weight: each plane adds a pass over every node
DISTINCT_ROW_DTYPE = define_record(row=np.uint32, multiplicity=np.uint32)


def deduplicate_rows(data: BinnedData, bits_by_row: np.ndarray) -> tuple[BinnedData, np.ndarray]:
    """Return `data` and `bits_by_row` with equal counts, shortened if that saves a quarter of the rows.

    All attributes must be bitsets. `bits_by_row` is (group of 64 bitsets, row) uint64.
    """
    row_count = bits_by_row.shape[1]
    distinct, class_ends = np.empty(row_count, DISTINCT_ROW_DTYPE), np.empty_like(data.class_ends)
    hash_table = np.zeros(1 << (3 * row_count // 2).bit_length(), np.uint32)
    _count_equal_rows(data, bits_by_row, hash_table, distinct, class_ends)
    top_shift = max((row_count // MIN_PLANE_ROWS).bit_length(), MIN_PLANE_COUNT) - 1
    planes = []
    for records in np.split(distinct, class_ends)[:-1]:
        rows, multiplicities = records["row"].copy(), records["multiplicity"].copy()
        planes.append(rows.repeat(multiplicities >> top_shift))
        planes += [rows.compress(multiplicities & (1 << shift) > 0) for shift in reversed(range(top_shift))]
    plane_ends = np.cumsum([-(-len(plane) // 64) for plane in planes])
    if 4 * plane_ends[-1] > 3 * len(data.root_mask):
        return data, bits_by_row
    new_bits_by_row = np.zeros((len(bits_by_row), 64 * plane_ends[-1]), np.uint64)
    is_used = np.zeros(64 * plane_ends[-1], bool)
    for plane, start in zip(planes, 64 * np.append(0, plane_ends[:-1]), strict=True):
        new_bits_by_row[:, start : start + len(plane)] = bits_by_row.take(plane, axis=1)
        is_used[start : start + len(plane)] = True
    bits = allocate_bit_matrix(plane_ends[-1], data.bits.shape[1])
    for group, row_bits in enumerate(new_bits_by_row):  # transposing 64 × 64 blocks is its own inverse
        bitsets = bits[:, 64 * group : 64 * group + 64]
        bitsets[:] = transpose_bits(row_bits.reshape(-1, 64)).reshape(-1, 64)[:, : bitsets.shape[1]]
    ends = plane_ends.reshape(len(class_ends), -1)
    root_mask = np.packbits(is_used, bitorder="little").view(np.uint64)
    new_data = replace(data, root_mask=root_mask, class_ends=ends[:, -1].copy(), plane_ends=ends, bits=bits)
    return new_data, new_bits_by_row


@scalar_kernel
def _count_equal_rows(
    data: BinnedData, bits: np.ndarray, hash_table: np.ndarray, distinct: np.ndarray, class_ends: np.ndarray
) -> None:
    """List each class's distinct rows in `distinct`, up to its offset in the (class,) int64 `class_ends`.

    `hash_table` holds 1 + an index into `distinct`. An entry of an earlier class counts as empty.
    """
    first_word = distinct_count = 0
    for class_index in range(len(class_ends)):
        class_start = distinct_count
        for row in range(64 * first_word, 64 * data.class_ends[class_index]):
            if not data.root_mask[row >> 6] >> np.uint64(row & 63) & ONE:
                continue
            key = np.uint64(class_index)
            for group in range(len(bits)):
                key = mix_bits(key + bits[group, row])
            slot, is_equal = np.int64(key >> ONE) & (len(hash_table) - 1), False
            while hash_table[slot] > class_start:
                is_equal = True
                for group in range(len(bits)):
                    is_equal &= bits[group, row] == bits[group, distinct[hash_table[slot] - 1].row]
                if is_equal:
                    break
                slot = (slot + 1) & (len(hash_table) - 1)
            if not is_equal:
                distinct[distinct_count].row, distinct[distinct_count].multiplicity = row, 0
                hash_table[slot] = distinct_count = distinct_count + 1
            distinct[hash_table[slot] - 1].multiplicity += 1
        first_word, class_ends[class_index] = data.class_ends[class_index], distinct_count
