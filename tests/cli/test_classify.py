import csv
import io
from datetime import date
from pathlib import Path

import polars as pl
import pytest

from etree.cli import main
from etree.results import classifier

pytestmark = pytest.mark.usefixtures("released_defaults")

ZONES = "zone,size,y\n" + "n,s,A\n" * 2 + "n,m,B\n" + "w,s,C\n" * 2 + "w,m,C\nw,l,C\n"
BITS = "a,b,y\n0,0,L\n0,1,L\n1,0,R\n1,1,R\n"


@pytest.fixture
def classify(tmp_path, monkeypatch, capsys):
    """Mine one text and classify another. Gives the rows printed and the notices."""
    monkeypatch.chdir(tmp_path)

    def run(training_csv, new, *options, target="y", settings=(), status=0, path="new.csv"):
        Path("training.csv").write_text(training_csv, encoding="utf-8")
        if new is not None:
            Path(path).write_text(new, encoding="utf-8")
        settings = [
            f"--set={item}" for item in ("search.min_frequency=1", "quality.leaf_penalty=0", *settings)
        ]
        assert main(["mine", "training.csv", "--target", target, "-o", "result", *settings]) == 0
        capsys.readouterr()
        assert main(["classify", "result", path, *options]) == status
        out, err = capsys.readouterr()
        return list(csv.reader(io.StringIO(out))), err

    return run


def get_last_column(rows):
    return [row[-1] for row in rows[1:]]


def test_rows_without_a_branch_are_counted(classify):
    rows, stderr = classify(
        ZONES, "zone,size\nn,l\neast,s\nw,s\n", "--probabilities", settings=["search.preset=id3"]
    )
    assert rows[0] == ["zone", "size", "probability_A", "probability_B", "probability_C", "predicted"]
    assert get_last_column(rows) == ["A", "C", "C"]
    assert [float(cell) for cell in rows[2][2:5]] == pytest.approx([2 / 7, 1 / 7, 4 / 7])
    assert "2 of 3 rows met no branch" in stderr


@pytest.mark.parametrize("preset", ["id3", "cart"])
def test_a_new_category_is_named_with_its_column(classify, preset):
    training_csv, settings = "zip,y\n01234,A\n56789,B\n", [f"search.preset={preset}"]
    assert "such as '1234' in 'zip'" in classify(training_csv, "zip\n56789\n1234\n", settings=settings)[1]
    assert "never seen" not in classify(training_csv, "zip,k\n01234,1\n,1\n", settings=settings)[1]


def test_columns_are_matched_by_name(classify):
    assert get_last_column(classify(BITS, "b,a\n1,0\n0,1\n")[0]) == ["L", "R"]
    assert get_last_column(classify(BITS, "a\n1\n")[0]) == ["R"]
    rows, stderr = classify(BITS, "b,c\n1,0\n", status=2)
    assert not rows
    assert "lacks the column 'a'" in stderr


def test_cells_stay_as_typed_and_no_column_is_overwritten(classify):
    rows, stderr = classify(BITS, 'a,code,Predicted\n1.00,007,"x, ""y"""\n0e0,,NA\n')
    assert rows == [
        ["a", "code", "Predicted", "predicted_2"],
        ["1.00", "007", 'x, "y"', "R"],
        ["0e0", "", "NA", "L"],
    ]
    assert "predicted_2" in stderr
    assert classify(BITS, "a,b\n", "--column", "třída")[0] == [["a", "b", "třída"]]


def test_formulas_stay_text_and_numbers_stay_numbers(classify):
    training_csv, new = "a,y\n0,=1+1\n1,-2\n", "a,@note\n0,=cmd()\n-1.5e3,+7\n1,-\n"
    assert classify(training_csv, new)[0] == [
        ["a", "'@note", "predicted"],
        ["0", "'=cmd()", "'=1+1"],
        ["-1.5e3", "+7", "'=1+1"],
        ["1", "'-", "-2"],
    ]
    assert classify(training_csv, new, "--verbatim")[0][1] == ["0", "=cmd()", "=1+1"]


def test_intervals_are_not_refitted(classify):
    rows, _ = classify(
        "x,y\n0,lo\n2,lo\n8,hi\n10,hi\n", "x\n6\n7\n100\n", settings=["attributes={x: {equal_width: 2}}"]
    )
    assert get_last_column(rows) == ["hi"] * 3


@pytest.mark.parametrize(
    "text",
    ["x,y\n16777216,A\n16777217,B\n", "x,y\n2.00000001,10\n2.00000003,30\n", "x,y\n007,A\n07,B\n7,C\n"],
)
def test_values_and_labels_survive_saving(classify, text):
    rows, stderr = classify(text, text)
    assert get_last_column(rows) == [row[1] for row in rows[1:]]
    assert "accuracy 1.0000" in stderr


