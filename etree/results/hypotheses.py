"""The ranked trees, each built on first access."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import overload

import numpy as np

from etree import plugins
from etree.ranking.base import RankingQuery
from etree.ranking.groups import Ranking
from etree.ranking.objective import compute_tree_score
from etree.results.threshold_ranges import ThresholdRange
from etree.task import Quality
from etree.trees.metrics import Metrics, get_reported_metrics
from etree.trees.tree import Tree
lazy from etree.results.antecedent import Antecedent, build_antecedent, compute_fourfold_table
lazy from etree.results.held_out_metrics import PredictionGroups, compute_auc
lazy from etree.results.rules import Rule, extract_rules

BLOCK_SIZE = 1024  # trees built in one call


@dataclass(eq=False, repr=False)
class Hypothesis:
    """A sound tree with its metrics on the training rows."""

    rank: int
    score: float
    tree: Tree
    measure: Callable[[Tree], dict[str, float]]
    title: str = ""  # where it is known by more than its rank
    equivalent_count: int | None = None  # of a prime tree: the trees of its size that predict the same
    threshold_ranges: tuple[ThresholdRange, ...] | None = None  # under `distinct: structure`, with the rows

    @property
    def name(self) -> str:
        return self.title or f"Tree {self.rank:,}"

    @cached_property
    def quantifiers(self) -> dict[str, float]:
        return self.measure(self.tree)

    @property
    def errors(self) -> int | float:
        return self.tree.errors

    @property
    def leaves(self) -> int:
        return self.tree.leaves

    @property
    def depth(self) -> int:
        return self.tree.depth

    @property
    def attributes(self) -> list[str]:
        return self.tree.attributes

    @property
    def auc(self) -> float:
        """On the training rows: that of `quality.class`, or the mean over the classes."""
        tree = self.tree
        counts = tree.counts * tree.is_leaf[:, None]
        groups = PredictionGroups(np.zeros(1, np.intp), tree.predicted, tree.probabilities, counts)
        return float(compute_auc(groups, tree.classes.chosen)[0])

    @property
    def rules(self) -> list[Rule]:
        """One rule for each leaf, in preorder."""
        return extract_rules(self.tree)

    @property
    def antecedent(self) -> Antecedent | None:
        """The merged rules that predict `quality.class`, if the task sets it."""
        class_code = self.tree.classes.chosen
        return None if class_code is None else build_antecedent(self.tree, class_code)

    @property
    def table(self) -> dict[str, int | float] | None:
        """The four-fold table of `quality.class`, if the task sets it."""
        class_code = self.tree.classes.chosen
        return None if class_code is None else compute_fourfold_table(self.tree, class_code)

    def __repr__(self) -> str:
        return f"<Hypothesis {self.rank}: score {self.score:.4f}, {self.leaves} leaves, depth {self.depth}>"


def compute_quantifiers(quality: Quality, tree: Tree) -> dict[str, float]:
    names = get_reported_metrics(quality)
    metric_names = [name for name in names if name not in plugins.tree_scores]
    metrics = Metrics(quality, tree.classes, tree.counts[0], metric_names)
    statistics = metrics.summarize_tree(tree)
    return {
        name: float(metrics.compute_value(name, statistics))
        if name in metric_names
        else compute_tree_score(name, tree)
        for name in names
    }


class LazyHypotheses(Sequence[Hypothesis]):
    @overload
    def __getitem__(self, index: int) -> Hypothesis: ...
    @overload
    def __getitem__(self, index: slice) -> list[Hypothesis]: ...
    def __getitem__(self, index: int | slice) -> Hypothesis | list[Hypothesis]:
        if isinstance(index, slice):
            return self._build_many(range(len(self))[index])
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no hypothesis at index {index}: the result lists {len(self):,}.")
        return self._build_one(index % len(self))

    @abstractmethod
    def _build_one(self, index: int) -> Hypothesis: ...

    def _build_many(self, indices: range) -> list[Hypothesis]:
        return list(map(self._build_one, indices))


class HypothesisPrefix(LazyHypotheses):
    """The first `length` of some hypotheses, which stay unbuilt until they are read."""

    def __init__(self, hypotheses: Sequence[Hypothesis], length: int) -> None:
        self._hypotheses, self._length = hypotheses, length

    def __len__(self) -> int:
        return self._length

    def _build_one(self, index: int) -> Hypothesis:
        return self._hypotheses[index]


class RankedHypotheses(LazyHypotheses):
    def __init__(self, ranking: Ranking, query: RankingQuery, quality: Quality) -> None:
        self._ranking, self._objective, self._quality = ranking, query.objective, quality
        self._length = int(min(ranking.size, query.top))
        self._block_start = 0
        self._block: list[Hypothesis] = []  # only the latest is kept, so that a long listing streams

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Hypothesis]:
        for block_start in range(0, self._length, BLOCK_SIZE):
            yield from self._get_block(block_start)

    def _build_one(self, index: int) -> Hypothesis:
        return self._get_block(index)[index % BLOCK_SIZE]

    def _get_block(self, index: int) -> list[Hypothesis]:
        block_start = index - index % BLOCK_SIZE
        if block_start != self._block_start or not self._block:
            self._block_start, self._block = block_start, self[block_start : block_start + BLOCK_SIZE]
        return self._block

    def _build_many(self, indices: range) -> list[Hypothesis]:
        rank_indices = np.arange(indices.start, indices.stop, indices.step)
        scores, trees = self._ranking.build_trees(rank_indices)
        graph, create_tree, measure = (
            self._ranking.groups.graph,
            self._objective.create_tree,
            partial(compute_quantifiers, self._quality),
        )
        return [
            Hypothesis(rank_index + 1, score, create_tree(graph, node_records), measure, "", equivalent_count)
            for rank_index, score, node_records, equivalent_count in zip(
                rank_indices.tolist(),
                scores.tolist(),
                trees,
                self._ranking.get_equivalent_counts(rank_indices),
                strict=True,
            )
        ]
