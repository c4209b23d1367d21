import datetime
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from etree import plugins
from etree.errors import ETreeError
from etree.task import (
    Amount,
    AttributeSetting,
    Limit,
    Range,
    Search,
    load_task,
    make_task,
    restore_task,
    task_to_dict,
    with_settings,
)
from quantifiers import get, quantifier
from tests.task.samples import FULL_TASK, HEAD, SAMPLES


def create_task(**sections):
    return make_task({"target": "y", **sections})


def test_shorthands(load):
    full_task = load(FULL_TASK)
    assert full_task.attributes["district"] == AttributeSetting(split="each")
    assert full_task.attributes["age"] == AttributeSetting()
    assert full_task.attributes["salary"].cuts == (8000, 9500.5)
    assert full_task.attributes["job"].groups == {"manual": ("smith", "miner"), "desk": ("clerk",)}
    assert full_task.attributes["height"].fuzzy["tall"] == (160, 170, np.inf, np.inf)
    assert full_task.where == {
        "region": ("north",),
        "year": Range(min="1995", max="1997"),
        "kind": ("a", "b"),
    }
    search = full_task.search
    assert (search.n_best, search.max_depth, search.min_purity, search.require) == (
        None,
        None,
        0.8,
        ("amount",),
    )
    assert (search.memory_limit, search.time_limit, search.min_frequency.resolve(1000)) == (
        2 * 10**9,
        300,
        25,
    )
    assert full_task.quality.quantifiers["fisher"] == Limit(max=0.05)
    assert full_task.quality.rank_parameters == {"beta": 2}
    assert full_task.get_required_columns() == (
        *full_task.attributes,
        "status",
        "w",
        "region",
        "year",
        "kind",
        "sex",
        "client",
    )
    assert load(HEAD).get_required_columns() is None


def test_yaml_scalars_are_typed_by_their_field(load):
    loaded = load(
        "data: {path: a.csv, missing: [NULL, ~, -999]}\ntarget: 010\nattributes: [on, 1.50, null]\n"
        "quality: {class: no, leaf_penalty: 1e-5}\nsearch: {max_depth: 010, full_depth_only: Yes}"
    )
    assert (loaded.target, list(loaded.attributes)) == ("010", ["on", "1.50", "null"])
    assert load(HEAD + "attributes: {a: {cuts: [07, 8]}}").attributes["a"].cuts == ("07", 8)
    assert loaded.data.missing == ("NULL", "~", "-999")
    assert (loaded.quality.class_, loaded.quality.leaf_penalty) == (("no",), 0.00001)
    assert (loaded.search.max_depth, loaded.search.full_depth_only) == (10, True)


@pytest.mark.parametrize("text", SAMPLES)
def test_task_round_trips_through_a_dict(load, text):
    loaded = load(text)
    dumped = json.dumps(task_to_dict(loaded), allow_nan=False, indent="\t")
    assert make_task(json.loads(dumped)) == load(dumped) == with_settings(loaded, ()) == loaded


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\t\r"),
        lambda text: text.replace("\n  ", "\n\t").replace(": ", ":\t"),
        lambda text: text.replace("\n  age", "\n\tage"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace("status", "“status”").replace("north", "‘north’"),
    ],
)
def test_files_as_people_save_them(load, save):
    text = FULL_TASK.replace("district", "příjem")
    assert load(save(text)) == load(text)


def test_quotes_keep_tabs_and_json_keeps_rare_characters(load):
    assert load('data: {path: a, separator: "\t"}\ntarget: y').data.separator == "\t"
    assert load(json.dumps({"$schema": "x", "data": "a", "target": "🌲"})).target == "🌲"


def test_aliases_and_merges(load):
    loaded = load(
        HEAD + "attributes:\n  a: &five {equal_width: 5}\n  b: *five\n  c: {<<: *five, merge: class}"
    )
    assert [item.equal_width for item in loaded.attributes.values()] == [5, 5, 5]


@pytest.mark.parametrize(
    ("dumped", "expected"),
    [
        ("a.csv", "{}/a.csv"),
        (r"in\a.csv", "{}/in/a.csv"),
        ("/a.csv", "/a.csv"),
        ("~/a", "/me/a"),
        ("'-'", "-"),
    ],
)
def test_paths_are_relative_to_the_task_file(tmp_path, monkeypatch, dumped, expected):
    monkeypatch.setenv("HOME", "/me")
    (tmp_path / "t.yaml").write_text(f"data: {dumped}\ntarget: y\nvalidation:\n  test: {dumped}")
    loaded = load_task(tmp_path / "t.yaml")
    assert loaded.data.path == loaded.validation.test.path == expected.format(tmp_path)
    assert with_settings(loaded, ["search.n_best=1"]).data == loaded.data
    assert load_task(tmp_path / "t.yaml", ["data=typed.csv"]).data.path == "typed.csv"


def test_a_sqlite_file_is_relative_too():
    loaded = make_task({"data": {"url": "sqlite:///a.db", "table": "t"}, "target": "y"}, base=Path("/in"))
    assert loaded.data.url == "sqlite:////in/a.db"


