"""What the summaries return. All of it goes to JSON and back, but for the hypotheses themselves."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
lazy import polars as pl

from etree.results.hypotheses import Hypothesis
from etree.utils.monitor import StopReason


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="strings")

    def __eq__(self, other: object) -> bool:
        """Compare the serialized fields, and not the hypotheses."""
        return type(other) is type(self) and self.model_dump_json() == other.model_dump_json()

    def __str__(self) -> str:
        return repr(self)


class BestTree(Record):
    """The best sound tree of one kind."""

    root: str
    leaves: int
    depth: int
    score: float
    quality: float  # the value of `rank_by`, before the penalty
    errors: int | float
    attributes: list[str]
    hypothesis: Any = Field(default=None, exclude=True, repr=False)

    @classmethod
    def from_hypothesis(cls, hypothesis: Hypothesis, rank_by: str) -> BestTree:
        return cls(
            root=hypothesis.attributes[0],
            leaves=hypothesis.leaves,
            depth=hypothesis.depth,
            score=hypothesis.score,
            quality=hypothesis.quantifiers[rank_by],
            errors=hypothesis.errors,
            attributes=hypothesis.attributes,
            hypothesis=hypothesis,
        )


class Overview(Record):
    roots: list[BestTree]  # best first
    sizes: list[BestTree]  # by leaves
    most_leaves: int  # larger sizes were not looked at
    roots_complete: bool  # else these are the best found
    sizes_complete: bool
    stopped: StopReason | None

    def to_frame(self, part: Literal["roots", "sizes"] = "roots") -> Any:
        return _create_frame(getattr(self, part))

    def __repr__(self) -> str:
        return f"Best tree by root\n{self.to_frame()}\nBest tree by size\n{self.to_frame('sizes')}"


class Basis(Record):
    """The trees that an analysis is about."""

    trees: float  # how many: exact below 2⁵³, and beyond that to about 12 digits
    margin: float | None  # only those within this of the best score; None for all sound trees
    narrowed: bool  # a limit made it a smaller set than was asked for
    complete: bool  # else there may be more trees within the margin
    description: str


class Bin(Record):
    low: float
    high: float  # only the last bin includes it
    trees: float
    share: float


class AttributeUse(Record):
    name: str
    share: float  # of the trees that split by it anywhere
    root_share: float
    best_without: float | None  # ignores `within`; None where no such tree meets the other limits
    hypothesis: Any = Field(default=None, exclude=True, repr=False)  # the tree that has that score


class RecurringRule(Record):
    conditions: list[str]
    prediction: str
    share: float  # of the trees that have it as a leaf
    rows: int | float
    confidence: float
    hypothesis: Any = Field(default=None, exclude=True, repr=False)  # the best sampled tree that has it


class ImportanceRange(Record):
    """The increase in the loss of good trees when one attribute is permuted."""

    name: str
    min: float
    max: float
    best: float  # that of the best tree


class ImportanceRanges(Record):
    attributes: list[ImportanceRange]  # by descending `max`
    metric: str  # error_rate, brier or log_loss
    basis: Basis
    sample_size: int | None  # None where the ranges are exact for all trees of the basis

    def to_frame(self) -> Any:
        return _create_frame(self.attributes)

    def __repr__(self) -> str:
        sample = "" if self.sample_size is None else f"a sample of {self.sample_size:,} of "
        return (
            f"Permutation importance ({self.metric}) over {sample}{self.basis.description}\n{self.to_frame()}"
        )


class Summary(Record):
    basis: Basis
    best: float | None
    histogram: list[Bin]  # of the finite scores
    attributes: list[AttributeUse]  # those that some tree uses, most frequent first
    rules: list[RecurringRule]
    mean_disagreement: float  # over training rows: the share of trees that differ from their majority
    disputed_rows: float  # the share of those rows on which the trees do not all agree
    sample_size: int  # the trees behind the rules, the disagreement and any estimate
    sample_is_whole: bool  # they are all the trees of the basis
    rows_compared: int
    shares_exact: bool  # else they are estimated from the sample
    best_without_exact: bool  # else those are the best found
    stopped: StopReason | None

    def to_frame(self, part: Literal["attributes", "rules", "histogram"] = "attributes") -> Any:
        return _create_frame(getattr(self, part))

    def __repr__(self) -> str:
        return (
            f"Summary of {self.basis.description}: {self.basis.trees:,.12g} trees\n"
            f"Attributes\n{self.to_frame()}\nRecurring rules\n{self.to_frame('rules')}"
        )


def _create_frame(records: Sequence[Record]) -> Any:
    """Return a polars frame with one row per record."""
    return pl.DataFrame([record.model_dump() for record in records], infer_schema_length=None, strict=False)
