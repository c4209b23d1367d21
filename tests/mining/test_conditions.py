import time
from itertools import combinations, product

import numpy as np
import pytest

from etree import plugins
from etree.errors import ETreeError
from etree.mining.conjunctions import Conjunctions, compute_condition_mask
from etree.mining.data_splitting import draw_test_mask
from etree.preprocessing.dataset import prepare_dataset
from etree.preprocessing.row_filter import match_row_filters
from etree.results.serialization.result_file import deserialize_search_result, serialize_search_result
from etree.results.split_candidates import get_split_candidates
from etree.tables.loading import convert_frame
from etree.task import Validation, make_task
from tests.mining.helpers import PicklingExecutor, describe_trees, generate_columns, run_study, select_rows

pytestmark = pytest.mark.usefixtures("released_defaults")

BY_REGION = {"attributes": ["x", "z"], "conditions": {"attributes": ["region"]}, "search": {"max_depth": 1}}


@pytest.mark.parametrize("seed", range(6))
def test_every_frequent_set_of_rows_is_found_once_under_its_shortest_condition(seed):
    rng = np.random.default_rng(seed)
    columns = {name: rng.integers(0, 3, 40) for name in "abc"}
    columns |= {"d": columns["a"] // 2, "y": np.arange(40) % 2, "w": rng.integers(1, 2 + seed % 2 * 3, 40)}
    conditions = {"attributes": list("abcd"), "max_length": 3, "min_frequency": 4}
    task, table = (
        make_task({"target": "y", "weights": "w", "conditions": conditions}),
        convert_frame(columns),
    )
    expected = {}
    for length in (3, 2, 1):
        for names, values in product(combinations("abcd", length), product(range(3), repeat=length)):
            rows = np.all([columns[name] == value for name, value in zip(names, values, strict=True)], axis=0)
            if columns["w"][rows].sum() >= 4:
                expected[rows.tobytes()] = length
    created = Conjunctions(prepare_dataset(table, task), task.conditions)
    actual = [
        (compute_condition_mask(table, created.attributes, literals).tobytes(), len(literals))
        for literals in created.conditions
    ]
    assert sorted(actual) == sorted(expected.items())


@pytest.mark.parametrize("quality", [{}, {"class_weight": "balanced"}, {"class": "yes"}])
def test_a_part_is_mined_as_the_filtered_table_is(quality):
    columns = generate_columns()
    task = {"attributes": {"x": {"equal_width": 3}, "z": None, "size": None}, "quality": quality}
    conditions = {"attributes": ["region", "size", "z"], "min_frequency": "8%"}
    task_result = run_study(columns, conditions=conditions, output={"top": "all"}, **task)
    assert {"size is missing", "region = north"} < {pair.condition for pair in task_result.conditions.pairs}
    for pair, part in zip(task_result.conditions.pairs, task_result.parts, strict=True):
        rows = match_row_filters(convert_frame(columns), part.row_filters)
        assert rows.sum() == pair.rows
        assert (
            describe_trees(part)
            == describe_trees(run_study(select_rows(columns, rows), **task).search_result)[:1]
        )
        assert (
            describe_trees(part)
            == describe_trees(run_study(columns, where=pair.where, **task).search_result)[:1]
        )


def test_the_part_that_can_be_explained_beats_the_nearly_constant_one():
    columns = generate_columns()
    record = run_study(columns, output={"reduce": "none"}, **BY_REGION).conditions
    north, _, south = record.pairs
    assert (north.condition, south.condition) == ("region = north", "region = south")
    assert south.score > north.score
    share = np.mean(columns["y"][columns["region"] == "north"] == north.baseline_class)
    assert north.baseline == pytest.approx(share - 0.002)
    assert (record.whole.rows, record.whole.share, record.whole.where) == (400, 1, {})
    assert 0 < record.whole.gain < north.gain == north.score - north.baseline


def test_a_measured_class_has_to_beat_predicting_it_everywhere():
    columns = generate_columns()
    pairs = run_study(columns, quality={"class": "yes"}, **BY_REGION).conditions.pairs
    west = next(pair for pair in pairs if pair.condition == "region = west")
    share = np.mean(columns["y"][columns["region"] == "west"] == "yes")
    assert (west.baseline_class, west.baseline) == ("yes", pytest.approx(2 * share / (1 + share) - 0.002))


def test_a_listed_part_keeps_the_splits_that_competed_when_saved():
    def list_candidates(search_result):
        return [
            (str(candidate.conditions[0]), candidate.value)
            for candidate in get_split_candidates(search_result, search_result.hypotheses[0].tree, 0)
        ]

    part = deserialize_search_result(
        serialize_search_result(run_study(generate_columns(), **BY_REGION).parts[0])
    )
    expected = list_candidates(
        run_study(generate_columns(), attributes=["x", "z"], where={"region": "north"}).search_result
    )
    assert len(expected) == 2
    assert list_candidates(part) == expected


def test_a_score_of_whole_trees_has_the_bare_leaf_as_its_baseline(monkeypatch):
    monkeypatch.setitem(plugins.tree_scores, "few_errors", lambda tree: -tree.errors)
    columns = generate_columns()
    north = run_study(columns, quality={"rank_by": "few_errors"}, **BY_REGION).conditions.pairs[0]
    assert north.baseline == -np.sum((columns["region"] == "north") & (columns["y"] != north.baseline_class))


def test_parts_too_small_to_show_an_identifier_or_to_be_mined_give_notices():
    rows = np.arange(200)
    columns = {"name": [f"n{row}" for row in rows], "team": rows // 20, "y": rows % 3 == 0}
    task = {"conditions": {"attributes": ["team"]}, "quality": {"leaf_penalty": 0}}
    assert "Some parts split by 'name'" in run_study(columns, **task).search_result.notices[0]
    task_result = run_study(columns | {"team": rows // 50, "y": rows % 30}, **task)
    assert (
        "4 of the parts could not be mined. In 'team = 0': The target" in task_result.search_result.notices[0]
    )


def test_near_copies_of_a_part_are_listed_once():
    columns = generate_columns() | {f"rare{k}": np.arange(400) % 50 == k for k in range(5)}
    task = BY_REGION | {"conditions": {"attributes": ["region", *(f"rare{k}" for k in range(5))]}}
    record = run_study(columns, **task).conditions
    assert sum("north" in pair.condition for pair in record.pairs) == 1
    assert record.near_copies >= 5
    assert len(run_study(columns, output={"top": "all"}, **task).conditions.pairs) == record.with_tree


def test_new_rows_are_covered_by_where_and_the_condition():
    task_result = run_study(generate_columns(), where={"z": {"max": 0.9}, "y": ["yes", "no"]}, **BY_REGION)
    first, second = (
        deserialize_search_result(serialize_search_result(part)).row_filters for part in task_result.parts[:2]
    )
    new = convert_frame({"region": ["North", "North", "east", None], "z": [0.1, 0.95, 0.1, None]})
    assert match_row_filters(new, task_result.search_result.row_filters).tolist() == [
        True,
        False,
        True,
        False,
    ]
    assert match_row_filters(new, first).tolist() == [True, False, False, False]
    assert not match_row_filters(new, second).any()
    with pytest.raises(ETreeError, match="lacks the column 'region'"):
        match_row_filters(convert_frame({"z": [0.1]}), first)


def test_pairs_are_found_on_the_training_part_and_tested_on_their_own_rows():
    columns = generate_columns()
    test_mask = draw_test_mask(convert_frame(columns), "y", Validation(holdout=0.3))
    pairs = run_study(columns, validation={"holdout": 0.3}, **BY_REGION).conditions.pairs
    untested = [pair.model_copy(update={"held_out": None, "held_out_baseline": None}) for pair in pairs]
    assert untested == run_study(select_rows(columns, ~test_mask), **BY_REGION).conditions.pairs
    assert pairs[0].held_out.rows == np.sum(test_mask & (columns["region"] == "north"))
    assert pairs[0].held_out.accuracy > pairs[0].held_out_baseline.accuracy + 0.2


def test_folds_test_the_first_pair_of_each():
    columns = generate_columns()
    folds = run_study(columns, validation={"folds": 3}, **BY_REGION).validation.folds
    assert {fold.condition for fold in folds} == {"region = north"}
    assert sum(fold.tree.rows for fold in folds) == np.sum(columns["region"] == "north")


def test_row_order_and_other_processes_change_nothing():
    task = {"conditions": {"attributes": ["region", "z"]}}
    reversed_result = run_study(
        select_rows(generate_columns(), slice(None, None, -1)), executor=PicklingExecutor(), **task
    )
    assert reversed_result.conditions == run_study(generate_columns(), **task).conditions


@pytest.mark.parametrize("reason", ["interrupt", "time_limit"])
def test_a_stopped_study_keeps_the_finished_parts(reason):
    def report_progress(stage, completed_count):
        if (stage, completed_count) == ("conditions", 1):
            if reason == "interrupt":
                raise KeyboardInterrupt
            time.sleep(1)

    run_study(generate_columns(), **BY_REGION)  # loads the kernels
    task_result = run_study(generate_columns(), report_progress, **BY_REGION | {"search": {"time_limit": 1}})
    assert (task_result.conditions.mined, task_result.conditions.conditions, len(task_result.parts)) == (
        1,
        3,
        1,
    )
    assert task_result.conditions.stopped == task_result.search_result.stopped == reason


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"attributes": {"x": "each", "z": "each", "size": None}, "min_frequency": 1}, "more than 10,000"),
        ({"attributes": {"x": {"fuzzy": 3}}}, "'x' has `fuzzy`"),
        ({"attributes": ["regoin"]}, "Did you mean 'region'"),
        ({"attributes": ["Y"]}, "the target cannot"),
    ],
)
def test_invalid_conditions_are_refused(conditions, message):
    with pytest.raises(ETreeError, match=message):
        run_study(generate_columns(12_000), conditions=conditions)
