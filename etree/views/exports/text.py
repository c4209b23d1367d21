"""The tree as indented lines."""

from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.trees.text import format_tree
from etree.views.antecedent import format_antecedent
from etree.views.captions import format_headline
from etree.views.tree_details import format_threshold_ranges


def render(hypothesis: Hypothesis, result: SearchResult) -> str:
    heading = f"{format_headline(hypothesis, result)}\n\n{format_tree(hypothesis.tree)}\n"
    return "".join(
        [heading, *format_threshold_ranges(hypothesis), "\n", *format_antecedent(hypothesis, result)]
    )
