"""Short thresholds, smoothed probabilities, and the defaults that depend on the table."""

import numpy as np
import polars as pl
import pytest

import etree
from etree.cli import main
from etree.errors import ETreeError
from etree.estimators import ETreeClassifier
from etree.preprocessing.defaults import resolve_defaults
from etree.tables.loading import convert_frame
from etree.task import load_task, make_task, task_to_dict, with_settings
from tests.released_defaults import add_released_settings

STUMP = {"max_depth": 1, "min_frequency": 1}
GAP = {"x": [40.1, 43.71319385, 43.88, 50.0], "y": list("AABB")}


def mine_stump(columns, search=(), **quality):
    return etree.mine(columns, "y", search=STUMP | dict(search), quality={"leaf_penalty": 0} | quality)


@pytest.mark.parametrize(
    ("is_short", "text", "expected"), [(True, "43.8", "A"), (False, "43.796596925", "B")]
)
def test_a_threshold_applies_as_it_prints(is_short, text, expected):
    result = mine_stump(GAP, {"short_thresholds": is_short})
    assert str(result[0].tree.root.children[0].condition) == f"x < {text}"
    assert result.predict({"x": [43.799]}).tolist() == [expected]


@pytest.mark.parametrize("weight", [None, 0.001])
def test_smoothing_adds_rows_with_the_class_shares_of_the_table(weight, tmp_path):
    columns = {"x": list(range(10)), "y": list("AABBBBBBBB"), "w": [weight or 1] * 10}
    quality = {"leaf_penalty": 0, "smoothing": 1}
    etree.mine(columns, "y", weights="w", search={"max_depth": 1}, quality=quality).save(
        tmp_path / "model.etree"
    )
    probabilities = etree.load(tmp_path / "model.etree").predict_proba({"x": [0, 9]})
    np.testing.assert_allclose(probabilities, [[2.2 / 3, 0.8 / 3], [0.2 / 9, 8.8 / 9]])


def test_smoothing_keeps_the_most_probable_class():
    result = mine_stump({"x": list(range(10)), "y": list("AABBBBBBBB")}, smoothing=100)
    assert result.predict_proba({"x": [0]}).argmax() == 0


@pytest.mark.parametrize(("min_leaf", "frequency"), [("10%", 2), ("30%", 3), ("39%", 3), (4, 4)])
def test_min_leaf_may_be_a_percentage(min_leaf, frequency):
    columns = {"x": list(range(10)), "y": list("AABBBBBBBB")}
    result = etree.mine(columns, "y", search=STUMP | {"min_leaf": min_leaf}, output={"reduce": "none"})
    assert result[0].tree.root.children[0].frequency == frequency


@pytest.mark.parametrize("min_leaf", [0, 0.05, 2.5, "101%"])
def test_an_invalid_min_leaf_is_refused(min_leaf):
    with pytest.raises(ETreeError, match=r"search\.min_leaf"):
        make_task({"target": "y", "search": {"min_leaf": min_leaf}})


def generate_table(cutoff=1.6):
    rng = np.random.RandomState(0)
    x, zone = rng.normal(size=600).round(3), rng.choice(list("abcdef"), 600)
    risk = x + np.isin(zone, ["a", "d"]) + rng.normal(size=600)
    return {"x": x, "z": rng.rand(600).round(3), "zone": zone, "y": np.where(risk > cutoff, "bad", "good")}


@pytest.mark.parametrize(
    ("quality", "scores", "leaves", "probability_sum"),
    [
        ({}, [0.845, 0.844667, 0.844667], [15, 16, 16], 1693.047002),
        ({"class": "bad"}, [0.636566, 0.636566, 0.635643], [18, 18, 17], 1691.15686),
    ],
)
def test_the_upgrade_settings_restore_the_results_of_0_1_0(quality, scores, leaves, probability_sum):
    """The expected values are the output of 0.1.0 for the same task without the settings."""
    result = etree.mine(generate_table(), "y", **add_released_settings({"quality": quality}))
    assert (result.trees, result.sound) == (10_518_283, 23_617)
    assert [(round(tree.score, 6), tree.leaves) for tree in result[:3]] == list(
        zip(scores, leaves, strict=True)
    )
    rows = {"x": np.linspace(-3, 3, 6000), "z": np.linspace(1, 0, 6000), "zone": list("abcdef") * 1000}
    assert result.predict_proba(rows)[:, 0].sum() == pytest.approx(probability_sum)


@pytest.mark.parametrize(
    ("cutoff", "sections", "expected"),
    [
        (0.3, {}, "f_measure"),
        (2.5, {}, "log_loss"),
        (2.5, {"quality": {"leaf_penalty": 0.01}}, "f_measure"),
        (2.5, {"quality": {}}, "f_measure"),
        (2.5, {"search": {"preset": "cart"}}, "f_measure"),
    ],
)
def test_the_risk_score_needs_a_rare_class_and_no_quality_key(cutoff, sections, expected):
    result = etree.mine(generate_table(cutoff), "y", **sections)
    assert result.task.quality.rank_by == expected
    assert any("log_loss" in notice for notice in result.notices) == (expected == "log_loss")


