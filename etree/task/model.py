"""The sections of a task and their defaults. A field's docstring is its description in the JSON Schema."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

import quantifiers
from etree import plugins
from etree.task.errors import hide_password
from etree.task.fields import (
    ATTRIBUTE,
    LEAF_SIZE,
    LIMITS,
    MARGIN,
    NAMED_MAP,
    NULL_AS_EMPTY,
    PRUNE,
    SOURCE,
    Amount,
    Cells,
    ClassWeight,
    ColumnTypeName,
    Count,
    CountByDepth,
    CountOrAll,
    CountOrNone,
    Cuts,
    Flag,
    Fuzzy,
    IntervalCount,
    Label,
    Labels,
    MapOr,
    NonNegative,
    Number,
    OneLabel,
    PerClass,
    ProperFraction,
    RowCount,
    Section,
    Seed,
    Text,
    Texts,
    UnitFraction,
)
from etree.task.scalars import DURATION, FRACTION, LITERAL, NON_NEGATIVE, SIZE, create_integer_parser
from etree.utils.limits import MAX_DEPTH, MAX_LISTED_TREES

DEFAULT_LEAF_PENALTY = 0.002
# The word for None under these keys.
UNLIMITED = {"n_best": "all", "thresholds": "all", "max_depth": "none", "top": "all"}


class Data(Section):
    path: Text | None = None
    """A file, relative to the task file. `-` is standard input."""
    dataset: Text | None = None
    """A named data set, such as `iris` or `barbora`."""
    sql: Text | None = None
    """The query that gives the table."""
    url: Text | None = None
    """A database's address, as SQLAlchemy writes it. Needs `sql` or `table`."""
    first_rows: CountOrAll = None
    """Read only this many rows."""
    header: Flag | None = None
    """Whether a row names the columns. With `false` they are `c1`, `c2`, …"""
    header_rows: Annotated[int | None, create_integer_parser(1).allow_none("auto")] = None
    """The number of header rows, where a header has several."""
    columns: Texts | None = None
    """Names for the columns of a file without a header."""
    missing: Cells = ()
    """Texts that mean a missing value, besides an empty cell and `?`."""
    case_sensitive: Flag | None = None
    """Whether `Yes` and `yes` are different values. Unset, each column decides."""
    sheet: Text | None = None
    """The sheet of a workbook."""
    table: Text | None = None
    """The table of a database."""
    separator: Text | None = None
    """The character between the cells of a text file."""
    decimal: Text | None = None
    """The decimal mark, `.` or `,`."""
    encoding: Text | None = None
    """The encoding of a text file, such as `cp1250`."""
    date_format: Text | None = None
    """How dates are written, such as `'%d/%m/%Y'`."""
    types: Annotated[dict[Text, ColumnTypeName], NULL_AS_EMPTY] = Field(default_factory=dict)
    """Column → `text`, `number`, `boolean`, `date`, `time` or `duration`, in place of the inferred type."""

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        for name, value in super().__repr_args__():
            yield name, hide_password(value) if name == "url" and value else value


class AttributeSetting(Section):
    """How a column may split a node. With no field set, the column's kind decides."""

    split: Annotated[Literal["each", "threshold", "binary", "subset"], LITERAL] | None = None
    """`each`: a branch per value. `threshold`: < v and ≥ v. `binary`: = v and ≠ v. `subset`: two sets."""
    min_category: Annotated[int | None, create_integer_parser(1).allow_none("none")] = None
    """With `subset`: the categories with fewer rows in a node stay together."""
    equal_width: IntervalCount | None = None
    """This many intervals of equal width."""
    equal_frequency: IntervalCount | None = None
    """Up to this many intervals with near-equal numbers of rows."""
    cuts: Cuts | None = None
    """Intervals at these rising cuts, each closed on the left."""
    groups: dict[Text, Labels] | None = None
    """Name → values: a branch per group, and one for the values not listed."""
    ordered: Labels | None = None
    """All values of a text column, lowest first."""
    mdl: Flag = False
    """Intervals fitted to the classes, by Fayyad and Irani's rule."""
    fuzzy: Fuzzy | None = None
    """A number of evenly spaced fuzzy sets, or name → the four corners of a trapezoid."""
    merge: Annotated[Literal["class", "chi2"], LITERAL] | None = None
    """Join branches that predict one class (`class`) or do not differ significantly (`chi2`)."""


