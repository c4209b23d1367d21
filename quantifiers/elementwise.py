"""Runs a user's function on arrays of tables, though it may be written for one table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from quantifiers.fourfold import FourFold, Values

_CHECKED_TABLE_COUNT = 4


@dataclass(frozen=True)
class Elementwise:
    function: Callable[..., Values]

    def __call__(self, table: FourFold, **parameters: float) -> np.ndarray:
        cells = np.broadcast_arrays(*table.cells)
        rows = np.stack(cells, axis=-1).reshape(-1, 4)
        values = self._evaluate_vectorized(rows, parameters) if len(rows) > _CHECKED_TABLE_COUNT else None
        if values is None:
            values = self._evaluate_each(rows, parameters)
        return values.reshape(cells[0].shape)

    def _evaluate_vectorized(self, rows: np.ndarray, parameters: dict[str, float]) -> np.ndarray | None:
        """Return None where the function fails on arrays, or mixes the tables, as `np.max([b, c])` does."""
        try:
            values = np.asarray(self.function(FourFold(*rows.T.copy()), **parameters), dtype=np.float64)
        except Exception:  # a real error is raised again by the call on one table
            return None
        if values.shape != (len(rows),):
            return None
        checked_indices = np.linspace(0, len(rows) - 1, _CHECKED_TABLE_COUNT).astype(int)
        expected = self._evaluate_each(rows[checked_indices], parameters)
        return (
            values
            if np.allclose(values[checked_indices], expected, rtol=1e-12, atol=0, equal_nan=True)
            else None
        )

    def _evaluate_each(self, rows: np.ndarray, parameters: dict[str, float]) -> np.ndarray:
        return np.array(
            [self._evaluate_table(FourFold(*row), parameters) for row in rows.tolist()], dtype=np.float64
        )

    def _evaluate_table(self, table: FourFold, parameters: dict[str, float]) -> float:
        try:
            return self.function(table, **parameters)
        except ArithmeticError:
            return np.nan
        except ValueError as error:
            # The two ways in which `math` refuses an input, such as log(0) or pow(-1, 0.5).
            if str(error).startswith(("math domain error", "expected a ")):
                return np.nan
            raise
