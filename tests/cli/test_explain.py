import io
import re
import sys

import pytest

from etree.cli import main
from etree.results.serialization.result_file import deserialize_search_result, serialize_search_result
from etree.results.split_candidates import get_split_candidates
from etree.views.explanation import explain
from etree.views.explanation_reasons import get_criterion_name
from etree.views.split_statistics import compute_split_statistics
from tests.engine.helpers import mine_case
from tests.exports.helpers import mine_without_limits
from tests.reference import FEATURES, generate_nonempty_case
from tests.saving.make_sample import ROWS


@pytest.fixture
def explain_rows(tmp_path, capsys):
    def run(data, target, settings, *options):
        result = str(tmp_path / "r.etree")
        sets = [f"--set=search.{item}" for item in settings.split()]
        assert main(["mine", str(data), "--target", target, *sets, "-o", result]) == 0
        capsys.readouterr()
        return main(["explain", result, *map(str, options)]), *capsys.readouterr()

    return run


@pytest.fixture
def small_table(tmp_path):
    path = tmp_path / "small.csv"
    path.write_text("x,y\n1,A\n2,A\n4,B\n8,B\n,B\n")
    return path


def extract_statistics(text, start):
    line = next(line for line in text.splitlines() if line.startswith(f"  {start} "))
    return [float(item) for item in re.findall(r"\d+\.\d{4}\b", line)]


def join_lines(search_result, rank=1):
    return " ".join(explain(deserialize_search_result(serialize_search_result(search_result)), rank).split())


def test_the_known_statistics_of_weather(explain_rows, data_directory):
    _, out, _ = explain_rows(data_directory / "classic" / "weather.nominal.csv", "play", "preset=id3")
    columns = list(
        zip(
            *(extract_statistics(out, name) for name in ("outlook", "temperature", "humidity", "windy")),
            strict=True,
        )
    )
    assert columns[1] == (0.2467, 0.0292, 0.1518, 0.0481)
    assert columns[3] == (0.1564, 0.0188, 0.1518, 0.0488)
    assert columns[4] == (0.1163, 0.0187, 0.0918, 0.0306)
    assert columns[5] == (3.5467, 0.5704, 2.8, 0.9333)
    assert "outlook wins with the highest gain 0.2467, ahead of humidity" in out
    assert "With 5 leaves, the tree removes 0.9403 of the root's 0.9403 bits" in out


def test_the_known_statistics_of_iris(explain_rows, data_directory):
    path = data_directory / "classic" / "iris.csv"
    _, out, _ = explain_rows(path, "class", "preset=c45", "--data", path)
    assert "Entropy 1.5850" in out
    assert extract_statistics(out.partition("  petallength  ")[2], "< 2.45")[:4] == [
        0.6667,
        0.9183,
        0.9183,
        1,
    ]
    assert extract_statistics(out, "petallength < 2.45")[:4] == [0.6667, 0.9183, 0.9183, 1]
    assert re.search(r"petallength wins: it ties with petalwidth at gain ratio 1\.0000", out)


def test_the_data_adds_every_threshold(explain_rows, small_table):
    assert "< 1.5" not in explain_rows(small_table, "y", "preset=id3")[1]
    out = explain_rows(small_table, "y", "preset=id3", "--data", small_table)[1]
    cuts = re.findall(r"^  (< [\d.]+(?: or missing)?|is not missing) +(\d) +(\d)", out, re.M)
    assert cuts == [
        ("< 1.5 or missing", "2", "3"),
        ("< 1.5", "1", "4"),
        ("< 3 or missing", "3", "2"),
        ("< 3", "2", "3"),
        ("< 6 or missing", "4", "1"),
        ("< 6", "3", "2"),
        ("is not missing", "4", "1"),
    ]


@pytest.mark.parametrize(
    "setting", ["validation.holdout=0.25", "validation.folds=2", "search.prune=reduced_error"]
)
def test_held_out_rows_are_excluded_again(tmp_path, capsys, setting):
    data, result = str(tmp_path / "t.csv"), str(tmp_path / "r.etree")
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{n}.5,{'AB'[n > 20]}\n" for n in range(40)))
    assert main(["mine", data, "--target=y", "--set=search.preset=cart", "--set", setting, "-o", result]) == 0
    assert main(["explain", result, "--data", data]) == 0
    assert "others" in capsys.readouterr().out


