"""Reader for ARFF files, with the token rules of Weka's own loader.

The Python libraries for ARFF reject files that Weka reads, and have no dates or row weights.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from etree.errors import ETreeError
from etree.tables.normalization import quote_text
from etree.tables.request import Batch, ReadRequest, reading
from etree.tables.text_files import open_text

_BATCH_CELLS = 2_000_000
_WEIGHT_COLUMN = "instance_weight"
# Commas count as white space. The last alternative matches a brace or an unclosed quote.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[^\0- ,%'"{}]+|[^\0- ,]""")
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
_ESCAPED_CHARACTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_NUMERIC_TYPES = ("numeric", "real", "integer")
_DEFAULT_DATE_PATTERN = "yyyy-MM-dd'T'HH:mm:ss"
_DATE_FIELD = re.compile(r"'((?:[^']|'')*)'|([A-Za-z])\2*|%")
# For each letter of Java's SimpleDateFormat, the strptime directive by repeat count. The last one extends.
_DATE_DIRECTIVES = {
    "y": "YyY", "Y": "YyY", "M": "mmbB", "L": "mmbB", "d": "d", "D": "j", "E": "aaaA", "a": "p",
    "H": "H", "h": "I", "m": "M", "s": "S", "S": "f", "z": "z", "Z": "z", "X": "z",
}  # fmt: skip

type _Line = tuple[int, list[str]]  # line number and tokens, with their quotes


@dataclass(frozen=True)
class _Attribute:
    name: str
    type: str  # numeric, nominal, string, date or relational
    values: tuple[str, ...] = ()
    date_pattern: str = ""

    @property
    def sparse_default(self) -> str:
        """The token that a sparse row implies by omitting this attribute."""
        return repr(self.values[0]) if self.values else "0" if self.type == "numeric" else "?"


