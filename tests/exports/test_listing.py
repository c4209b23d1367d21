"""The ranking in the terminal, in CSV and in JSON."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest

import etree
from etree.cli import main
from etree.ranking.base import CountEstimate
from etree.views.formatting import format_csv
from etree.views.output import format_result_csv, format_result_json, format_result_text
from tests.exports.helpers import NO_LIMITS

SEARCH = {"n_best": 3, "max_depth": 2}


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize(
    "quality",
    [{}, {"class": "cultivar_2"}, {"average": "macro"}, {"rank_by": "f_measure", "class_weight": "balanced"}],
)
def test_columns_equal_the_values_of_each_hypothesis(quality, is_loaded, tmp_path):
    result = etree.mine({"dataset": "wine"}, "class", search=SEARCH, quality=quality, output={"top": 30})
    if is_loaded:
        result.save(tmp_path / "wine.etree")
        result = etree.load(tmp_path / "wine.etree")
    rows = result.to_frame().to_dicts()
    csv_rows = list(csv.DictReader(io.StringIO("".join(format_result_csv(result.task_result)))))
    records = json.loads("".join(format_result_json(result.task_result)))["hypotheses"]
    assert len(rows) > 5
    for hypothesis, row, csv_row, record in zip(result, rows, csv_rows, records, strict=True):
        expected = {
            name: getattr(hypothesis, name) for name in ("rank", "score", "errors", "leaves", "depth")
        }
        expected |= hypothesis.quantifiers | (hypothesis.table or {})
        assert {name: row[name] for name in expected} == pytest.approx(expected)
        assert {name: float(csv_row[name]) for name in expected} == pytest.approx(expected)
        assert row["attributes"] == csv_row["attributes"] == ", ".join(hypothesis.attributes)
        assert row["splits"] == csv_row["splits"] == "; ".join(record["splits"])
        assert record.get("table") == hypothesis.table
        assert row.get("antecedent") == (hypothesis.antecedent and str(hypothesis.antecedent))


def test_terminal_shows_the_difference_from_an_earlier_tree():
    columns = {"x": [1] * 6 + [2] * 4, "z": [1, 1, 1, 1, 2, 2, 1, 1, 2, 2], "y": list("AAAABBBBBB")}
    search = {"root": "x", "min_frequency": 1, "min_leaf": 1}
    text = str(etree.mine(columns, "y", search=search, quality={"leaf_penalty": 0}))
    first, second = (
        " ".join(line.split()) for line in text.splitlines() if line.startswith(("   1 ", "   2 "))
    )
    assert first.endswith("x < 1.5, z < 1.5")
    assert second.endswith(" as 1, − z < 1.5")


def test_terminal_and_text_export_show_the_antecedent_and_its_table():
    result = etree.mine(
        {"x": list("aabbccdd"), "y": list("PPNNPPNN")},
        "y",
        search=NO_LIMITS["search"] | {"min_leaf": 1},
        quality={"class": "P"},
    )
    for text in (str(result), result.export("text")):
        prose = " ".join(text.split())
        assert (
            "Antecedent of y = P: x in {a, c} P others antecedent a = 4 b = 0 other rows c = 0 d = 4" in prose
        )
        assert "founded_implication 1.0000" in prose


def test_csv_reads_back_with_formulas_escaped():
    columns = {
        "a,b": ['say "hi"', "=1+1", "x\ny"],
        "n": [1.5, float("nan"), -float("inf")],
        "big": [10**30, None, -1],
    }
    assert list(csv.reader(io.StringIO("".join(format_csv([columns]))))) == [
        ["a,b", "n", "big"],
        ['say "hi"', "1.5", str(10**30)],
        ["'=1+1", "", ""],
        ["x\\ny", "'-inf", "-1"],
    ]


RISK = {"x": list("a" * 80 + "b" * 20), "y": ["ok"] * 78 + ["bad"] * 8 + ["ok"] * 14}


def test_probability_score_shows_the_leaves_that_carry_the_risk():
    prose = " ".join(str(etree.mine(RISK, "y", quality={"rank_by": "log_loss"})).split())
    assert "'bad' is above its overall rate of 8.0%" in prose
    assert "leaf 20 6 30.0% 3.8 75.0% x = b" in prose
    assert "never predicts" not in prose
    assert "log_loss AUC errors" in prose
    assert "The overall class rates have log_loss 0.2788." in prose


def test_classify_measures_a_probability_score(tmp_path, capsys):
    result = etree.mine(RISK, "y", quality={"rank_by": "brier"})
    result.save(tmp_path / "risk.etree")
    (tmp_path / "rows.csv").write_text(
        "x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(*RISK.values(), strict=True))
    )
    assert main(["classify", str(tmp_path / "risk.etree"), str(tmp_path / "rows.csv")]) == 0
    is_true = np.array(RISK["y"])[:, None] == np.array(result.classes)
    expected = ((result.predict_proba(RISK) - is_true) ** 2).sum(axis=1).mean()
    assert f"brier {expected:.4g}" in capsys.readouterr().err


def test_incomplete_result_states_its_score_bound_and_count_interval():
    task_result = etree.mine(RISK, "y", quality={"class": "bad", "labels": "free"}).task_result
    result = task_result.search_result
    result = replace(
        result,
        complete=False,
        counts_exact=False,
        stopped="work_budget",
        score_bound=result.hypotheses[0].score + 0.25,
        sound_estimate=CountEstimate(123_456, 100_100, 149_999),
    )
    task_result = replace(task_result, search_result=result)
    prose = " ".join("".join(format_result_text(task_result)).split())
    assert "the gap is at most 0.2500" in prose
    assert "about 123,000 sound (95% interval: 100,000 to 150,000)" in prose
    record = json.loads("".join(format_result_json(task_result)))
    assert (record["score_bound"], record["sound_estimate"]["high"]) == (result.score_bound, "149999")


def test_free_labels_reach_every_export(engine):
    result = etree.mine(RISK, "y", quality={"class": "bad", "labels": "free"})
    assert result[0].table == {"a": 6, "b": 14, "c": 2, "d": 78}
    assert engine.predict(result, {"x": ["a", "b", "new"]}) == ["ok", "bad", "ok"]
    assert "IF x = b THEN y = bad" in result.export("rules")
    assert all("x = b → bad" in result.export(name) for name in ("text", "svg"))
    assert "predicts bad (a label that the ranking chose" in result.explain()


def test_threshold_ranges_are_shown_in_every_format():
    columns = {"x": [1, 2, 3, 10, 11, 12], "y": list("AAABBB")}
    sections = {
        "search": {"thresholds": "all", "max_depth": 1, "min_leaf": 1},
        "output": {"distinct": "structure"},
    }
    result = etree.mine(columns, "y", quality={"quantifiers": {"accuracy": 0.8}}, **sections)
    assert all(
        ": (2, 11]" in text
        for text in (str(result), result.export("text"), result.to_frame()["threshold_ranges"][0])
    )
    (limits,) = json.loads(result.export("json"))["threshold_ranges"]
    assert (limits["attribute"], limits["low"], limits["high"]) == ("x", 2, 11)


def test_explanation_names_a_cut_that_is_not_the_best():
    columns = {"x": [1, 2, 3, 4, 5, 6], "y": list("AAABBB")}
    search = {"thresholds": "all", "max_depth": 1, "min_leaf": 1, "n_best": [1, 2]}
    prose = " ".join(etree.mine(columns, "y", search=search).explain(rank=2).split())
    assert "chosen, with another cut" in prose
    assert "Its best cut is x < 3.5, but this tree takes x < " in prose
    assert "candidates by depth is 1, 2" in prose


def test_held_out_limits_calibration_and_leaves_are_shown():
    quality = {"class": "bad", "labels": "free", "quantifiers": {"precision": 0.2, "base": 10}}
    result = etree.mine(
        {name: cells * 10 for name, cells in RISK.items()}, "y", quality=quality, validation={"holdout": 0.3}
    )
    test, prose = result.validation.trees[0], " ".join(str(result).split())
    check = test.limits["precision"]
    assert f"precision {check.value:.4f} {check.low:.4f} to {check.high:.4f} ≥ 0.2 holds" in prose
    assert f"AUC {test.auc:.4f}" in prose
    assert f"{test.leaves[1].test_rows} {check.value:.1%} bad x = b" in prose
    row = result.to_frame().row(0, named=True)
    assert (row["limits_hold"], row["test_precision_low"], row["test_auc"]) == (True, check.low, test.auc)


def test_terminal_shows_the_automatic_cross_validation(tmp_path, capsys):
    (tmp_path / "rows.csv").write_text("x,y\n" + "a,A\nb,B\n" * 50)
    assert main(["mine", str(tmp_path / "rows.csv"), "--target", "y"]) == 0
    assert "accuracy 1.0000 ± 0.0000 (training: 1.0000)" in " ".join(capsys.readouterr().out.split())
