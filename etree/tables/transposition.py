"""Split a matrix into contiguous columns of the narrowest type that holds their values."""

import numpy as np

from etree.utils.jit import kernel

_BLOCK_ROWS = 128  # rows that stay in the L1 cache while their columns are copied
_MIN_KERNEL_CELLS = 200_000  # cells that numpy transposes faster than a kernel is loaded


def split_columns(matrix: np.ndarray) -> list[np.ndarray]:
    """Return a 1-D array for each column of `matrix` (rows, columns). Small integers may become int16."""
    is_native = matrix.dtype.kind in "biuf" and matrix.dtype.isnative and matrix.dtype.char not in "eg"
    if not is_native or not matrix.flags.c_contiguous:
        return list(matrix.T)
    if matrix.size < _MIN_KERNEL_CELLS:
        return list(np.ascontiguousarray(matrix.T))
    if matrix.itemsize == 1:
        columns = np.empty(matrix.shape[::-1], np.uint8)
        _transpose_bytes(matrix.view(np.uint8), columns)
        return list(columns.view(matrix.dtype))
    narrow = np.empty(matrix.shape[::-1], np.int16)
    needs_wide_type = np.zeros(matrix.shape[1], np.bool_)
    _transpose_narrowed(matrix, narrow, np.empty((_BLOCK_ROWS, matrix.shape[1]), np.int16), needs_wide_type)
    return [
        matrix[:, column_index] if is_wide else narrow[column_index]
        for column_index, is_wide in enumerate(needs_wide_type)
    ]


@kernel
def _transpose_bytes(matrix: np.ndarray, columns: np.ndarray) -> None:
    """Copy uint8 `matrix` (rows, columns) to `columns` (columns, rows)."""
    for start in range(0, len(matrix), _BLOCK_ROWS):
        block = matrix[start : start + _BLOCK_ROWS]
        for column_index in range(matrix.shape[1]):
            column = columns[column_index, start : start + _BLOCK_ROWS]
            for row_index in range(len(block)):
                column[row_index] = block[row_index, column_index]


@kernel
def _transpose_narrowed(
    matrix: np.ndarray, columns: np.ndarray, block: np.ndarray, needs_wide_type: np.ndarray
) -> None:
    """Transpose `matrix` into the int16 `columns`, and flag the columns that int16 cannot represent.

    `block` is int16 scratch space of shape (_BLOCK_ROWS, columns).
    """
    for start in range(0, len(matrix), _BLOCK_ROWS):
        rows = matrix[start : start + _BLOCK_ROWS]
        for row_index in range(len(rows)):
            for column_index in range(matrix.shape[1]):
                value = rows[row_index, column_index]
                narrow = np.int16(value if abs(float(value)) <= 32767.0 else 0)
                block[row_index, column_index] = narrow
                needs_wide_type[column_index] |= narrow != value
        for column_index in range(matrix.shape[1]):
            column = columns[column_index, start : start + _BLOCK_ROWS]
            for row_index in range(len(rows)):
                column[row_index] = block[row_index, column_index]
