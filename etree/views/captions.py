"""Labels and colors that the export formats share."""

from etree.preprocessing.row_filter import format_row_filters
from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.trees.text import format_quantity
from etree.trees.tree import Node
from etree.utils.text import escape_control_characters
from etree.views.records import is_class_weighted

# Okabe and Ito's colours, which differ under all common kinds of colour blindness.
_CLASS_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999")


def format_headline(hypothesis: Hypothesis, result: SearchResult) -> str:
    """Return a one-line description of `hypothesis`, with its row filters and training metrics."""
    task, row_filters = result.task, result.row_filters
    leaves, errors = (
        format_quantity(hypothesis.leaves, "leaf", "leaves"),
        format_quantity(hypothesis.errors, "error"),
    )
    rows = format_quantity(hypothesis.tree.root.frequency, "training row")
    rows += f", weighted by {task.weights}" if task.weights else ""
    score = (
        f"{'weighted ' * is_class_weighted(task.quality, task.quality.rank_by)}score {hypothesis.score:.6g}"
    )
    name = hypothesis.name + f", where {format_row_filters(row_filters)}" * bool(row_filters)
    return escape_control_characters(
        f"{name}: {score}, {leaves}, depth {hypothesis.depth}, {errors} in {rows}"
    )


def format_class(node: Node) -> str:
    return escape_control_characters(node.tree.classes.get_label(node.predicted))


def format_node_rows(node: Node) -> str:
    """Return the row count of `node` and the percentage of its predicted class."""
    fraction = node.counts[node.predicted] / node.counts.sum()
    percent = "100%" if fraction == 1 else f"{min(fraction, 0.999):.1%}"
    return f"{format_quantity(node.frequency, 'row')}, {percent} {format_class(node)}"


def get_class_color(code: int) -> str:
    return _CLASS_COLORS[code % len(_CLASS_COLORS)]
