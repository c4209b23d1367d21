"""A `Loss` in the form that kernels read."""

import numpy as np

from etree.search.criteria import compute_x_log_x
from etree.search.loss import Loss
from etree.search.parameters import SearchParameters, predict_class
from etree.utils.array_struct import ArrayStruct
from etree.utils.jit import define_record, subroutine

COEFFICIENTS_DTYPE = define_record(
    leaf_penalty=np.float64,
    brier=np.float64,
    log_loss=np.float64,  # per bit
    has_costs=np.bool_,
    free_labels=np.bool_,
    is_min_cost=np.bool_,  # the loss is that of the cheapest label, plus the penalty
    counts_errors=np.bool_,  # and every misclassified row costs `max_costs[0]`
)
TERM_DTYPE = define_record(class_index=np.int64, cost=np.float64)


class LeafLoss(ArrayStruct):
    """Each class's lowest cost is subtracted from its costs, so that no leaf has a negative loss.

    The cost of a label is counts · `max_costs` plus its terms, of which class weights need only one.
    """

    coefficients: np.record  # COEFFICIENTS_DTYPE
    min_costs: np.ndarray  # (class,) float64: what has been subtracted
    max_costs: np.ndarray  # (class,) float64
    terms: np.ndarray  # TERM_DTYPE, label by label
    term_offsets: np.ndarray  # (label + 1,) int64
    class_weights: np.ndarray  # (class,) float64
    classes: np.ndarray  # (class,) int64: 0, 1, 2, …


# An argument that is not read. None would compile the kernel for a second signature.
NO_LOSS = LeafLoss(
    np.zeros(1, COEFFICIENTS_DTYPE)[0],
    *(np.empty(0, dtype) for dtype in (np.float64, np.float64, TERM_DTYPE, np.int64, np.float64, np.int64)),
)


def create_leaf_loss(loss: Loss, parameters: SearchParameters) -> LeafLoss:
    class_count, min_costs = len(loss.costs), loss.costs.min(axis=1)
    costs = loss.costs - min_costs[:, None]
    max_costs = costs.max(axis=1)
    labels, classes = np.nonzero(max_costs != costs.T)
    terms = np.empty(len(labels), TERM_DTYPE)
    terms["class_index"], terms["cost"] = classes, costs[classes, labels] - max_costs[classes]
    free_labels = loss.free_labels or _predicts_cheapest_label(costs, parameters)
    is_min_cost = free_labels and not (loss.brier or loss.log_loss)
    counts_errors = is_min_cost and np.array_equal(costs, max_costs[0] * (1 - np.eye(class_count)))
    factors = loss.leaf_penalty, loss.brier, loss.log_loss * np.log(2)
    coefficients = *factors, costs.any(), free_labels, is_min_cost, counts_errors
    return LeafLoss(
        np.array([coefficients], COEFFICIENTS_DTYPE)[0],
        min_costs,
        max_costs,
        terms,
        np.searchsorted(labels, np.arange(class_count + 1)),
        np.ones(class_count) if loss.class_weights is None else np.array(loss.class_weights, np.float64),
        np.arange(class_count),
    )


def _predicts_cheapest_label(costs: np.ndarray, parameters: SearchParameters) -> bool:
    """Whether `costs` is a multiple of the costs by which `predict_class` decides."""
    decision_costs = parameters.costs if len(parameters.costs) else 1 - np.eye(len(costs))
    decision_costs = parameters.class_weights[:, None] * (
        decision_costs - decision_costs.min(axis=1)[:, None]
    )
    scaled, expected = costs * decision_costs.max(), decision_costs * costs.max()
    return bool(decision_costs.any() and (np.abs(scaled - expected) <= 1e-13 * expected).all())


@subroutine
def compute_leaf_loss(loss: LeafLoss, parameters: SearchParameters, counts: np.ndarray) -> float:
    """Return the loss of a leaf with (class,) float64 `counts`, less counts · `min_costs`. No rows cost 0."""
    coefficients = loss.coefficients
    frequency = max_cost = 0.0
    for class_index in range(len(counts)):
        frequency += counts[class_index]
        max_cost += counts[class_index] * loss.max_costs[class_index]
    if frequency == 0:
        return 0.0
    leaf_loss = coefficients.leaf_penalty
    if coefficients.has_costs:
        first_label = 0 if coefficients.free_labels else predict_class(counts, loss.classes, parameters)
        min_cost = np.inf
        for label in range(first_label, len(counts) if coefficients.free_labels else first_label + 1):
            cost = max_cost
            for term in loss.terms[loss.term_offsets[label] : loss.term_offsets[label + 1]]:
                cost += counts[term.class_index] * term.cost
            min_cost = min(min_cost, cost)
        leaf_loss += min_cost
    if coefficients.brier or coefficients.log_loss:
        total = sum_of_squares = entropy = 0.0
        for class_index in range(len(counts)):
            weight = counts[class_index] * loss.class_weights[class_index]
            total += weight
            sum_of_squares += weight * weight
            entropy -= compute_x_log_x(weight) if coefficients.log_loss else 0.0
        if total > 0:
            leaf_loss += coefficients.brier * (total - sum_of_squares / total)
        if coefficients.log_loss:
            leaf_loss += coefficients.log_loss * (entropy + compute_x_log_x(total))
    return leaf_loss
