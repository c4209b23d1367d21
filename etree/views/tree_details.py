"""Details of one tree: its risk leaves and the ranges of its thresholds."""

from collections.abc import Iterator

import numpy as np

from etree.results.hypotheses import Hypothesis
from etree.results.rules import Rule, extract_rules
from etree.trees.text import format_amount
from etree.trees.tree import Node
from etree.utils.text import escape_control_characters
from etree.views.formatting import format_table

MAX_LEAVES = 16
MAX_RISK_LEAVES = 8


def format_risk_leaves(hypothesis: Hypothesis) -> Iterator[str]:
    """Yield the leaves in which `quality.class`, or else the rarest class, is above its overall rate."""
    tree, totals = hypothesis.tree, hypothesis.tree.counts[0]
    code = select_focus_class(totals, tree.classes.chosen)
    label, base_rate = tree.classes.get_label(code), totals[code] / totals.sum()
    rates = tree.counts[:, code] / tree.counts.sum(axis=1)
    rules = [rule for rule in extract_rules(tree) if rates[rule.node.index] > base_rate]
    rules.sort(key=lambda rule: -rates[rule.node.index])
    if not rules:
        return
    rows, covered = [], 0.0
    for rule in rules[:MAX_RISK_LEAVES]:
        node, rate = rule.node, rates[rule.node.index]
        covered += node.counts[code]
        counts = map(format_amount, (node.frequency, node.counts[code]))
        rows.append(
            [
                *counts,
                f"{rate:.1%}",
                f"{rate / base_rate:.1f}",
                f"{covered / totals[code]:.1%}",
                format_premise(rule),
            ]
        )
    title = f"The leaves where '{label}' is above its overall rate of {base_rate:.1%}, on the training rows:"
    yield f"\n{escape_control_characters(title)}\n\n"
    yield from format_table(["rows", label, "rate", "lift", "cumulative recall", "leaf"], rows, left={5})
    yield f"… and {len(rules) - MAX_RISK_LEAVES:,} more\n" * (len(rules) > MAX_RISK_LEAVES)


def select_focus_class(totals: np.ndarray, chosen: int | None) -> int:
    """Return `chosen`, or else the code of the rarest class that has rows in `totals`, float64 (classes,)."""
    return int(np.where(totals > 0, totals, np.inf).argmin()) if chosen is None else chosen


def format_premise(rule: Rule) -> str:
    return " and ".join(map(str, rule.clauses))


def describe_threshold_ranges(hypothesis: Hypothesis) -> list[str]:
    """Return for each threshold the range over which the tree stays sound, as in "x < 2.45: (1.9, 3]"."""
    texts = []
    for limits in hypothesis.threshold_ranges or ():
        attribute = Node(hypothesis.tree, limits.node).attribute
        assert attribute
        threshold, low, high = map(attribute.format_value, (limits.threshold, limits.low, limits.high))
        texts.append(f"{attribute.name} < {threshold}: ({low}, {high}]")
    return texts


def format_threshold_ranges(hypothesis: Hypothesis) -> Iterator[str]:
    if texts := describe_threshold_ranges(hypothesis):
        yield "\nThe tree stays sound while any one threshold moves within its range:\n"
        yield from (f"  {escape_control_characters(text)}\n" for text in texts)
