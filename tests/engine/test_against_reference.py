import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from etree.mining.single_search import search_dataset
from etree.preprocessing.defaults import resolve_defaults
from etree.tables.loading import convert_frame
from etree.task import make_task, task_to_dict
from tests.engine.helpers import mine_case, prepare_case
from tests.reference import FEATURES, generate_case, generate_implied_flags_case, mine_reference
from tests.reference.matching import assert_trees_in_groups
from tests.reference.mining import group_prime_trees

SEEDS = int(os.environ.get("ETREE_TEST_SEEDS", "150"))


def assert_matches_reference(columns, mapping, **settings):
    dataset, task = prepare_case(columns, mapping, **settings)
    reference, result = mine_reference(dataset, task), search_dataset(dataset, task)
    assert result.complete
    assert result.counts_exact
    if task.output.count == "all":
        assert (result.trees, result.verifications) == (reference.trees, reference.verifications)
    assert result.sound == reference.sound
    listed = list(result.hypotheses)
    groups = [[entry] for entry in reference.ranking]
    if task.output.distinct == "prime":
        groups = group_prime_trees(reference.ranking, dataset, task)
    expected = [group[0] for group in groups[: task.output.top]]
    expected_scores = pytest.approx([entry.score for entry in expected], abs=1e-9, nan_ok=True)
    assert [hypothesis.score for hypothesis in listed] == expected_scores
    assert [hypothesis.leaves for hypothesis in listed] == [entry.leaves for entry in expected]
    assert_trees_in_groups(listed, groups, dataset)
    assert bool(listed) != bool(result.why_empty)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_tables(seed):
    assert_matches_reference(*generate_case(seed), output__count="sound" if seed % 3 == 0 else "all")


@pytest.mark.parametrize("seed", range(SEEDS // 20))
@pytest.mark.parametrize("feature", FEATURES)
def test_each_feature(feature, seed):
    count = "all" if seed % 2 else "sound"
    assert_matches_reference(
        *generate_case(seed, [feature]), output__count=count, search__bounds=seed % 3 > 0
    )


@pytest.mark.parametrize("seed", range(SEEDS // 10))
def test_features_together(seed):
    assert_matches_reference(*generate_case(seed, random.Random(seed).sample(FEATURES, 4)))


def test_a_score_that_is_flat_beside_its_leaf_penalty():
    columns, mapping = generate_case(1476, random.Random(1476).sample(FEATURES, 4))
    assert mapping["quality"]["rank_by"] == "upper_critical_implication"
    assert_matches_reference(columns, mapping)


@pytest.mark.parametrize("seed", [60, 62])
def test_min_gain_applies_to_the_corrected_criterion_of_every_cut(seed):
    columns, mapping = generate_case(seed, random.Random(seed).sample(FEATURES, 4))
    assert mapping["search"].keys() >= {"min_gain", "split_correction", "thresholds"}
    assert_matches_reference(columns, mapping)


@pytest.mark.parametrize("seed", range(SEEDS // 15))
def test_trees_of_k_thresholds_are_among_those_of_all_thresholds(seed):
    columns, mapping = generate_case(seed, ["thresholds"])
    mapping |= {"quality": {}, "output": {"top": 50, "reduce": "none"}}
    mapping["search"] |= {"grow": "any", "full_depth_only": False}
    dataset, task = prepare_case(columns, mapping)
    groups = [[entry] for entry in mine_reference(dataset, task).ranking]
    one_threshold, k_thresholds = (mine_case(columns, mapping, search__thresholds=count) for count in (1, 3))
    assert_trees_in_groups(list(k_thresholds.hypotheses), groups, dataset)
    assert one_threshold.trees <= k_thresholds.trees <= len(groups)


@pytest.mark.parametrize("seed", range(SEEDS // 15))
def test_flags_that_imply_each_other(seed):
    assert_matches_reference(
        *generate_implied_flags_case(seed), output__count=["all", "sound"][seed // 2 % 2]
    )


def test_flags_with_the_depth_two_solver():
    flags = np.random.default_rng(0).integers(2, size=(5, 60))
    columns = dict(zip("abcde", flags, strict=True)) | {"y": flags[0] ^ (flags[1] & flags[2])}
    search = {"n_best": "all", "max_depth": 3, "min_frequency": 1}
    assert_matches_reference(
        columns, {"target": "y", "search": search, "quality": {"within": 0.05}}, output__count="sound"
    )


def test_kernels_agree_when_run_as_plain_python():
    code = f"from {__name__} import *\ntest_flags_with_the_depth_two_solver()\n"
    code += "for seed in range(12): test_random_tables(seed)"
    command_result = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", code],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert command_result.returncode == 0, command_result.stderr


@pytest.mark.parametrize("seed", range(SEEDS // 10))
def test_the_defaults_of_a_table(seed):
    columns, _ = generate_case(seed)
    resolved_task = resolve_defaults(
        make_task({"target": "y", "search": {"max_depth": 2}}), convert_frame(columns)
    )
    assert resolved_task.output.distinct == "prime"
    assert_matches_reference(columns, task_to_dict(resolved_task))
