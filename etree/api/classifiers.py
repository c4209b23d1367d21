"""Create the `Classifier` for one listed tree or for a vote."""

from etree.errors import ETreeError
from etree.results.classifier import Classifier, ClassifierMember
from etree.results.ensemble import VotingEnsemble, compute_vote_weights
from etree.results.task_result import TaskResult
from etree.results.tree_choice import choose_tree


def create_classifier(
    task_result: TaskResult,
    *,
    rank: int | None = None,
    root: str | None = None,
    leaves: int | None = None,
    vote: int | None = None,
    weighted: bool = False,
    disagreement: bool = False,
    leaf_index: bool = False,
) -> Classifier:
    """Select one tree by `rank`, `root` or `leaves`, or let the first `vote` trees vote."""
    if vote is None:
        if weighted or disagreement:
            action = "be weighted" if weighted else "show disagreement"
            raise ETreeError(f"Only a vote can {action}. Say how many trees vote.")
        search_result, hypothesis = choose_tree(task_result, rank, root, leaves)
        if leaf_index and any(attribute.fuzzy for attribute in hypothesis.tree.used_attributes):
            raise ETreeError("A tree with a fuzzy split has no leaf index: a row may reach several leaves.")
        members = [ClassifierMember(VotingEnsemble([hypothesis.tree]), search_result.row_filters)]
        return Classifier(task_result.search_result, members, leaf_index=leaf_index)
    if leaf_index:
        raise ETreeError("A vote has no leaf index. Choose one tree.")
    if rank not in (None, 1) or root is not None or leaves is not None:
        raise ETreeError("Choose either one tree or a vote.")
    if vote < 1:
        raise ETreeError(f"A vote needs at least one tree, not {vote}.")
    return Classifier(
        task_result.search_result, _create_voters(task_result, vote, weighted), disagreement=disagreement
    )


def _create_voters(task_result: TaskResult, vote: int, weighted: bool) -> list[ClassifierMember]:
    choose_tree(task_result)  # refuses an empty ranking
    if task_result.conditions is None:
        hypotheses = task_result.search_result.hypotheses[:vote]
        ensemble = VotingEnsemble(
            [hypothesis.tree for hypothesis in hypotheses],
            [hypothesis.score for hypothesis in hypotheses] if weighted else None,
        )
        return [ClassifierMember(ensemble, task_result.search_result.row_filters)]
    weights = compute_vote_weights(
        [pair.score if weighted else 1 for pair in task_result.conditions.pairs[:vote]]
    )
    return [
        ClassifierMember(VotingEnsemble([part.hypotheses[0].tree]), part.row_filters, weight)
        for part, weight in zip(task_result.parts, weights.tolist(), strict=False)
        if weight
    ]
