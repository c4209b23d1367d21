import pytest

from etree.views.conditions import format_conditions
from etree.views.validation import format_validation
from tests.mining.helpers import generate_columns, run_study

pytestmark = pytest.mark.usefixtures("released_defaults")

BY_REGION = {"conditions": {"attributes": ["region"]}}


def format_study(task_result):
    return "".join([*format_conditions(task_result), *format_validation(task_result)])


def find_rows(text):
    return [line.split() for line in text.splitlines()]


def test_plain_mining_adds_nothing():
    assert format_study(run_study(generate_columns())) == ""


def test_a_fuzzy_tree_shows_its_summed_and_its_blended_accuracy():
    # The middle rows are a quarter wrong in the leaves, and right once blended.
    text = format_study(run_study({"x": [0, 1, 3, 4], "y": [*"aabb"]}, attributes={"x": {"fuzzy": 2}}))
    assert "accuracy is 0.8750" in text
    assert "prediction has accuracy 1.0000" in text


def test_test_metrics_stand_beside_the_training_ones():
    task_result = run_study(generate_columns(), validation={"holdout": 0.25}, quality={"class": "yes"})
    best, metrics = task_result.search_result.hypotheses[0], task_result.get_test_metrics(0)
    values = (1 - best.errors / 300, metrics.accuracy, *(x.quantifiers["f_measure"] for x in (best, metrics)))
    rows = find_rows(format_study(task_result))
    assert [
        "1",
        str(best.leaves),
        *(f"{value:.4f}" for value in values),
        str(metrics.errors),
        f"{metrics.auc:.4f}",
    ] in rows
    assert ["yes", *map(str, metrics.confusion[1])] in rows


def test_folds_are_shown_as_the_metrics_of_the_procedure():
    task_result = run_study(generate_columns(), validation={"folds": 3})
    record, text = task_result.validation, format_study(task_result)
    means = (f"{prefix['accuracy'].mean:.4f}" for prefix in (record.measures, record.baseline))
    assert ["mean", f"{record.leaves.mean:.1f}", *means] in find_rows(text)
    assert "none of the trees" in text


def test_pairs_stand_above_the_whole_table_and_their_text_stays_text():
    columns = generate_columns()
    columns["region"] = [name.replace("north", "no\x1b[2Jrth") for name in columns["region"]]
    task_result = run_study(columns, validation={"holdout": 0.25}, **BY_REGION)
    text, best = format_study(task_result), task_result.conditions.pairs[0]
    assert ["1", f"{best.gain:.4f}", f"{best.score:.4f}"] in [row[:3] for row in find_rows(text)]
    assert text.index("region = no\\x1b[2Jrth") < text.index("all rows")
    assert "\x1b" not in text


@pytest.mark.parametrize("validation", [None, {"holdout": 0.25}, {"folds": 2}])
def test_a_study_without_conditions_says_why(validation):
    conditions = {"attributes": ["region"], "min_frequency": "90%"}
    assert "Lower conditions.min_frequency" in format_study(
        run_study(generate_columns(), conditions=conditions, validation=validation)
    )


def test_an_unfinished_study_says_so():
    def report_progress(stage, completed_count):
        if stage == "folds":
            raise KeyboardInterrupt

    assert "It tested 1 of 4 folds" in format_study(
        run_study(generate_columns(), report_progress, validation={"folds": 4})
    )
