"""The options of a search, their form for kernels, and the rules that apply to a single node."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from etree.preprocessing.attribute import Attribute, SplitType
from etree.preprocessing.target import Classes
from etree.search.criteria import Criterion
from etree.trees.graph import TIE_TOLERANCE
from etree.utils.array_struct import ArrayStruct
from etree.utils.jit import define_record, inlined, subroutine
from etree.utils.limits import MAX_DEPTH

NO_MERGE, MERGE_BY_CLASS, MERGE_BY_CHI2 = range(3)
ALL_THRESHOLDS = 2**62
WEIGHT_TOLERANCE = 1e-8  # relative, for limits on sums of weights: ten rows of weight 0.2 must reach 2


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """What defines the graph. Frequencies are sums of row weights. docs/method.md defines each option."""

    criterion: str = "chi2"
    n_best: tuple[int | None, ...] = (None,)  # by depth; the last one repeats, and None is all attributes
    thresholds: int | None = 1  # None is every cut
    max_depth: int = MAX_DEPTH
    min_frequency: float = 0.0
    min_purity: float = math.inf
    min_leaf: float = 1.0  # 1 is no limit, however light the rows are
    min_gain: float | None = None
    significance: float | None = None
    average_gain: bool = False
    split_correction: bool = False
    tolerance: float = 1e-9
    siblings: bool = False  # candidates are chosen for all children of a split together
    root_attribute: int | None = None
    work_budget: float = math.inf  # steps for one request to the threshold solver for all trees within a loss
    lists_idle_splits: bool = True  # else a solver may leave out splits into leaves of one class
    counts_trees: bool = True  # a count may need every split later, so a ranking drops none by its loss

    @property
    def filters_candidates(self) -> bool:
        return self.average_gain or self.min_gain is not None or self.significance is not None


ATTRIBUTE_DTYPE = define_record(
    split_type=np.int32,
    category_count=np.int32,  # also the code of a missing value
    merge=np.int32,
    is_ordered=np.bool_,
    is_corrected=np.bool_,
    shortens_threshold=np.bool_,
    pool_below=np.float64,  # a subset split treats the categories with a lower frequency as one
    offset=np.int64,  # into `values` for a threshold attribute, else into `SplitWorkspace.branch_by_code`
)
SETTINGS_DTYPE = define_record(
    criterion=np.int64,
    max_depth=np.int64,
    min_frequency=np.float64,
    min_purity=np.float64,
    min_leaf=np.float64,
    min_gain=np.float64,
    tolerance=np.float64,
    min_neg_log_p=np.float64,  # −ln of the significance level
    root_attribute=np.int64,  # −1 for any
    average_gain=np.bool_,  # cuts are chosen by information gain
    drops_low_gain=np.bool_,  # and splits below its mean are no candidates
    drops_uninformative=np.bool_,  # nor are subset splits whose correction exceeds their gain
    siblings=np.bool_,
)


class SearchParameters(ArrayStruct):
    settings: np.record  # SETTINGS_DTYPE
    attributes: np.ndarray  # (attribute,) ATTRIBUTE_DTYPE
    n_best: np.ndarray  # (depth,) int64; the last one repeats
    values: np.ndarray  # float64: the number behind each code of each threshold attribute
    x_log_x: np.ndarray  # float64: x log₂ x for x = 0, 1, 2, …; one entry where no entropy is screened
    class_weights: np.ndarray  # (class,) float64
    costs: np.ndarray  # (true class, predicted class) float64; (0, 0) without costs


def create_parameters(
    options: SearchOptions,
    attributes: Sequence[Attribute],
    classes: Classes,
    row_count: int,
    *,
    filtered: bool = True,
) -> SearchParameters:
    """Unless `filtered`, every attribute's split passes the filters on candidates."""
    records, values, value_count, code_count = [], [np.empty(0)], 0, 0
    for attribute in attributes:
        is_threshold = attribute.split_type is SplitType.THRESHOLD
        is_unpooled_subset = attribute.split_type is SplitType.SUBSET and not attribute.min_category
        records.append(
            (
                attribute.split_type,
                attribute.size,
                (None, "class", "chi2").index(attribute.merge),
                attribute.ordered,
                options.split_correction and not is_unpooled_subset,
                attribute.has_short_thresholds,
                attribute.min_category * (1 - WEIGHT_TOLERANCE) if attribute.min_category > 1 else 0.0,
                value_count if is_threshold else code_count,
            )
        )
        if is_threshold:
            values.append(attribute.values)
            value_count += attribute.size
        else:
            code_count += attribute.size + 1
    screens_entropy = value_count > 2 * len(attributes) and (
        options.criterion == "info_gain" or options.average_gain
    )
    return SearchParameters(
        _create_settings(options, filtered),
        np.array(records, ATTRIBUTE_DTYPE),
        np.array([min(count or len(attributes), len(attributes)) for count in options.n_best], np.int64),
        np.concatenate(values),
        _tabulate_x_log_x(min(row_count.bit_length(), 20) if screens_entropy else 0),
        np.array(classes.weights, np.float64),
        np.empty((0, 0)) if classes.costs is None else np.array(classes.costs, np.float64),
    )


