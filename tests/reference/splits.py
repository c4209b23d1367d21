"""The splits of each attribute on a set of rows, and the candidates among them."""

import math
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from etree.preprocessing.attribute import SplitType
from tests.reference.criteria import CRITERIA, compute_conservative_p, compute_info_gain, compute_p, find_best
from tests.reference.rows import WEIGHT_TOLERANCE, is_below

MERGE_SIGNIFICANCE = 0.05
MAX_EXHAUSTIVE_CATEGORIES = 12


class Cut(NamedTuple):
    """A two-way split. A row goes left if it is "<" a number, "=" a code, "in" some codes, or "present"."""

    operator: str
    operand: float | tuple[int, ...] | None
    missing_left: bool


class Split(NamedTuple):
    attribute: int
    cut: Cut | None  # None for a multiway split
    table: np.ndarray  # branch × class, before class weights
    tested_table: np.ndarray  # before merging
    trial_count: int  # the attribute's admissible cuts, or all its partitions


class Splitter:
    def __init__(self, counter, search):
        self.counter = counter
        self.search = search
        self.attributes = counter.dataset.attributes
        total_weight = float(counter.count_classes(counter.all_rows).sum())
        self.min_leaf = search.resolve_min_leaf(total_weight * (1 + WEIGHT_TOLERANCE))

    def select_candidates(self, rows, attribute_indices, depth):
        """Return the candidate splits of `rows`, by descending criterion value of their attributes."""
        search = self.search
        histograms = {index: self.counter.count_categories(rows, index) for index in attribute_indices}
        splits = {index: self.list_splits(index, histogram) for index, histogram in histograms.items()}
        test_count = sum(len(histogram) > 1 for histogram in histograms.values()) or 1

        def is_significant(split):
            return search.significance is None or (
                compute_conservative_p(split.tested_table) * split.trial_count * test_count
                <= search.significance
            )

        def has_min_gain(split):
            return search.min_gain is None or self.evaluate(split) >= search.min_gain - search.tolerance

        evaluate_cut = self.compute_gain if search.average_gain else self.compute_criterion
        best_splits = [find_best(cuts, evaluate_cut, search.tolerance) for cuts in splits.values() if cuts]
        best_splits = list(filter(self.is_informative, filter(is_significant, best_splits)))
        if search.average_gain and best_splits:
            min_gain = sum(map(self.compute_gain, best_splits)) / len(best_splits) - search.tolerance
            best_splits = [split for split in best_splits if self.compute_gain(split) >= min_gain]
        best_splits = list(filter(has_min_gain, best_splits))

        candidates = []
        for _ in best_splits[: search.get_n_best(depth)]:
            best = find_best(best_splits, self.evaluate, search.tolerance)
            best_splits = [split for split in best_splits if split is not best]
            is_threshold = self.attributes[best.attribute].split_type is SplitType.THRESHOLD
            if is_threshold and search.thresholds is None:
                candidates += filter(has_min_gain, filter(is_significant, splits[best.attribute]))
            else:
                candidates.append(best)
        return candidates

    def partition_rows(self, rows, split):
        """Return condition → rows for each branch. Under `siblings`, `split` was chosen on more rows."""
        attribute = self.attributes[split.attribute]
        histogram = self.counter.count_categories(rows, split.attribute)
        if split.cut is None:
            branches = {codes: codes for codes in self.group_categories(attribute, histogram)}
        else:
            branches = apply_cut(attribute, split.cut, histogram)
        return {
            condition: self.counter.filter_rows(rows, split.attribute, codes)
            for condition, codes in branches.items()
        }

    def evaluate(self, split):
        """Return the criterion value, less the split correction."""
        value, gain = self.compute_criterion(split), self.compute_gain(split)
        return value - self.compute_correction(split) * (abs(value) / gain if gain > 1e-12 else 1)

    def compute_correction(self, split):
        """Return the description length of `split` in bits per row, or 0 if it is not corrected."""
        attribute = self.attributes[split.attribute]
        is_plain_subset = attribute.split_type is SplitType.SUBSET and not attribute.min_category
        if not self.search.split_correction or is_plain_subset:
            return 0.0
        bits = math.log2(split.trial_count) if split.cut else max(len(split.tested_table) - 2, 0)
        return bits / split.table.sum()

    def is_informative(self, split):
        is_large_subset = split.cut and split.cut.operator == "in" and split.trial_count >= 2**5 - 1
        return not is_large_subset or self.compute_gain(split) >= self.compute_correction(split)

    def compute_criterion(self, split):
        return CRITERIA[self.search.criterion](split.table * self.counter.classes.weights)

    def compute_gain(self, split):
        return compute_info_gain(split.table * self.counter.classes.weights)

    def is_below_min_leaf(self, counts):
        """`min_leaf: 1` is no limit, even if weights or degrees make a branch lighter than one row."""
        return self.min_leaf > 1 and is_below(counts.sum(), self.min_leaf)

    def list_splits(self, attribute_index, histogram):
        """Return the admissible splits of an attribute, in the order that breaks ties."""
        attribute = self.attributes[attribute_index]
        if attribute.split_type is SplitType.MULTIWAY:
            groups = self.group_categories(attribute, histogram)
            if len(groups) < 2 and self.search.branching != "siblings":
                return []
            unmerged_table = np.array([*histogram.values()])
            return [Split(attribute_index, None, sum_groups(groups, histogram), unmerged_table, 1)]
        cuts = [
            (cut, table)
            for cut, table in iterate_cuts(attribute, histogram)
            if not any(map(self.is_below_min_leaf, table))
        ]
        trial_count = len(cuts)
        if attribute.split_type is SplitType.SUBSET:
            trial_count = 2 ** (len(pool_rare_categories(attribute, histogram)) - 1) - 1
        return [Split(attribute_index, cut, table, table, trial_count) for cut, table in cuts]

    def group_categories(self, attribute, histogram):
        """Return the codes in each branch of a multiway split: merged, then pooled."""
        groups = [(code,) for code in histogram]
        if attribute.merge == "class":
            predictions = {code: self.counter.predict_class(counts) for code, counts in histogram.items()}
            groups = {
                tuple(code for code in histogram if predictions[code] == label)
                for label in predictions.values()
            }
        elif attribute.merge == "chi2":
            groups = merge_similar_groups(groups, histogram, attribute)
        small_groups = [group for group in groups if self.is_below_min_leaf(sum_groups([group], histogram))]
        return merge_groups(groups, small_groups) if small_groups else sorted(groups)


