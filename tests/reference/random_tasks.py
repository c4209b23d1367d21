"""Seeded random tables and tasks whose spaces are small enough to list."""

import random

from etree.preprocessing.dataset import prepare_dataset
from etree.tables.loading import convert_frame
from etree.task import make_task
from tests.reference.criteria import CRITERIA
from tests.reference.mining import has_free_labels, mine_reference
from tests.reference.space import TreeSpace

FEATURES = (
    *("weights", "average_gain", "min_gain", "significance", "merge", "costs", "fuzzy", "constraints"),
    *("labels", "thresholds", "subset", "n_best_by_depth", "probabilities", "prime", "split_correction"),
)
MAX_TREES = 3000
MAX_ATTEMPTS = 5
WORDS = ["oak", "elm", "fir", "ash", "yew"]
MAX_NUMBER = 8  # numbers run from 0 to a power of two, so fuzzy degrees and their sums are exact

# Limits that some trees meet and some miss, by what the quantifier needs of the task.
GENERAL_LIMITS = {
    "f_measure": [0.5, 0.7, {"min": 0.5, "beta": 2}, {"min": 0.4, "max": 0.75}],
    "accuracy": [0.5, 0.75],
    "precision": [0.6],
    "recall": [0.5, 0.8],
    "base": [4, 10],
    "founded_implication": [0.5, 0.75],
    "double_founded_implication": [0.3, 0.5],
    "kulczynski": [0.5],
    "a+b": [5, {"max": 25}],
}
CLASS_OR_AVERAGE_LIMITS = {
    "founded_equivalence": [0.7],
    "above_average": [0.3],
    "below_average": [{"max": -0.2}],
    "pairing": [0.2],
    "above_negation": [1.5],
    "compared_implication": [0.5],
    "e": [0.4],
    "simple_deviation": [1],
}
CLASS_LIMITS = {
    "fisher": [0.05],
    "chi_square": [0.05],
    "lower_critical_implication": [{"max": 0.3, "p": 0.5}],
    "upper_critical_implication": [{"min": 0.2, "p": 0.7}],
}
UNIT_RANGE_MEASURES = ("f_measure", "accuracy", "precision", "recall", "founded_implication", "avoided_cost")


def generate_case(seed, features=()):
    """(columns, task). The target is `y`, and None is a missing value."""
    assert set(features) <= set(FEATURES)
    rng = random.Random(f"{seed} {sorted(features)}")
    min_tree_count = rng.choice([0, 5, 20, 20, 100])  # otherwise most spaces would be tiny
    for _ in range(MAX_ATTEMPTS):
        columns, task = generate_task(rng, features)
        while (tree_count := count_trees(columns, task)) > MAX_TREES:
            if task["search"]["max_depth"] == 1:  # one split has too many labelings
                columns, task = generate_task(rng, features)
            shrink_search(rng, task["search"], len(task["attributes"]))
        if tree_count >= min_tree_count:
            break
    return columns, task


def generate_nonempty_case(seed, features=()):
    """Like `generate_case`, but the task has at least one sound tree."""
    for attempt in range(100):
        columns, mapping = generate_case(seed + 1000 * attempt, features)
        task = make_task(mapping)
        if mine_reference(prepare_dataset(convert_frame(columns), task), task).sound:
            return columns, mapping
    raise AssertionError(f"no task with a sound tree for seed {seed} and features {features}")


def generate_implied_flags_case(seed):
    """Nested thresholds, one-hot flags and a negated copy, which lead many paths to the same rows."""
    rng = random.Random(seed)
    rows = [(rng.randrange(4), rng.randrange(3)) for _ in range(60)]
    columns = {f"age<{cut}": [int(age < cut) for age, _ in rows] for cut in (1, 2)}
    columns |= {f"job={job_code}": [int(job == job_code) for _, job in rows] for job_code in (0, 1)}
    columns["other"] = [[age >= 2 or None, int(age < 3), age % 3][seed % 3] for age, _ in rows]
    columns["y"] = ["ab"[(age * job + (rng.random() < 0.2)) % 2] for age, job in rows]
    return columns, {
        "target": "y",
        "attributes": {name: rng.choice(["each", "binary"]) for name in columns if name != "y"},
        "search": {"n_best": 4 + seed % 2, "max_depth": 3, "min_frequency": rng.choice([1, 12])},
        "quality": {"within": 0.03, "leaf_penalty": rng.choice([0.005, 0.02])},
        "output": {"reduce": rng.choice(["idle", "none"])},
    }


def generate_task(rng, features):
    columns, attributes, classes = generate_table(rng, features)
    task = {
        "target": "y",
        "attributes": attributes,
        "search": generate_search(rng, features, list(attributes)),
        "quality": generate_quality(rng, features, classes),
        "output": {
            "reduce": rng.choice(["idle", "idle", "none"]),
            "top": rng.choice([1, 5, 20, "all"]),
        },
    }
    if "weights" in features:
        task["weights"] = "w"
    add_features(rng, features, task, columns, classes)
    return columns, task


