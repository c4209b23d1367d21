"""The immutable result of one search."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from etree.preprocessing.attribute import Attribute
from etree.preprocessing.dataset import Dataset
from etree.preprocessing.row_filter import RowFilter
from etree.preprocessing.target import Classes
from etree.ranking.base import CountEstimate, Ranker, RankingQuery
from etree.results.hypotheses import Hypothesis
from etree.search.counting.histogram_builder import HistogramBuilder
from etree.task import Task
from etree.trees.graph import Graph
from etree.utils.monitor import StopReason


class SavedGraph(NamedTuple):
    """The graph of all trees, without the rows."""

    graph: Graph
    row_hashes: np.ndarray  # uint64[node]: tells which trees predict alike


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SearchResult:
    task: Task
    attributes: tuple[Attribute, ...]
    classes: Classes
    rows: int
    totals: np.ndarray  # float64[class]: row counts, or the sums of their weights
    majority: int  # the class that the root predicts
    hypotheses: Sequence[Hypothesis] = ()
    complete: bool = False  # the ranking is that of the whole space
    counts_exact: bool = False  # else the counts are lower bounds or None
    trees: int | None = None
    verifications: int | None = None
    sound: int | None = None
    stopped: StopReason | None = None  # what ended the ranking or the counting early
    nodes: int = 0  # expanded
    seconds: float = 0.0
    score_bound: float | None = None  # unless `complete`: no sound tree scores higher
    sound_estimate: CountEstimate | None = None  # where `sound` is only a lower bound
    is_selection_stopped: bool = False  # `stopped` ended output.distinct, diverse or sample, not the search
    why_empty: str | None = None  # where no tree is listed: the cause, and what to change
    left_out: dict[str, str] = field(default_factory=dict)  # column → reason
    rows_without_class: int = 0
    notices: tuple[str, ...] = ()
    row_filters: tuple[RowFilter, ...] = ()  # the trees apply only to rows that meet these
    checksum: str | None = None  # of the training rows; computed on detaching
    fixed_root: int | None = None  # the attribute of `search.root` when the graph was grown
    saved_graph: SavedGraph | None = None
    dataset: Dataset | None = None  # only in the process that mined
    ranker: Ranker | None = None  # of the growing graph, or of `saved_graph`
    query: RankingQuery | None = None  # that `ranker` answered
    histogram_builder: HistogramBuilder | None = None  # replaces `dataset` on a cluster
