"""A query on a saved and loaded result answers as a new search does."""

import os
import random

import pytest

import etree
from etree.mining.pipeline import RunOptions, run_task
from etree.results.serialization.result_file import save_task_result
from etree.task import make_task
from tests.engine.helpers import get_outline
from tests.reference import FEATURES, generate_case
from tests.reference.random_tasks import generate_constraints, generate_quality

SEEDS = int(os.environ.get("ETREE_TEST_SEEDS", "150")) // 5
GRAPH_KEYS = ("class", "labels", "class_weight", "costs")  # the keys of `quality` that a query keeps
# With these, a candidate depends on which other attributes compete.
COMPETITION_KEYS = ("average_gain", "significance")


def generate_query(rng, mapping):
    """Return query sections that have the same meaning in a new search."""
    search, saved_quality = mapping["search"], mapping["quality"]
    while True:
        quality = generate_quality(rng, [], [0, 1])
        if ("class" in quality) == ("class" in saved_quality):
            break
    defaults = {"rank_by": "f_measure", "leaf_penalty": 0.002, "within": None, "average": None}
    quality = defaults | {key: value for key, value in quality.items() if key not in GRAPH_KEYS}
    if rng.random() < 0.2:
        quality |= {"rank_by": rng.choice(["brier", "log_loss"]), "within": None}
    constraints = generate_constraints(rng, list(mapping["attributes"]))
    keeps_candidates = (search["branching"], search["n_best"], search["grow"]) == ("node", "all", "any")
    if not keeps_candidates or search.get("full_depth_only") or any(map(search.get, COMPETITION_KEYS)):
        constraints = {key: value for key, value in constraints.items() if key in ("max_leaves", "require")}
    output = {
        "top": rng.choice([1, 5, 20]),
        "reduce": rng.choice(["idle", "none"]),
        "distinct": rng.choice(["none", "prime"]),
        "count": "sound",
    }
    return {"search": constraints, "quality": quality, "output": output}


def describe_result(result):
    """Return the counts and the ranking. The trees of the last tie are omitted, as `top` may cut it."""
    ranks = [(repr(round(hypothesis.score + 3e-11, 9)), hypothesis.leaves) for hypothesis in result]
    outlines = sorted(
        repr(get_outline(tree.tree)) for rank, tree in zip(ranks, result, strict=True) if rank != ranks[-1]
    )
    return result.sound, ranks, outlines if result.task.output.distinct == "none" else None


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_query_equals_a_new_search(seed, tmp_path):
    rng = random.Random(seed)
    features = [name for name in rng.sample(FEATURES, seed % 3) if name != "constraints"]
    columns, mapping = generate_case(seed, features)
    mapping["output"]["count"] = rng.choice(["all", "sound", "none"])  # the last two leave nodes unexpanded
    result = run_task(make_task(mapping), columns, options=RunOptions(for_saving=True))
    save_task_result(result, tmp_path / "result.etree")
    loaded = etree.load(tmp_path / "result.etree")
    for _ in range(3):
        query = generate_query(rng, mapping)
        expected = describe_result(etree.mine(columns, task=loaded.task, **query))
        answer = loaded.query(**query)
        if answer.stopped == "missing_nodes":
            answer = loaded.query(**query, data=columns)
        assert answer.complete and answer.counts_exact
        assert describe_result(answer) == expected


@pytest.mark.parametrize("reduce", ["idle", "none"])
def test_a_query_does_not_count_the_bare_leaf(reduce, tmp_path):
    columns = {"a": [0, 0, 1, 1, 1, 1], "b": [0, 1, 0, 1, 1, 1], "y": list("NYYYYN")}
    query = {"quality": {"quantifiers": {"accuracy": 0.7}}, "output": {"reduce": reduce, "distinct": "none"}}
    result = etree.mine(columns, "y", search={"min_leaf": 1}, quality={"leaf_penalty": 0.01})
    result.save(tmp_path / "result.etree")
    assert etree.load(tmp_path / "result.etree").query(**query).sound == result.query(**query).sound > 0