_Setting = Annotated[AttributeSetting, ATTRIBUTE]
_Attributes = Annotated[dict[Text, _Setting], NAMED_MAP]


class Prune(Section):
    method: Annotated[Literal["cost_complexity", "reduced_error", "pessimistic"], LITERAL]
    """`cost_complexity`, `reduced_error` or `pessimistic`."""
    alpha: NonNegative = 0.01
    """For `cost_complexity`: the price of a leaf."""
    holdout: ProperFraction = 0.25
    """For `reduced_error`: the share of rows kept back to prune on."""
    confidence: ProperFraction = 0.25
    """For `pessimistic`: C4.5's confidence factor. Lower prunes more."""
    seed: Seed = 0
    """For `reduced_error`: decides which rows are kept back."""


class Search(Section):
    preset: Annotated[Literal["id3", "c45", "cart"], LITERAL] | None = None
    """Grow one tree as `id3`, `c45` or `cart` does. Any other key overrides the preset."""
    branching: Annotated[Literal["node", "level", "siblings"], LITERAL] = "node"
    """Split one leaf at a time (`node`), all leaves (`level`) or a split's children (`siblings`)."""
    criterion: Text = "chi2"
    """`chi2`, `chi2_p`, `info_gain`, `gain_ratio`, `gini`, `misclassification` or your own."""
    split_correction: Flag = False
    """Lower the criterion of a split by the description length of choosing it."""
    n_best: CountByDepth = 3
    """How many of a node's best attributes are its candidates, or `all`. A list has a value per depth."""
    thresholds: CountOrAll = 1
    """How many splits a `threshold` attribute offers in a node, or `all`."""
    max_depth: Annotated[int | None, create_integer_parser(1, MAX_DEPTH).allow_none("none")] = 3
    """The most splits on a path, or `none`."""
    max_steps: CountOrNone = None
    """Under `siblings`, the most steps, the root's included. Unset, it is `max_depth`."""
    min_frequency: RowCount = Amount(value=1, percent=True)
    """A node with fewer rows is not split. A number, or a percentage of all rows, rounded down."""
    min_purity: UnitFraction = 1.0
    """A node whose commonest class has this share or more is not split."""
    stop: Annotated[Literal["either", "frequency", "purity"], LITERAL] = "either"
    """`either` applies both limits above, `frequency` or `purity` only that one."""
    full_depth_only: Flag = False
    """Only trees with a leaf at `max_depth` are sound."""
    grow: Annotated[Literal["any", "full"], LITERAL] = "any"
    """`any` keeps every tree, `full` only those in which no leaf has a candidate left."""
    short_thresholds: Flag = False
    """Make a threshold the shortest decimal near the middle of its gap, in place of the midpoint."""
    min_leaf: Annotated[int | Amount, LEAF_SIZE] = 1
    """The fewest rows in a branch, or a percentage. A multiway split pools its smaller branches."""
    min_gain: Annotated[float | None, NON_NEGATIVE.allow_none("none")] = None
    """The least value of the criterion that a split needs."""
    average_gain: Flag = False
    """C4.5's rule: only attributes with at least the mean information gain compete."""
    tolerance: UnitFraction = 1e-9
    """Criterion values within this × max(1, the larger) are a tie."""
    significance: Annotated[float | None, FRACTION.allow_none("none")] = None
    """Admit a split only where its χ² p × cuts tried × attributes is at most this."""
    prune: Annotated[Prune | None, PRUNE] = None
    """How to prune a single tree: a method's name, or a map with its settings."""
    max_leaves: CountOrNone = None
    """Only trees with at most this many leaves are sound."""
    require: Texts = ()
    """Only trees that use all of these attributes are sound."""
    forbid: Texts = ()
    """Attributes to leave out."""
    root: Text | None = None
    """The attribute that is the root's only candidate."""
    bounds: Flag = True
    """`false` turns pruning by bounds off. The answers are the same."""
    work_budget: Count = 200_000_000
    """The steps that ranking and counting may take before the result is marked as not exact."""
    time_limit: Annotated[float | None, DURATION.allow_none("none")] = None
    """Seconds, or a time such as `5min`, after which the best trees so far are returned."""
    memory_limit: Annotated[int | None, SIZE.allow_none("none")] = None  # bytes
    """A size such as `2GB` or `512MiB`. Unset, it follows the free memory."""
    threads: Annotated[int | None, create_integer_parser(1, 4096).allow_none("all")] = None
    """How many threads to use. Unset, all cores."""
    cluster: Text | None = None
    """`local`, or the address of a Dask scheduler. A task file may name only one on loopback."""

    def resolve_min_leaf(self, total_weight: float) -> int:
        """Return `min_leaf` as a number of rows. 1 is no limit."""
        return (
            max(self.min_leaf.resolve(total_weight), 1)
            if isinstance(self.min_leaf, Amount)
            else self.min_leaf
        )

    def get_n_best(self, depth: int) -> int | None:
        """Return `n_best` for a node at `depth`. None is `all`."""
        return (
            self.n_best[min(depth, len(self.n_best) - 1)] if isinstance(self.n_best, tuple) else self.n_best
        )