def iterate_cuts(attribute, histogram):
    """Yield every two-way split with its branch × class table, in the order that breaks ties."""
    if attribute.split_type is SplitType.SUBSET:
        for codes in list_subsets(pool_rare_categories(attribute, histogram), histogram):
            other_codes = [code for code in histogram if code not in codes]
            yield Cut("in", codes, attribute.size in codes), sum_groups([codes, other_codes], histogram)
        return
    missing = histogram.get(attribute.size)
    codes = [code for code in histogram if code != attribute.size]
    counts = np.array([histogram[code] for code in codes])
    if len(codes) < 2:
        tests = lefts = rights = []
    elif attribute.split_type is SplitType.THRESHOLD:
        tests = [("<", (low + high) / 2) for low, high in pairwise(attribute.values[codes].tolist())]
        lefts, rights = counts.cumsum(axis=0)[:-1], counts[::-1].cumsum(axis=0)[::-1][1:]
    else:
        tests = [("=", code) for code in codes]
        lefts, rights = counts, [np.delete(counts, index, axis=0).sum(axis=0) for index in range(len(codes))]
    for test, left, right in zip(tests, lefts, rights, strict=True):
        if missing is None:
            yield Cut(*test, True), np.array([left, right])
        else:
            yield Cut(*test, True), np.array([left + missing, right])
            yield Cut(*test, False), np.array([left, right + missing])
    if codes and missing is not None:
        yield Cut("present", None, False), np.array([counts.sum(axis=0), missing])


def pool_rare_categories(attribute, histogram):
    """Return a group for each category, the missing one included, with those below `min_category` merged."""
    groups = [(code,) for code in histogram]
    min_category = attribute.min_category if attribute.min_category > 1 else 0  # 1 is no limit
    rare_groups = [group for group in groups if is_below(histogram[group[0]].sum(), min_category)]
    return merge_groups(groups, rare_groups) if rare_groups else groups


def list_subsets(groups, histogram):
    """Return the codes on one side of each partition of `groups`."""
    if len(groups) <= MAX_EXHAUSTIVE_CATEGORIES:
        masks = range(1, 2 ** (len(groups) - 1))
        sides = [[group for index, group in enumerate(groups) if mask >> index & 1] for mask in masks]
    else:
        table = sum_groups(groups, histogram)
        first_class, _ = table.sum(axis=0).nonzero()[0]  # the definition is exact only for two classes
        order = np.argsort(table[:, first_class] / table.sum(axis=1), stable=True)
        sides = [[groups[index] for index in order[:length]] for length in range(1, len(groups))]
    return [tuple(sorted(code for group in side for code in group)) for side in sides]


def apply_cut(attribute, cut, histogram):
    """Return (operator, operand, is left, has missing values) → codes, for each side that has rows."""
    values = attribute.values

    def goes_left(code):
        if code == attribute.size:
            return cut.missing_left
        if cut.operator == "<":
            return values[code] < cut.operand
        if cut.operator == "in":
            return code in cut.operand
        return cut.operator == "present" or code == cut.operand

    sides = {is_left: [code for code in histogram if goes_left(code) == is_left] for is_left in (True, False)}
    return {(*cut[:2], is_left, attribute.size in codes): codes for is_left, codes in sides.items() if codes}


def sum_groups(groups, histogram):
    """Return the group × class table."""
    return np.array([sum(histogram[code] for code in group) for group in groups])


def merge_groups(groups, selected_groups):
    union = tuple(sorted(code for group in selected_groups for code in group))
    return sorted([union, *(group for group in groups if group not in selected_groups)])


def merge_similar_groups(groups, histogram, attribute):
    while len(groups) > 1:
        pairs = [
            (groups[i], groups[j])
            for i, j in combinations(range(len(groups)), 2)
            if not attribute.ordered or j == i + 1 or groups[j] == (attribute.size,)
        ]
        pair = find_best(pairs, lambda pair: compute_p(sum_groups(pair, histogram)), 1e-12)
        if compute_p(sum_groups(pair, histogram)) <= MERGE_SIGNIFICANCE:
            break
        groups = merge_groups(groups, pair)
    return groups
