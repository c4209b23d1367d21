"""Writes the sample of the present format: python -m tests.saving.make_sample"""

from pathlib import Path

import etree
from etree.results.serialization.result_file import FORMAT
from tests.released_defaults import add_released_settings

SAMPLES = Path(__file__).parent / "samples"
ROWS = {
    "zone": ["n", "n", "n", "w", "w", "e", "e", None],
    "size": [1, 2, 8, 1, 9, 3, None, 7],
    "age": [20, 30, 40, 50, 20, 30, 40, 50],
    "y": ["A", "A", "B", "C", "C", "C", "C", "B"],
}
TASK = {
    "target": "y",
    "attributes": {"zone": {"merge": "class"}, "size": "threshold", "age": {"equal_width": 2}},
    "search": {"min_frequency": 1},
    "output": {"top": 5},
}
MORE_ROWS = {name: cells * 3 for name, cells in ROWS.items()}
STUDY = {
    "where": {"age": {"min": 25}},
    "conditions": {"attributes": ["zone"]},
    "validation": {"holdout": 0.3},
}

if __name__ == "__main__":
    etree.mine(ROWS, task=add_released_settings(TASK)).save(SAMPLES / f"format-{FORMAT}.etree")
    etree.mine(MORE_ROWS, task=add_released_settings(TASK), **STUDY).save(
        SAMPLES / f"format-{FORMAT}-study.etree"
    )
