import base64
import itertools
import json
import pickle
import re
import subprocess
import sys
import zlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml

import etree
from etree.api.result import MAX_PRINTED_TREES
from etree.task import load_task
from etree.utils.jit import IS_TESTED_VERSION
from tests.cli.conftest import TASKS

pytestmark = pytest.mark.usefixtures("released_defaults")

COLUMNS = {"a": [0, 0, 1, 1] * 2, "b": [0, 1, 0, 1] * 2, "y": ["N", "Y", "Y", "N"] * 2}
IRIS = {"dataset": "iris"}
WINE = TASKS / "wine.yaml"


def get_scores(result):
    return (
        result.trees,
        result.sound,
        [
            (hypothesis.rank, hypothesis.score, hypothesis.leaves, str(hypothesis.tree))
            for hypothesis in result
        ],
    )


@pytest.mark.parametrize("form", [dict, pd.DataFrame, pl.DataFrame])
def test_frames_and_files_give_the_same(form, tmp_path):
    pd.DataFrame(COLUMNS).to_csv(path := tmp_path / "xor.csv", index=False, sep=";")
    from_file = etree.mine(path, "y", reading={"separator": ";"})
    assert get_scores(etree.mine(form(COLUMNS), target="y")) == get_scores(from_file)
    assert from_file[0].errors == 0


def test_an_array_has_numbered_columns():
    assert etree.mine(np.array([[0, 5, 0], [1, 5, 1]]), "c3")[0].attributes == ["c1"]


def test_a_task_alone_in_any_form():
    results = [
        etree.mine(task) for task in (WINE, str(WINE), yaml.safe_load(WINE.read_text()), load_task(WINE))
    ]
    assert {(result.trees, result.sound, len(result)) for result in results} == {(46620, 11554, 5)}


def test_keywords_change_a_task_and_keep_its_other_keys():
    search = etree.mine(WINE, search={"max_depth": 2}).task.search
    assert (search.n_best, search.max_depth) == (5, 2)


@pytest.mark.parametrize(
    ("data", "keywords", "expected_text"),
    [
        (COLUMNS, {}, "target"),
        (COLUMNS, {"target": "y", "serch": {}}, "search"),
        (None, {"target": "y"}, "no table"),
        (3, {"target": "y"}, "data frame"),
    ],
)
def test_bad_arguments(data, keywords, expected_text):
    with pytest.raises(etree.ETreeError, match=expected_text):
        etree.mine(data, **keywords)


def test_a_result_is_a_sequence_that_prints():
    result = etree.mine(COLUMNS, "y")
    assert [hypothesis.rank for hypothesis in result[:2]] == [1, 2] and result[-1].rank == len(result)
    assert (
        "Baseline" in str(result) and str(result[0]) in str(result) and str(result[0].tree) in str(result[0])
    )
    assert result.to_frame()["score"].to_list() == [hypothesis.score for hypothesis in result]


def test_notices_are_logged_once(caplog):
    etree.mine({"x": [0, 1, 1], "y": ["A", "B", None]}, "y")
    assert sum("without a class" in message for message in caplog.messages) == 1


def test_the_walk_covers_what_the_search_skipped():
    search = {"n_best": 3, "max_depth": 3, "time_limit": 60}
    result = etree.mine(IRIS, "class", search=search, output={"count": "none", "top": 3})
    before = get_scores(etree.mine(IRIS, "class", search=search, output={"count": "none", "top": 3}))
    text_pieces = list(map(str, result.walk()))
    assert len(set(text_pieces)) == len(text_pieces) == etree.mine(IRIS, "class", search=search).trees
    assert get_scores(result) == before


def test_the_walk_is_lazy():
    result = etree.mine(
        {"dataset": "breast_cancer"}, "class", search={"max_depth": 6}, output={"count": "none"}
    )
    assert len(list(itertools.islice(result.walk(), 10))) == 10


def test_saving_and_pickling_keep_the_trees(tmp_path):
    result = etree.mine(COLUMNS, "y")
    result.save(tmp_path / "result")
    for copy in (etree.load(tmp_path / "result"), pickle.loads(pickle.dumps(result))):
        assert get_scores(copy) == get_scores(result) and str(copy[0]) == str(result[0])
        assert copy.predict(COLUMNS).tolist() == COLUMNS["y"]
        assert list(map(str, copy.walk())) == list(map(str, result.walk()))


def test_the_split_candidates_are_computed_once(tmp_path, monkeypatch):
    result = etree.mine(IRIS, "class")
    result._repr_html_()
    monkeypatch.delattr("etree.results.compaction.find_all_offers")
    result.report(tmp_path / "report.html")
    copy = pickle.loads(pickle.dumps(result))
    monkeypatch.undo()
    assert copy.summary == result.summary is not None and copy.explain() == result.explain()