def test_the_confusion_matrix_adds_up_over_batches(classify, monkeypatch):
    monkeypatch.setattr(classifier, "_BATCH_ROWS", 2)
    rows, stderr = classify(BITS, "a,y\n0,L\n1,L\n1,R\n1,\n0,M\n", settings=["quality.class=R"])
    assert get_last_column(rows) == list("LRRRL")
    assert [line.split()[-2:] for line in stderr.splitlines()[1:5]] == [
        ["L", "R"],
        ["1", "1"],
        ["0", "1"],
        ["1", "0"],
    ]
    assert "accuracy 0.5000 (2 errors in 4 rows)" in stderr
    assert "f_measure 0.6667" in stderr


def test_missing_words_carry_over_and_the_separator_and_row_limit_do_not(classify):
    settings = ["data.missing=[-99]", "data.separator=';'", "data.first_rows=3"]
    rows, _ = classify("x;y\n1;A\n2;A\n-99;B\n", "x,z\n-99,0\n-98,0\n,0\n1,0\n", settings=settings)
    assert get_last_column(rows) == list("BABA")


@pytest.mark.parametrize(
    ("setting", "names"), [("data.header=false", "c1 c2 c3"), ("data.columns=[y,a,b]", "y a b")]
)
def test_files_without_a_header(classify, setting, names):
    target, a, b = names.split()
    for new in ("L,0,1\nR,1,0\n", "0,1\n1,0\n", f"{b},{a}\n1,0\n0,1\n"):
        rows, _ = classify("L,0,0\nL,0,1\nR,1,0\nR,1,1\n", new, target=target, settings=[setting])
        assert get_last_column(rows) == ["L", "R"]


def test_reading_options_can_be_given(classify):
    assert get_last_column(classify(BITS, "5,1\n5,0\n", "--set", "data.columns=[b,a]")[0]) == ["R", "L"]


def test_typed_files(classify):
    pl.DataFrame({"a": [0, 1], "on": [date(2024, 1, 2), None], "tags": [[1], [2, 3]]}).write_parquet(
        "new.parquet"
    )
    assert classify(BITS, None, path="new.parquet")[0][1:] == [
        ["0", "2024-01-02", "[1]", "L"],
        ["1", "", "[2, 3]", "R"],
    ]


def test_ranks_and_votes(classify):
    training_csv, new = "p,q,y\n0,0,A\n0,0,A\n1,1,B\n1,1,B\n", "p,q\n1,0\n0,1\n"
    assert get_last_column(classify(training_csv, new)[0]) == ["B", "A"]
    assert get_last_column(classify(training_csv, new, "--rank", "2")[0]) == ["A", "B"]
    rows, stderr = classify(training_csv, new, "--vote", "5", "--weighted")
    assert get_last_column(rows) == ["A", "A"]
    assert "the vote is of 2" in stderr
    for options in (["--rank", "3"], ["--rank", "0"], ["--vote", "0"], ["--weighted"]):
        assert classify(training_csv, new, *options, status=2)[1].startswith("etree: ")


def test_a_failure_leaves_every_file_as_it_was(classify, monkeypatch):
    monkeypatch.setattr(classifier, "_BATCH_ROWS", 2)
    classify(BITS, "a\n1\n", "-o", "out.csv")
    assert "'many'" in classify(BITS, "a\n0\n1\n0\nmany\n", "-o", "out.csv", status=2)[1]
    assert Path("out.csv").read_text() == "a,predicted\n1,R\n"
    for output in ("new.csv", "result", "absent/out.csv"):
        assert "Cannot write" in classify(BITS, "a\n1\n", "-o", output, status=2)[1]
    assert Path("new.csv").read_text() == "a\n1\n"


def test_new_rows_may_be_spelled_as_training_would_join_them(classify):
    training_csv = "job,y\nclerk,<=50K\nclerk,<=50K\nclerk.,<=50K\n" + "judge,>50K\n" * 4
    rows, stderr = classify(training_csv, "job,y\nClerk.,<=50K.\njudge,>50K.\n")
    assert (
        get_last_column(rows) == ["<=50K", ">50K"]
        and "accuracy 1.0000" in stderr
        and "no branch" not in stderr
    )


def test_a_word_among_new_numbers_gets_a_hint_that_works(classify):
    stderr = classify(BITS, "a\nmany\n", status=2)[1]
    assert "data.missing" in stderr and "data.types" not in stderr
    assert get_last_column(classify(BITS, "a\nmany\n1\n", "--set", "data.missing=many")[0]) == ["L", "R"]
