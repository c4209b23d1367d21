import io
import json
import random
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import quantifiers
from etree import plugins
from etree.errors import ETreeError
from etree.results import compaction
from etree.results.checksum import compute_data_checksum
from etree.results.reattaching import attach_dataset
from etree.results.serialization.archive import Archive
from etree.results.serialization.result_file import FORMAT, deserialize_search_result, serialize_search_result
from etree.results.split_candidates import get_split_candidates, has_split_candidates
from etree.tables.loading import convert_frame
from etree.views.explanation import explain
from etree.views.exports import export_hypothesis, list_formats
from tests.engine.helpers import get_answer, mine_case, prepare_case
from tests.exports.helpers import load_search_result, mine_without_limits, predict_labels, save_search_result
from tests.saving.make_sample import ROWS, SAMPLES, TASK

INVALID_JSON_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2**70,
    1e308,
    float("nan"),
    "",
    "x",
    "inf",
    [],
    [[]],
    {},
    {"a": 1},
]
INVALID_ITEMS = {
    "u8": [0, 1, 2**63],
    "i4": [-2, -1, 0, 1, 2, 3, 4, 7, 2**31 - 1],
    "u1": [0, 1, 255],
    "f8": [0, -1, 0.5, 1e300, np.inf, np.nan],
}


@pytest.fixture(scope="module")
def search_result():
    return mine_case(ROWS, TASK)


@pytest.fixture(scope="module")
def content(search_result):
    return serialize_search_result(search_result)


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_the_sample_of_each_format_loads(format):
    loaded = load_search_result(SAMPLES / f"format-{format}.etree")
    tree = loaded.hypotheses[0].tree
    assert predict_labels(tree, ROWS) == ROWS["y"]
    assert [candidate.attribute.name for candidate in get_split_candidates(loaded, tree, 0)] == [
        "zone",
        "size",
        "age",
    ]
    assert attach_dataset(loaded, prepare_case(ROWS, TASK)[0]).dataset is not None


def test_intervals_are_not_refitted_in_a_new_process(tmp_path):
    rows = {"x": [0, 2, 8, 10], "y": ["lo", "lo", "hi", "hi"]}
    save_search_result(mine_without_limits(rows, attributes={"x": {"equal_width": 2}}), tmp_path / "r")
    script = (
        "import sys; from tests.exports.helpers import load_search_result, predict_labels;"
        "print(*predict_labels(load_search_result(sys.argv[1]).hypotheses[0].tree, {'x': [6, 7, 100]}))"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "r"], capture_output=True, cwd=SAMPLES.parents[2]
    )
    assert run.stdout.split() == [b"hi"] * 3


def test_huge_counts_are_kept(search_result):
    loaded = deserialize_search_result(
        serialize_search_result(replace(search_result, trees=10**5000, sound=None))
    )
    assert (loaded.trees == 10**5000, loaded.sound) == (True, None)


def test_a_result_without_trees_keeps_its_reason():
    loaded = deserialize_search_result(
        serialize_search_result(mine_without_limits({"x": [1, 2], "y": ["ok", "ok"]}))
    )
    assert not loaded.hypotheses
    assert "Every row has the class 'ok'" in loaded.why_empty


def test_no_password_is_saved():
    data = {"url": "postgresql://ann:hunter2@localhost/db", "table": "t"}
    members = Archive.from_bytes(serialize_search_result(mine_case(ROWS, TASK | {"data": data}))).members
    assert not any(b"hunter2" in member for member in members.values())


