import json
import random

import pytest
import yaml

from etree.errors import ETreeError
from etree.task import load_task, make_task, task_to_dict, with_settings
from etree.utils.limits import MAX_TASK_BYTES
from tests.task.samples import HEAD, SAMPLES


def get_error_message(call, *arguments):
    with pytest.raises(ETreeError) as raised:
        call(*arguments)
    return str(raised.value)


def test_one_message_has_the_file_line_key_and_spelling(load):
    assert get_error_message(load, HEAD + "search:\n  n_best: 2\n  max_dept: 4\n  gorw: any") == (
        "task.yaml, line 5: search.max_dept: unknown key. Did you mean 'max_depth'?"
    )


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        ("max_depth: 3", 3, "'max_depth' belongs under 'search'"),
        ("search:\n  top: 3", 4, "'top' belongs under 'output'"),
        ("search:\n  weights: w", 4, "belongs at the top level"),
        ("quality:\n  f_measure: 0.8", 4, "belongs under 'quality.quantifiers'"),
        ("search: {max_depth:4}", 3, "a space after the colon"),
        (
            "search:\n  max_depth: 3\n  max_depth: 4",
            5,
            "search.max_depth: the key is given twice, on lines 4 and 5",
        ),
        ("search:\n  max_depth:\n", 4, "not an empty value"),
        ("search: {branching: sibling}", 3, "Did you mean 'siblings'?"),
        ("search: {criterion: chi}", 3, "Did you mean 'chi2'?"),
        ("search: {n_best: al}", 3, "It may also be 'all'"),
        ("search: {n_best: true}", 3, "a whole number"),
        ("search: {max_depth: 2.5}", 3, "a whole number"),
        ("search: {min_purity: 80}", 3, "0.8 or 80%"),
        ("search: {min_frequency: 0.05}", 3, "a percentage such as 5%"),
        ("search: {memory_limit: 2}", 3, "2GB"),
        ("search: {time_limit: nan}", 3, "seconds above 0"),
        ("search: {max_steps: 2}", 3, "branching: siblings"),
        ("search: {prune: pessimistic}", 3, "single tree"),
        ("search: {require: a, forbid: [a]}", 3, "also under 'forbid'"),
        ("attributes: [amount]\nsearch: {root: amont}", 4, "Did you mean 'amount'?"),
        ("search: [a]", 3, "expected a map"),
        ("quality:\n  leaf_penalty: 0,01", 4, "decimal point"),
        ("quality: {leaf_penalty: -1}", 3, "0 or more"),
        ("quality:\n  quantifiers:\n    f1_measure: 0.8", 5, "Did you mean 'f_measure'?"),
        ("quality:\n  quantifiers:\n    recall: high", 5, "quantifiers.recall: expected a number"),
        ("quality: {quantifiers: {f_measure: {betta: 2}}}", 3, "Did you mean 'beta'?"),
        ("quality: {quantifiers: {f_measure: {beta: x}}}", 3, "f_measure.beta: expected a number"),
        ("quality: {quantifiers: {f_measure: {beta: 0}}}", 3, "above 0"),
        ("quality: {quantifiers: {base: {min: 2, max: 1}}}", 3, "'min' is above 'max'"),
        ("quality: {rank_by: fisher, average: macro}", 3, "'quality.class'"),
        ("quality: {rank_by: above_average}", 3, "'quality.average'"),
        ("quality: {rank_by: avoided_cost}", 3, "'quality.costs'"),
        ("quality: {rank_by: base, within: 5%}", 3, "from 0 to 1"),
        ("quality: {class_weight: {a: -1}}", 3, "quality.class_weight.a: expected"),
        ("quality: {costs: {a: 5}}", 3, "quality.costs.a: expected a map"),
        ("attributes:\n  - a\n  - status", 5, "the target cannot"),
        ("attributes:\n  - a\n  - a", 5, "listed twice"),
        ("attributes:\n  - a\n  - b: treshold", 5, "attributes.b: 'treshold' is not a choice here. Did you"),
        ("attributes:\n  a:\n    equal_width:", 5, "not an empty value"),
        ("attributes: []", 3, "at least one"),
        ("attributes: {a: equal_width}", 3, "{equal_width: 5}"),
        ("attributes: {a: {equal_width: 3, cuts: [1]}}", 3, "both 'equal_width' and 'cuts'"),
        ("attributes: {a: {split: binary, merge: class}}", 3, "does not go with"),
        ("attributes: {a: {cuts: [1,5, 2,5]}}", 3, "must increase"),
        ("attributes: {a: {groups: {x: [1, 2], y: [2]}}}", 3, "'2' is listed twice"),
        ("attributes: {a: {fuzzy: {low: [1, 2, 3]}}}", 3, "four numbers"),
        ("attributes: {a: {fuzzy: {low: [1, 3, 2, 4]}}}", 3, "must not decrease"),
        ("where: {a: {mn: 3}}", 3, "where.a.mn: unknown key. Did you mean 'min'?"),
        ("where:\n  a:", 4, "give a value"),
        ("validation:\n  holdout: 0.2\n  folds: 5", 5, "not both"),
        ("validation: {test: {path: a, dataset: b}}", 3, "one source"),
        ('validation: {test: "in\\table.csv"}', 3, "Windows path"),
        ('validation: {test: "C:\\Users\\a.csv"}', 3, "Windows path"),
        ("validation:\n  test:\n    date_format: %d", 5, "Put quotes"),
        ("attributes: [a, b\nsearch: {}", 3, "not valid YAML"),
        ("weights: \x1b[2J", 3, "0x1b"),
        ('"\\e[2J": 1', 3, "\\x1b[2J: unknown key"),
        ("where: " + "[" * 5000, 3, "nested more than"),
        ("where: &loop [*loop]", 3, "nested more than"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_value_messages(load, text, line, expected):
    message = get_error_message(load, HEAD + text)
    assert message.startswith(f"task.yaml, line {line}: ") and expected in message


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "a task is a map"),
        ("data:a.csv\ntarget:y", "a space after each colon"),
        ('[{"x": 1, "y": "L"}]', "saved as CSV"),
        ("a,b\n1,2", "a task is a map"),
        ("data: a.csv", "target: this key is required"),
        ("target: y", "needs a table"),
        ("data: a.csv\ntraget: y", "Did you mean 'target'?"),
        ("data: a.csv\ntarget: třída".encode("cp1250"), "line 2: the text is not UTF-8"),
        ("#" * (MAX_TASK_BYTES + 1), "bytes at most"),
        ("k0: &k0 x\n" + "".join(f"k{i + 1}: &k{i + 1} [{f'*k{i},' * 9}]\n" for i in range(12)), "an alias"),
    ],
    ids=range(10),
)
def test_non_task_files_are_rejected(load, content, expected):
    assert expected in get_error_message(load, content)


