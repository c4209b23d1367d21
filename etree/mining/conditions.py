"""Mines the rows of each condition, and ranks the pairs of condition and tree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from etree.errors import ETreeError
from etree.mining.conjunctions import (
    Conjunctions,
    Literals,
    compute_condition_mask,
    create_condition_filters,
    create_where_section,
    format_condition,
)
from etree.mining.executor import LOCAL_EXECUTOR, Executor, run_jobs
from etree.mining.single_search import search_dataset
from etree.preprocessing.attribute import Attribute
from etree.preprocessing.dataset import Dataset, prepare_dataset
from etree.preprocessing.target_grouping import define_target
from etree.results.baseline import find_best_constant
from etree.results.compaction import detach_search_result
from etree.results.evaluation import RowEvaluator
from etree.results.search_result import SearchResult
from etree.results.task_result import TaskResult
from etree.results.validation_schema import ConditionPair, ConditionsRecord
from etree.tables.normalization import quote_text
from etree.tables.table import Column, Table
from etree.task import Conditions, Task
from etree.utils.monitor import StopReason, get_monitor

NEAR_COPY_SIMILARITY = 0.9  # the Jaccard index of the rows of two parts
WHOLE_TABLE_TIME_FRACTION = 0.25


@dataclass(frozen=True, eq=False)
class Procedure:
    """What a task does with any subset of its selected rows. Validation repeats it in each fold."""

    task: Task
    full_target: Column  # the target of the whole table, whose classes the task may name
    executor: Executor = LOCAL_EXECUTOR
    top: int | None = None  # overrides `output.top`
    count_trees: bool = True

    @classmethod
    def create(
        cls, task: Task, table: Table, executor: Executor = LOCAL_EXECUTOR, top: int | None = None
    ) -> Procedure:
        return cls(task, table[task.target], executor, top)

    def restrict_to_first_tree(self) -> Procedure:
        """Return the procedure that finds the same first tree, locally and without listing or counting."""
        return replace(self, executor=LOCAL_EXECUTOR, top=1, count_trees=False)

    def prepare(self, rows: Table) -> Dataset:
        return prepare_dataset(rows, self.task, full_target=self.full_target)

    def search(self, dataset: Dataset) -> SearchResult:
        return search_dataset(dataset, self.task, top=self.top, count_trees=self.count_trees)

    def mine(self, dataset: Dataset) -> TaskResult:
        if self.task.conditions:
            return _mine_conditions(dataset, self, self.task.conditions)
        return TaskResult(self.search(dataset))


@dataclass(frozen=True, eq=False)
class _PartContext:
    table: Table
    procedure: Procedure
    attributes: tuple[Attribute, ...]  # of the conditions

    def select_rows(self, literals: Literals) -> Table:
        return self.table.take(np.flatnonzero(compute_condition_mask(self.table, self.attributes, literals)))


class _PartResult(NamedTuple):
    literals: Literals
    stopped: StopReason | None = None
    search_result: SearchResult | None = None  # detached; None without a tree
    gain: float = math.nan
    leaf_count: int = 0
    error: str | None = None


def evaluate_pair(
    pair: ConditionPair, part: SearchResult, attributes: Sequence[Attribute], test_rows: Table
) -> ConditionPair:
    """Return `pair` with its metrics on the test rows that meet its condition."""
    row_indices = np.flatnonzero(compute_condition_mask(test_rows, attributes, pair.literals))
    if not len(row_indices):
        return pair
    evaluator = RowEvaluator(test_rows.take(row_indices), part.task, part.classes)
    metrics = {
        "held_out": evaluator.evaluate_tree(part.hypotheses[0].tree),
        "held_out_baseline": evaluator.evaluate_constant(part, find_best_constant(part)[0]),
    }
    return pair.model_copy(update=metrics)


def _mine_conditions(dataset: Dataset, procedure: Procedure, settings: Conditions) -> TaskResult:
    monitor, conjunctions = get_monitor(), Conjunctions(dataset, settings)
    with monitor.create_child(monitor.remaining_seconds * WHOLE_TABLE_TIME_FRACTION).activate():
        whole_table = procedure.search(dataset)
    context = _PartContext(dataset.table, procedure.restrict_to_first_tree(), conjunctions.attributes)
    parts: list[_PartResult] = []
    stopped = whole_table.stopped
    if stopped != "interrupt":
        parts, stopped = run_jobs(
            procedure.executor, _mine_part, context, conjunctions.conditions, "conditions"
        )
    ranked = sorted((part for part in parts if part.search_result), key=_get_sort_key)
    listed, near_copy_count = _drop_near_copies(
        ranked, conjunctions, procedure.top or procedure.task.output.top
    )
    results = [part.search_result for part in listed if part.search_result]
    try:
        for index, part in enumerate(listed):
            if stopped != "interrupt" and monitor.remaining_seconds > 0:
                results[index] = _add_split_candidates(context, part.literals, results[index])
    except KeyboardInterrupt:
        stopped = "interrupt"

    create_pair = partial(_create_pair, context, whole_table)
    record = ConditionsRecord(
        attributes=[attribute.to_dict() for attribute in context.attributes],
        conditions=len(conjunctions.conditions),
        mined=len(parts),
        with_tree=len(ranked),
        near_copies=near_copy_count,
        stopped=stopped,
        whole=create_pair(0, (), whole_table) if whole_table.hypotheses else None,
        pairs=[create_pair(index + 1, part.literals, results[index]) for index, part in enumerate(listed)],
    )
    notices = (
        *conjunctions.notices,
        *_get_error_notices(parts, context.attributes),
        *_get_identifier_notices(record, whole_table),
    )
    return TaskResult(whole_table, conditions=record, parts=results).add_notices(*notices, stopped=stopped)


def _mine_part(context: _PartContext, literals: Literals) -> _PartResult:
    rows, task = context.select_rows(literals), context.procedure.task
    definition = define_target(context.procedure.full_target, task)
    target, positive_class = definition.apply(rows[task.target]), definition.positive_label
    if len(target.values) < 2 or (positive_class is not None and target.find(positive_class) is None):
        return _PartResult(literals)
    try:
        dataset = context.procedure.prepare(rows)
    except ETreeError as error:  # the whole table passed, so this part is too small
        return _PartResult(literals, error=str(error))
    result = context.procedure.search(dataset)
    if not result.hypotheses:
        return _PartResult(literals, result.stopped)
    best, row_filters = result.hypotheses[0], create_condition_filters(context.attributes, literals)
    detached = detach_search_result(
        replace(result, hypotheses=[best], row_filters=row_filters, dataset=None), split_candidates=False
    )
    return _PartResult(
        literals, result.stopped, detached, best.score - find_best_constant(result)[1], best.leaves
    )


def _add_split_candidates(context: _PartContext, literals: Literals, result: SearchResult) -> SearchResult:
    """This takes another pass over the rows, so it is done only for listed parts."""
    dataset = context.procedure.prepare(context.select_rows(literals))
    hypotheses = list(result.hypotheses)
    return detach_search_result(
        replace(result, hypotheses=hypotheses, attributes=dataset.attributes, dataset=dataset)
    )


def _create_pair(
    context: _PartContext, whole_table: SearchResult, rank: int, literals: Literals, result: SearchResult
) -> ConditionPair:
    best, (baseline_code, baseline_score) = result.hypotheses[0], find_best_constant(result)
    return ConditionPair(
        rank=rank,
        condition=format_condition(context.attributes, literals),
        literals=literals,
        where=create_where_section(context.table, context.attributes, literals),
        rows=result.rows,
        share=result.totals.sum() / whole_table.totals.sum(),
        baseline_class=result.classes.get_label(baseline_code),
        baseline=baseline_score,
        score=best.score,
        gain=best.score - baseline_score,
        leaves=best.leaves,
        attributes=best.attributes,
    )


def _get_sort_key(part: _PartResult) -> tuple[float, int, int]:
    return math.inf if math.isnan(part.gain) else -round(part.gain, 12), len(part.literals), part.leaf_count


def _drop_near_copies(
    ranked: list[_PartResult], conjunctions: Conjunctions, top: int | None
) -> tuple[list[_PartResult], int]:
    """Return the first `top` parts whose rows differ from those of all better ones, and the dropped count."""
    if top is None:
        return ranked, 0
    listed: list[_PartResult] = []
    masks = np.empty((min(top, len(ranked)), len(conjunctions.get_mask(()))), np.uint64)
    row_counts, dropped_count = np.empty(len(masks)), 0
    for part in ranked:
        if len(listed) == top:
            break
        mask, listed_counts = conjunctions.get_mask(part.literals), row_counts[: len(listed)]
        row_count = np.bitwise_count(mask).sum()
        size_ratios = np.minimum(listed_counts, row_count) / np.maximum(listed_counts, row_count)
        similar = np.flatnonzero(size_ratios >= NEAR_COPY_SIMILARITY)
        common_counts = np.bitwise_count(masks[similar] & mask).sum(axis=1)
        union_counts = listed_counts[similar] + row_count - common_counts
        if (common_counts >= NEAR_COPY_SIMILARITY * union_counts).any():
            dropped_count += 1
        else:
            masks[len(listed)], row_counts[len(listed)] = mask, row_count
            listed.append(part)
    return listed, dropped_count


def _get_error_notices(parts: list[_PartResult], attributes: tuple[Attribute, ...]) -> list[str]:
    failed_parts = [part for part in parts if part.error]
    return [
        f"{len(failed_parts):,} of the parts could not be mined. "
        f"In {quote_text(format_condition(attributes, part.literals))}: {part.error}"
        for part in failed_parts[:1]
    ]


def _get_identifier_notices(record: ConditionsRecord, whole_table: SearchResult) -> list[str]:
    """A part is preprocessed on its own, and may have too few rows for an identifier to be detected."""
    used_names = dict.fromkeys(*pair.attributes for pair in record.pairs)
    return [
        f"Some parts split by {quote_text(name)}, which in the whole table is {whole_table.left_out[name]}. "
        "Name it in search.forbid."
        for name in used_names
        if name in whole_table.left_out
    ]
