"""Lists the whole space, keeps the sound trees and ranks them."""

import math
from typing import NamedTuple

from etree.preprocessing.attribute import SplitType
from tests.reference.quality import PROBABILITY_SCORES, TOLERANCE, TreeMeasures
from tests.reference.space import TreeSpace
from tests.reference.trees import Tree


class ReferenceHypothesis(NamedTuple):
    score: float  # NaN if undefined
    leaves: int
    errors: float
    depth: int
    tree: Tree

    @property
    def form(self):
        return self.tree.form


class ReferenceResult(NamedTuple):
    trees: int
    verifications: int
    sound: int
    ranking: list[ReferenceHypothesis]  # all sound trees


def mine_reference(dataset, task):
    verification_count, forms, hypotheses = 1, set(), {}  # the empty tree is verified too
    for tree in TreeSpace(dataset, task.search).iterate_trees():
        verification_count += 1
        forms.add(tree.form)
        for labeled_tree in tree.list_labelings() if has_free_labels(dataset) else [tree]:
            reduced_tree = reduce_tree(labeled_tree, task)
            if reduced_tree.children and reduced_tree.key not in hypotheses:
                hypotheses[reduced_tree.key] = verify_tree(reduced_tree, dataset, task)
    sound = select_near_best(list(filter(None, hypotheses.values())), task.quality.within)
    return ReferenceResult(len(forms), verification_count, len(sound), sort_hypotheses(sound))


def has_free_labels(dataset):
    return dataset.classes.free_labels


def reduce_tree(tree, task):
    if task.output.reduce == "none":
        return tree
    return tree.collapse_idle_splits(compare_shares=task.quality.rank_by in PROBABILITY_SCORES)


def verify_tree(tree, dataset, task):
    """Return the hypothesis of `tree`, or None if it is not sound."""
    search, measures = task.search, TreeMeasures(tree, dataset.classes, task.quality)
    leaf_count, depth = len(measures.leaves), tree.get_depth()
    is_sound = (
        measures.meets_limits()
        and (not search.full_depth_only or depth == get_full_depth(dataset, search.max_depth))
        and (search.max_leaves is None or leaf_count <= search.max_leaves)
        and tree.get_attributes() >= set(dataset.required)
    )
    return (
        ReferenceHypothesis(measures.compute_score(), leaf_count, measures.count_errors(), depth, tree)
        if is_sound
        else None
    )


def get_full_depth(dataset, max_depth):
    can_recur = any(attribute.split_type is not SplitType.MULTIWAY for attribute in dataset.attributes)
    return max_depth if can_recur else min(max_depth, len(dataset.attributes))


def select_near_best(hypotheses, within):
    if within is None:
        return hypotheses
    best = max((entry.score for entry in hypotheses if not math.isnan(entry.score)), default=math.nan)
    slack = (1 - best) * within.value / 100 if within.percent else within.value
    return [entry for entry in hypotheses if entry.score >= best - slack - TOLERANCE]


def sort_hypotheses(hypotheses):
    """Sort by descending score, with undefined scores last, and within a tie by leaf count."""
    ties = []
    defined = [entry for entry in hypotheses if not math.isnan(entry.score)]
    for entry in sorted(defined, key=lambda entry: -entry.score):
        if ties and entry.score >= ties[-1][0].score - TOLERANCE:
            ties[-1].append(entry)
        else:
            ties.append([entry])
    ties.append([entry for entry in hypotheses if math.isnan(entry.score)])
    return [entry for tie in ties for entry in sorted(tie, key=lambda entry: entry.leaves)]


def group_prime_trees(ranking, dataset, task):
    """Return the trees that no smaller tree dominates, in groups with equal predictions, in rank order.

    `distinct: prime` lists the first tree of each group.
    """
    scores = {entry.tree.key: entry.score for entry in ranking}
    labels = (0, 1) if has_free_labels(dataset) else (None,)
    groups = {}
    for entry in ranking:
        pruned_trees = (
            reduce_tree(entry.tree.replace_subtrees({split.node: Tree(split.node, label=label)}), task)
            for split in entry.tree.iterate_subtrees()
            if split.children
            for label in labels
        )
        pruned_scores = [scores[tree.key] for tree in pruned_trees if tree.key in scores]
        if not any(math.isnan(entry.score) or score >= entry.score - TOLERANCE for score in pruned_scores):
            groups.setdefault(encode_predictions(entry.tree, dataset, task), []).append(entry)
    return list(groups.values())


def encode_predictions(tree, dataset, task):
    """Return a value that is equal for trees that give each training row the same prediction."""
    masks = {}  # (fuzzy conditions, prediction) → rows

    def add_leaves(tree, fuzzy_conditions):
        if not tree.children:
            uses_shares = task.quality.rank_by in PROBABILITY_SCORES
            key = fuzzy_conditions, tree.node.shares.round(10).tobytes() if uses_shares else tree.prediction
            masks[key] = masks.get(key, tree.node.rows.mask) | tree.node.rows.mask
        for condition, child in zip(tree.conditions, tree.children, strict=True):
            is_fuzzy = tree.attribute in dataset.degrees
            add_leaves(
                child, fuzzy_conditions | {(tree.attribute, condition)} if is_fuzzy else fuzzy_conditions
            )

    add_leaves(tree, frozenset())
    return frozenset((key, mask.tobytes()) for key, mask in masks.items())
