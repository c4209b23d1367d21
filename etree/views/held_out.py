"""The details of one tree on the test rows, for a terminal, and the test columns of a listing."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from etree.results.rules import extract_node_rules
from etree.results.validation_schema import HeldOutMetrics, LimitCheck
from etree.task import Quality
from etree.trees.text import format_amount
from etree.trees.tree import Tree
from etree.views.formatting import (
    format_confusion_matrix,
    format_measure,
    format_number,
    format_paragraph,
    format_table,
)
from etree.views.records import equals_accuracy, format_limit, label_weighted
from etree.views.tree_details import MAX_LEAVES, format_premise, select_focus_class

MAX_CONFUSION_CLASSES = 12  # A larger matrix would not fit a terminal.


def format_test_details(tree: Tree, metrics: HeldOutMetrics, quality: Quality) -> Iterator[str]:
    """Yield the confusion matrix, limits, calibration and leaves of the first tree."""
    if len(metrics.classes) <= MAX_CONFUSION_CLASSES:
        yield "\nTree 1 on the test rows:\n\n"
        yield from format_confusion_matrix(metrics.classes, metrics.confusion)
    if metrics.limits:
        yield "\nIts limits on the test rows:\n\n"
        rows = (
            _format_limit_row(label_weighted(quality, name), check) for name, check in metrics.limits.items()
        )
        yield from format_table(["measure", "value", "95% interval", "limit", ""], rows, left={0, 2, 3, 4})
    if metrics.calibration:
        yield format_paragraph(
            f"Its probabilities have AUC {format_number(metrics.auc)}, "
            f"Brier score {format_number(metrics.brier)} "
            f"and calibration error {format_number(metrics.calibration_error)}:"
        )
        rows = (
            [
                f"{group.low:.0%} to {group.high:.0%}",
                format_amount(group.rows),
                *map(_format_rate, (group.predicted, group.observed)),
            ]
            for group in metrics.calibration
        )
        yield "\n"
        yield from format_table(["probability", "test rows", "predicted", "observed"], rows, left={0})
    yield from _format_leaves(tree, metrics)


def format_verdict(holds: bool | None) -> str:
    return "" if holds is None else "hold" if holds else "fail"


def tabulate_test_metrics(
    tests: Sequence[HeldOutMetrics | None], baseline: HeldOutMetrics, quality: Quality
) -> dict[str, list[Any]]:
    """Return the test columns for `tests`. `baseline` determines which columns there are."""
    columns = {
        f"test_{name}": [test and getattr(test, name) for test in tests] for name in ("accuracy", "auc")
    }
    for name in baseline.quantifiers:
        if not equals_accuracy(quality, name):
            columns[f"test_{name}"] = [test and test.quantifiers[name] for test in tests]
    for name in baseline.limits:
        for bound in ("low", "high"):
            columns[f"test_{name}_{bound}"] = [test and getattr(test.limits[name], bound) for test in tests]
    if baseline.limits:
        columns["limits_hold"] = [test and test.limits_hold for test in tests]
    return columns


def _format_limit_row(name: str, check: LimitCheck) -> list[str]:
    interval = (
        ""
        if np.isnan(check.low)
        else f"{format_measure(name, check.low)} to {format_measure(name, check.high)}"
    )
    return [
        name,
        format_measure(name, check.value),
        interval,
        format_limit(check.min, check.max),
        "holds" if check.holds else "fails",
    ]


def _format_leaves(tree: Tree, metrics: HeldOutMetrics) -> Iterator[str]:
    """Yield the largest leaves with the rate of one class or, among over two, of each leaf's own class."""
    if not metrics.leaves:
        return
    classes, rules = tree.classes, list(extract_node_rules(tree))
    has_focus = classes.chosen is not None or len(classes) == 2
    focus_code = select_focus_class(tree.counts[0], classes.chosen)
    largest = sorted(metrics.leaves, key=lambda leaf: -leaf.training_rows)[:MAX_LEAVES]
    rows = []
    for leaf in sorted(
        largest, key=lambda leaf: -leaf.training_rates[focus_code] if has_focus else leaf.node
    ):
        code = focus_code if has_focus else rules[leaf.node].predicted
        training = format_amount(leaf.training_rows), _format_rate(leaf.training_rates[code])
        test = format_amount(leaf.test_rows), _format_rate(leaf.test_rates[code])
        rows.append([*training, *test, leaf.prediction, format_premise(rules[leaf.node])])
    rate = classes.get_label(focus_code) if has_focus else "correct"
    yield "\nIts leaves:\n\n"
    yield from format_table(["training rows", rate, "test rows", rate, "class", "leaf"], rows, left={4, 5})
    if len(metrics.leaves) > MAX_LEAVES:
        yield f"… and {len(metrics.leaves) - MAX_LEAVES:,} smaller ones\n"


def _format_rate(rate: float) -> str:
    return "" if np.isnan(rate) else f"{rate:.1%}"
