import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from etree.task import task_to_dict
from etree.task.schema import build_task_schema
from quantifiers.builtin import BUILT_IN
from tests.task.samples import HEAD, SAMPLES

DOCS = Path(__file__).parents[2] / "docs"
SCHEMA = build_task_schema()
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)


def read_page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def find_examples(name, language):
    return re.findall(rf"```{language}\n(.*?)```", read_page(name), re.DOTALL)


def test_the_published_schema_is_current():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    assert json.loads(read_page("task.schema.json")) == SCHEMA, "run python -m etree.task.schema"


@pytest.mark.parametrize("text", SAMPLES + find_examples("task.md", "yaml"), ids=lambda text: text[-20:])
def test_loader_and_schema_accept_the_same_examples(load, text):
    text = text if text.startswith("data:") else HEAD + text
    VALIDATOR.validate(yaml.safe_load(text))
    VALIDATOR.validate(task_to_dict(load(text)))


@pytest.mark.parametrize(
    "text",
    [
        "serch: {}",
        "search: {n_best: 0}",
        "search: {stop: both}",
        "attributes: [{a: eech}]",
        "where: {a: {b: 1}}",
    ],
)
def test_the_schema_rejects_invalid_tasks(text):
    assert not VALIDATOR.is_valid(yaml.safe_load(HEAD + text))


def test_every_key_and_quantifier_is_documented():
    manual = "".join(map(read_page, ("task.md", "conditions.md", "single-trees.md")))
    for name, section in (SCHEMA["$defs"] | {"Task": SCHEMA}).items():
        for key, field_schema in section["properties"].items() if name not in ("Limit", "Range") else ():
            assert key == "$schema" or (field_schema["description"] and f"| `{key}` |" in manual), key
    assert all(f"`{item.name}`" in read_page("quantifiers.md") for item in BUILT_IN)


@pytest.mark.parametrize("name", ["task.md", "quantifiers.md"])
def test_python_examples_run(name):
    assert find_examples(name, "python")
    for code in find_examples(name, "python"):
        exec(code, {})
