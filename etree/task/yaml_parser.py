"""Parses YAML to dicts, lists and strings, and records the line of every key.

Scalars are not typed: `no` and `010` stay strings, and each field parses its own.
"""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from etree.errors import ETreeError
from etree.task.errors import KeyPath, format_error_message, sanitize_text
from etree.task.model import UNLIMITED
from etree.utils.limits import MAX_TASK_BYTES, MAX_TASK_NESTING, MAX_TASK_NODES

_NULLS = ("", "~", "null", "Null", "NULL")
_QUOTED_TEXT_OR_SPECIAL_SPACE = re.compile(r"""("[^"\n]*"|'[^'\n]*')|\t|(?<=[:,-])\xa0""")
_INDENT = re.compile(r"^[ \t\xa0]+", re.MULTILINE)
_CURLY_QUOTED = re.compile(r"[“„”](.*)[”“]|[‘‚’](.*)[’‘]")
_TOO_DEEP = f"the task is nested more than {MAX_TASK_NESTING} levels deep."
_TOO_MANY = f"the task holds more than {MAX_TASK_NODES:,} values, counting each use of an alias."
_QUOTING_HINT = "Put quotes around a value that starts with a sign such as % , ? * or -."
_HINTS = {
    "escape": "Write a Windows path with / or in single quotes.",
    "mapping values": "Check the indentation, and put quotes around text that holds ': '.",
    "expected ':'": "Write each key as 'key: value', with a space after the colon.",
    "block end": "Check the indentation and the quotes.",
    "any token": _QUOTING_HINT,
    "node content": _QUOTING_HINT,
    "not allowed here": _QUOTING_HINT,
    "alias": _QUOTING_HINT,
    "single document": "A file holds one task.",
}


@dataclass
class Document:
    name: str
    has_line_numbers: bool = True
    content: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def locate_keys(self, keys: KeyPath) -> str:
        """Return the file name and the line of the longest prefix of `keys` that the file contains."""
        prefixes = (keys[:length] for length in range(len(keys), 0, -1) if keys[:length] in self.lines)
        return self.format_location(self.lines.get(next(prefixes, ())))

    def format_location(self, line: int | None) -> str:
        return f"{self.name}, line {line}" if line and self.has_line_numbers else self.name


def read_document(path: Path) -> Document:
    name = sanitize_text(path, 300)
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_TASK_BYTES + 1)
    except (OSError, ValueError) as error:
        raise ETreeError(f"Cannot read the task file {name}: {getattr(error, 'strerror', error)}.") from None
    if len(raw) > MAX_TASK_BYTES:
        raise ETreeError(f"{name}: a task file may have {MAX_TASK_BYTES:,} bytes at most. Is this the data?")
    try:
        text = raw.decode(json.detect_encoding(raw))  # YAML and JSON allow the same encodings
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ETreeError(f"{name}, line {line}: the text is not UTF-8. Save the file as UTF-8.") from None
    return parse_yaml(text, Document(name))


def parse_yaml(text: str, document: Document) -> Document:
    text = _normalize_whitespace(text)
    try:
        root = yaml.compose(text, _BoundedLoader)
        document.content = None if root is None else _NodeConverter(document).convert(root, ())
    except yaml.MarkedYAMLError as error:
        raise ETreeError(_format_syntax_error(error, document)) from None
    except yaml.reader.ReaderError as error:
        location = document.format_location(text.count("\n", 0, error.position) + 1)
        raise ETreeError(
            f"{location}: a task is text, and cannot hold the character {error.character:#x}."
        ) from None
    return document


def _normalize_whitespace(text: str) -> str:
    """Replace tabs and no-break spaces outside quotes, which YAML rejects, by spaces."""
    text = re.sub(r"\r\n?", "\n", text)
    indent_width = min(
        map(len, re.findall(r"^ +(?=\w)", text, re.MULTILINE)), default=2
    )  # a tab is one level
    text = _INDENT.sub(lambda indent: " " * len(indent[0].expandtabs(indent_width)), text)
    return _QUOTED_TEXT_OR_SPECIAL_SPACE.sub(lambda match: match[1] or " ", text)


