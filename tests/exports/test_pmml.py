import io
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest

import etree
from etree.errors import ETreeError
from etree.results.serialization.pmml import extract_result_from_pmml
from etree.views.explanation import explain
from etree.views.exports import export_hypothesis, list_formats
from tests.engine.helpers import get_outline
from tests.exports.helpers import (
    NO_LIMITS,
    generate_new_rows,
    load_search_result,
    mine_random_table,
    mine_without_limits,
    predict_columns,
    predict_labels,
)


def save_as_pmml(result, directory):
    path = directory / "tree.pmml"
    path.write_text(export_hypothesis(result.hypotheses[-1], result, "pmml"), encoding="utf-8")
    return path


@pytest.mark.parametrize("seed", range(4))
def test_pypmml_matches_classes_and_probabilities(pmml_consumer, seed):
    result, rows = mine_random_table(seed), generate_new_rows(seed, 150)
    best = result.hypotheses[0]
    outputs = pmml_consumer.score(export_hypothesis(best, result, "pmml"), rows)
    assert [output["predicted_y"] for output in outputs] == predict_labels(best.tree, rows)
    fractions = [
        [value for key, value in output.items() if key.startswith("probability_")] for output in outputs
    ]
    np.testing.assert_allclose(np.sort(fractions), np.sort(predict_columns(best.tree, rows).probabilities))


@pytest.mark.parametrize("seed", range(6))
def test_pmml_file_loads_as_a_result(seed, tmp_path):
    result, rows = mine_random_table(seed), generate_new_rows(seed, 100)
    loaded = load_search_result(save_as_pmml(result, tmp_path))
    (reloaded,), original = loaded.hypotheses, result.hypotheses[-1]
    assert get_outline(reloaded.tree) == get_outline(original.tree)
    assert predict_labels(reloaded.tree, rows) == predict_labels(original.tree, rows)
    assert "Give the table with --data" in explain(loaded)
    assert "Give the table with --data" not in explain(loaded, 1, result.dataset.table)


def test_record_omits_the_source_and_unused_columns(tmp_path):
    rows = {"x": list("aabb"), "patient": ["Ann", "Bob"] * 2, "y": list("AABB")}
    loaded = load_search_result(
        save_as_pmml(mine_without_limits(rows, data="ward.csv", output__top=1), tmp_path)
    )
    assert loaded.task.data.path is None
    assert loaded.attributes[1].size == 0


@pytest.mark.parametrize("format", list_formats())
def test_export_does_not_reveal_the_data_directory(format, tmp_path):
    directory = tmp_path / "ward_seven"
    directory.mkdir()
    (directory / "table.csv").write_text("x,y\n1,A\n2,B\n")
    path = str(directory / "table.csv")
    text = etree.mine({"data": path, "target": "y", "validation": {"test": path}, **NO_LIMITS}).export(format)
    if format == "pmml":
        record = zipfile.ZipFile(io.BytesIO(extract_result_from_pmml(text.encode(), "tree")))
        text += str([record.read(name) for name in record.namelist()])
    assert "ward_seven" not in text


def test_a_changed_model_is_refused_but_a_new_layout_is_not(tmp_path):
    path = save_as_pmml(mine_without_limits({"x": [1, 2], "y": ["A", "B"]}), tmp_path)
    text = path.read_text()
    path.write_text(text.replace("\n", "\r\n   "))
    assert load_search_result(path).hypotheses[0].leaves == 2
    path.write_text(text.replace('value="1.5"', 'value="1.7"'))
    with pytest.raises(ETreeError, match=r"tree\.pmml was changed"):
        load_search_result(path)
    path.write_text(text[:-40])
    with pytest.raises(ETreeError, match=r"tree\.pmml is damaged"):
        load_search_result(path)


def test_another_programs_pmml_is_refused(tmp_path):
    path = tmp_path / "other.pmml"
    path.write_bytes(ElementTree.tostring(ElementTree.Element("PMML")))
    with pytest.raises(ETreeError, match="only ETree's own PMML"):
        load_search_result(path)