@cache
def _tabulate_x_log_x(bit_count: int) -> np.ndarray:
    x = np.arange(1 << bit_count)
    return x * np.log2(x.clip(1))


def _create_settings(options: SearchOptions, filtered: bool) -> np.record:
    margin, smallest_float = 1 - WEIGHT_TOLERANCE, math.ulp(0.0)
    min_gain, significance = (options.min_gain, options.significance) if filtered else (None, None)
    settings = (
        Criterion.__members__.get(options.criterion.upper(), Criterion.PLUG_IN),
        options.max_depth,
        options.min_frequency * margin,
        options.min_purity * margin if options.min_purity < 1 else options.min_purity,
        options.min_leaf * margin if options.min_leaf > 1 else smallest_float,
        -math.inf if min_gain is None else min_gain,
        options.tolerance,
        -math.inf if significance is None else -math.log(max(significance, smallest_float)),
        -1 if options.root_attribute is None else options.root_attribute,
        options.average_gain,
        options.average_gain and filtered,
        filtered,
        options.siblings,
    )
    return np.array([settings], SETTINGS_DTYPE)[0]


@subroutine
def predict_class(counts: np.ndarray, classes: np.ndarray, parameters: SearchParameters) -> int:
    """Return the class with the largest weight or, with costs, the lowest cost. The first wins a tie.

    `counts[i]` (float64) belongs to the class `classes[i]` (int64).
    """
    class_weights, costs = parameters.class_weights, parameters.costs
    best_index, best_merit = 0, -np.inf
    for index in range(len(costs) or len(classes)):
        if len(costs):
            merit = 0.0
            for column in range(len(classes)):
                merit -= counts[column] * class_weights[classes[column]] * costs[classes[column], index]
        else:
            merit = counts[index] * class_weights[classes[index]]
        if merit - TIE_TOLERANCE * abs(merit) > best_merit:
            best_index, best_merit = index, merit
    return best_index if len(costs) else classes[best_index]


@inlined
def is_splittable(counts: np.ndarray, depth: int, parameters: SearchParameters) -> bool:
    """Whether a node with these (class,) float64 counts is open."""
    settings = parameters.settings
    frequency = total_weight = max_class_weight = 0.0
    class_count = 0
    for class_index in range(len(counts)):
        weight = counts[class_index] * parameters.class_weights[class_index]
        class_count += counts[class_index] > 0
        frequency += counts[class_index]
        total_weight += weight
        max_class_weight = max(max_class_weight, weight)
    if class_count < 2 or depth >= settings.max_depth or total_weight == 0:
        return False
    purity = max_class_weight / total_weight
    return depth == 0 or (frequency >= settings.min_frequency and purity < settings.min_purity)