def read(path: str, request: ReadRequest) -> Iterator[Batch]:
    """Yield batches of the requested attributes, and of the row weights if any row has one."""
    with reading(request.source, "ARFF"):
        with open_text(path, request) as stream:
            has_weights = _has_row_weights(stream)
        with open_text(path, request) as stream:
            lines = _tokenize(stream)
            attributes = _parse_header(lines)
            indices = request.select([attribute.name for attribute in attributes])
            for name, index in list(indices.items()):
                if attributes[index].type == "relational":
                    request.skip_undecodable_column(name, "the ARFF type relational")
                    del indices[name]
                elif values := attributes[index].values:
                    request.declare_nominal(name, values)
            rows = ((number, _parse_row(number, tokens, attributes)) for number, tokens in lines)
            rows = islice(rows, request.data.first_rows)  # type: ignore[assignment]
            if has_weights and not request.keep_all_rows:
                indices[request.add_weight_column(_WEIGHT_COLUMN)] = len(attributes)
            fields = [*attributes, _Attribute(_WEIGHT_COLUMN, "numeric")]
            batch_size = max(_BATCH_CELLS // len(fields), 1)
            chunk = list(islice(rows, batch_size))
            while True:
                columns = {name: _parse_column(chunk, i, fields[i]) for name, i in indices.items()}
                yield Batch(columns, np.array([number for number, _ in chunk]), f"{request.source}, line")
                if not (chunk := list(islice(rows, batch_size))):
                    return


def _tokenize(lines: Iterable[str]) -> Iterator[_Line]:
    for number, line in enumerate(lines, 1):
        tokens = _TOKEN.findall(line)
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        if tokens:
            yield number, tokens


def _unquote(token: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        text = match[1]
        return chr(int(text, 8)) if text[0] in "01234567" else _ESCAPED_CHARACTERS.get(text, text)

    return _ESCAPE.sub(unescape, token[1:-1]) if token[0] in "'\"" else token


def _has_row_weights(lines: Iterable[str]) -> bool:
    candidates = _tokenize(line for line in lines if "{" in line and not line.lstrip().startswith("@"))
    return any(_ends_with_weight(tokens) for _, tokens in candidates)


def _ends_with_weight(tokens: list[str]) -> bool:
    return len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"


def _parse_header(lines: Iterator[_Line]) -> list[_Attribute]:
    """Consume `lines` through `@data`, and return the declared attributes."""
    attributes: list[_Attribute] = []
    for number, tokens in lines:
        keyword = tokens[0].lower()
        if keyword == "@data":
            return attributes
        if keyword == "@attribute" and len(tokens) > 2:
            attributes.append(_parse_attribute(number, _unquote(tokens[1]), tokens[2:]))
            if attributes[-1].type == "relational":
                next((line for line in lines if line[1][0].lower() == "@end"), None)
        elif keyword != "@relation":
            raise ValueError(f"line {number} is not '@relation NAME', '@attribute NAME TYPE' or '@data'")
    raise ValueError("it has no @data line")


def _parse_attribute(line_number: int, name: str, tokens: list[str]) -> _Attribute:
    type_name = _unquote(tokens[0]).lower()
    if tokens[0] == "{" and "}" in tokens:
        return _Attribute(name, "nominal", tuple(map(_unquote, tokens[1 : tokens.index("}")])))
    if type_name == "date":
        pattern = _unquote(tokens[1]) if tokens[1:] else _DEFAULT_DATE_PATTERN
        return _Attribute(name, "date", date_pattern=pattern)
    if type_name in (*_NUMERIC_TYPES, "string", "relational"):
        return _Attribute(name, "numeric" if type_name in _NUMERIC_TYPES else type_name)
    raise ValueError(
        f"in line {line_number}, the type of {quote_text(name)} is not numeric, string, date or {{...}}"
    )


def _parse_row(line_number: int, tokens: list[str], attributes: list[_Attribute]) -> list[str]:
    """Return one token for each attribute, followed by the token of the row weight."""
    weight = "1"
    if _ends_with_weight(tokens):
        tokens, weight = tokens[:-3], tokens[-2]
    if "'" in tokens or '"' in tokens:
        raise ValueError(f"a quote in line {line_number} is not closed")
    if tokens[0] == "{":
        pairs, tokens = tokens[1:], [attribute.sparse_default for attribute in attributes]
        indices, values = pairs[:-1:2], pairs[1::2]
        are_indices_valid = all(index.isdecimal() and int(index) < len(tokens) for index in indices)
        if pairs[-1:] != ["}"] or len(pairs) % 2 == 0 or not are_indices_valid:
            raise ValueError(f"line {line_number} is not a valid sparse row {{index value, ...}}")
        for index, value in zip(indices, values, strict=True):
            tokens[int(index)] = value
    if len(tokens) != len(attributes):
        raise ValueError(f"line {line_number} has {len(tokens)} values for {len(attributes)} attributes")
    return [*tokens, weight]


def _parse_column(rows: list[_Line], index: int, attribute: _Attribute) -> Any:
    """Return the values at `index` of `rows`: float64 of shape (row_count,) for numbers, else a list."""
    declared_values = frozenset(attribute.values)

    @cache
    def parse_token(token: str) -> Any:
        if token == "?":
            return None
        text = _unquote(token)
        if attribute.type == "numeric":
            return float(text)
        if attribute.type == "date":
            return _parse_date(text, attribute.date_pattern)
        if attribute.type == "nominal" and text not in declared_values:
            raise ValueError(text)
        return text

    values = []
    for line_number, tokens in rows:
        try:
            values.append(parse_token(tokens[index]))
        except ValueError:
            expected = {"numeric": "a number", "date": f"a date in the format {attribute.date_pattern}"}
            raise ValueError(
                f"in line {line_number}, {quote_text(_unquote(tokens[index]))} of "
                f"{quote_text(attribute.name)} is not {expected.get(attribute.type, 'a declared value')}"
            ) from None
    return np.array(values, np.float64) if attribute.type == "numeric" else values


def _parse_date(text: str, pattern: str) -> Any:
    """Return a datetime, or a time if `pattern` has no date fields."""
    if pattern == _DEFAULT_DATE_PATTERN:
        return datetime.fromisoformat(text)
    date_format = _translate_date_pattern(pattern)
    if "%z" in date_format:
        text = re.sub(r"(?:GMT|UTC)(?=[+-])", "", text).replace("GMT", "Z").replace("UTC", "Z")
    if not re.search("%[Yy]", date_format):  # Java's default year
        timestamp = datetime.strptime(f"1970 {text}", f"%Y {date_format}")
        return timestamp if re.search("%[mbBdj]", date_format) else timestamp.time()
    return datetime.strptime(text, date_format)


@cache
def _translate_date_pattern(pattern: str) -> str:
    """Return the strptime format for a pattern of Java's SimpleDateFormat."""

    def translate_field(field: re.Match[str]) -> str:
        if not field[2]:
            literal = field[0] if field[1] is None else field[1].replace("''", "'") or "'"
            return literal.replace("%", "%%")
        if not (directives := _DATE_DIRECTIVES.get(field[2])):
            raise ETreeError(
                f"The ARFF date format {quote_text(pattern)} has the unsupported field {field[0]}."
            )
        return "%" + directives[min(len(field[0]), len(directives)) - 1]

    return _DATE_FIELD.sub(translate_field, pattern)