def _format_syntax_error(error: yaml.MarkedYAMLError, document: Document) -> str:
    """Format `error` without PyYAML's source excerpt, which may contain a password."""
    description = ", ".join(filter(None, (error.context, error.problem)))
    is_unclosed = any(word in (error.context or "") for word in ("flow", "quoted", "simple key"))
    mark = error.context_mark if is_unclosed and error.context_mark else error.problem_mark
    hint = next((hint for cause, hint in _HINTS.items() if cause in description), "")
    location = document.format_location(mark.line + 1 if mark else None)
    return f"{location}: not valid YAML: {sanitize_text(description, 200)}. {hint}".strip()


class _BoundedLoader(yaml.BaseLoader):
    """Enforces the limits on nesting and node count before the composer's recursion can overflow."""

    depth = node_count = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        self.node_count += 1
        try:
            if self.depth > MAX_TASK_NESTING + 1 or self.node_count > MAX_TASK_NODES:
                raise self._create_error(_TOO_MANY if self.node_count > MAX_TASK_NODES else _TOO_DEEP)
            return super().compose_node(parent, index)
        finally:
            self.depth -= 1

    def fetch_more_tokens(self) -> None:
        try:
            super().fetch_more_tokens()
        except ValueError, OverflowError:  # PyYAML passes any number in an escape to chr()
            raise self._create_error("found an escape that is no character") from None

    def _create_error(self, text: str) -> yaml.MarkedYAMLError:
        return yaml.MarkedYAMLError(problem=text.rstrip("."), problem_mark=self.get_mark())


@dataclass
class _NodeConverter:
    document: Document
    node_count: int = 0

    def convert(self, node: yaml.Node, keys: KeyPath) -> Any:
        self.node_count += 1
        if self.node_count > MAX_TASK_NODES or len(keys) > MAX_TASK_NESTING:
            raise self._create_error(
                node, keys[:1], _TOO_MANY if self.node_count > MAX_TASK_NODES else _TOO_DEEP
            )
        if isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, keys)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert_entry(entry, keys, index) for index, entry in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        if not node.value and _requires_value(keys):
            return ""
        return None if not node.style and node.value in _NULLS else _get_scalar_text(node)

    def _convert_entry(self, node: yaml.Node, keys: KeyPath, index: int) -> Any:
        entry = self.convert(node, (*keys, index))
        if entry is None and node.value:  # as in `missing: [NULL]`
            entry = node.value
        # A list of names is a short form of a map, so an error may be reported under the name.
        names = entry if isinstance(entry, dict) else [entry] if isinstance(entry, str) else []
        for key in (index, *names):
            self.document.lines.setdefault((*keys, key), _get_line_number(node))
        return entry

    def _convert_mapping(self, node: yaml.MappingNode, keys: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise self._create_error(key_node, keys, "a key must be a name. Put quotes around it.")
            key = _get_scalar_text(key_node)
            if key in lines:
                line = _get_line_number(key_node)
                text = f"the key is given twice, on lines {lines[key]} and {line}. Keep one."
                raise self._create_error(key_node, (*keys, key), text)
            lines[key] = self.document.lines[(*keys, key)] = _get_line_number(key_node)
            mapping[key] = self.convert(value_node, (*keys, key))
        merged = mapping.pop("<<") if isinstance(mapping.get("<<"), dict) else {}
        return merged | mapping

    def _create_error(self, node: yaml.Node, keys: KeyPath, text: str) -> ETreeError:
        return ETreeError(
            format_error_message(self.document.format_location(_get_line_number(node)), keys, text)
        )


def _requires_value(keys: KeyPath) -> bool:
    """Return whether an empty value at `keys` is an error, because null would silently remove a limit."""
    match keys:
        case ("search" | "output", key):
            return key in UNLIMITED
        case ("attributes", str(), _):
            return True
    return False


def _get_line_number(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def _get_scalar_text(node: yaml.ScalarNode) -> str:
    if node.style:  # JSON writes a rare character as two escapes, which PyYAML leaves apart
        return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    quoted = _CURLY_QUOTED.fullmatch(node.value)  # a word processor's quotes
    return node.value if quoted is None else quoted[1] or quoted[2] or ""
