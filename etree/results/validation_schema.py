"""What validation and conditions add to a result. `model_dump(mode="json")` gives plain JSON."""

import math
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from etree.preprocessing.schema import to_json_value
from etree.utils.monitor import StopReason

# As JSON, an undefined value is null and an infinite one "inf".
JsonFloat = Annotated[
    float,
    BeforeValidator(lambda value: math.nan if value is None else value),
    PlainSerializer(lambda value: None if math.isnan(value) else to_json_value(value), when_used="json"),
]


class FrozenRecord(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def __eq__(self, other: object) -> bool:
        """Compare as JSON, in which undefined values are equal."""
        return isinstance(other, FrozenRecord) and self.model_dump_json() == other.model_dump_json()


class LimitCheck(FrozenRecord):
    """One limit of `quality.quantifiers` on held-out rows."""

    value: JsonFloat
    low: JsonFloat  # the 95% interval of the value; undefined for a p-value
    high: JsonFloat
    min: float | None  # a limit on a count is scaled to the held-out rows
    max: float | None
    holds: bool


class CalibrationBin(FrozenRecord):
    low: float
    high: float
    rows: int | float
    predicted: float  # the mean predicted probability
    observed: float


class LeafMetrics(FrozenRecord):
    node: int  # its index in preorder
    prediction: str
    training_rows: int | float
    training_rates: list[JsonFloat]  # by class
    test_rows: int | float
    test_rates: list[JsonFloat]


class HeldOutMetrics(FrozenRecord):
    """The metrics of predictions on held-out rows. With weights, errors and cells are their sums."""

    rows: int
    errors: int | float
    accuracy: JsonFloat
    quantifiers: dict[str, JsonFloat]
    classes: tuple[str, ...]  # those of the training rows, then those that only the test rows have
    confusion: list[list[int | float]]  # true × predicted
    # The defaults are for format 1, which lacks these.
    auc: JsonFloat = math.nan
    brier: JsonFloat = math.nan
    log_loss: JsonFloat = math.nan
    calibration_error: JsonFloat = math.nan
    calibration: list[CalibrationBin] | None = None  # this and `leaves` only for the first trees
    leaves: list[LeafMetrics] | None = None
    limits: dict[str, LimitCheck] = {}
    limits_hold: bool | None = None  # None where the task has no limit


class HoldoutValidation(FrozenRecord):
    """The listed trees were mined on the training part, and are measured on the rest."""

    method: Literal["holdout", "test"]
    training_rows: int
    baseline: HeldOutMetrics  # of always predicting what the training root does
    trees: list[HeldOutMetrics]  # of the first hypotheses, by rank


class Fold(FrozenRecord):
    """The first tree, or pair of condition and tree, mined on the other folds."""

    fold: int
    training_rows: int
    condition: str | None
    leaves: int  # 1 where no tree was sound, and the majority was predicted
    complete: bool
    tree: HeldOutMetrics | None  # None where no row of the fold meets the condition
    baseline: HeldOutMetrics | None


class MeanAndDeviation(FrozenRecord):
    """Over the folds in which the value is defined."""

    mean: JsonFloat
    deviation: JsonFloat  # the sample standard deviation


class CrossValidation(FrozenRecord):
    """Metrics of the procedure. They belong to none of the listed trees, which were mined on all rows."""

    method: Literal["folds"] = "folds"
    planned: int
    folds: list[Fold]  # fewer than planned after Ctrl-C or the time limit
    measures: dict[str, MeanAndDeviation]  # accuracy, auc, brier, calibration_error, and the task's
    baseline: dict[str, MeanAndDeviation]
    leaves: MeanAndDeviation


ValidationRecord = Annotated[HoldoutValidation | CrossValidation, Field(discriminator="method")]


class ConditionPair(FrozenRecord):
    """A part of the table with its best tree."""

    rank: int  # 0 for the whole table
    condition: str
    literals: tuple[tuple[int, int], ...]  # an index in `ConditionsRecord.attributes`, and a category's code
    where: dict[str, Any]  # selects the same training rows in a task
    rows: int
    share: float  # of all rows, or of their weight
    baseline_class: str  # the one class that it is best to predict for the whole part
    baseline: JsonFloat  # the score of doing so
    score: JsonFloat
    gain: JsonFloat  # score − baseline
    leaves: int
    attributes: list[str]
    held_out: HeldOutMetrics | None = None  # on the test rows that meet the condition, if there are any
    held_out_baseline: HeldOutMetrics | None = None


class ConditionsRecord(FrozenRecord):
    attributes: list[dict[str, Any]]  # that conditions are made of, as `Attribute.to_dict` writes them
    conditions: int  # frequent ones that select different rows
    mined: int
    with_tree: int
    near_copies: int  # left out of the listing, as a better pair has nearly the same rows
    stopped: StopReason | None  # what left a part unmined, or its ranking incomplete
    whole: ConditionPair | None  # None where the whole table has no sound tree
    pairs: list[ConditionPair]
