"""The JSON Schema that editors check task files with.

Regenerate it by `python -m etree.task.schema > docs/task.schema.json`.
"""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from etree.plugins import BUILT_IN_CRITERIA
from etree.task import model
from etree.task.conversion import task_to_dict
from etree.task.scalars import NUMBER
from quantifiers.builtin import BUILT_IN


class _SchemaGenerator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])  # defaults are added later, in task file syntax

    def tagged_union_schema(self, schema: Any) -> dict[str, Any]:
        return {"anyOf": [self.generate_inner(choice) for choice in schema["choices"].values()]}


def build_task_schema() -> dict[str, Any]:
    schema = model.Task.model_json_schema(schema_generator=_SchemaGenerator)
    sections = schema["$defs"] | {"Task": schema}
    for section, key, description in _iterate_descriptions():
        sections[section]["properties"][key]["description"] = description
    for defaults in (model.Search(), model.Output()):
        for key, default in task_to_dict(defaults).items():
            sections[type(defaults).__name__]["properties"][key]["default"] = default
    # Examples, not a closed list: users add their own names.
    sections["Search"]["properties"]["criterion"]["examples"] = list(BUILT_IN_CRITERIA)
    sections["Quality"]["properties"]["rank_by"]["examples"] = [quantifier.name for quantifier in BUILT_IN]
    parameters = {"type": "object", "additionalProperties": NUMBER.schema}
    limit = parameters | {"properties": {"min": NUMBER.schema, "max": NUMBER.schema}}
    schema["$defs"]["Limit"] = {"anyOf": [NUMBER.schema, limit, {"type": "null"}]}
    schema["properties"]["$schema"] = {"type": "string"}
    return {
        "$schema": _SchemaGenerator.schema_dialect,
        **schema,
        "title": "ETree task",
        "required": ["data", "target"],
    }


def _iterate_descriptions() -> Iterator[tuple[str, str, str]]:
    """Yield (class name, key, docstring) for each field. Pydantic would do so on every import."""
    for section in ast.parse(inspect.getsource(model)).body:
        if isinstance(section, ast.ClassDef):
            for statements in pairwise(section.body):
                match statements:
                    case ast.AnnAssign(target=ast.Name(field)), ast.Expr(ast.Constant(str(text))):
                        yield section.name, field.rstrip("_"), text


if __name__ == "__main__":
    print(json.dumps(build_task_schema(), indent=1))
