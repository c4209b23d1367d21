"""A search with `search.prune`: the tree grows without constraints, which apply once it is pruned."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from etree.errors import ETreeError
from etree.mining.data_splitting import draw_pruning_weights
from etree.preprocessing.dataset import Dataset, prepare_dataset
from etree.ranking.objective import FULL_DEPTH, HAS_SPLIT, Objective, TreeStatistics, compute_tree_score
from etree.results.hypotheses import Hypothesis, compute_quantifiers
from etree.results.queries import create_objective
from etree.results.search_result import SearchResult
from etree.tables.loading import convert_array
from etree.tables.table import Table
from etree.task import AttributeSetting, Prune, Task
from etree.trees import pruning
from etree.trees.encoding import encode_rows
from etree.trees.tree import Tree


@dataclass(frozen=True, eq=False)
class PruningRows:
    table: Table
    target: np.ndarray
    weights: np.ndarray


def hold_out_pruning_rows(dataset: Dataset, task: Task, prune: Prune) -> tuple[Dataset, PruningRows]:
    """Return the dataset to grow on, with intervals fitted to it alone, and the rows to prune on."""
    weights = np.ones(len(dataset.target)) if dataset.weights is None else dataset.weights
    held_out = draw_pruning_weights(dataset, weights, prune)
    growing_indices, pruning_indices = np.flatnonzero(held_out < weights), np.flatnonzero(held_out)
    if not len(pruning_indices):
        raise ETreeError(
            "There are too few rows to keep some back for reduced-error pruning. "
            "Raise search.prune.holdout, or prune by another method."
        )
    table = dataset.table.take(growing_indices)
    if task.weights is not None:
        name = table[task.weights].name
        table = table.replace_column(
            convert_array(name, (weights - held_out)[growing_indices], verbatim=True)
        )
    attributes = task.attributes or {attribute.name: AttributeSetting() for attribute in dataset.attributes}
    growing_dataset = prepare_dataset(
        table,
        task.model_copy(update={"attributes": attributes}),
        keep_identifiers=bool(dataset.classes.case_sensitive),
        full_target=dataset.table[task.target],
    )
    notice = f"Kept back {held_out.sum():,.10g} rows to prune on. The figures are those of the other rows."
    growing_dataset = replace(
        growing_dataset,
        left_out=dataset.left_out,
        row_filters=dataset.row_filters,
        rows_without_class=dataset.rows_without_class,
        notices=(*dataset.notices, notice),
    )
    return growing_dataset, PruningRows(
        dataset.table.take(pruning_indices), dataset.target[pruning_indices], held_out[pruning_indices]
    )


_PRUNING_REMEDIES = {
    "cost_complexity": "Lower search.prune.alpha",
    "reduced_error": "Change search.prune.holdout",
    "pessimistic": "Raise search.prune.confidence",
}


def remove_constraints(objective: Objective) -> Objective:
    """Return the objective for growing a tree that is pruned afterwards."""
    return replace(objective, limits={}, within=None, max_leaves=None, full_depth=-1, required=())


def prune_search_result(
    grown_result: SearchResult,
    task: Task,
    prune: Prune,
    required: tuple[int, ...],
    held_out: PruningRows | None,
) -> SearchResult:
    """The result has no ranker, since the graph holds only the unpruned tree."""
    result = replace(grown_result, ranker=None, query=None)
    if not grown_result.hypotheses:
        return result
    tree = _prune_tree(grown_result.hypotheses[0].tree, task, prune, held_out)
    objective = create_objective(
        task, grown_result.attributes, grown_result.classes, grown_result.totals, required
    )
    statistics = _compute_tree_statistics(tree, objective)
    hypothesis = Hypothesis(
        1, float(objective.compute_scores(statistics)[0]), tree, partial(compute_quantifiers, task.quality)
    )
    if tree.root.is_leaf:
        reason = (
            f"Pruning leaves nothing but the root. {_PRUNING_REMEDIES[prune.method]}, or drop search.prune."
        )
    elif not objective.check_constraints(statistics)[0]:
        reason = _diagnose_unsound_tree(hypothesis, objective, task)
    else:
        return replace(result, hypotheses=[hypothesis], sound=grown_result.sound and 1)
    return replace(result, hypotheses=[], sound=grown_result.sound and 0, why_empty=reason)


def _prune_tree(tree: Tree, task: Task, prune: Prune, held_out: PruningRows | None) -> Tree:
    if held_out is not None:
        rows = encode_rows(tree.used_attributes, held_out.table)
        tree = pruning.prune_by_reduced_error(tree, rows, held_out.target, held_out.weights)
    elif prune.method == "pessimistic":
        tree = pruning.prune_pessimistically(tree, prune.confidence)
    else:
        tree = pruning.prune_by_cost_complexity(tree, task.search.criterion, prune.alpha)
    return pruning.collapse_idle_splits(tree) if task.output.reduce == "idle" else tree


def _compute_tree_statistics(tree: Tree, objective: Objective) -> TreeStatistics:
    flags = HAS_SPLIT | int(objective.attribute_flags[tree.attribute_indices].sum())
    flags |= FULL_DEPTH if tree.depth >= objective.full_depth else 0
    return TreeStatistics(
        objective.metrics.summarize_tree(tree)[None],
        np.array([tree.leaves]),
        np.array([flags]),
        {name: np.array([compute_tree_score(name, tree)]) for name in objective.tree_scores},
    )


def _diagnose_unsound_tree(hypothesis: Hypothesis, objective: Objective, task: Task) -> str:
    search = task.search
    values = "".join(f", {name} {hypothesis.quantifiers[name]:.6g}" for name in objective.limits)
    constraints = ["quality.quantifiers"] * bool(objective.limits)
    constraints += [
        f"search.{key}" for key in ("full_depth_only", "max_leaves", "require") if getattr(search, key)
    ]
    return (
        f"The pruned tree ({hypothesis.leaves:,} leaves, depth {hypothesis.depth}{values}) is not sound. "
        f"Loosen {' or '.join(constraints)}, or change search.prune."
    )