class Limit(Section):
    """Inclusive limits on one measure, and the measure's parameters."""

    min: Number | None = None
    max: Number | None = None
    parameters: dict[Text, Number] = Field(default_factory=dict)


class Quality(Section):
    quantifiers: Annotated[dict[str, Limit], LIMITS] = Field(default_factory=dict)
    """Measure → its limit: a number, or a map of `min`, `max` and parameters."""
    rank_by: Text = "f_measure"
    """The measure that ranks the trees. With `costs` the default is `avoided_cost`."""
    leaf_penalty: NonNegative | None = None
    """Taken off the score for each leaf. Unset, 0.002 for a score from 0 to 1, and else 0."""
    class_: Labels | None = Field(default=None, alias="class")
    """Measure this class, or this list of classes together, against the rest."""
    labels: Annotated[Literal["majority", "free"], LITERAL] | None = None
    """`majority`: a leaf predicts its commonest class. `free`: it is positive or negative for `class`."""
    average: Annotated[Literal["micro", "macro", "weighted"], LITERAL] | None = None
    """Without `class`: `micro` (as when unset), `macro` or `weighted`."""
    class_weight: ClassWeight | None = None
    """`balanced`, or class → weight."""
    costs: dict[OneLabel, PerClass] | None = None
    """True class → predicted class → cost. An error that is not listed costs 1."""
    smoothing: NonNegative = 0.0
    """Add this many rows with the table's class shares to a leaf when it predicts probabilities."""
    within: Annotated[Amount | None, MARGIN.allow_none("none")] = None
    """Only trees this close to the best are sound: `0.01` in score, or `5%` in loss."""

    @property
    def ranks_in_unit_range(self) -> bool:
        return self.rank_by not in plugins.tree_scores and quantifiers.get(self.rank_by).unit_range

    @property
    def penalty(self) -> float:
        """The effective `leaf_penalty`."""
        if self.leaf_penalty is not None:
            return self.leaf_penalty
        return DEFAULT_LEAF_PENALTY if self.ranks_in_unit_range else 0.0

    @property
    def rank_parameters(self) -> dict[str, float]:
        """The parameters of `rank_by`, from the entry of that name in `quantifiers`."""
        limit = self.quantifiers.get(self.rank_by)
        return dict(limit.parameters) if limit else {}

    def __eq__(self, other: object) -> bool:
        """Compare with the effective `leaf_penalty`, whether it is explicit or the default."""
        return isinstance(other, Quality) and self._get_effective_values() == other._get_effective_values()

    def _get_effective_values(self) -> dict[str, Any]:
        return self.__dict__ | {"leaf_penalty": self.penalty}


