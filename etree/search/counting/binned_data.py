"""The training rows in the layout that kernels read.

Rows are grouped by class, and each class is padded to whole 64-bit words, so a class is a range of words.
An attribute has one of three kinds of storage:

- BITS: a bitset for each category but the first, which follows by subtraction. The bitsets are interleaved
  word by word, so that one word of a row mask meets all categories in a few vector instructions.
- CODES: a code for each row, where there are many categories or rows have weights.
- DEGREES: the fuzzy degrees of each distinct value, and for each row the offset of its value's degrees.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from enum import IntEnum

import numpy as np
from bitarray import bitarray

from etree.preprocessing.attribute import SplitType
from etree.preprocessing.dataset import Dataset
from etree.utils.array_struct import ArrayStruct
from etree.utils.float_vectors import DEGREE_LANES
from etree.utils.jit import define_record

MAX_BITSET_CATEGORIES = 32  # beyond this, counting codes is faster in all but the largest nodes
CACHE_LINE_WORDS = 8
MIN_THREADED_ROWS = 100_000


class Storage(IntEnum):
    BITS = 0
    CODES = 1
    DEGREES = 2


ATTRIBUTE_LAYOUT_DTYPE = define_record(
    storage=np.int32,
    first=np.int32,  # its first bitset, or its row of `codes` or `degree_offsets`
    width=np.int32,  # its bitsets, or its degrees per value
    category_count=np.int32,
    is_single_use=np.bool_,  # it splits at most once on a path
    first_list=np.int64,  # in `row_list_offsets`, or −1
)


class BinnedData(ArrayStruct):
    attributes: np.ndarray  # (attribute,) ATTRIBUTE_LAYOUT_DTYPE
    root_mask: np.ndarray  # (word,) uint64: all rows but the padding
    class_ends: np.ndarray  # (class,) int64, in words
    plane_ends: (
        np.ndarray
    )  # (class, plane) int64, in words; a row stands for twice the rows of the next plane
    bits: np.ndarray  # (word, bitset) uint64
    codes: np.ndarray  # (attribute, row) uint16 or uint32
    row_lists: np.ndarray  # uint32: the rows of each category of the multiway attributes stored as codes
    row_list_offsets: np.ndarray  # (list + 1,) int64
    degrees: np.ndarray  # float64, value by value, each padded to a multiple of DEGREE_LANES
    degree_offsets: np.ndarray  # (attribute, row) uint32 or uint64
    weights: np.ndarray  # (row,) float64; empty where every row weighs 1
    rounding_offset: int  # adding and subtracting it rounds a weight so that sums are exact in any order


def create_binned_data(dataset: Dataset, thread_count: int = 1) -> BinnedData:
    rows, root_mask, class_ends = _group_rows_by_class(dataset.target, len(dataset.classes.labels))
    is_weighted = dataset.weights is not None or bool(dataset.degrees)
    layouts, widths = _choose_storage(dataset, is_weighted)
    bits = allocate_bit_matrix(
        len(root_mask), -(-widths[Storage.BITS] // CACHE_LINE_WORDS) * CACHE_LINE_WORDS
    )
    max_code = layouts["category_count"][layouts["storage"] == Storage.CODES].max(initial=0)
    codes = np.empty((widths[Storage.CODES], len(rows)), np.uint16 if max_code < 2**16 else np.uint32)
    bitsets = [
        (index, code)
        for index in np.argsort(layouts["first"], kind="stable").tolist()
        if layouts["storage"][index] == Storage.BITS
        for code in range(1, layouts["width"][index] + 1)
    ]

    def store_codes(index: int) -> None:
        codes[layouts["first"][index]] = dataset.codes[index].take(rows, mode="wrap")

    def store_bitsets(first: int) -> None:
        # Eight bitsets share one byte per row, so that the rows are reordered once for all of them.
        packed = np.zeros(len(dataset.target), np.uint8)
        for index, code in reversed(bitsets[first : first + 8]):
            packed += packed
            packed += (dataset.codes[index] == code).view(np.uint8)
        packed = packed.take(rows, mode="wrap")
        block = [np.packbits(packed & (1 << bit), bitorder="little").view(np.uint64) for bit in range(8)]
        bits[:, first : first + 8] = np.transpose(block)

    with ThreadPoolExecutor(thread_count) as pool:  # it starts no thread unless it is used
        apply = pool.map if thread_count > 1 and len(rows) > MIN_THREADED_ROWS else map
        list(apply(store_codes, np.flatnonzero(layouts["storage"] == Storage.CODES).tolist()))
        list(apply(store_bitsets, range(0, len(bitsets), 8)))
    weights = np.ones(len(rows) if is_weighted else 0) if dataset.weights is None else dataset.weights[rows]
    rounding_offset = 2 ** min(math.ceil(math.log2(weights.sum() + 1)), 62) if dataset.degrees else 0
    row_lists, degrees = _create_row_lists(layouts, codes), _create_degrees(dataset, layouts, rows)
    return BinnedData(
        layouts,
        root_mask,
        class_ends,
        class_ends.reshape(-1, 1),
        bits,
        codes,
        *row_lists,
        *degrees,
        weights,
        rounding_offset,
    )


def allocate_bit_matrix(height: int, width: int) -> np.ndarray:
    """Return (height, width) uint64 zeros that start on a cache line, as the widest vector loads prefer."""
    words = np.zeros(height * width + CACHE_LINE_WORDS, np.uint64)
    start = -words.ctypes.data // 8 % CACHE_LINE_WORDS
    return words[start : start + height * width].reshape(height, width)


def _create_degrees(dataset: Dataset, layouts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `degrees` and `degree_offsets`, and set the `width` of the fuzzy attributes."""
    tables = [_pad_degrees(*degrees) for degrees in dataset.degrees.values()]
    all_degrees = np.concatenate([np.empty(0), *(table.ravel() for table in tables)])
    all_offsets = np.empty((len(tables), len(rows)), np.uint32 if len(all_degrees) < 2**32 else np.uint64)
    start = 0
    for (index, (_, value_indices)), table in zip(dataset.degrees.items(), tables, strict=True):
        layouts["width"][index] = min(table.shape[1], layouts["category_count"][index] + 1)
        offsets = all_offsets[layouts["first"][index]]
        offsets[:] = value_indices.take(rows, mode="wrap")
        offsets *= table.shape[1]
        offsets += start
        start += table.size
    return all_degrees, all_offsets


