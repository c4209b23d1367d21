"""Small tables with every kind of column, and new rows that training never saw."""

import random
from datetime import date, datetime

from etree.api.classifiers import create_classifier
from etree.results.serialization.result_file import load_task_result, save_task_result
from etree.results.task_result import TaskResult
from etree.trees.prediction import predict
from tests.engine.helpers import mine_case
from tests.tables.helpers import parse_frame

MARKUP = {
    'R&D "tier"': ["<low", "{x|y}", "end\\", "=1+1", "a &amp; b", "Žluť 地区"] * 2,
    "třída": ["</script>", "it's", "</script>", "it's", "it's", "</script>"] * 2,
}
SEEN = {
    "text": ["red", "Green", "blue", "it's", "Žluť"],
    "size": ["low", "mid", "high", "huge"],
    "x": [-2.5, 0.0, 0.1, 0.3, 2.00000001, 2.00000003, 16777217.0],
    "flag": [True, False],
    "day": [date(2024, 1, 30), date(2024, 1, 31), date(2024, 2, 1), date(2024, 2, 3), date(2025, 1, 1)],
}
UNSEEN = {
    "text": ["pink"],
    "size": ["tiny"],
    "x": [-1e9, 0.05, 0.2, 1.0, 2.00000002, 1e12],
    "flag": [],
    "day": [date(2020, 1, 1), date(2024, 2, 2), datetime(2024, 1, 31, 12), datetime(2024, 1, 31, 11, 59)],
}
SETTINGS = {
    "text": ["each", "binary", {"merge": "class"}, {"groups": {"warm": ["red", "Žluť"], "cold": ["blue"]}}],
    "size": [
        {"ordered": SEEN["size"]},
        {"ordered": SEEN["size"], "split": "each", "merge": "chi2"},
        "binary",
    ],
    "x": ["threshold", "each", "binary", {"cuts": [0, 0.2, 2]}, {"cuts": [0, 0.2, 2], "merge": "class"}],
    "flag": ["each", "binary"],
    "day": ["threshold", "each", "binary", {"equal_frequency": 3}],
}
CLASSES = [["a", "b", "it's"], [10, 30], [True, False], [0.5, 1.5, 7]]
NO_LIMITS = {"search": {"min_frequency": 1}, "quality": {"leaf_penalty": 0}}


def mine_without_limits(columns, **settings):
    """Mine `columns` without a frequency limit or leaf penalty. The last column is the target."""
    return mine_case(columns, {"target": list(columns)[-1], **NO_LIMITS}, **settings)


def mine_random_table(seed):
    rng = random.Random(seed)
    names = rng.sample(sorted(SEEN), 3)
    rows = {name: rng.choices(SEEN[name] * 2 + [None] * rng.randrange(3), k=60) for name in names}
    rows["y"] = rng.choices(CLASSES[seed % len(CLASSES)], k=60)
    return mine_without_limits(
        rows,
        attributes={name: rng.choice(SETTINGS[name]) for name in names},
        search__max_depth=4,
        search__n_best=2,
        search__min_leaf=rng.choice([1, 1, 4]),
        output__top=2,
        output__count="none",
    )


def generate_new_rows(seed, count):
    rng = random.Random(-seed)
    return {name: rng.choices([*SEEN[name] * 2, *UNSEEN[name], None], k=count) for name in SEEN}


def predict_columns(tree, columns):
    return predict(
        tree, parse_frame(columns, {attribute.name: attribute.kind for attribute in tree.all_attributes})
    )


def predict_labels(tree, columns):
    return [tree.classes.labels[code] for code in predict_columns(tree, columns).codes]


def classify(result, rows, **choice):
    return create_classifier(TaskResult(result), **choice).classify(rows)


def save_search_result(result, path):
    save_task_result(TaskResult(result), path)


def load_search_result(path):
    return load_task_result(path).search_result