class Output(Section):
    top: Annotated[int | None, create_integer_parser(1, MAX_LISTED_TREES).allow_none("all")] = 20
    """How many of the best trees to list, or `all`."""
    reduce: Annotated[Literal["idle", "none"], LITERAL] = "idle"
    """`idle` collapses splits that change no prediction, `none` keeps trees as grown."""
    count: Annotated[Literal["all", "sound", "none"], LITERAL] = "all"
    """Count `all` trees, the `sound` ones, or `none`. The search may skip what is not counted."""
    distinct: (
        Annotated[Literal["prime", "none", "root", "attributes", "structure", "predictions"], LITERAL] | None
    ) = None
    """List `prime` trees, all (`none`), or the best by `root`, `attributes`, `structure`, `predictions`."""
    diverse: CountOrNone = None
    """List this many good trees that disagree most."""
    sample: CountOrNone = None
    """List this many good trees, drawn uniformly."""

    @property
    def selects_kinds(self) -> bool:
        """Whether `distinct` asks for the best tree of each kind."""
        return self.distinct not in (None, "prime", "none")

    @property
    def selects(self) -> bool:
        """Whether the listed trees are a selection, and not the top of the ranking."""
        return bool(self.selects_kinds or self.diverse or self.sample)


class Range(Section):
    min: OneLabel | None = None
    max: OneLabel | None = None


class Conditions(Section):
    attributes: _Attributes
    """The columns that conditions are made of, written as under `attributes`."""
    max_length: Count = 2
    """The most columns in one condition."""
    min_frequency: RowCount = Amount(value=5, percent=True)
    """The fewest rows that a condition must cover: a number or a percentage."""


class Validation(Section):
    holdout: ProperFraction | None = None
    """The share of rows kept back for testing."""
    folds: Annotated[int, create_integer_parser(2)] | None = None
    """The number of folds of a cross-validation."""
    test: Annotated[Data | None, SOURCE] = None
    """A separate table to test on, written as under `data`."""
    group: Text | None = None
    """A column whose equal values stay on one side of a split."""
    seed: Seed = 0
    """Decides how the rows are split."""
    confirmed_only: Flag = False
    """List only the trees whose limits also hold on the test rows."""


class Task(Section):
    data: Annotated[Data | None, SOURCE] = None  # None where Python passes a table
    """The table: a path, or a map that says where it is and how to read it."""
    target: Text
    """The column with the classes."""
    classes: AttributeSetting | None = None
    """Cut or group the target's values into classes: `cuts`, `equal_frequency`, `equal_width` or `groups`."""
    weights: Text | None = None
    """A column with the weight of each row."""
    attributes: _Attributes | None = None
    """The columns that may split, and how. Unset, all other columns except identifiers."""
    attribute_defaults: Annotated[dict[ColumnTypeName, _Setting], NULL_AS_EMPTY] = Field(default_factory=dict)
    """Column type → the setting of the columns of that type that have none, as in `{text: each}`."""
    attribute_overrides: Annotated[dict[Text, _Setting], NULL_AS_EMPTY] = Field(default_factory=dict)
    """Column → its setting. Unlike `attributes`, it does not select columns."""
    where: Annotated[
        dict[Text, Annotated[tuple[Label, ...] | Range, MapOr(Range, Labels)]], NULL_AS_EMPTY
    ] = Field(default_factory=dict)
    """Mine only the rows that match: column → a value, a list, or `min` and `max`."""
    conditions: Conditions | None = None
    """Mine each part of the table that a conjunction of these columns' values selects."""
    search: Annotated[Search, NULL_AS_EMPTY] = Field(default_factory=Search)
    """Which trees make up the space, and what the search may spend."""
    quality: Annotated[Quality, NULL_AS_EMPTY] = Field(default_factory=Quality)
    """Which trees are sound, and how they rank."""
    output: Annotated[Output, NULL_AS_EMPTY] = Field(default_factory=Output)
    """What is listed and counted."""
    validation: Validation | None = None
    """Measure the trees on rows that they were not fitted to."""

    @property
    def text_split(self) -> Literal["each", "binary"]:
        """The split type of text and boolean columns that have no setting."""
        return "binary" if self.search.preset == "cart" else "each"

    @property
    def has_free_labels(self) -> bool:
        """The effective `quality.labels`."""
        return self.quality.labels == "free"

    def get_required_columns(self) -> tuple[str, ...] | None:
        """Return the names of the columns that the task reads, or None if it reads all."""
        if self.attributes is None:
            return None
        conditions = self.conditions.attributes if self.conditions else ()
        group = self.validation.group if self.validation else None
        names = (*self.attributes, self.target, self.weights, *self.where, *conditions, group)
        return tuple(dict.fromkeys(name for name in names if name is not None))
