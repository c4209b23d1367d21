"""The set of trees as an object, against plain loops over its trees."""

import itertools
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import etree
from etree.results.summaries import multiplicity

SEARCH = {"n_best": 2, "max_depth": 2, "min_frequency": 1, "min_leaf": 1, "criterion": "chi2"}
TASKS = [
    {"quality": {"within": 0.08, "leaf_penalty": 0.01}},
    {"quality": {"within": 0.1, "leaf_penalty": 0.0}, "output": {"reduce": "none"}},
    {"quality": {"quantifiers": {"accuracy": 0.5}}, "search": {"max_leaves": 5, "require": ["size"]}},
    {"quality": {"class": "b", "labels": "free", "rank_by": "accuracy", "within": 0.05}},
    {"quality": {"rank_by": "brier", "within": 0.05, "leaf_penalty": 0.005}},
    {"quality": {"class": "b", "labels": "majority", "within": 0.1}},
    {"quality": {"within": 0.1}, "search": {"branching": "siblings"}},
    {
        "quality": {"within": 0.05},
        "search": {"n_best": "all", "max_depth": 3},
        "attributes": ["young", "younger", "flag"],
    },
    {"quality": {"within": 0.08}, "weights": "weight"},
]


def generate_columns(seed, row_count=30, colors="rgb"):
    rng = np.random.default_rng(seed)
    age, size = rng.integers(10, size=row_count), rng.integers(6, size=row_count).astype(float)
    color = rng.choice([*colors, "?"], row_count)
    score = (age > 4).astype(int) + (size > 2) + (color == "r") + rng.integers(2, size=row_count)
    size[rng.random(row_count) < 0.1] = np.nan
    return {
        "young": (age < 6).astype(int),
        "younger": (age < 3).astype(int),
        "flag": rng.integers(2, size=row_count),
        "size": size,
        "color": color,
        "grade": rng.choice(["low", "mid", "high"], row_count),
        "shape": rng.choice(list("uvwx"), row_count),
        "weight": rng.integers(1, 4, size=row_count) / 2,
        "y": np.array(list("aabcc"))[score],
    }


def mine_all(columns, attributes=None, search=(), output=(), **sections):
    attributes = attributes or {
        "young": None,
        "size": "threshold",
        "color": "each",
        "grade": {"ordered": ["low", "mid", "high"], "split": "threshold"},
        "shape": "binary",
    }
    output = {"top": "all", "distinct": "none", **dict(output)}
    return etree.mine(
        columns, "y", attributes=attributes, search=SEARCH | dict(search), output=output, **sections
    )


def compute_importances_by_replacement(result, columns, name):
    """Give every row the value of every row, which is the mean over all permutations."""
    row_count, weights = (
        len(columns["y"]),
        columns["weight"] if result.task.weights else np.ones(len(columns["y"])),
    )
    pairs = {key: np.repeat(values, row_count) for key, values in columns.items()}
    pairs[name] = np.tile(columns[name], row_count)
    if result.task.quality.rank_by == "brier":
        targets = columns["y"][:, None] == np.array(result.classes)
        return np.array(
            [
                np.mean(((tree.predict_proba(pairs) - targets.repeat(row_count, axis=0)) ** 2).sum(axis=1))
                - np.mean(((tree.predict_proba(columns) - targets) ** 2).sum(axis=1))
                for tree in result
            ]
        )
    is_free = result.search_result.classes.free_labels
    true_labels = np.where(columns["y"] == "b", "b", "not b") if is_free else columns["y"]
    accuracies = weights @ (result.predict_all(columns) == true_labels[:, None]) / weights.sum()
    is_correct = result.predict_all(pairs) == true_labels.repeat(row_count)[:, None]
    return accuracies - np.outer(weights, weights).ravel() @ is_correct / weights.sum() ** 2