def test_unreadable_files(tmp_path):
    assert "No such file" in get_error_message(load_task, tmp_path / "absent.yaml")
    assert "Cannot read" in get_error_message(load_task, tmp_path)


def test_an_error_in_a_setting_names_the_settings(load):
    assert get_error_message(load, HEAD + "search: {n_best: 2}", "search.n_best=0").startswith(
        "In the settings: search.n_best"
    )
    assert get_error_message(load, HEAD + "search: {n_best: 0}", "search.max_depth=2").startswith(
        "task.yaml, line 3"
    )
    assert "belongs under 'search'" in get_error_message(load, HEAD, "max_depth=2")
    assert "KEY=VALUE" in get_error_message(load, HEAD, "search.n_best")
    assert "not valid YAML" in get_error_message(load, HEAD, "attributes=[a")
    assert "an empty value" in get_error_message(load, HEAD, "search.max_depth=")


@pytest.mark.parametrize(
    "data",
    [
        "URL",
        "{url: URL}",
        "{url:URL, table: t}",
        "{url: [URL], table: t}",
        "{url: 'URL, table: t}",
        "{url: URL, tabel: t}",
        "{url: URL, table: t, header: URL}",
        "{url: postgresql://me:a,hunter2,b@localhost/bank, table: t}",
    ],
)
def test_no_message_holds_a_password(load, data):
    text = f"target: y\ndata: {data}".replace("URL", "postgresql://me:hunter2@localhost/bank")
    assert "hunter2" not in get_error_message(load, text)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:a@b/hunter2@localhost/bank",
        "postgresql://me:hunter2",
        "postgresql://localhost:5432/bank?password=hunter2",
        "mssql+pyodbc:///?odbc_connect=UID%3Dme%3BPWD%3Dhunter2",
    ],
)
def test_a_password_is_kept_but_never_shown(url):
    task = with_settings(make_task({"target": "y"}), [f"data.url={url}", "data.table=t"])
    assert with_settings(task, ["output.top=1"]).data.url == url
    assert "hunter2" not in f"{task} {task!r} {task_to_dict(task)}"


UNUSUAL_VALUES = [
    None,
    "",
    "all",
    "x",
    "1%",
    "-1",
    0,
    1,
    2.5,
    True,
    float("nan"),
    float("inf"),
    10**5000,
    [],
    {},
    [[]],
]
UNUSUAL_VALUES += [
    [None],
    ["a", "a"],
    {"a": None},
    {None: 1},
    {1: {2: 3}},
    [{"a": 1}],
    {"min": []},
    b"x",
    object(),
    len,
]


def iterate_value_locations(value):
    for key in (
        list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    ):
        yield value, key
        yield from iterate_value_locations(value[key])


@pytest.mark.parametrize("text", SAMPLES, ids=range(len(SAMPLES)))
def test_any_value_under_any_key_gives_a_task_or_an_etree_error(load, text):
    for content in (yaml.safe_load(text), task_to_dict(load(text))):
        for container, key in list(iterate_value_locations(content)):
            original_value = container[key]
            for container[key] in UNUSUAL_VALUES:
                try:
                    task = make_task(content)
                except ETreeError as error:
                    assert str(error).isprintable()
                else:
                    assert make_task(task_to_dict(task)) == with_settings(task, ()) == task
                    json.dumps(task_to_dict(task), allow_nan=False)
            container[key] = original_value


def test_mistyped_files_and_settings_give_a_task_or_an_etree_error(load):
    draw = random.Random(0)
    pieces = [*":-[]{},\"'#&*!|>%?\\\t\n .=0é\0", "", "<<: ", "---\n", '"\\U99999999"', '"\\ud800"', "!!int "]
    keys = [
        "data",
        "search",
        "quality",
        "attributes",
        "where",
        "quantifiers",
        "prune",
        "test",
        "min",
        "a",
        "",
    ]
    loaded = 0
    for _ in range(600):
        text = draw.choice(SAMPLES)
        index = draw.randrange(len(text))
        typo = text[:index] + draw.choice(pieces) + text[index + draw.randrange(3) :]
        setting = (
            ".".join(draw.choices(keys, k=draw.randint(1, 4))) + "=" + "".join(draw.choices(pieces, k=2))
        )
        try:
            loaded += bool(load(typo) if draw.random() < 0.7 else load(text, setting))
        except ETreeError as error:
            assert str(error).isprintable()
    assert 50 < loaded < 550
