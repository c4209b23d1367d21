"""The reasons why a node has its split, or is a leaf."""

import numpy as np

from etree.preprocessing.attribute import SplitType
from etree.results.search_result import SearchResult
from etree.results.split_candidates import SplitCandidate
from etree.task import Search
from etree.trees.text import format_amount, format_quantity
from etree.trees.tree import Node
from etree.utils.limits import MAX_DEPTH
from etree.views.split_statistics import CRITERION_NAMES, compute_purity, compute_split_statistics


def get_criterion_name(search: Search) -> str:
    return "corrected " * search.split_correction + CRITERION_NAMES.get(search.criterion, search.criterion)


def select_best_candidates(candidates: list[SplitCandidate]) -> list[SplitCandidate]:
    """Return each attribute's first split in `candidates`, which are sorted best first."""
    best: dict[str, SplitCandidate] = {}
    for candidate in candidates:
        best.setdefault(candidate.attribute.name, candidate)
    return list(best.values())


def uses_other_cut(node: Node, candidate: SplitCandidate, search: Search) -> bool:
    """Return whether `node` is split by the attribute of `candidate`, but at another threshold."""
    if search.thresholds == 1 or candidate.attribute.split_type is not SplitType.THRESHOLD:
        return False
    counts = [child.counts for child in node.children]
    return len(counts) != len(candidate.table) or not np.allclose(counts, candidate.table)


def compute_gain(candidate: SplitCandidate, node: Node) -> float:
    return float(compute_split_statistics(candidate.table * node.tree.classes.weights)["gain"])


def compute_mean_gain(candidates: list[SplitCandidate], node: Node) -> float:
    return sum(compute_gain(candidate, node) for candidate in candidates) / len(candidates)


def describe_rejection(candidate: SplitCandidate, search: Search) -> str:
    """Return the filter that rejected `candidate`."""
    if search.min_gain is not None and candidate.value < search.min_gain - search.tolerance:
        return "below min_gain"
    if not search.average_gain:
        return "not significant"
    if search.significance is None:
        return "below the average gain"
    return "not significant, or below the average gain"


def explain_split(node: Node, candidates: list[SplitCandidate], result: SearchResult) -> list[str]:
    """Return sentences on why `node` has its split. `candidates` is empty if they are unknown."""
    search, name = result.task.search, node.attribute.name if node.attribute else ""
    criterion = get_criterion_name(search)
    value = f"{criterion} {node.value:.4f}"
    if search.root is not None and not node.depth:
        return [f"{name} splits the root ({value}), because search.root demands it."]
    if search.branching == "siblings" and node.depth:
        return [
            f"{name} splits this node and all its open siblings. Under `siblings`, attributes are "
            f"ranked on the union of those nodes, where it has {value}; "
            "the figures of this node alone do not decide."
        ]
    admitted = [candidate for candidate in candidates if candidate.admitted]
    names = [candidate.attribute.name for candidate in admitted]
    if name not in names:
        return [f"{name} splits this node, with {value}."]
    rank = names.index(name)
    higher = candidates[: candidates.index(admitted[rank])]
    reasons = [
        f"{candidate.attribute.name} ranks higher, but does not compete: "
        f"it is {describe_rejection(candidate, search)}."
        for candidate in higher
        if not candidate.admitted
    ]
    if uses_other_cut(node, best := admitted[rank], search):
        reasons.append(
            f"Its best cut is {best.conditions[0]}, but this tree takes "
            f"{node.children[0].condition}, with {value}: each offered cut gives rise to trees."
        )
        value = f"{criterion} {best.value:.4f}"
    return [_describe_split_rank(admitted, rank, value, search), *reasons]


def _describe_split_rank(admitted: list[SplitCandidate], rank: int, value: str, search: Search) -> str:
    chosen, best = admitted[rank], admitted[0]
    name = chosen.attribute.name
    if rank:
        lead = (
            "ties with it and is listed first"
            if _is_tied(best, chosen, search)
            else f"leads with {best.value:.4f}"
        )
        return (
            f"This tree takes {name}, candidate {rank + 1} with {value}, while {best.attribute.name} {lead}. "
            "Every candidate gives rise to trees, and they are ranked as wholes, by their score."
        )
    if len(admitted) == 1:
        return f"{name} wins as the only candidate, with {value}."
    second = admitted[1]
    if _is_tied(best, second, search):
        return f"{name} wins: it ties with {second.attribute.name} at {value}, and is listed first."
    return f"{name} wins with the highest {value}, ahead of {second.attribute.name} with {second.value:.4f}."


def _is_tied(first: SplitCandidate, second: SplitCandidate, search: Search) -> bool:
    return abs(first.value - second.value) <= search.tolerance * max(1, first.value, second.value)


def explain_closed_node(node: Node, result: SearchResult) -> str | None:
    """Return the stopping rule that applies to `node`, or None."""
    search, tree = result.task.search, node.tree
    min_frequency = 0 if search.stop == "purity" else search.min_frequency.resolve(result.totals.sum())
    depth = int(tree.graph.nodes["depth"][tree.graph_nodes[node.index]])
    collapsed = ", counting splits with one branch" if depth > node.depth else ""
    if (node.counts > 0).sum() < 2:
        return "all its rows have one class"
    for key, limit in (("max_depth", search.max_depth or MAX_DEPTH), ("max_steps", search.max_steps)):
        if limit and depth >= limit:
            return f"it lies at the depth {limit} that {key} allows{collapsed}"
    if not (node.counts * tree.classes.weights).any():
        return "all its classes have the weight 0"
    if (parent := node.parent) is None:
        return None
    if node.frequency < min_frequency:
        rows = format_quantity(node.frequency, "row")
        return f"it has {rows}, and min_frequency asks for {format_amount(min_frequency)}"
    if (
        search.stop != "frequency"
        and (fraction := compute_purity(node.counts, tree.classes.weights)) >= search.min_purity
    ):
        return f"its purity of {fraction:.4f} reaches min_purity, {search.min_purity:g}"
    if search.branching == "siblings" and parent.depth and parent.frequency <= min_frequency:
        return (
            f"under `siblings` its parent needs more rows than min_frequency, {format_amount(min_frequency)}"
        )
    return None


def explain_open_leaf(candidates: list[SplitCandidate] | None, result: SearchResult) -> str:
    """Return why a leaf that no stopping rule closes is not split. `candidates` is None if unknown."""
    search = result.task.search
    if candidates is None:
        return "no limit closes it, so it either has no candidate or this tree leaves it whole"
    if not candidates:
        min_leaf = search.resolve_min_leaf(result.totals.sum())
        sizes = f" of at least {min_leaf} rows (min_leaf)" if min_leaf > 1 else ""
        return f"no attribute gives it two branches{sizes}"
    if not any(candidate.admitted for candidate in candidates):
        filters = dict.fromkeys(describe_rejection(candidate, search) for candidate in candidates)
        return f"every split is {' or '.join(filters)}"
    if search.prune:
        return f"{search.prune.method.replace('_', '-')} pruning removed what grew below it"
    if search.branching == "siblings":
        return "no step of this tree splits it and its siblings in a way that the tree keeps"
    if search.grow == "full" and result.task.output.reduce == "idle":
        return "all that grew below it predicts the same class, and was collapsed (output.reduce: idle)"
    penalty = result.task.quality.penalty
    cost = f", where each leaf costs {penalty:g} of the score" if penalty else ""
    return f"it could be split, but this tree leaves it whole; trees that split it are ranked apart{cost}"
