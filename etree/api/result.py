"""`Result`, which `etree.mine` and `etree.load` return."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import Any, TypedDict, Unpack, overload

import numpy as np

from etree.api.classifiers import create_classifier
from etree.api.data_frames import create_data_frame
from etree.api.hypothesis import BoundHypothesis
from etree.api.rows import decode_classes, read_labeled_rows, read_rows
from etree.errors import ETreeError
from etree.results.analyses import (
    add_overview,
    add_summaries,
    iterate_sound_hypotheses,
    replace_listing,
    walk_trees,
)
from etree.results.classifier import NO_CLASS, Classification
from etree.results.hypotheses import Hypothesis
from etree.results.reading_options import read_training_table
from etree.results.search_result import SearchResult
from etree.results.summaries.choices import DistinctKind, select_distinct, select_diverse
from etree.results.summaries.disagreement import compute_disagreement
from etree.results.summaries.records import ImportanceRanges, Overview, Summary
from etree.results.summaries.sampling import sample_trees
from etree.results.summaries.selection import Selection, validate_tree_count
from etree.results.task_result import TaskResult
from etree.results.tree_choice import TreeChoice, choose_tree, get_ranked_hypotheses
from etree.results.validation_schema import ConditionsRecord, CrossValidation, HoldoutValidation
from etree.task import Task
from etree.trees.encoding import encode_rows
from etree.trees.packed_trees import PackedTrees
from etree.trees.tree import Tree
from etree.utils.limits import MAX_LISTED_TREES
from etree.utils.monitor import StopReason
from etree.utils.text import escape_control_characters
from etree.views.formatting import format_count
from etree.views.output import format_result_text, tabulate_result
from etree.views.prediction_summary import format_row_notices
from etree.views.warnings import get_result_warnings
lazy from etree.mining.query import query_result
lazy from etree.results.detaching import add_blended_metrics, detach_graph, pack_task_result
lazy from etree.results.prediction_matrix import predict_trees
lazy from etree.results.serialization.result_file import (
    deserialize_task_result,
    load_task_result,
    save_task_result,
    serialize_task_result,
)
lazy from etree.results.split_candidates import SplitCandidate, get_split_candidates
lazy from etree.results.summaries.multiplicity import compute_importance_ranges, find_ambiguous_rows
lazy from etree.utils.files import atomic_write
lazy from etree.views.explanation import explain
lazy from etree.views.exports import export_hypothesis
lazy from etree.views.plots import plot_importance, plot_sizes
lazy from etree.views.report.page import render_notebook_frame, render_report

log = logging.getLogger("etree")

MAX_PRINTED_TREES = 100

Section = Mapping[str, Any]


class TreeOptions(TypedDict, total=False):
    rank: int
    root: str
    leaves: int


class VoteOptions(TreeOptions, total=False):
    vote: int | None
    weighted: bool


def _delegate(name: str) -> Any:
    return property(attrgetter(f"search_result.{name}"))


class Result(Sequence[BoundHypothesis]):
    """The ranked trees of one search: `result[0]` is the best. Printing it gives the report.

    Under `conditions` the ranks are those of the pairs. A method that takes one tree takes it by `rank`,
    or as the best for a `root` or for a number of `leaves`.
    """

    task: Task = _delegate("task")
    rows: int = _delegate("rows")
    complete: bool = _delegate("complete")
    counts_exact: bool = _delegate("counts_exact")
    trees: int | None = _delegate("trees")
    verifications: int | None = _delegate("verifications")
    sound: int | None = _delegate("sound")
    stopped: StopReason | None = _delegate("stopped")
    why_empty: str | None = _delegate("why_empty")
    left_out: dict[str, str] = _delegate("left_out")
    rows_without_class: int = _delegate("rows_without_class")
    notices: tuple[str, ...] = _delegate("notices")
    nodes: int = _delegate("nodes")
    seconds: float = _delegate("seconds")

    def __init__(self, result: SearchResult | TaskResult) -> None:
        self.task_result = result if isinstance(result, TaskResult) else TaskResult(result)
        self.search_result = self.task_result.search_result
        self._packed: TaskResult | None = None

    @property
    def validation(self) -> HoldoutValidation | CrossValidation | None:
        return self.task_result.validation

    @property
    def conditions(self) -> ConditionsRecord | None:
        return self.task_result.conditions

    @property
    def parts(self) -> list[Result]:
        """A result with the tree of each of `conditions.pairs`."""
        return list(map(Result, self.task_result.parts))

    @property
    def hypotheses(self) -> Sequence[BoundHypothesis]:
        return self

    @property
    def classes(self) -> tuple[Any, ...]:
        """In the order of the columns of `predict_proba`."""
        return self.search_result.classes.labels

    # The listing

    def __len__(self) -> int:
        return len(self._hypotheses)

    @overload
    def __getitem__(self, index: int) -> BoundHypothesis: ...
    @overload
    def __getitem__(self, index: slice) -> list[BoundHypothesis]: ...
    def __getitem__(self, index: int | slice) -> BoundHypothesis | list[BoundHypothesis]:
        if isinstance(index, slice):
            return list(map(self._bind, self._hypotheses[index]))
        return self._bind(self._hypotheses[index])

    def __iter__(self) -> Iterator[BoundHypothesis]:
        return map(self._bind, self._hypotheses)

    def to_frame(self) -> Any:
        """Return the ranking as a polars frame, with the columns of `--format csv`."""
        return create_data_frame(*tabulate_result(self.task_result))

    # The whole sound set

    def plot_sizes(self, axes: Any = None) -> Any:
        """Plot the best quality at each number of leaves with matplotlib, and return the axes."""
        return plot_sizes(self._extend(add_overview), axes)

    def plot_importance(self, data: Any = None, axes: Any = None) -> Any:
        """Plot `importance_ranges(data)` with matplotlib, and return the axes."""
        return plot_importance(self.importance_ranges(data), axes)

    @property
    def overview(self) -> Overview | None:
        """The best tree for each root and each size."""
        return self._extend(add_overview).overview

    @property
    def summary(self) -> Summary | None:
        """The histogram of scores, the use of each attribute, recurring rules and disagreement."""
        return self._extend(add_summaries).summary

    def distinct(self, kind: DistinctKind, top: int | None = None) -> Result:
        """Return a result with the best tree of each `root`, `attributes`, `predictions` or `structure`."""
        return self._select(select_distinct(self.search_result, kind, top), distinct=kind)

    def diverse(self, k: int, seed: int = 0) -> Result:
        """Return a result with up to `k` good trees that disagree most."""
        return self._select(select_diverse(self.search_result, k, seed=seed), diverse=k)

    def sample(self, n: int, seed: int = 0) -> Result:
        """Return a result with `n` good trees, drawn uniformly."""
        return self._select(sample_trees(self.search_result, n, seed), sample=n)

    def disagreement(self, data: Any = None) -> np.ndarray:
        """Return for each row the fraction of good trees that differ from their majority.

        `data` is a frame or a file, by default the training rows. A row outside `where` gets NaN.
        """
        table, is_covered = read_rows(self.search_result, data, self.search_result.attributes)
        return np.where(is_covered, compute_disagreement(self.search_result, table), np.nan)

    def ambiguous_rows(self, data: Any = None) -> np.ndarray:
        """Return bool[row]: whether any two good trees disagree. `data` defaults to the training rows."""
        table, is_covered = read_rows(self.search_result, data, self.search_result.attributes)
        is_ambiguous, basis, sample_size = find_ambiguous_rows(self.search_result, table)
        if sample_size or basis.narrowed or not basis.complete:
            sample = f"a sample of {sample_size:,} of " if sample_size else ""
            log.warning(f"More rows may be ambiguous: these are the rows for {sample}{basis.description}.")
        return is_ambiguous & is_covered

    def importance_ranges(self, data: Any = None) -> ImportanceRanges:
        """Return each attribute's least and greatest permutation importance over the good trees.

        `data` is a frame or a file with the target, by default the training rows.
        """
        return compute_importance_ranges(self.search_result, read_labeled_rows(self.search_result, data))

    def iterate(self) -> Iterator[BoundHypothesis]:
        """Iterate lazily over all sound trees in rank order, beyond those that are listed."""
        result = self.search_result
        return (BoundHypothesis(hypothesis, result) for hypothesis in iterate_sound_hypotheses(result))

    def filter(
        self, predicate: Callable[[BoundHypothesis], Any], top: int | None = None, max_tested: int = 10_000
    ) -> Result:
        """Return a result with the best `top` sound trees that meet `predicate`.

        `top` defaults to `output.top`. At most `max_tested` trees are tested, in rank order. If that limit
        ends the search, `complete` is false.
        """
        top = (self.task.output.top or MAX_LISTED_TREES) if top is None else top
        validate_tree_count(top, "top")
        validate_tree_count(max_tested, "max_tested")
        hypotheses = self.iterate()
        matches = list(islice(filter(predicate, islice(hypotheses, max_tested)), top))
        is_complete = len(matches) == top or next(hypotheses, None) is None
        description = "the best sound trees that meet a filter"
        if not is_complete:
            description += f", among the first {max_tested:,}. Raise max_tested to test more"
            log.warning(f"The result lists {description}.")
        unbound = [hypothesis.unbind() for hypothesis in matches]
        return self._select(
            Selection(unbound, description, is_complete, None if is_complete else "work_budget")
        )

    def query(
        self,
        *,
        search: Section | None = None,
        quality: Section | None = None,
        output: Section | None = None,
        validation: Section | None = None,
        data: Any = None,
    ) -> Result:
        """Rank and count the same graph under changed keys of the task, without searching again.

        With the training table as `data`, nodes that a saved graph lacks are grown as needed.
        """
        sections = {"search": search, "quality": quality, "output": output, "validation": validation}
        settings = {name: section for name, section in sections.items() if section}
        result = query_result(self.task_result, settings, data)
        for warning in get_result_warnings(result.search_result):
            log.warning(escape_control_characters(warning))
        return Result(result)

    def walk(self) -> Iterator[Tree]:
        """Iterate over every tree of the space, sound or not, as grown and in the order of the stack."""
        return walk_trees(self.search_result)

    # Applying and explaining trees

    def predict(self, data: Any, **choice: Unpack[VoteOptions]) -> np.ndarray:
        """Return the class of each row of a frame or file, by one tree or by a vote of the best `vote`.

        A row outside `where`, or outside a pair's condition, gets None.
        """
        return self._classify(data, choice, probabilities=False).labels

    def predict_proba(self, data: Any, **choice: Unpack[VoteOptions]) -> np.ndarray:
        """Return float64[row, class], in the order of `classes`. A row without a class gets NaN."""
        return self._classify(data, choice).probabilities

    def predict_all(self, data: Any) -> np.ndarray:
        """Return the class that each listed tree predicts for each row, as [row, tree]."""
        result, hypotheses = self.search_result, self._hypotheses[:]
        if self.conditions or not hypotheses:  # each pair has its own attributes and rows
            self._choose_tree({})  # refuses an empty listing
            return np.column_stack([hypothesis.predict(data) for hypothesis in self])
        trees = [hypothesis.tree for hypothesis in hypotheses]
        packed_trees = PackedTrees.from_trees(trees)
        attributes = [
            trees[0].all_attributes[index] for index in np.unique(packed_trees.graph.splits["attribute"])
        ]
        table, is_covered = read_rows(result, data, attributes)
        codes = predict_trees(trees, encode_rows(attributes, table), packed_trees)
        return decode_classes(result.classes, codes, is_covered).T

    def export(self, format: str = "text", **options: Any) -> str:
        """Return one tree in a format of `etree show`. `options` select the tree, or go to the format."""
        choice: Any = {key: options.pop(key) for key in TreeOptions.__optional_keys__ & options.keys()}
        result, hypothesis = self._choose_tree(choice)
        return export_hypothesis(hypothesis, result, format, **options)

    def explain(self, data: Any = None, **choice: Unpack[TreeOptions]) -> str:
        """Describe every candidate split in every node of one tree, and why one won.

        With the training table as `data`, a frame or a file, every threshold is listed.
        """
        result, hypothesis = self._choose_tree(choice)
        return explain(result, hypothesis, None if data is None else read_training_table(result.task, data))

    def split_candidates(self, node_index: int = 0, **choice: Unpack[TreeOptions]) -> list[SplitCandidate]:
        """Return each attribute's best split of one node, best first. Nodes are numbered in preorder."""
        result, hypothesis = self._choose_tree(choice)
        if not 0 <= node_index < (node_count := len(hypothesis.tree.node_records)):
            raise ETreeError(f"node_index must be from 0 to {node_count - 1}, not {node_index}.")
        return get_split_candidates(result, hypothesis.tree, node_index)

    # Saving and displaying

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the trees and all metrics to a file for `etree.load` and the commands."""
        result = detach_graph(self._pack(self._extend(add_summaries)))
        save_task_result(result, path)
        for notice in result.search_result.notices[len(self.notices) :]:
            log.warning(notice)

    def report(self, path: str | os.PathLike[str], *, top: int | None = None) -> None:
        """Write the page of `etree report`, with the first `top` trees (default: 10,000)."""
        with atomic_write(path) as file:
            file.write(render_report(self._prepare_report(self._extend(add_summaries)), top).encode())

    def __reduce__(self) -> tuple[Callable[..., Result], tuple[Any, ...]]:
        return _unpickle, (serialize_task_result(self._pack(self._extend(add_summaries))),)

    def __str__(self) -> str:
        result = self.task_result if self.conditions else self._extend(add_overview)
        return "".join(format_result_text(result, MAX_PRINTED_TREES)).rstrip()

    def __repr__(self) -> str:
        sound = format_count(self.sound, self.counts_exact)
        return f"<Result: {len(self):,} listed, sound: {sound}{'' if self.complete else ', incomplete'}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """A console shows the report as text, and a notebook as a page."""
        printer.text(str(self))

    def _repr_html_(self) -> str:
        """Omits the summary, which can take far longer than the search."""
        return render_notebook_frame(self._prepare_report(self._extend(add_overview)))

    @cached_property
    def _hypotheses(self) -> Sequence[Hypothesis]:
        return get_ranked_hypotheses(self.task_result)

    def _bind(self, hypothesis: Hypothesis) -> BoundHypothesis:
        parts = self.task_result.parts
        return BoundHypothesis(hypothesis, parts[hypothesis.rank - 1] if parts else self.search_result)

    def _extend(self, add_analysis: Callable[[TaskResult], TaskResult]) -> TaskResult:
        """Keep an analysis for later calls. Ctrl-C during it leaves this result unchanged."""
        self.task_result = self._raise_if_interrupted(add_analysis(self.task_result))
        return self.task_result

    def _raise_if_interrupted(self, result: TaskResult) -> TaskResult:
        if result.interrupted and not self.task_result.interrupted:
            raise KeyboardInterrupt
        return result

    def _pack(self, result: TaskResult) -> TaskResult:
        """Pass over the rows once, however often the result is shown or saved."""
        self._packed = self._packed or self._raise_if_interrupted(pack_task_result(result))
        return replace(self._packed, summary=result.summary)

    def _prepare_report(self, result: TaskResult) -> TaskResult:
        """A long listing is not packed, since a page may show only its head."""
        is_short = len(self.search_result.hypotheses) <= MAX_PRINTED_TREES
        return self._pack(result) if is_short else add_blended_metrics(result)

    def _get_result_for(self, choice: TreeOptions) -> TaskResult:
        needs_overview = choice.get("root") is not None or choice.get("leaves") is not None
        return self._extend(add_overview) if needs_overview else self.task_result

    def _choose_tree(self, choice: TreeOptions) -> TreeChoice:
        return choose_tree(self._get_result_for(choice), **choice)

    def _classify(self, data: Any, choice: VoteOptions, *, probabilities: bool = True) -> Classification:
        classifier = create_classifier(self._get_result_for(choice), **choice)
        classification = classifier.classify(data, probabilities=probabilities)
        codes, stopped_count = classification.codes, int(classification.stopped.sum())
        for notice in format_row_notices(
            classifier, len(codes), stopped_count, int((codes == NO_CLASS).sum())
        ):
            log.warning(escape_control_characters(notice))
        return classification

    def _select(self, selection: Selection, **output_settings: Any) -> Result:
        """Return a result that lists `selection`. Under `conditions`, these are trees of the whole table."""
        task = self.task
        output = task.output.model_copy(
            update=dict.fromkeys(["distinct", "diverse", "sample"]) | output_settings
        )
        selection_task = task.model_copy(update={"output": output, "conditions": None})
        search_result = replace(self.search_result, task=selection_task)
        result = replace(self.task_result, search_result=search_result, conditions=None, parts=())
        if task.conditions and result.evaluator is None:  # the folds evaluated pairs
            result = replace(result, validation=None)
        return Result(replace_listing(result, selection))


def load(path: str | os.PathLike[str]) -> Result:
    """Load the result that `Result.save` or `etree mine -o` wrote."""
    return Result(load_task_result(path))


def _unpickle(content: bytes) -> Result:
    """Pickled results store this function's name and module."""
    return Result(deserialize_task_result(content))