@pytest.mark.parametrize(("seed", "task"), list(enumerate(TASKS)))
def test_predictions_ranges_and_ambiguity_equal_a_brute_force(seed, task, tmp_path):
    columns, new_columns = generate_columns(seed), generate_columns(seed + 100, 40, colors="rgbn")
    result = mine_all(columns, **task)
    assert 1 < len(result) == result.sound
    matrix = result.predict_all(new_columns)
    for index in range(0, len(result), len(result) // 8 + 1):
        assert matrix[:, index].tolist() == result[index].predict(new_columns).tolist()
    result.save(tmp_path / "result")
    for source, data, rows in (
        (result, None, columns),
        (etree.load(tmp_path / "result"), new_columns, new_columns),
    ):
        predictions = result.predict_all(rows)
        assert (
            source.ambiguous_rows(data).tolist() == (predictions != predictions[:, :1]).any(axis=1).tolist()
        )
        ranges = source.importance_ranges(data)
        assert ranges.sample_size is None
        for entry in ranges.attributes:
            importances = compute_importances_by_replacement(result, rows, entry.name)
            assert (entry.min, entry.max, entry.best) == pytest.approx(
                (importances.min(), importances.max(), importances[0]), abs=1e-9
            )


def test_ranges_are_exact_beyond_the_sample_only_for_an_additive_score(monkeypatch, caplog):
    monkeypatch.setattr(multiplicity, "SAMPLE_SIZE", 2)
    columns = generate_columns(0)
    assert mine_all(columns, **TASKS[0]).importance_ranges().sample_size is None
    result = mine_all(columns, **TASKS[5])
    assert "a sample of 2 of all sound trees" in repr(result.importance_ranges())
    result.ambiguous_rows()
    assert "a sample of 2 of" in caplog.text


def test_iteration_continues_past_the_listing_in_rank_order(tmp_path):
    columns = generate_columns(1)
    expected = mine_all(columns, search={"n_best": 4})
    result = mine_all(columns, search={"n_best": 4}, output={"top": 3})
    result.save(tmp_path / "result")
    for source in (result, etree.load(tmp_path / "result")):
        hypotheses = list(source.iterate())
        assert [hypothesis.rank for hypothesis in hypotheses] == list(range(1, len(expected) + 1))
        assert [hypothesis.score for hypothesis in hypotheses] == pytest.approx(
            [tree.score for tree in expected]
        )
        assert {str(hypothesis.tree) for hypothesis in hypotheses} == {str(tree.tree) for tree in expected}


def test_a_filter_lists_the_best_matching_trees_and_reports_its_limit():
    columns = generate_columns(1)
    all_trees, result = mine_all(columns), mine_all(columns, output={"top": 2})
    matches = result.filter(lambda hypothesis: hypothesis.leaves == 3, top=3)
    expected = [hypothesis.score for hypothesis in all_trees if hypothesis.leaves == 3][:3]
    assert ([hypothesis.score for hypothesis in matches], matches.complete) == (pytest.approx(expected), True)
    assert not result.filter(lambda hypothesis: False, max_tested=2).complete
    assert result.filter(lambda hypothesis: False).complete


def test_covered_rows_are_the_positive_predictions():
    columns = generate_columns(3)
    hypothesis = mine_all(columns, **TASKS[3])[0]
    bits = hypothesis.covered_rows()
    assert bits.tolist() == (hypothesis.predict(columns) == "b").tolist()
    assert bits.count() == hypothesis.table["a"] + hypothesis.table["b"] > 0
    assert hypothesis.covered_rows(columns, label="not b") == ~bits
    with pytest.raises(etree.ETreeError, match=r"quality\.class"):
        mine_all(columns)[0].covered_rows()


def test_rows_outside_where_get_no_prediction():
    columns = generate_columns(2)
    predictions = mine_all(columns, where={"flag": [1]}).predict_all(columns)
    assert np.equal(predictions, None).all(axis=1).tolist() == (columns["flag"] == 0).tolist()


def test_the_classes_may_be_passed_as_an_array():
    inputs = np.array(list(itertools.product([0, 1], repeat=3)) * 5)
    classes = inputs[:, 0] & inputs[:, 2]
    result = etree.mine(inputs, classes, search=SEARCH)
    assert result.predict(inputs).tolist() == classes.tolist()
    with pytest.raises(etree.ETreeError, match="X has 40 rows, but y has 3"):
        etree.mine(inputs, classes[:3])


def test_summaries_convert_to_frames():
    result = mine_all(generate_columns(0))
    assert result.overview.to_frame("sizes")["leaves"].to_list() == [
        tree.leaves for tree in result.overview.sizes
    ]
    assert result.summary.to_frame("histogram")["share"].sum() == pytest.approx(1)
    assert "best_without" in repr(result.summary)
    assert result.importance_ranges().to_frame().columns == ["name", "min", "max", "best"]


def test_the_recipes_of_the_manual_select_trees():
    rng = np.random.default_rng(0)
    income, sex, debt = (
        rng.integers(1, 50, 300),
        rng.choice(["female", "male"], 300),
        rng.integers(9, size=300),
    )
    is_good = np.abs(income - 30) + 6 * (sex == "female") + debt + rng.normal(0, 3, 300) < 18
    frame = pl.DataFrame({"income": income, "sex": sex, "debt": debt, "y": np.where(is_good, "good", "bad")})
    result = etree.mine(frame, "y", search=SEARCH | {"n_best": 3})
    variables = {"frame": frame, "result": result}
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")
    for code in re.findall(r"```python\n(def .*?)```", manual, re.DOTALL):
        exec(code, variables)
    for name in ("fair", "monotone"):
        assert variables[name][0].score < result[0].score
        assert variables[f"is_{name}"](variables[name][0])


def test_importances_do_not_depend_on_the_batch_sizes(monkeypatch):
    features = np.random.default_rng(0).normal(size=(300, 4))
    result = etree.mine(features[:, :3], features.sum(axis=1) > 0, search={"max_depth": 3})
    expected = result.importance_ranges()
    monkeypatch.setattr("etree.trees.paths.MAX_MASK_WORDS", 1)
    monkeypatch.setattr("etree.results.summaries.multiplicity._MAX_COUNT_CELLS", 1)
    assert result.importance_ranges() == expected
