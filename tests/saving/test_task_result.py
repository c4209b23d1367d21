import pickle
import random

import pytest

import etree
from etree.results.analyses import add_summaries
from etree.results.serialization.archive import Archive
from etree.results.serialization.result_file import (
    FORMAT,
    deserialize_task_result,
    load_task_result,
    serialize_task_result,
)
from etree.results.split_candidates import get_split_candidates
from etree.trees.text import format_tree
from etree.views.output import format_result_json, format_result_text
from tests.saving.make_sample import MORE_ROWS, SAMPLES, STUDY, TASK
from tests.saving.test_file import corrupt_member

STUDIES = [
    {},
    {"validation": {"holdout": 0.3}},
    {"validation": {"folds": 2}},
    {"attributes": {"size": {"fuzzy": 3}}},
    {"quality": {"class": "A", "rank_by": "above_negation"}},
    {"output": {"distinct": "root"}},
    STUDY,
]


def format_output(task_result):
    return "".join([*format_result_text(task_result), *format_result_json(task_result)])


def format_overview_trees(result):
    return [format_tree(best.hypothesis.tree) for best in result.overview.roots + result.overview.sizes]


@pytest.mark.parametrize("sections", STUDIES)
def test_loading_gives_back_the_whole_result(sections, tmp_path):
    live = etree.mine(MORE_ROWS, task=TASK, **sections)
    live.save(tmp_path / "r")
    for loaded in (etree.load(tmp_path / "r"), pickle.loads(pickle.dumps(etree.load(tmp_path / "r")))):
        assert format_output(loaded.task_result) == format_output(live.task_result)
        assert loaded.summary.model_dump_json() == live.summary.model_dump_json()
        assert loaded.overview.model_dump_json() == live.overview.model_dump_json()
        assert format_overview_trees(loaded) == format_overview_trees(live)
        assert [part.explain() for part in loaded.parts] == [part.explain() for part in live.parts]
        assert get_split_candidates(
            loaded.task_result.overview_trees, loaded.overview.sizes[-1].hypothesis.tree, 0
        )


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_the_sample_of_a_study_loads(format):
    task_result = load_task_result(SAMPLES / f"format-{format}-study.etree")
    assert task_result.conditions.pairs[0].condition == "zone = n"
    assert task_result.parts[0].hypotheses[0].errors == 0
    assert task_result.validation.method == "holdout"
    assert task_result.summary.histogram


@pytest.mark.parametrize("sections", STUDIES[1:3] + STUDIES[-1:])
def test_wrong_metrics_give_an_etree_error_or_a_usable_result(sections):
    members = Archive.from_bytes(
        serialize_task_result(add_summaries(etree.mine(MORE_ROWS, task=TASK, **sections).task_result))
    ).members
    rng, load_count = random.Random(0), 0
    for _ in range(100):
        changed = members | {"study.json": corrupt_member("study.json", members["study.json"], rng)}
        try:
            load_count += bool(format_output(deserialize_task_result(Archive(changed).to_bytes())))
        except etree.ETreeError:
            continue
    assert 0 < load_count < 100
