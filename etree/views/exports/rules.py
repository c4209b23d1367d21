"""An if-then rule for each leaf."""

from etree.results.hypotheses import Hypothesis
from etree.results.rules import extract_rules
from etree.results.search_result import SearchResult
from etree.trees.text import format_quantity
from etree.utils.text import escape_control_characters


def render(hypothesis: Hypothesis, result: SearchResult) -> str:
    return "\n".join(
        f"{escape_control_characters(rule.format_text(result.row_filters))}  "
        f"({format_quantity(rule.node.frequency, 'row')}, "
        f"support {rule.support:.4g}, confidence {rule.confidence:.4g})"
        for rule in extract_rules(hypothesis.tree)
    )
