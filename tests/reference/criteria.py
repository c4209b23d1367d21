"""The criteria, computed directly from their formulas. Tables are branch × class."""

import math

import numpy as np
from scipy.special import chdtrc, hyperu, xlogy


def drop_empty_lines(table):
    return table[table.sum(axis=1) > 0][:, table.sum(axis=0) > 0]


def compute_chi2(table):
    table = drop_empty_lines(table)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(((table - expected) ** 2 / expected).sum())


def count_degrees_of_freedom(table):
    branches, classes = drop_empty_lines(table).shape
    return (branches - 1) * (classes - 1)


def compute_p(table):
    freedom = count_degrees_of_freedom(table)
    return float(chdtrc(freedom, compute_chi2(table))) if freedom else 1.0


def compute_conservative_p(table):
    table, freedom = drop_empty_lines(table), count_degrees_of_freedom(table)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    likelihood_ratio = 2 * xlogy(table, table / expected).sum()
    return float(chdtrc(freedom, max(min(compute_chi2(table), likelihood_ratio), 0))) if freedom else 1.0


def compute_chi2_neg_log_p(table):
    if (p := compute_p(table)) > 1e-300:
        return -math.log(p)
    a, x = count_degrees_of_freedom(table) / 2, compute_chi2(table) / 2
    return x + math.lgamma(a) - math.log(hyperu(1 - a, 1 - a, x))  # Γ(a, x) = exp(−x) U(1 − a, 1 − a, x)


def compute_entropy(counts):
    total = sum(counts)
    return -sum(count / total * math.log2(count / total) for count in counts if count > 0)


def compute_gini(counts):
    total = sum(counts)
    return 1 - sum((count / total) ** 2 for count in counts)


def compute_error_rate(counts):
    return 1 - max(counts) / sum(counts)


def compute_reduction(impurity, table):
    after = sum(sum(branch) * impurity(branch) for branch in table.tolist() if any(branch))
    return impurity(table.sum(axis=0).tolist()) - after / float(table.sum())


def compute_info_gain(table):
    return compute_reduction(compute_entropy, table)


def compute_gain_ratio(table):
    split_information = compute_entropy(table.sum(axis=1).tolist())
    return compute_info_gain(table) / split_information if split_information > 0 else 0.0


CRITERIA = {
    "chi2": compute_chi2,
    "chi2_p": compute_chi2_neg_log_p,
    "info_gain": compute_info_gain,
    "gain_ratio": compute_gain_ratio,
    "gini": lambda table: compute_reduction(compute_gini, table),
    "misclassification": lambda table: compute_reduction(compute_error_rate, table),
}


def find_best(items, key, tolerance):
    """Return the item with the highest `key`. A later item must be higher by more than `tolerance`."""
    best, best_value = None, None
    for item in items:
        value = key(item)
        if best is None or value - best_value > tolerance * max(1, value):
            best, best_value = item, value
    return best
