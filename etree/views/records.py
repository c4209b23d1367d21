"""Results as JSON values."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

import quantifiers
from etree.results.antecedent import build_antecedent, compute_fourfold_table
from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.task import Quality, Task, task_to_dict
from etree.trees.metrics import get_reported_metrics
from etree.trees.text import list_splits


def format_integer(count: int | None) -> str | None:
    """Return the decimal digits of `count`. `str` refuses more than 4,300 digits."""
    return None if count is None else f"{Decimal(count):f}"


def serialize_number(value: float) -> float | str | None:
    """Return `value` for JSON: None for NaN, and a string for an infinity."""
    if math.isnan(value):
        return None
    return str(value) if math.isinf(value) else value


def is_class_weighted(quality: Quality, name: str) -> bool:
    """Return whether `quality.class_weight` enters the measure `name`."""
    if not quality.class_weight or name not in quantifiers.names():
        return False
    scope = quantifiers.get(name).scope
    return scope == "costs" or (scope != "rows" and quality.class_ is None)


def equals_accuracy(quality: Quality, name: str) -> bool:
    """Return whether the measure `name` is the unweighted accuracy."""
    is_micro = quality.class_ is None and quality.average in (None, "micro")
    return name == "accuracy" or (name == "f_measure" and is_micro and not quality.class_weight)


def label_weighted(quality: Quality, name: str) -> str:
    """Return `name`, prefixed with "weighted" if class weights enter that measure."""
    return f"weighted {name}" if is_class_weighted(quality, name) else name


def format_limit(minimum: float | None, maximum: float | None) -> str:
    return " and ".join(
        f"{sign} {bound:g}" for sign, bound in (("≥", minimum), ("≤", maximum)) if bound is not None
    )


def list_weighted_measures(quality: Quality) -> list[str]:
    return [name for name in get_reported_metrics(quality) if is_class_weighted(quality, name)]


def serialize_hypothesis(hypothesis: Hypothesis) -> dict[str, Any]:
    record: dict[str, Any] = {
        "rank": hypothesis.rank,
        "score": serialize_number(hypothesis.score),
        "errors": hypothesis.errors,
        "leaves": hypothesis.leaves,
        "depth": hypothesis.depth,
        "attributes": hypothesis.attributes,
        "quantifiers": {name: serialize_number(value) for name, value in hypothesis.quantifiers.items()},
        "auc": serialize_number(hypothesis.auc),
        "equivalent_trees": format_integer(hypothesis.equivalent_count),
        "splits": list_splits(hypothesis.tree),
    }
    if hypothesis.threshold_ranges is not None:
        record["threshold_ranges"] = [
            _serialize_value(asdict(limits)) for limits in hypothesis.threshold_ranges
        ]
    if (class_code := hypothesis.tree.classes.chosen) is not None:
        rules = build_antecedent(hypothesis.tree, class_code).rules
        record["table"] = compute_fourfold_table(hypothesis.tree, class_code)
        record["antecedent"] = [list(map(str, rule.clauses)) for rule in rules]
    return record


def serialize_run(result: SearchResult) -> dict[str, Any]:
    """Return the JSON fields of `result`, without its hypotheses."""
    estimate = result.sound_estimate
    return {
        "rows": result.rows,
        "row_weights": result.task.weights,
        "class_weighted": list_weighted_measures(result.task.quality),
        "settings": serialize_settings(result.task),
        "complete": result.complete,
        "counts_exact": result.counts_exact,
        "trees": format_integer(result.trees),
        "verifications": format_integer(result.verifications),
        "sound": format_integer(result.sound),
        "sound_estimate": estimate
        and {key: format_integer(count) for key, count in estimate._asdict().items()},
        "score_bound": None if result.score_bound is None else serialize_number(result.score_bound),
        "stopped": result.stopped,
        "why_empty": result.why_empty,
        "left_out": result.left_out,
        "rows_without_class": result.rows_without_class,
        "notices": list(result.notices),
        "nodes": result.nodes,
        "seconds": round(result.seconds, 6),
    }


def serialize_model(model: BaseModel, keys: set[str] | None = None) -> dict[str, Any]:
    return {key: _serialize_value(value) for key, value in model.model_dump(include=keys).items()}


def _serialize_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _serialize_value(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_serialize_value, value))
    return serialize_number(value) if isinstance(value, float) else value


def stream_json_object(fields: dict[str, Any], key: str, records: Iterable[dict[str, Any]]) -> Iterator[str]:
    """Yield one JSON object: `fields`, then `records` under `key`, one per line."""
    yield "{\n"
    yield from (f"  {format_json(name)}: {format_json(value)},\n" for name, value in fields.items())
    yield f"  {format_json(key)}: ["
    for index, record in enumerate(records):
        yield f"{',' if index else ''}\n    {format_json(record)}"
    yield "\n  ]\n}\n"


def format_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def get_measure_label(task: Task, name: str) -> str:
    """Return the column heading of the measure `name`."""
    quality = task.quality
    weighted = "weighted " * is_class_weighted(quality, name)
    if name != "f_measure":
        return weighted + name
    is_accuracy = quality.class_ is None and quality.average in (None, "micro")
    return f"F-measure ({weighted}accuracy)" if is_accuracy else f"{weighted}F-measure"


def serialize_settings(task: Task) -> dict[str, Any]:
    """Return the sections of `task` that define the ranking, with the defaults that were used."""
    sections = task_to_dict(task)
    sections["search"].pop("cluster", None)  # An address may hold a secret.
    keys = ("attribute_defaults", "search", "quality", "output")
    return json.loads(
        json.dumps(_serialize_value({key: sections[key] for key in keys if key in sections}), default=str)
    )