def test_another_table_is_refused(explain_rows, small_table, tmp_path):
    (tmp_path / "other.csv").write_text(small_table.read_text().replace("8", "9"))
    status, out, err = explain_rows(small_table, "y", "preset=id3", "--data", tmp_path / "other.csv")
    assert (status, out) == (2, "")
    assert "not the table that the result was mined from" in err


def test_steps_pause_only_in_a_terminal(explain_rows, small_table, monkeypatch):
    assert explain_rows(small_table, "y", "preset=id3", "--step") == explain_rows(
        small_table, "y", "preset=id3"
    )
    monkeypatch.setattr(sys, "stdin", io.StringIO("\nq\n"))
    for stream in (sys.stdin, sys.stdout):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    status, out, _ = explain_rows(small_table, "y", "preset=id3", "--step")
    assert (status, "Node 1:" in out, "Node 2:" in out) == (0, True, False)


@pytest.mark.parametrize(
    "settings, reason",
    [
        ({"search__max_depth": 1}, "it lies at the depth 1 that max_depth allows"),
        ({"search__min_frequency": 8}, "and min_frequency asks for 8"),
        ({"search__min_purity": 0.5}, "reaches min_purity, 0.5"),
        ({"search__min_gain": 5}, "every split is below min_gain"),
        ({"search__min_leaf": 3}, "no attribute gives it two branches of at least 3 rows"),
        ({"quality__leaf_penalty": 0.4}, "this tree leaves it whole"),
        ({"search__root": "age"}, "because search.root demands it"),
        ({"search__branching": "siblings"}, "ranked on the union of those nodes"),
    ],
)
def test_reason_for_each_leaf(settings, reason):
    assert reason in join_lines(mine_without_limits(ROWS, **settings))


def test_a_tree_that_takes_a_lower_candidate():
    search_result = mine_without_limits(
        {"p": [0, 0, 1, 1], "q": [0, 0, 1, 1], "r": [0, 1, 1, 1], "y": list("AABB")}, search__max_depth=1
    )
    assert "p wins: it ties with q at χ² 4.0000, and is listed first" in join_lines(search_result, 1)
    assert "takes q, candidate 2 with χ² 4.0000, while p ties with it" in join_lines(search_result, 2)
    assert "takes r, candidate 3 with χ² 1.3333, while p leads with 4.0000" in join_lines(search_result, 3)


def test_a_higher_candidate_that_a_filter_removed(explain_rows, data_directory):
    out = explain_rows(data_directory / "classic" / "weather.numeric.arff", "play", "preset=c45")[1]
    assert "temperature ranks higher, but does not compete: it is below the average gain" in " ".join(
        out.split()
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("feature", FEATURES)
def test_the_printed_statistics_match_the_search(feature, seed):
    search_result = mine_case(*generate_nonempty_case(seed, [feature]))
    heading = get_criterion_name(search_result.task.search)
    assert search_result.hypotheses
    for item in search_result.hypotheses[:1]:
        loaded, table = (
            deserialize_search_result(serialize_search_result(search_result)),
            search_result.dataset.table,
        )
        assert explain(loaded) == explain(search_result)
        assert explain(loaded, 1, table) == explain(search_result, 1, table)
        for candidate in get_split_candidates(search_result, item.tree, 0):
            assert compute_split_statistics(candidate.table * search_result.classes.weights).get(
                heading, candidate.value
            ) == pytest.approx(candidate.value, abs=1e-9)


def test_corrected_criterion_has_its_own_column():
    rows = {"x": list(range(40)), "y": list("A" * 20 + "B" * 20)}
    text = join_lines(mine_without_limits(rows, search__split_correction=True))
    uncorrected, corrected = map(float, re.search(r"corrected χ² x < .*? (\S+) (\S+) chosen", text).groups())
    assert corrected < uncorrected == 40
