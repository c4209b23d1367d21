"""The saved graph: queries, selections and test metrics without the rows."""

import random

import pytest

import etree
from etree.results import saved_graph
from etree.results.serialization.archive import Archive
from etree.results.serialization.result_file import deserialize_task_result, serialize_task_result
from tests.api.test_whole_set import generate_columns, mine_all
from tests.saving.test_file import corrupt_member

COLUMNS = generate_columns(5, 120)
FREE_LABELS = {"class": "b", "labels": "free"}


@pytest.fixture
def save_and_load(tmp_path):
    def save_and_load(result):
        result.save(tmp_path / "result")
        return etree.load(tmp_path / "result")

    return save_and_load


def describe_listing(result):
    return result.sound, [(round(hypothesis.score, 10), str(hypothesis.tree)) for hypothesis in result]


@pytest.mark.parametrize("branching", ["node", "level", "siblings"])
@pytest.mark.parametrize(
    "query",
    [
        {"search": {"max_leaves": 4, "require": ["size"]}},
        {"quality": {"rank_by": "accuracy", "leaf_penalty": 0.03, "within": 0.05}},
        {"output": {"distinct": "prime"}},
        {"output": {"distinct": "predictions", "top": 8}},
    ],
)
def test_a_query_equals_a_fresh_search(branching, query, save_and_load):
    search = {"branching": branching}
    result = mine_all(COLUMNS, search=search)
    expected = describe_listing(mine_all(COLUMNS, **query | {"search": search | query.get("search", {})}))
    assert expected[1]
    for source in (result, save_and_load(result)):
        answer = source.query(**query)
        assert describe_listing(answer) == describe_listing(save_and_load(answer)) == expected


def test_forbid_and_root_select_among_the_saved_candidates(save_and_load):
    result = mine_all(COLUMNS, search={"n_best": 3})
    name, root = result[0].attributes[0], result.overview.roots[1].root
    answer = save_and_load(save_and_load(result).query(search={"forbid": [name], "root": root}))
    expected = [tree.score for tree in result if name not in tree.attributes and tree.attributes[0] == root]
    assert [hypothesis.score for hypothesis in answer] == pytest.approx(expected) != []
    assert all(name not in hypothesis.attributes for hypothesis in answer.sample(10))
    assert "Tree 1" in answer.explain(COLUMNS)
    assert answer.query(search={"forbid": [], "root": None}).sound == result.sound


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"search": {"max_depth": 3}}, r"cannot change search\.max_depth"),
        ({"quality": {"class": "a"}}, r"cannot change quality\.class"),
        ({"search": {"forbid": ["sise"]}}, "Did you mean 'size'"),
        ({"search": {"root": "color"}}, "only the root 'size'"),
    ],
)
def test_a_query_that_needs_another_graph_is_refused(query, message):
    with pytest.raises(etree.ETreeError, match=message):
        mine_all(COLUMNS, search={"root": "size"}).query(**query)


def test_missing_nodes_make_a_query_incomplete_unless_the_data_is_given():
    settings = {"search": {"n_best": 4, "max_depth": 5}, "output": {"top": 1, "count": "none"}}
    result = mine_all(COLUMNS, quality={"leaf_penalty": 0.1}, **settings)
    loaded = etree.Result(deserialize_task_result(serialize_task_result(result.task_result)))  # no summaries
    query = {"quality": {"leaf_penalty": 0.0}}
    assert (loaded.query(**query).complete, loaded.query(**query).stopped) == (False, "missing_nodes")
    answer = loaded.query(**query, data=COLUMNS)
    assert answer.complete
    assert answer[0].score == pytest.approx(mine_all(COLUMNS, **query, **settings)[0].score)
    with pytest.raises(etree.ETreeError, match="not the table"):
        loaded.query(**query, data=generate_columns(6, 120))


def test_a_graph_that_is_too_large_is_left_out_with_a_notice(monkeypatch, save_and_load, caplog):
    monkeypatch.setattr(saved_graph, "MAX_GRAPH_BYTES", 10)
    result = mine_all(COLUMNS)
    loaded = save_and_load(result)
    assert "is not saved" in caplog.text
    assert (
        describe_listing(loaded) == describe_listing(loaded.query(data=COLUMNS)) == describe_listing(result)
    )
    with pytest.raises(etree.ETreeError, match="too large to save"):
        loaded.query()


def test_selections_and_summaries_work_without_the_rows(save_and_load):
    result = mine_all(COLUMNS, search={"n_best": 3}, quality={"within": 0.1})
    loaded = save_and_load(result)
    assert describe_listing(loaded.sample(5)) == describe_listing(result.sample(5))
    assert describe_listing(loaded.distinct("attributes")) == describe_listing(result.distinct("attributes"))
    assert loaded.disagreement(COLUMNS).tolist() == result.disagreement().tolist()
    assert len(loaded.diverse(4)) == 4
    assert "simulated" in loaded.diverse(4).notices[-1]
    assert loaded.query(search={"max_leaves": 4}).summary.histogram
    assert str(loaded.summary.rules[0].hypothesis.tree) == str(result.summary.rules[0].hypothesis.tree)


@pytest.mark.parametrize(
    "task", [{}, {"quality": FREE_LABELS}, {"search": {"branching": "siblings"}}, {"weights": "weight"}]
)
def test_any_tree_of_a_loaded_result_has_its_test_metrics(task, save_and_load):
    result = mine_all(COLUMNS, validation={"holdout": 0.3}, output={"top": 1}, **task)
    expected, answer = (source.query(output={"top": 40}) for source in (result, save_and_load(result)))
    assert len(answer.validation.trees) == len(answer) > 1
    assert answer.validation.model_dump_json() == expected.validation.model_dump_json()


def test_labels_counts_and_threshold_ranges_are_saved(save_and_load):
    result = mine_all(COLUMNS, quality=FREE_LABELS, output={"distinct": "prime"})
    assert [(tree.table, tree.equivalent_count) for tree in save_and_load(result)] == [
        (tree.table, tree.equivalent_count) for tree in result
    ]
    result = mine_all(COLUMNS, output={"distinct": "structure", "top": 5})
    assert any(tree.threshold_ranges for tree in result)
    assert [tree.threshold_ranges for tree in save_and_load(result)] == [
        tree.threshold_ranges for tree in result
    ]


@pytest.mark.parametrize("branching", ["node", "level", "siblings"])
def test_a_damaged_graph_gives_an_etree_error_or_a_usable_result(branching, tmp_path):
    mine_all(COLUMNS, search={"branching": branching}, validation={"holdout": 0.3}, output={"top": 3}).save(
        tmp_path / "r"
    )
    members, rng, answer_count = (
        Archive.from_bytes((tmp_path / "r").read_bytes()).members,
        random.Random(0),
        0,
    )
    names = [name for name in members if name.startswith(("space/", "test/"))]
    for name in rng.choices(names, k=60):
        damaged = Archive(members | {name: corrupt_member(name, members[name], rng)})
        try:
            result = etree.Result(deserialize_task_result(damaged.to_bytes()))
            answer_count += bool(str(result.query(search={"max_leaves": 5}, output={"distinct": "prime"})))
        except etree.ETreeError:
            continue
    assert 0 < answer_count < 60