def test_plug_ins_are_not_needed_for_loading(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(plugins.criteria, "wide", lambda table: float(len(table)))
        patch.setitem(plugins.tree_scores, "tall", lambda tree: tree.depth)
        live = mine_case(ROWS, TASK, search__criterion="wide", quality__rank_by="tall")
        content, expected = serialize_search_result(live), live.hypotheses[0].quantifiers
    assert "tall" not in quantifiers.names()
    loaded = deserialize_search_result(content)
    assert loaded.hypotheses[0].quantifiers == expected
    assert "wide" in explain(loaded)
    with pytest.raises(ETreeError, match="'wide' is a plug-in"):
        explain(loaded, 1, convert_frame(ROWS))


def test_split_candidates_beyond_the_cap_come_from_the_rows(search_result, monkeypatch):
    monkeypatch.setattr(compaction, "MAX_SAVED_NODES", 1)
    loaded = deserialize_search_result(serialize_search_result(search_result))
    tree = loaded.hypotheses[0].tree
    assert [has_split_candidates(loaded, tree, node_index) for node_index in np.flatnonzero(~tree.is_leaf)][
        :2
    ] == [
        True,
        False,
    ]
    table = convert_frame(ROWS)
    assert explain(loaded, 1, table) == explain(search_result, 1, table)


def test_the_checksum_follows_the_values_and_not_their_order_or_spelling():
    def checksum(rows):
        return compute_data_checksum(prepare_case(rows, TASK)[0])

    as_text = {name: [cell and str(cell) for cell in reversed(ROWS[name])] for name in reversed(ROWS)}
    assert checksum(as_text) == checksum(ROWS)
    assert checksum(ROWS | {"y": ROWS["y"][::-1]}) != checksum(ROWS)


def test_columns_in_another_order_give_the_same_explanation():
    loaded = deserialize_search_result(serialize_search_result(mine_without_limits(ROWS)))
    reordered = dict(reversed(ROWS.items()))
    assert explain(loaded, 1, convert_frame(reordered)) == explain(loaded, 1, convert_frame(ROWS))


def test_a_newer_format_is_refused_by_name(tmp_path):
    archive = Archive()
    archive.write_json("etree", {"format": FORMAT + 1, "engine": "9.0", "novelty": 1})
    (tmp_path / "new.etree").write_bytes(archive.to_bytes())
    with pytest.raises(ETreeError, match=r"new\.etree was saved by a newer ETree \('9\.0'"):
        load_search_result(tmp_path / "new.etree")


def test_a_zip_bomb_is_refused_but_a_repetitive_result_is_not():
    members = {"zeros": bytes(40 << 20)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("zeros", members["zeros"])
    with pytest.raises(ETreeError, match="unpacks to too much"):
        deserialize_search_result(buffer.getvalue())
    assert Archive.from_bytes(Archive(members).to_bytes()).members == members


def test_damaged_bytes_give_an_etree_error_or_the_same_result(search_result, content):
    rng, expected = random.Random(0), get_answer(search_result)
    for _ in range(400):
        offset = rng.randrange(len(content))
        rest = rng.choice([b"", content[offset + 1 :], content[offset + 1 :], content[offset + 9 :]])
        try:
            assert (
                get_answer(deserialize_search_result(content[:offset] + rng.randbytes(1) + rest, "r.etree"))
                == expected
            )
        except ETreeError as error:
            assert str(error).startswith("r.etree ")


def corrupt_json(value, rng):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.05:
        return rng.choice(INVALID_JSON_VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = corrupt_json(value[key], rng)
    return value


def corrupt_member(name, member, rng):
    kind = name.rpartition(".")[2]
    if kind == "json":
        return json.dumps(corrupt_json(json.loads(member), rng)).encode()
    items = np.frombuffer(member, f"<{kind}").copy()
    items[rng.randrange(len(items))] = rng.choice(INVALID_ITEMS[kind])
    return items.tobytes()[: rng.choice([None] * 8 + [-1, -items.itemsize])]


@pytest.mark.parametrize("seed", range(2))
def test_wrong_content_gives_an_etree_error_or_a_usable_result(content, seed):
    rng, members, load_count = random.Random(seed), Archive.from_bytes(content).members, 0
    table = convert_frame(ROWS)
    for _ in range(120):
        name = rng.choice([*members, *["findings.json"] * 20])
        try:
            loaded = deserialize_search_result(
                Archive(members | {name: corrupt_member(name, members[name], rng)}).to_bytes()
            )
            load_count += 1
            for hypothesis in loaded.hypotheses[:2]:
                predict_labels(hypothesis.tree, ROWS)
                export_hypothesis(hypothesis, loaded, rng.choice(list_formats()))
            explain(loaded, 1, rng.choice([None, table]))
        except ETreeError:
            continue
    assert 0 < load_count < 120
