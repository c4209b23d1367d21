import math
import os
from collections import Counter

import numpy as np
import pytest

from etree.mining.single_search import search_dataset
from etree.results.rules import extract_clauses
from etree.results.summaries.choices import select_distinct, select_diverse
from etree.results.summaries.disagreement import compute_disagreement
from etree.results.summaries.overview import compute_overview
from etree.results.summaries.records import Overview, Summary
from etree.results.summaries.summary import compute_summary
from etree.task import with_settings
from etree.trees.prediction import predict
from tests.engine.helpers import get_outline, prepare_case
from tests.reference import FEATURES, generate_case, generate_implied_flags_case, mine_reference

SEEDS = int(os.environ.get("ETREE_TEST_SEEDS", "24"))
UNFILTERED_FEATURES = [name for name in FEATURES if name != "prime"]  # summaries are of all sound trees
INFINITE_SCORE_SEEDS = (302, 560)  # an average over classes is infinite for the best trees


class Case:
    def __init__(self, seed):
        features = [[], ["constraints"], [], [UNFILTERED_FEATURES[seed // 4 % len(UNFILTERED_FEATURES)]]][
            seed % 4
        ]
        features = ["labels"] if seed % 8 == 4 else features
        counting = {"output__count": "none" if seed % 2 else "all", "output__top": [1, 3, 20][seed % 3]}
        case = generate_implied_flags_case(seed // 8) if seed % 8 == 2 else generate_case(seed, features)
        self.dataset, self.task = prepare_case(*case, **counting)
        self.ranking = mine_reference(self.dataset, self.task).ranking
        self.names = [attribute.name for attribute in self.dataset.attributes]

    def mine(self, settings=None):
        return search_dataset(self.dataset, with_settings(self.task, settings or {}))

    def select_good(self, ranking):
        quality = self.task.quality
        if quality.quantifiers or quality.within or not ranking or not ranking[0].score > -math.inf:
            return ranking
        return [entry for entry in ranking if entry.score >= ranking[0].score - 0.02 - 1e-12]

    def predict(self, hypothesis):
        return predict(hypothesis.tree, self.dataset.table).codes


@pytest.fixture(scope="module", params=sorted({*range(SEEDS), *INFINITE_SCORE_SEEDS}))
def case(request):
    return Case(request.param)


def get_used_attributes(form):
    return frozenset([form[0]]).union(*map(get_used_attributes, form[2])) if form else frozenset()


def get_first_by_key(ranking, kind):
    result = {}
    for entry in ranking:
        result.setdefault(kind(entry), entry)
    return result


def approximate(numbers):
    return pytest.approx(numbers, abs=1e-9, nan_ok=True)


def get_scores_and_sizes(trees):
    return [number for entry in trees for number in (entry.score, entry.leaves)]


def test_overview(case):
    overview = compute_overview(case.mine())
    roots = get_first_by_key(case.ranking, lambda entry: case.names[entry.form[0]])
    assert (overview.roots_complete, overview.sizes_complete, overview.stopped) == (True, True, None)
    assert get_scores_and_sizes(overview.roots) == approximate(get_scores_and_sizes(roots.values()))
    assert {entry.root: entry.score for entry in overview.roots} == approximate(
        {k: v.score for k, v in roots.items()}
    )
    sizes = sorted(get_first_by_key(case.ranking, lambda entry: entry.leaves).items())
    assert get_scores_and_sizes(overview.sizes) == approximate(
        get_scores_and_sizes(entry for size, entry in sizes if size <= overview.most_leaves)
    )
    assert (
        Overview.model_validate_json(overview.model_dump_json()).model_dump_json()
        == overview.model_dump_json()
    )


@pytest.mark.parametrize("top", [2, 100])
def test_distinct_attributes(case, top):
    listed, kinds = (
        select_distinct(case.mine(), "attributes", top),
        get_first_by_key(case.ranking, lambda entry: get_used_attributes(entry.form)),
    )
    assert listed.complete
    assert [entry.rank for entry in listed] == list(range(1, len(listed) + 1))
    assert get_scores_and_sizes(listed) == approximate(get_scores_and_sizes(list(kinds.values())[:top]))
    sets = [frozenset(map(case.names.index, entry.attributes)) for entry in listed]
    assert len(set(sets)) == len(sets)
    assert get_scores_and_sizes(listed) == approximate(get_scores_and_sizes(kinds[entry] for entry in sets))


@pytest.mark.parametrize("sample_size", [1, 3000])
def test_summary(case, sample_size, monkeypatch):
    monkeypatch.setitem(
        compute_summary.__globals__, "SAMPLE_SIZE", sample_size
    )  # at 1, no share comes from a list
    result, good_trees = compute_summary(case.mine()), case.select_good(case.ranking)
    assert (result.shares_exact, result.best_without_exact, result.stopped) == (True, True, None)
    assert (result.basis.trees, result.basis.narrowed) == (len(good_trees), False)
    scores = np.array([entry.score for entry in good_trees if math.isfinite(entry.score)])
    assert sum(entry.trees for entry in result.histogram) == len(scores)
    for index, entry in enumerate(result.histogram):
        assert (
            sum(higher_bin.trees for higher_bin in result.histogram[index:])
            == (scores >= entry.low - 1e-12).sum()
        )
    unlimited = case.task.model_copy(
        update={"quality": case.task.quality.model_copy(update={"within": None})}
    )
    wider = mine_reference(case.dataset, unlimited).ranking if case.task.quality.within else case.ranking
    assert {entry.name for entry in result.attributes} == {
        case.names[i] for t in good_trees for i in get_used_attributes(t.form)
    }
    for use in result.attributes:
        index = case.names.index(use.name)
        assert use.share == approximate(
            np.mean([index in get_used_attributes(entry.form) for entry in good_trees])
        )
        assert use.root_share == approximate(np.mean([index == entry.form[0] for entry in good_trees]))
        assert use.best_without == approximate(
            next((t.score for t in wider if index not in get_used_attributes(t.form)), None)
        )
    assert Summary.model_validate_json(result.model_dump_json()).basis == result.basis


def test_what_needs_predictions(case):
    all_trees = list(case.mine({"output.top": "all"}).hypotheses)
    result, good_trees = case.mine(), case.select_good(all_trees)
    kinds = get_first_by_key(all_trees[:1000], lambda entry: case.predict(entry).tobytes())
    if not any(attribute.fuzzy for attribute in case.dataset.attributes):  # those differ by degrees too
        assert get_scores_and_sizes(select_distinct(result, "predictions", 4))[
            : 2 * len(kinds)
        ] == approximate(get_scores_and_sizes(list(kinds.values())[:4]))
    diverse = select_diverse(result, 3)
    assert get_scores_and_sizes(diverse[:1]) == approximate(get_scores_and_sizes(all_trees[:1]))
    assert {repr(get_outline(entry.tree)) for entry in diverse} <= {
        repr(get_outline(entry.tree)) for entry in all_trees
    }
    assert len(diverse) >= min(3, len({case.predict(entry).tobytes() for entry in good_trees[:1000]}))
    disagreement = compute_disagreement(result, tree_count=3000)
    if good_trees:
        votes = np.array([case.predict(entry) for entry in good_trees]).T
        assert disagreement.tolist() == approximate([1 - np.bincount(row).max() / len(row) for row in votes])


def get_clauses(leaf):
    return frozenset(map(str, extract_clauses(leaf))), leaf.tree.classes.get_label(leaf.predicted)


def get_path_names(node):
    return [*get_path_names(node.parent), node.condition.attribute.name] if node.parent else []


def get_path_key(leaf):
    return leaf.tree.graph_nodes[leaf.index], leaf.predicted, *sorted(get_path_names(leaf))


def test_rules(case):
    good_trees = case.select_good(list(case.mine({"output.top": "all"}).hypotheses))
    leaves = [
        (get_path_key(n), get_clauses(n)) for entry in good_trees for n in entry.tree.nodes() if n.is_leaf
    ]
    # A cut is printed midway to the next value present, which the path decides.
    text_by_key = dict(leaves[::-1])
    counts, rule_texts = (
        Counter(text_by_key[node] for node, _ in leaves),
        {text: text_by_key[node] for node, text in leaves},
    )
    result = compute_summary(case.mine())
    tolerance = 1e-9 if result.sample_is_whole else 0.07
    for entry in result.rules:
        assert entry.share == pytest.approx(
            counts[rule_texts[frozenset(entry.conditions), entry.prediction]] / len(good_trees), abs=tolerance
        )
    top_shares = [
        count / len(good_trees) for _, count in counts.most_common(20) if count > 1 or len(good_trees) == 1
    ]
    assert [entry.share for entry in result.rules] == pytest.approx(top_shares, abs=tolerance)
