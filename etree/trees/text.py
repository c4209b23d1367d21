"""A tree drawn as lines of text, with its counts."""

import heapq
from collections.abc import Iterator

import numpy as np

from etree.trees.conditions import Condition
from etree.trees.tree import Node, Tree
from etree.utils.text import escape_control_characters

MAX_TRUNCATED_BRANCHES = 6
MAX_PRINTED_CLASSES = 8


def format_tree(tree: Tree, max_lines: int | None = None) -> str:
    """Return `tree` as indented lines. Beyond `max_lines` nodes, only the most frequent are shown."""
    is_complete = max_lines is None or len(tree.node_records) <= max_lines
    visible_by_parent = (
        dict(enumerate(tree.children))
        if max_lines is None or is_complete
        else _select_largest_nodes(tree, max_lines)
    )
    return "\n".join(_format_lines(tree, visible_by_parent))


def format_split(tree: Tree, split_index: int) -> str:
    """Return a split of `tree.graph` as the condition of one branch or, with over two, its attribute."""
    split = tree.graph.splits[split_index]
    attribute = tree.all_attributes[split["attribute"]]
    if split["edge_count"] != 2:
        return attribute.name
    edges = tree.graph.edges[split["first_edge"] : split["first_edge"] + 2]
    conditions = [
        Condition.from_edge(attribute, tree.graph, edge, float(split["threshold"])) for edge in edges
    ]
    return str(min(conditions, key=lambda condition: len(condition.codes) or 1))


def list_splits(tree: Tree) -> list[str]:
    """Return the text of each split of `tree`, in preorder."""
    return [format_split(tree, index) for index in tree.node_records["split"][~tree.is_leaf].tolist()]


def format_amount(amount: float) -> str:
    """Return a row count or a sum of weights, with digit grouping."""
    if 0 < amount < 1:
        return f"{amount:.3g}"
    return f"{amount:,.2f}".rstrip("0").removesuffix(".")


def format_quantity(amount: float, singular: str, plural: str | None = None) -> str:
    """Return `amount` followed by the noun in the matching number."""
    return f"{format_amount(amount)} {singular if amount == 1 else plural or singular + 's'}"


def _select_largest_nodes(tree: Tree, max_lines: int) -> dict[int, list[int]]:
    """Return node index → indices of its shown children, expanding the most frequent nodes first."""
    frequency = tree.counts.sum(axis=1).tolist()
    visible_by_parent: dict[int, list[int]] = {}
    heap, remaining_lines = [(0.0, 0)], max_lines - 1
    while heap:
        index = heapq.heappop(heap)[1]
        children = tree.children[index]
        if min(len(children), MAX_TRUNCATED_BRANCHES + 1) > remaining_lines:
            continue
        if len(children) > MAX_TRUNCATED_BRANCHES + 1:
            children = sorted(heapq.nlargest(MAX_TRUNCATED_BRANCHES, children, key=frequency.__getitem__))
            remaining_lines -= 1
        visible_by_parent[index] = children
        remaining_lines -= len(children)
        for child in children:
            heapq.heappush(heap, (-frequency[child], child))
    return visible_by_parent


def _format_lines(tree: Tree, visible_by_parent: dict[int, list[int]]) -> Iterator[str]:
    leaves = _count_subtree_leaves(tree)
    stack: list[tuple[int | str, str, str]] = [(0, "", "")]  # node index or text, prefix, child indent
    while stack:
        index, prefix, indent = stack.pop()
        if isinstance(index, str):
            yield prefix + index
            continue
        children, visible_children = tree.children[index], visible_by_parent.get(index, [])
        omission = (
            f"  … {format_quantity(leaves[index], 'leaf', 'leaves')} below"
            if children and not visible_children
            else ""
        )
        yield prefix + _format_node(Node(tree, index)) + omission
        entries: list[int | str] = [*visible_children]
        if 0 < len(visible_children) < len(children):
            hidden = format_quantity(
                leaves[index] - sum(leaves[child] for child in visible_children), "leaf", "leaves"
            )
            entries.append(f"… {len(children) - len(visible_children):,} more branches with {hidden}")
        for reverse_index, entry in enumerate(reversed(entries)):
            connector, continuation = ("├─ ", "│  ") if reverse_index else ("└─ ", "   ")
            stack.append((entry, indent + connector, indent + continuation))


def _count_subtree_leaves(tree: Tree) -> list[int]:
    leaves, parents = tree.is_leaf.astype(int).tolist(), tree.node_records["parent"].tolist()
    for index in range(len(leaves) - 1, 0, -1):
        leaves[parents[index]] += leaves[index]
    return leaves


def _format_node(node: Node) -> str:
    classes, counts = node.tree.classes, node.counts
    present = np.flatnonzero(counts)
    most_frequent = np.sort(present[np.argsort(-counts[present], kind="stable")[:MAX_PRINTED_CLASSES]])
    parts = [f"{classes.get_label(code)}: {format_amount(counts[code])}" for code in most_frequent.tolist()]
    parts += ["…"] * (len(present) > MAX_PRINTED_CLASSES)
    prediction = f" → {classes.get_label(node.predicted)}" if node.is_leaf else ""
    rows = format_quantity(node.frequency, "row")
    return escape_control_characters(
        f"{node.condition or classes.name}{prediction}  ({rows}; {', '.join(parts)})"
    )
