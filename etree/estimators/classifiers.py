"""The public estimators."""

from dataclasses import dataclass
from typing import Any, ClassVar

from sklearn.base import clone
from sklearn.utils import Bunch

from etree.errors import ETreeError
from etree.estimators.base import TreeClassifier
from etree.estimators.parameters import AUTO, drop_auto_values
from etree.trees.pruning import compute_cost_complexity_path


@dataclass(kw_only=True, eq=False, repr=False)
class ETreeClassifier(TreeClassifier):
    """Predicts by the best tree of a search, or by a vote of `vote` good trees that disagree most.

    The parameters are the task keys of the same names, or scikit-learn's spellings of them. "auto" takes the
    task's default, which depends on the table. `max_depth=None` is unlimited. `weighted_vote` weights the
    trees by score. `attributes` sets how some columns split. `search` and `quality` take further keys.
    """

    n_best: int | str | list[int | str] = AUTO
    thresholds: int | str = AUTO
    max_leaf_nodes: int | None = None
    rank_by: str = AUTO
    leaf_penalty: float | None = None
    vote: int = 1
    weighted_vote: bool = False
    quality: dict[str, Any] | None = None
    time_limit: float | None = None

    def _build_sections(self, search: dict[str, Any]) -> dict[str, dict[str, Any]]:
        search |= {
            "n_best": self.n_best,
            "thresholds": self.thresholds,
            "max_leaves": self.max_leaf_nodes,
            "time_limit": self.time_limit,
        }
        leaf_penalty = AUTO if self.leaf_penalty is None else self.leaf_penalty
        quality = drop_auto_values({"rank_by": self.rank_by, "leaf_penalty": leaf_penalty})
        sections = {
            "search": drop_auto_values(search) | (self.search or {}),
            "output": {"top": self.vote} | ({} if self.vote == 1 else {"diverse": self.vote}),
        }
        if quality or self.quality is not None:  # even an empty section disables the automatic score
            sections["quality"] = quality | (self.quality or {})
        return sections


@dataclass(kw_only=True, eq=False, repr=False)
class SingleTreeClassifier(TreeClassifier):
    """Grows the one tree of a preset.

    The parameters are the task keys of the same names, or scikit-learn's spellings of them. `criterion=None`
    is the preset's, and `max_depth=None` is unlimited. `ccp_alpha` above 0 is cost-complexity pruning.
    `attributes` sets how some columns split. `search` takes further keys.
    """

    _preset: ClassVar[str]

    criterion: str | None = None
    max_depth: int | str | None = None
    min_frequency: int | str = 2
    min_leaf: int | str = 1
    min_gain: float | None = None
    ccp_alpha: float = 0.0
    prune: str | dict[str, Any] | None = None

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Return the `ccp_alphas` at which the tree loses a subtree, with its `impurities` and `leaves`."""
        unpruned = clone(self).set_params(ccp_alpha=0.0, prune=None).fit(X, y, sample_weight)
        path = compute_cost_complexity_path(unpruned.tree_, unpruned._search_result.task.search.criterion)
        return Bunch(ccp_alphas=path.alphas, impurities=path.impurities, leaves=path.leaves)

    def _build_sections(self, search: dict[str, Any]) -> dict[str, dict[str, Any]]:
        if self.ccp_alpha and self.prune:
            raise ETreeError("Give either ccp_alpha or prune, not both.")
        prune = {"method": "cost_complexity", "alpha": self.ccp_alpha} if self.ccp_alpha else self.prune
        search |= {"preset": self._preset, "min_gain": self.min_gain, "prune": prune}
        # A node with two classes has two rows, whatever their weights.
        if search.get("min_frequency") in (1, 2):
            search["stop"] = "purity"
        return {"search": search | (self.search or {}), "output": {"top": 1}}


class ID3Classifier(SingleTreeClassifier):
    """Information gain, with a branch for each value of a text column and thresholds for numbers."""

    _preset = "id3"


class C45Classifier(SingleTreeClassifier):
    """Gain ratio among the splits of at least average gain. `prune="pessimistic"` prunes as C4.5 does."""

    _preset = "c45"


class CARTClassifier(SingleTreeClassifier):
    """Gini impurity, with two-way splits throughout."""

    _preset = "cart"