@pytest.mark.parametrize(
    ("task_text", "settings", "expected"),
    [
        ("", [], "log_loss"),
        ("", ["search.max_depth=2"], "log_loss"),
        ("", ["quality={}"], "f_measure"),
        ("quality: {}", [], "f_measure"),
        ("quality:", ["search.max_depth=2"], "f_measure"),
        ("quality: {rank_by: brier}", ["quality={}"], "brier"),
    ],
)
def test_the_score_is_the_same_in_init_settings_and_saved_results(
    task_text, settings, expected, tmp_path, capsys
):
    pl.DataFrame(generate_table(2.5)).write_csv(tmp_path / "table.csv")
    task_path = tmp_path / "task.yaml"
    task_path.write_text(f"data: table.csv\ntarget: y\n{task_text}")
    assert main(["init", str(task_path), *(f"--set={setting}" for setting in settings)]) == 0
    assert f"rank_by: {expected} " in capsys.readouterr().out
    etree.mine(with_settings(load_task(task_path), settings)).save(tmp_path / "result.etree")
    saved = etree.load(tmp_path / "result.etree")
    assert saved.task.quality.rank_by == etree.mine(saved.task).task.quality.rank_by == expected


@pytest.mark.parametrize(("quality", "expected"), [(None, "log_loss"), ({}, "f_measure")])
def test_an_estimator_chooses_the_score_only_without_quality(quality, expected):
    frame = pl.DataFrame(generate_table(2.5))
    estimator = ETreeClassifier(quality=quality).fit(frame.drop("y"), frame["y"])
    assert estimator.result_.task.quality.rank_by == expected


@pytest.mark.parametrize(
    ("search", "max_depth"),
    [
        ({}, 9),
        ({"n_best": 3}, 5),
        ({"n_best": "all", "thresholds": 8}, 3),
        ({"max_depth": 2}, 2),
        ({"branching": "level"}, 3),
    ],
)
def test_the_depth_follows_the_table_and_the_width(search, max_depth):
    task = resolve_defaults(make_task({"target": "y", "search": search}), convert_frame(generate_table()))
    assert task.search.max_depth == max_depth


def test_all_thresholds_default_to_the_space_of_all_trees():
    task = make_task({"target": "y", "search": {"thresholds": "all"}})
    resolved = task_to_dict(resolve_defaults(task, convert_frame(generate_table(2.5))))
    assert [resolved["search"][key] for key in ("n_best", "max_depth", "min_leaf", "min_frequency")] == [
        "all",
        3,
        1,
        1,
    ]
    assert resolved["quality"]["rank_by"] == "f_measure"


def test_a_column_of_many_states_does_not_win_by_chance():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=1000)
    columns = {
        "state": [f"s{code}" for code in rng.integers(50, size=1000)],
        "x": x,
        "y": rng.random(1000) < 0.4 + 0.2 * x,
    }
    assert etree.mine(columns, "y")[0].tree.attributes == ["x"]


def test_light_rows_give_the_trees_of_unweighted_ones():
    columns = generate_table(0.3)
    weighted = etree.mine(columns | {"w": np.full(600, 0.001)}, "y", weights="w")
    assert weighted[0].score == pytest.approx(etree.mine(columns, "y")[0].score, abs=0.01)


@pytest.mark.parametrize("cutoff", [0.3, 2.5])
def test_the_saved_task_and_the_template_state_the_defaults(cutoff, tmp_path, capsys):
    path = tmp_path / "table.csv"
    pl.DataFrame(generate_table(cutoff)).write_csv(path)
    result = etree.mine(path, "y")
    assert main(["init", str(path), "--target", "y"]) == 0
    (tmp_path / "task.yaml").write_text(capsys.readouterr().out, encoding="utf-8")
    for task in (load_task(tmp_path / "task.yaml"), make_task(task_to_dict(result.task))):
        assert task.search == result.task.search
        assert [str(tree.tree) for tree in etree.mine(task)] == [str(tree.tree) for tree in result]


def test_a_vote_counts_free_labels():
    result = etree.mine(
        generate_table(2.5),
        "y",
        quality={"class": "bad", "rank_by": "recall", "quantifiers": {"precision": 0.2}},
    )
    rows = generate_table()
    predictions = np.array([result.predict(rows, rank=rank) == "bad" for rank in (1, 2, 3)])
    assert (result.predict_proba(rows, vote=3)[predictions.all(axis=0), 0] < 0.5).any()
    assert ((result.predict(rows, vote=3) == "bad") == (predictions.sum(axis=0) >= 2)).all()
