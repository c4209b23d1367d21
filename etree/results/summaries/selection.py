"""Some trees of the sound set, with an account of how they were selected."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from etree.errors import ETreeError
from etree.ranking.groups import sort_by_score
from etree.results.hypotheses import Hypothesis
from etree.utils.limits import MAX_LISTED_TREES
from etree.utils.monitor import StopReason


class Selection(list[Hypothesis]):
    """Ranks count from 1 within the selection."""

    def __init__(
        self, hypotheses: Iterable[Hypothesis], description: str, complete: bool, stopped: StopReason | None
    ) -> None:
        super().__init__(replace(hypothesis, rank=rank) for rank, hypothesis in enumerate(hypotheses, 1))
        self.description, self.stopped = description, stopped
        self.complete = complete  # no tree outside those examined could change it


def sort_hypotheses(hypotheses: Iterable[Hypothesis]) -> list[Hypothesis]:
    """Return `hypotheses` in rank order. The sort is stable."""
    unsorted = list(hypotheses)
    scores = np.array([hypothesis.score for hypothesis in unsorted])
    leaf_counts = np.array([hypothesis.leaves for hypothesis in unsorted])
    return [unsorted[index] for index in sort_by_score(scores, leaf_counts)]


def validate_tree_count(tree_count: int, subject: str) -> None:
    if not isinstance(tree_count, int | np.integer) or not 1 <= tree_count <= MAX_LISTED_TREES:
        raise ETreeError(
            f"{subject} must be a whole number from 1 to {MAX_LISTED_TREES:,}, not {tree_count!r}."
        )
