"""The text that `etree mine` prints around its ranking."""

import sys

import pytest

import etree as library
from etree.cli import main
from etree.views.formatting import MAX_SPLIT_LENGTH, TERMINAL_WIDTH, shorten_split

ROWS = ["x,y", *["1,good", "2,bad"] * 5]
HINT = "No figure here comes from held-out rows"


def test_a_long_set_is_shortened_between_categories():
    categories = [f"{letter}{digit}" for letter in "ABCD" for digit in range(1, 6)]
    text = shorten_split(f"sub_grade in {{{', '.join(categories)}}}")
    assert text == "sub_grade in {A1, A2, A3, A4, …, D3, D4, D5}"


def test_a_long_name_keeps_its_end_and_threshold():
    text = shorten_split("Department of Internal Medicine and Surgery - Oncology < 3")
    assert len(text) == MAX_SPLIT_LENGTH and text.endswith("Oncology < 3")


def test_a_risk_leaf_lists_all_its_categories(mine):
    risky = [f"risky category {index}" for index in range(4)]
    rows = ["x,y", *[f"{category},bad" for category in risky] * 5, *["safe,good", "secure,good"] * 30]
    output = mine(rows, "quality.rank_by=log_loss", output_format="table").out
    assert f"x in {{{', '.join(risky)}}}" in " ".join(output.partition("The leaves where")[2].split())


@pytest.mark.parametrize(
    ("repetitions", "settings", "expects_hint"),
    [(1, (), True), (10, (), False), (1, ("validation.folds=2",), False)],
)
def test_a_result_without_held_out_figures_says_so(mine, repetitions, settings, expects_hint):
    output = mine([ROWS[0], *ROWS[1:] * repetitions], *settings, output_format="table").prose
    assert (HINT in output) == expects_hint


def test_an_empty_ranking_has_no_table_of_test_figures(mine):
    settings = ("validation.holdout=0.3", "quality.class=bad", "quality.quantifiers.base=100")
    output = mine(ROWS, *settings, output_format="table").prose
    assert "No tree" in output and "Tested on" not in output


def test_the_repr_of_a_rule_is_its_text():
    rule = library.mine({"x": [1, 2] * 5, "y": ["good", "bad"] * 5}, "y")[0].rules[0]
    assert repr(rule) == "<Rule: IF x < 1.5 THEN y = good>"


def test_long_conditions_are_wrapped_at_the_terminal_width(mine):
    rows = [
        f"a category with the long name {index},{'bad' if index < 5 and repeat else 'good'}"
        for index in range(12)
        for repeat in range(10)
    ]
    output = mine(["x,y", *rows], "quality.rank_by=brier", output_format="table").out
    assert max(map(len, output.partition("Target")[2].splitlines())) <= TERMINAL_WIDTH
    assert all(f"long name {index}" in output.partition("Tree 1:")[2] for index in range(12))


def test_the_leak_notice_follows_the_report(write, capsys, monkeypatch):
    path = write("\n".join(["x,outcome,y", *["1,paid,good", "2,lost,bad", "2,paid,good"] * 30]))
    monkeypatch.setattr(sys, "stderr", sys.stdout)
    assert main(["mine", str(path), "--target", "y"]) == 0
    assert "'outcome' alone gives the class" in capsys.readouterr().out.partition("Tree 1:")[2]