def add_features(rng, features, task, columns, classes):
    """Change `task` in place. Every key whose default depends on the table is set explicitly."""
    search, quality, output = task["search"], task["quality"], task["output"]
    if "class" in quality:
        quality["labels"] = "majority"
    if "labels" in features or ("thresholds" in features and search["branching"] == "level"):
        search["branching"] = "node"
        search.pop("max_steps", None)
    if "labels" in features:
        if "costs" not in features:
            quality.pop("class_weight", None)
            quality["labels"] = "free"
        if len(classes) > 2 and rng.random() < 0.5 and not {"costs", "class_weight"} & set(quality):
            quality["class"] = rng.sample(classes, 2)
    if "thresholds" in features:
        search["thresholds"] = "all"
    if "subset" in features:
        for name, setting in task["attributes"].items():
            if setting in ("each", "binary") or (setting == "threshold" and len(set(columns[name])) < 7):
                task["attributes"][name] = rng.choice(
                    ["subset", {"split": "subset", "min_category": 4}, setting]
                )
    if "split_correction" in features:
        search["split_correction"] = True
    if "n_best_by_depth" in features:
        search["n_best"] = [rng.choice([1, 2, 3, "all"]) for _ in range(rng.randint(2, 3))]
    if "probabilities" in features:
        name, limit = rng.choice([("brier", rng.choice([0.3, 0.5])), ("log_loss", rng.choice([0.5, 0.9]))])
        if rng.random() < 0.4:
            quality["quantifiers"][name] = limit
        if name not in quality["quantifiers"] or rng.random() < 0.5:
            quality["rank_by"] = name
            if "within" in quality:
                quality["within"] = rng.choice([0, 0.03, 0.1])
    if "prime" in features:
        output["distinct"] = "prime"


def count_trees(columns, mapping):
    """Count the hypotheses before reduction. The count is inexact above MAX_TREES."""
    task = make_task(mapping)
    dataset = prepare_dataset(convert_frame(columns), task)
    space = TreeSpace(dataset, task.search.model_copy(update={"grow": "any"}))
    return space.count_trees(MAX_TREES, 2 if has_free_labels(dataset) else 1)


def shrink_search(rng, search, attribute_count):
    n_best = attribute_count if search["n_best"] == "all" else search["n_best"]
    if search["max_depth"] == "none":
        search["max_depth"] = 4
    elif isinstance(n_best, list):
        search["max_depth"] = max(1, search["max_depth"] - 1)
    elif n_best > 1 and rng.random() < 0.5:
        search["n_best"] = n_best - 1
    else:
        search["max_depth"] = max(1, search["max_depth"] - 1)


def generate_table(rng, features):
    row_count = rng.choice([10, 16, 25, 40, 70, 140][2 if "significance" in features else 0 :])
    columns, attributes = {}, {}
    for index in range(rng.randint(2, 5)):
        required_feature = {0: "fuzzy", 1: "merge"}.get(index)
        attribute_features = [name for name in features if name == required_feature or rng.random() < 0.35]
        columns[f"x{index}"], attributes[f"x{index}"] = generate_attribute(rng, row_count, attribute_features)
    if rng.random() < 0.15:  # a copy ties with its original everywhere
        columns["copy"], attributes["copy"] = list(columns["x0"]), attributes["x0"]
    classes = rng.choice([["no", "yes"], ["no", "yes"], ["blue", "green", "red"], [2, 10, 30, 100]])
    causes = rng.sample(list(columns.values()), 2)
    rules, noise = [{}, {}], rng.choice([0.05, 0.2, 0.5])
    target = []
    for row in range(row_count):
        cause = int(rng.random() < 0.3)
        rule_class = rules[cause].setdefault(causes[cause][row], rng.choice(classes))
        target.append(rng.choice(classes) if rng.random() < noise else rule_class)
    target[: len(classes)] = classes  # the task may name any class, so the first rows always stay
    if rng.random() < 0.15:
        target[-1] = None
    columns["y"] = target
    if "weights" in features:
        weights = rng.choice([[1, 2, 3], [0, 1, 1, 2, 5], [0.25, 0.5, 1, 1.5], [0, 0.5, 2.75]])
        columns["w"] = [rng.choice(weights) or int(row < len(classes)) for row in range(row_count)]
    return columns, attributes, classes