def _pad_degrees(degrees: np.ndarray, value_indices: np.ndarray) -> np.ndarray:
    """Pad the (value, set) `degrees`, and drop their column for missing values if no row needs it."""
    has_missing = degrees[:-1, -1].any() or value_indices.max(initial=0) == len(degrees) - 1
    table = degrees if has_missing else degrees[:, :-1]
    return np.pad(table, ((0, 0), (0, -table.shape[1] % DEGREE_LANES)))


def _create_row_lists(layouts: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `row_lists` and their offsets, and set `first_list`.

    With them, each of a thousand children need not read all of its parent's rows.
    """
    is_listed = (layouts["storage"] == Storage.CODES) & layouts["is_single_use"]
    indices = np.flatnonzero(is_listed & (layouts["category_count"] > MAX_BITSET_CATEGORIES))
    row_lists, lengths = np.empty((len(indices), codes.shape[1]), np.uint32), [np.zeros(1, np.int64)]
    for rows, layout in zip(row_lists, layouts[indices], strict=True):
        rows[:] = np.argsort(codes[layout["first"]], kind="stable")
        lengths.append(np.bincount(codes[layout["first"]], minlength=layout["category_count"] + 1))
    layouts["first_list"][indices] = np.cumsum([*map(len, lengths[:-1])]) - 1
    return row_lists.ravel(), np.cumsum(np.concatenate(lengths))


def _group_rows_by_class(target: np.ndarray, class_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (row,) intp index of each padded row in the dataset, `root_mask` and `class_ends`."""
    order = np.argsort(target, kind="stable")
    ends = np.searchsorted(target[order], np.arange(class_count, dtype=target.dtype), "right")
    sizes = np.diff(ends, prepend=0)
    class_ends = np.cumsum(-(-sizes // 64))
    rows = np.zeros(64 * class_ends[-1], np.intp)
    root_mask, start = bitarray(len(rows), endian="little"), 0
    for size, end, class_end in zip(sizes.tolist(), ends.tolist(), class_ends.tolist(), strict=True):
        rows[start : start + size] = order[end - size : end]
        root_mask[start : start + size] = 1
        start = 64 * class_end
    return rows, np.frombuffer(root_mask, np.uint64), class_ends


def _choose_storage(dataset: Dataset, is_weighted: bool) -> tuple[np.ndarray, list[int]]:
    """Return the attributes' layouts and the total width of each storage. Narrow attributes come first."""
    choices = []
    for attribute, codes in zip(dataset.attributes, dataset.codes, strict=True):
        if attribute.fuzzy:
            choices.append((Storage.DEGREES, 1))
        elif is_weighted or attribute.size > MAX_BITSET_CATEGORIES:
            choices.append((Storage.CODES, 1))
        else:
            choices.append((Storage.BITS, int(codes.max(initial=0))))
    layouts, widths = [(0, 0, 0, 0, False, -1)] * len(choices), [0] * len(Storage)
    for index in sorted(range(len(choices)), key=lambda index: choices[index][1]):
        attribute, (storage, width) = dataset.attributes[index], choices[index]
        is_single_use = attribute.split_type == SplitType.MULTIWAY
        layouts[index] = storage, widths[storage], width, attribute.size, is_single_use, -1
        widths[storage] += width
    return np.array(layouts, ATTRIBUTE_LAYOUT_DTYPE), widths
