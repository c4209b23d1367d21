"""The tree in Graphviz's language."""

from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.utils.text import escape_control_characters
from etree.views.captions import format_class, format_headline, format_node_rows, get_class_color

# Graphviz reads HTML entities even in a plain label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def render(hypothesis: Hypothesis, result: SearchResult) -> str:
    title = _quote_label(format_headline(hypothesis, result))
    lines = [
        "digraph tree {",
        f'  graph [rankdir=LR, labelloc=t, fontname="Helvetica", label={title}];',
        '  node [shape=box, fontname="Helvetica"];',
        '  edge [fontname="Helvetica"];',
    ]
    for node in hypothesis.tree.nodes():
        if attribute := node.attribute:
            lines.append(f"  n{node.index} [label={_quote_label(attribute.name, format_node_rows(node))}];")
        else:
            style = f'style="rounded,filled", fillcolor="{get_class_color(node.predicted)}55"'
            label = _quote_label(format_class(node), format_node_rows(node))
            lines.append(f"  n{node.index} [label={label}, {style}];")
        if (parent := node.parent) and (condition := node.condition):
            lines.append(f"  n{parent.index} -> n{node.index} [label={_quote_label(condition.predicate)}];")
    return "\n".join([*lines, "}"])


def _quote_label(*lines: str) -> str:
    return '"' + "\\n".join(escape_control_characters(line).translate(_ESCAPES) for line in lines) + '"'