def generate_attribute(rng, row_count, features):
    merge = {"merge": rng.choice(["class", "chi2"])} if "merge" in features else {}
    kind = "number" if "fuzzy" in features else rng.choice(["text", "text", "number", "number", "boolean"])
    if kind == "number":
        pool = [0, MAX_NUMBER, *rng.sample([1, 2, 2.5, 3, 4, 5, 6, 7, 7.5], rng.choice([0, 1, 3, 9]))]
        mappings = list_fuzzy_settings() if "fuzzy" in features else generate_interval_settings(rng)
        words = [] if "fuzzy" in features else ["threshold"] * 6 + ["binary", "each"]
    elif kind == "text":
        pool = WORDS[: rng.choice([1, 2, 3, 3, 4, 5])]
        mappings = [{"groups": {"first": WORDS[:1], "next": WORDS[1:3]}}, {"ordered": WORDS}]
        words = ["each"] * 4 + ["binary"] * 2 + [{"ordered": WORDS, "split": "threshold"}]
    else:
        pool, mappings, words = [False, True], [], ["each", "each", "binary"]
    if merge and "fuzzy" not in features:
        setting = rng.choice([*mappings, {}, {}]) | merge
    else:
        setting = rng.choice(mappings + words)
    missing = rng.choice([0, 0, 0.1, 0.3])
    values = [None if rng.random() < missing else rng.choice(pool) for _ in range(row_count)]
    values[: len(pool[:2])] = pool[:2]
    return values, setting


def generate_interval_settings(rng):
    count = rng.randint(2, 4)
    return [{"equal_width": count}, {"equal_frequency": count}, {"cuts": [2, 4.5]}, {"mdl": True}]


def list_fuzzy_settings():
    return [
        {"fuzzy": 2},
        {"fuzzy": 3},
        {"fuzzy": {"low": [0, 0, 2, 6], "high": [2, 6, 8, 8]}},
        {"fuzzy": {"low": [0, 0, 1, 3], "middle": [1, 3, 4, 4], "high": [6, 7, 9, 9]}},  # with a gap
    ]


def generate_search(rng, features, names):
    search = {
        "branching": rng.choice(["node", "node", "level", "siblings"]),
        "criterion": rng.choice(list(CRITERIA)),
        "n_best": rng.choice([1, 2, 2, 3, "all"]),
        "max_depth": rng.choice([1, 2, 2, 3, 3, 3, 4, "none"]),
        "min_frequency": rng.choice([1, 1, 3, 6, "10%", "25%"]),
        "min_purity": rng.choice([1.0, 1.0, 0.9, 0.75]),
        "stop": rng.choice(["either", "either", "frequency", "purity"]),
        "grow": rng.choice(["any", "any", "any", "full"]),
        "min_leaf": rng.choice([1, 1, 1, 2, 4]),
    }
    if search["max_depth"] != "none" and rng.random() < 0.15:
        search["full_depth_only"] = True
    if search["branching"] == "siblings" and rng.random() < 0.5:
        search["max_steps"] = rng.randint(1, 5)
    if "average_gain" in features:
        search["average_gain"] = True
    if "min_gain" in features:
        scale = 20 if search["criterion"].startswith("chi2") else 1
        search["min_gain"] = scale * rng.choice([0.01, 0.05, 0.125])
    if "significance" in features:
        search["significance"] = rng.choice([0.05, 0.3, 0.9])
    if "constraints" in features:
        search |= generate_constraints(rng, names)
    return search


def generate_constraints(rng, names):
    *allowed, forbidden = rng.sample(names, len(names))
    constraints = {
        "max_leaves": rng.randint(3, 12),
        "require": rng.sample(allowed, min(len(allowed), rng.choice([1, 1, 2]))),
        "root": rng.choice(allowed),
        "forbid": [forbidden],
    }
    return {key: constraints[key] for key in rng.sample(list(constraints), rng.randint(1, 3))}


def generate_quality(rng, features, classes):
    quality, limits = {}, dict(GENERAL_LIMITS)
    view = rng.choice(["default", "default", "class", "class", "average"])
    if view == "class" or "labels" in features:
        quality["class"] = rng.choice(classes)
        limits |= CLASS_OR_AVERAGE_LIMITS | CLASS_LIMITS
    elif view == "average":
        quality["average"] = rng.choice(["micro", "macro", "macro", "weighted"])
        limits |= CLASS_OR_AVERAGE_LIMITS
    if "costs" in features:
        pairs = [rng.sample(classes, 2) for _ in range(3)]
        quality["costs"] = {true: {predicted: rng.choice([0.5, 2, 5])} for true, predicted in pairs}
        limits["avoided_cost"] = [0.6, 0.8]
    names = rng.sample(list(limits), rng.choice([0, 0, 1, 1, 2]))
    quality["quantifiers"] = {name: rng.choice(limits[name]) for name in names}
    if rng.random() < 0.35:
        quality["rank_by"] = rng.choice(list(limits))
    if rng.random() < 0.7:
        quality["leaf_penalty"] = rng.choice([0, 0, 0.01, 0.05])
    if rng.random() < 0.2:
        in_unit_range = quality.get("rank_by", "f_measure") in UNIT_RANGE_MEASURES
        quality["within"] = rng.choice([0, 0.03, 0.1, *(["5%", "30%"] if in_unit_range else [])])
    if rng.random() < 0.25:
        by_class = {label: rng.choice([0.5, 2, 3]) for label in classes[:2]}
        quality["class_weight"] = rng.choice(["balanced", by_class])
    return quality
