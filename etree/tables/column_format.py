"""The record of how a training column was read. New rows and exports follow it."""

from dataclasses import dataclass, field

from etree.tables.values import ColumnType


@dataclass(frozen=True)
class ColumnFormat:
    """A field is None where the training column gave no evidence for it."""

    source_name: str  # the header as stored, before whitespace normalization
    stored_kind: ColumnType  # the type of the stored cells: TEXT in a CSV file
    is_float32: bool = False
    is_verbatim: bool = False  # an estimator's input: no normalization and no missing markers
    missing: tuple[str, ...] = ()  # stored texts that were read as missing, and `data.missing`
    missing_numbers: tuple[float, ...] = ()
    example: str | None = None  # a stored text that is not a plain number, ISO date or ISO time

    unit: str | None = None  # "%" divides by 100
    decimal: str | None = None
    date_format: str | None = None  # DAY_FIRST, MONTH_FIRST or a strptime format
    has_time_zone: bool | None = None  # if true, the values were converted to UTC

    spellings: dict[str, str] = field(default_factory=dict)  # stored text → category, where they differ
    label_kind: ColumnType | None = None  # NUMBER or BOOLEAN, if categories spell distinct values of it
    is_declared: bool = False  # the source declares the categories
    is_case_sensitive: bool = False  # two declared categories differ only in case or spacing
    order: tuple[str, ...] | None = None  # of the categories, as declared by the source
