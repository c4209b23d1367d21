"""Held-out scores of the first tree for multiples of each default leaf penalty.

Run it as `python -m experiments.quality.leaf_penalties HALF [SCORE...]`.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from etree.mining.single_search import search_table
from etree.preprocessing.defaults import resolve_defaults
from etree.tables.table import Table
from etree.tables.values import to_python_value
from etree.task import make_task, with_settings
from etree.trees.encoding import encode_rows
from etree.trees.metrics import Metrics
from etree.trees.prediction import Predictor
from experiments.quality.tables import GROUP, HALVES, TARGET, iter_folds, load_table

MULTIPLES = (0, 0.25, 0.5, 1, 2, 4)
FOLD_COUNT = 2
SCORES = ("f_measure", "founded_implication", "above_average", "kulczynski", "fisher", "chi_square", "macro")


def main() -> None:
    half, *names = sys.argv[1:]
    print("Held-out score less that at the default, in default penalties; median leaves in brackets.\n")
    print("| `rank_by` |", " | ".join(f"× {multiple}" for multiple in MULTIPLES), "|")
    print("|---" * (1 + len(MULTIPLES)) + "|")
    tables = [load_table(name) for name in HALVES[half]]
    for name in names or SCORES:
        gains, leaves = np.array([row for table in tables for row in _measure_folds(table, name)]).transpose(
            1, 0, 2
        )
        cells = map(
            "{:+.2f} ({:.0f})".format, np.nanmean(gains, axis=0), np.median(leaves, axis=0), strict=True
        )
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def _create_quality(table: Table, name: str) -> dict[str, Any]:
    """Ask for the smallest class with at least 5% of the rows."""
    if name == "macro":
        return {"average": "macro"}
    target = table[TARGET]
    sizes = np.bincount(target.codes, minlength=len(target.values))[: len(target.values)]
    code = int(np.where(sizes >= 0.05 * len(table), sizes, len(table) + 1).argmin())
    limits = {"base": int(sizes[code]) // 10} if name in ("founded_implication", "above_average") else {}
    return {
        "class": to_python_value(target.kind, target.values[code]),
        "rank_by": name,
        "quantifiers": limits,
    }


def _measure_folds(table: Table, name: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each fold's held-out gains and leaf counts, both float64 (multiples,)."""
    search = {"max_depth": 4, "threads": 1, "forbid": [GROUP] if GROUP in table else []}
    mapping = {
        "target": TARGET,
        "search": search,
        "quality": _create_quality(table, name),
        "output": {"top": 1, "count": "none"},
    }
    for fold in iter_folds(table, FOLD_COUNT):
        task = resolve_defaults(make_task(mapping), fold.training)
        quality, (scores, leaves) = task.quality, np.full((2, len(MULTIPLES)), np.nan)
        for index, multiple in enumerate(MULTIPLES):
            result = search_table(
                fold.training, with_settings(task, {"quality.leaf_penalty": multiple * quality.penalty})
            )
            if not result.hypotheses:
                break
            tree, classes = result.hypotheses[0].tree, result.classes
            actual, predicted = (
                classes.encode(fold.test[TARGET]),
                Predictor(tree).predict_codes(encode_rows(tree.used_attributes, fold.test)),
            )
            confusion = np.zeros((len(classes), len(classes)))
            np.add.at(confusion, (actual[actual >= 0], predicted[actual >= 0]), 1)
            metrics = Metrics(quality, classes, confusion.sum(axis=1), [quality.rank_by])
            scores[index] = metrics.compute_value(
                quality.rank_by, metrics.summarize_confusion(confusion), as_score=True
            )
            leaves[index] = tree.leaves
        else:
            yield (scores - scores[MULTIPLES.index(1)]) / quality.penalty, leaves


if __name__ == "__main__":
    main()
