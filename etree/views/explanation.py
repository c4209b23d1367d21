"""The node-by-node explanation of a tree."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from etree.mining.reconstruction import reconstruct_rows
from etree.preprocessing.attribute import SplitType
from etree.results.compaction import get_histogram_builder
from etree.results.hypotheses import Hypothesis
from etree.results.reattaching import attach_dataset
from etree.results.rules import Rule, extract_node_rules
from etree.results.search_result import SearchResult
from etree.results.split_candidates import SplitCandidate, get_split_candidates, has_split_candidates
from etree.results.tree_choice import get_hypothesis
from etree.tables.table import Table
from etree.task import Search
from etree.trees.text import format_amount, format_quantity
from etree.trees.tree import Node, Tree
from etree.utils.impurity import compute_entropy, compute_gini
from etree.utils.text import escape_control_characters
from etree.views.captions import format_headline
from etree.views.explanation_reasons import (
    compute_mean_gain,
    describe_rejection,
    explain_closed_node,
    explain_open_leaf,
    explain_split,
    get_criterion_name,
    select_best_candidates,
    uses_other_cut,
)
from etree.views.formatting import format_table
from etree.views.split_statistics import (
    CutEnumerator,
    CutTables,
    compute_purity,
    compute_split_statistics,
)

LINE_WIDTH = 108


def explain(result: SearchResult, tree: int | Hypothesis | None = None, table: Table | None = None) -> str:
    """Return the explanation of `tree`, a hypothesis or a rank. With `table`, every cut is listed."""
    hypothesis = tree if isinstance(tree, Hypothesis) else get_hypothesis(result, tree)
    return "\n\n".join(format_explanation_steps(result, hypothesis, table)) + "\n"


def format_explanation_steps(
    result: SearchResult, hypothesis: Hypothesis, table: Table | None = None
) -> Iterator[str]:
    """Yield an introduction, a text for each node in preorder, and a conclusion."""
    tree, cut_enumerator = hypothesis.tree, None
    if table is not None:
        result = attach_dataset(result, reconstruct_rows(table, result)[0])
        if histogram_builder := get_histogram_builder(result):
            cut_enumerator = CutEnumerator(tree, result.attributes, histogram_builder)
    yield "\n".join(_format_introduction(hypothesis, result))
    for rule in extract_node_rules(tree):
        yield "\n".join(
            [
                _format_node_title(rule),
                *(f"  {line}".rstrip() for line in _explain_node(rule.node, result, cut_enumerator)),
            ]
        )
    yield "\n".join(_format_conclusion(tree))


def _format_introduction(hypothesis: Hypothesis, result: SearchResult) -> Iterator[str]:
    search = result.task.search
    n_best = search.get_n_best(0)
    selection = {None: "all are candidates", 1: "the best is the candidate"}.get(
        n_best, f"the best {n_best} are the candidates"
    )
    if isinstance(search.n_best, tuple):
        counts = ", ".join(str(count or "all") for count in search.n_best)
        selection = f"the number of candidates by depth is {counts}"
    if search.thresholds != 1:
        cut_count = "all" if search.thresholds is None else f"up to {search.thresholds}"
        selection += f". A candidate with thresholds also offers {cut_count} of its cuts"
    weighted = " Classes are weighted in all figures but the rows." * bool(
        (result.classes.weights != 1).any()
    )
    corrected = " The corrected value is lower the more splits an attribute tried." * search.split_correction
    yield format_headline(hypothesis, result)
    yield from _wrap_paragraph(
        "In each node, every attribute offers its best split. "
        f"The offers are ranked by {get_criterion_name(search)}, and {selection}. "
        f"Information is the entropy left after a split, in bits.{corrected}{weighted}"
    )


def _format_node_title(rule: Rule) -> str:
    return escape_control_characters(
        f"Node {rule.node.index + 1}: {' and '.join(map(str, rule.clauses)) or 'the root'}"
    )


def _explain_node(node: Node, result: SearchResult, cut_enumerator: CutEnumerator | None) -> Iterator[str]:
    tree, search = node.tree, result.task.search
    weighted = node.counts * tree.classes.weights
    yield from _wrap_paragraph(
        f"{_format_class_counts(node)}. Entropy {compute_entropy(weighted):.4f}, "
        f"Gini {compute_gini(weighted):.4f}, purity {compute_purity(node.counts, tree.classes.weights):.4f}."
    )
    leaf = f"A leaf that predicts {tree.classes.get_label(node.predicted)}"
    leaf += " (the cheapest class, by quality.costs)" * (tree.classes.costs is not None)
    leaf += " (a label that the ranking chose, by quality.labels: free)" * tree.classes.free_labels
    if node.is_leaf and (reason := explain_closed_node(node, result)):
        yield from _wrap_paragraph(f"{leaf}: {reason}.")
        return
    has_candidates, candidates = (
        has_split_candidates(result, tree, node.index),
        select_best_candidates(get_split_candidates(result, tree, node.index)),
    )
    for cuts in cut_enumerator.enumerate_cuts(node.index) if cut_enumerator else ():
        yield from ["", *_format_cut_table(cuts, node, search)]
    if candidates:
        yield from ["", *_format_candidate_table(candidates, node, search), ""]
        effect = "; only offers that reach it compete" if search.average_gain else ""
        yield f"The average gain is {compute_mean_gain(candidates, node):.4f}{effect}."
    elif not has_candidates:
        yield "The result does not hold this node's offers. Give the table with --data to see them."
    if node.is_leaf:
        yield from _wrap_paragraph(
            f"{leaf}: {explain_open_leaf(candidates if has_candidates else None, result)}."
        )
        return
    yield from _wrap_paragraph(" ".join(explain_split(node, candidates, result)))
    yield from _format_children(node)


def _format_class_counts(node: Node) -> str:
    present = np.flatnonzero(node.counts).tolist()
    counts = ", ".join(
        f"{node.tree.classes.get_label(code)}: {format_amount(node.counts[code])}" for code in present
    )
    return f"{format_quantity(node.frequency, 'row')} ({counts})"


def _format_candidate_table(candidates: list[SplitCandidate], node: Node, search: Search) -> Iterator[str]:
    rows = []
    chosen_note = "chosen for all siblings" if search.branching == "siblings" and node.depth else "chosen"
    for candidate, status in zip(
        candidates, describe_candidate_statuses(candidates, node, search), strict=True
    ):
        statistics = compute_split_statistics(candidate.table * node.tree.classes.weights)
        statistics[get_criterion_name(search)] = np.array(candidate.value)
        note = chosen_note if node.attribute and node.attribute.name == candidate.attribute.name else status
        if note == chosen_note and uses_other_cut(node, candidate, search):
            note = "chosen, with another cut"
        rows.append([format_split(candidate), *(f"{value:.4f}" for value in statistics.values()), note])
    yield from _format_columns(["offer", *statistics, ""], rows)


def describe_candidate_statuses(candidates: list[SplitCandidate], node: Node, search: Search) -> list[str]:
    """Return for each split "candidate", the filter that rejected it, or an empty string."""
    ranks = accumulate(int(candidate.admitted) for candidate in candidates)
    return [
        _describe_candidate_status(candidate, rank, node, search)
        for candidate, rank in zip(candidates, ranks, strict=True)
    ]


def _describe_candidate_status(candidate: SplitCandidate, rank: int, node: Node, search: Search) -> str:
    """`rank` is the 1-based rank of `candidate` among the admitted splits."""
    if search.branching == "siblings" and node.depth:
        return ""
    if not candidate.admitted:
        return describe_rejection(candidate, search)
    is_ranked = search.root is None or node.depth
    return "candidate" if is_ranked and rank <= (search.get_n_best(node.depth) or rank) else ""


def format_split(candidate: SplitCandidate) -> str:
    if candidate.attribute.split_type is SplitType.MULTIWAY:
        return f"{candidate.attribute.name} ({len(candidate.conditions)} branches)"
    return str(candidate.conditions[0])


def _format_cut_table(cuts: CutTables, node: Node, search: Search) -> Iterator[str]:
    statistics, sizes = (
        compute_split_statistics(cuts.tables * node.tree.classes.weights),
        cuts.tables.sum(axis=2),
    )
    min_leaf = search.resolve_min_leaf(node.tree.root.frequency)
    rows = [
        [
            text,
            *map(format_amount, sides),
            *(f"{value:.4f}" for value in values),
            "below min_leaf" if min_leaf > 1 and min(sides) < min_leaf else "",
        ]
        for text, sides, values in zip(
            cuts.texts, sizes.tolist(), np.column_stack([*statistics.values()]), strict=True
        )
    ]
    return _format_columns([cuts.attribute.name, "rows", "others", *statistics, ""], rows)


def _format_children(node: Node) -> Iterator[str]:
    weights, children = node.tree.classes.weights, node.children
    gain = compute_split_statistics(np.array([child.counts for child in children]) * weights)["gain"]
    entropy = compute_entropy(node.counts * weights)
    yield f"The split removes {gain:.4f} of the node's {entropy:.4f} bits of entropy:"
    yield from (
        escape_control_characters(
            f"  node {child.index + 1}: {child.condition}, {_format_class_counts(child)}"
        )
        for child in children
    )


def _format_conclusion(tree: Tree) -> Iterator[str]:
    root_entropy = compute_entropy(tree.counts[0] * tree.classes.weights)
    gain = compute_split_statistics(tree.counts[tree.is_leaf] * tree.classes.weights)["gain"]
    fraction = f" ({gain / root_entropy:.1%})" if root_entropy else ""
    yield from _wrap_paragraph(
        f"With {format_quantity(tree.leaves, 'leaf', 'leaves')}, the tree removes {gain:.4f} of the root's "
        f"{root_entropy:.4f} bits of entropy{fraction}, "
        f"and makes {format_quantity(tree.errors, 'error')} on the training rows."
    )


def _wrap_paragraph(text: str) -> list[str]:
    return textwrap.wrap(
        escape_control_characters(text), LINE_WIDTH, break_long_words=False, break_on_hyphens=False
    )


def _format_columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yield a table whose first and last columns are text."""
    return map(str.rstrip, format_table(header, rows, left={0, len(header) - 1}))