@pytest.mark.parametrize(
    ("percent", "total", "rows"), [(29, 100, 29), (1, 6181, 61), (0.7, 1000, 7), (50, 7.5, 3)]
)
def test_percentages_round_down_exactly(percent, total, rows):
    assert Amount(value=percent, percent=True).resolve(total) == rows


def test_a_preset_fills_only_unset_keys():
    c45 = create_task(search={"preset": "c45", "max_depth": "none"})
    assert c45.search == Search(
        preset="c45",
        n_best=1,
        grow="full",
        max_depth=None,
        min_frequency=2,
        criterion="gain_ratio",
        average_gain=True,
    )
    assert (c45.quality.penalty, c45.output.reduce, c45.text_split) == (0, "none", "each")
    cart = with_settings(c45, ["search.preset=cart"])
    assert cart == create_task(search={"preset": "cart", "max_depth": None})
    assert (cart.search.criterion, cart.search.average_gain, cart.text_split) == ("gini", False, "binary")
    assert with_settings(cart, {"search.preset": None}) == create_task(search={"max_depth": None})


def test_defaults_follow_the_measure():
    assert create_task().quality.penalty == task_to_dict(create_task())["quality"]["leaf_penalty"] == 0.002
    assert with_settings(create_task(), ["quality.rank_by=base"]).quality.penalty == 0
    assert create_task(quality={"costs": {"a": {"b": 2}}}).quality.rank_by == "avoided_cost"
    assert create_task(quality={"costs": {"a": {"b": 2}}, "rank_by": "recall"}).quality.rank_by == "recall"


def test_settings_expand_shorthands(load):
    changed = load(
        HEAD + "attributes: [a, b]\nquality: {quantifiers: {f_measure: 0.8}}\nsearch: {n_best: 2}",
        "data.date_format=%d.%m.%Y",
        "attributes.sepal.length.equal_width=3",
        "attributes.b={cuts: [1, 2]}",
        "quality.quantifiers.f_measure.beta = 2",
        "search={max_depth: 5}",
    )
    assert (changed.data.path, changed.data.date_format) == ("loans.csv", "%d.%m.%Y")
    assert task_to_dict(changed)["attributes"] == {
        "a": None,
        "b": {"cuts": [1, 2]},
        "sepal.length": {"equal_width": 3},
    }
    assert changed.quality.quantifiers["f_measure"] == Limit(min=0.8, parameters={"beta": 2})
    assert (changed.search.n_best, changed.search.max_depth) == (2, 5)


def test_python_values():
    mapping = {
        "data": Path("a.csv"),
        "target": 0,
        "attributes": {"x": {"cuts": np.array([1, 2**53 + 1])}, 3: AttributeSetting(split="each")},
        "where": {"day": {"min": datetime.date(2020, 1, 2)}, "k": {10, 9}},
        "search": {
            "n_best": np.int64(2),
            "min_purity": np.float32(0.8),
            "require": ("x",),
            "bounds": np.False_,
        },
        "quality": {"class": np.str_("a"), "class_weight": {np.int8(1): 2}},
    }
    created_task = make_task(mapping, {"search.max_depth": np.uint8(4)})
    assert (created_task.data.path, created_task.target, list(created_task.attributes)) == (
        "a.csv",
        "0",
        ["x", "3"],
    )
    assert created_task.attributes["x"].cuts == (1, 2**53 + 1)
    assert created_task.where == {"day": Range(min="2020-01-02"), "k": (9, 10)}
    assert (created_task.search.min_purity, created_task.search.max_depth, created_task.search.bounds) == (
        0.8,
        4,
        False,
    )
    assert '"class_weight": {"1": 2.0}' in json.dumps(task_to_dict(created_task))
    assert "max_depth" not in mapping["search"]


def test_functions_are_registered_under_their_names():
    def count_branches(table):
        return len(table)

    def count_hits(table):
        return table.a

    @quantifier(unit_range=True)
    def share(table):
        return table.a / table.n

    @plugins.tree_score
    def score_shallowness(tree):
        return -tree.depth

    created_task = create_task(search={"criterion": count_branches}, quality={"rank_by": count_hits})
    assert (plugins.criteria[created_task.search.criterion], created_task.quality.rank_by) == (
        count_branches,
        get("count_hits").name,
    )
    assert create_task(quality={"rank_by": share}).quality.penalty == 0.002
    assert (
        create_task(
            quality={"rank_by": score_shallowness, "quantifiers": {"score_shallowness": -2}}
        ).quality.penalty
        == 0
    )


def test_a_saved_task_is_restored_without_its_plugins():
    saved = task_to_dict(create_task(quality={"rank_by": lambda table: table.a}))
    saved["quality"]["rank_by"] = "absent"
    assert task_to_dict(restore_task(saved)) == saved
    with pytest.raises(ETreeError, match="unknown measure"):
        make_task(saved)


def test_a_mapping_needs_no_heavy_import():
    code = "import sys, etree.task; etree.task.make_task({'target': 'y'})\n"
    code += "print({'yaml', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
