"""The GUHA hypothesis of a tree: the antecedent of `quality.class`, its four-fold table and quantifiers."""

from collections.abc import Iterator, Mapping

import quantifiers
from etree.preprocessing.row_filter import format_row_filters
from etree.results.antecedent import build_antecedent, compute_fourfold_table
from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.trees.text import format_amount
from etree.utils.text import escape_control_characters
from etree.views.formatting import format_measure, format_paragraph, format_table
from etree.views.records import label_weighted

STANDARD_QUANTIFIERS = ("founded_implication", "recall", "above_average", "fisher", "chi_square")


def format_antecedent(
    hypothesis: Hypothesis, result: SearchResult, max_rules: int | None = None
) -> Iterator[str]:
    """Yield the rules, the four-fold table and the quantifiers, or nothing without `quality.class`."""
    tree, classes = hypothesis.tree, hypothesis.tree.classes
    if classes.chosen is None:
        return
    rules, label = build_antecedent(tree, classes.chosen).rules, classes.get_label(classes.chosen)
    where = f", where {format_row_filters(result.row_filters)}" * bool(result.row_filters)
    yield escape_control_characters(f"Antecedent of {classes.name} = {label}{where}:") + "\n"
    for index, rule in enumerate(rules[:max_rules]):
        yield f"{' or ' if index else '    '}{escape_control_characters(rule)}\n"
    if not rules:
        yield "    false\n"
    elif max_rules and len(rules) > max_rules:
        yield f" or … {len(rules) - max_rules:,} more rules; `etree show` lists all\n"
    cells = compute_fourfold_table(tree, classes.chosen)
    yield "\n"
    yield from format_fourfold_table(cells, label)
    table = quantifiers.FourFold(**cells)
    values = {
        name: float(quantifiers.get(name).value(table)) for name in STANDARD_QUANTIFIERS
    } | hypothesis.quantifiers
    yield format_paragraph(
        ", ".join(
            f"{label_weighted(result.task.quality, name)} {format_measure(name, value)}"
            for name, value in values.items()
        )
    )


def format_fourfold_table(cells: Mapping[str, float], label: str) -> Iterator[str]:
    a, b, c, d = (f"{name} = {format_amount(cells[name])}" for name in "abcd")
    return format_table(["", label, "others"], [["antecedent", a, b], ["other rows", c, d]], left={0, 1, 2})