def read_payload(path):
    encoded = max(re.findall(r"[A-Za-z0-9+/=]{500,}", path.read_text(encoding="utf-8")), key=len)
    return json.loads(zlib.decompress(base64.b64decode(encoded), wbits=47))


@pytest.mark.parametrize("top", [5, 101])
def test_a_report_is_that_of_the_saved_result(top, tmp_path):
    result = etree.mine(TASKS / "examples/fuzzy.yaml", search={"max_depth": 3}, output={"top": top})
    result.report(tmp_path / "live.html")
    pickle.loads(pickle.dumps(result)).report(tmp_path / "saved.html")
    assert len(result) == top
    live, saved = (read_payload(tmp_path / name) for name in ("live.html", "saved.html"))
    if top > MAX_PRINTED_TREES:  # with the rows, unlisted trees have their candidate splits too
        del live["unlistedForests"], saved["unlistedForests"]
    assert live == saved


def test_pickling_keeps_the_validation():
    result = etree.mine(IRIS, "class", validation={"holdout": 0.3})
    assert pickle.loads(pickle.dumps(result)).validation == result.validation is not None


def test_rows_that_meet_no_branch_are_counted(caplog):
    result = etree.mine({"zone": ["n", "n", "w"], "y": ["A", "A", "B"]}, "y")
    shares = result.predict_proba({"zone": ["w", "east"]})
    assert result.classes == ("A", "B") and shares == pytest.approx(np.array([[0, 1], [2 / 3, 1 / 3]]))
    assert "1 of 2 rows met no branch" in caplog.text


def test_plugins():
    @etree.criterion
    def smallest_branch(table):
        return table.sum(axis=1).min()

    @etree.quantifier
    def double_hits(table):
        return 2 * table.a

    @etree.tree_score
    def leaf_count(tree):
        return tree.leaves

    stump = etree.mine(IRIS, "class", search={"criterion": smallest_branch, "max_depth": 1, "n_best": 1})[0]
    assert stump.tree.root.value == min(child.frequency for child in stump.tree.root.children) > 70
    assert etree.mine(COLUMNS, "y", quality={"rank_by": "double_hits"})[0].score == 16
    assert etree.mine(COLUMNS, "y", quality={"rank_by": leaf_count})[0].score == 4


def test_a_sweep_with_a_summary():
    rows = etree.sweep(
        COLUMNS,
        "y",
        over={"search.max_depth": [1, 2]},
        summary=lambda result_item: {"listed": len(result_item)},
    )
    assert [(row["search.max_depth"], row["trees"], row["errors"]) for row in rows] == [
        (1, 2, None),
        (2, 8, 0),
    ]
    assert rows.to_frame()["listed"].to_list() == [0, 6] and "listed" in str(rows)


def test_the_import_is_lazy():
    source = "import sys, etree; print('numpy' in sys.modules, 'mine' in dir(etree))"
    assert subprocess.check_output([sys.executable, "-c", source]).split() == [b"False", b"True"]


def test_exports_and_explanations_take_a_rank():
    result = etree.mine(COLUMNS, "y")
    assert result.export("sql", rank=1) != result.export("sql", rank=2)
    assert result.explain(rank=1) != result.explain(rank=2)
    with pytest.raises(etree.ETreeError, match="no tree of rank 99"):
        result.export(rank=99)


def test_a_selection_replaces_the_ranking(tmp_path):
    result = etree.mine(IRIS, "class", output={"distinct": "root"}, validation={"holdout": 0.3})
    roots = [hypothesis.attributes[0] for hypothesis in result]
    assert len(set(roots)) == len(roots) == len(result.validation.trees) == 3
    result.save(tmp_path / "result")
    assert get_scores(etree.load(tmp_path / "result")) == get_scores(result)


def test_a_hypothesis_is_found_in_its_result():
    result = etree.mine({"p": [0, 0, 1, 1], "q": [0, 0, 1, 1], "y": [*"AABB"]}, "y")
    assert [result.index(hypothesis) for hypothesis in result[::-1]] == [1, 0]
    assert len({*result, *result[:]}) == 2


@pytest.mark.skipif(not IS_TESTED_VERSION, reason="kernels load the usual way with this version of numba")
def test_cached_kernels_load_without_the_compiler():
    source = "import sys, etree\nresult = etree.mine({'x': [1, 2, 3], 'y': list('abb')}, 'y')\n"
    source += "print(*result.predict({'x': [3]}), 'numba.np.arraymath' in sys.modules)"
    subprocess.run([sys.executable, "-c", source], check=True)
    assert subprocess.check_output([sys.executable, "-c", source]).split() == [b"b", b"False"]
