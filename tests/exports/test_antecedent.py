import numpy as np
import pytest

from etree.results.antecedent import build_antecedent, compute_fourfold_table
from tests.exports.helpers import generate_new_rows, mine_random_table, mine_without_limits, predict_columns
from tests.tables.helpers import parse_frame


def evaluate_clause(clause, table):
    attribute, column = clause.attribute, table[clause.attribute.name]
    if attribute.numeric:
        values = np.append(column.values, np.nan).take(column.codes)
        return np.where(
            np.isnan(values),
            clause.missing,
            clause.is_excluding & (clause.low <= values) & (values < clause.high),
        )
    codes = attribute.encode(column)
    return np.where(
        codes == attribute.size, clause.missing, np.isin(codes, list(clause.codes)) != clause.is_excluding
    )


@pytest.mark.parametrize("seed", range(30))
def test_antecedent_selects_the_rows_whose_leaf_predicts_the_class(seed):
    tree, rows = mine_random_table(seed).hypotheses[0].tree, generate_new_rows(seed, 400)
    prediction = predict_columns(tree, rows)
    table = parse_frame(rows, {attribute.name: attribute.kind for attribute in tree.all_attributes})
    assert not prediction.stopped.all()
    for code in range(len(tree.classes)):
        antecedent, is_selected = build_antecedent(tree, code), np.zeros(400, bool)
        for rule in antecedent.rules:
            is_selected |= np.all([evaluate_clause(clause, table) for clause in rule.clauses], axis=0)
        assert (is_selected == (prediction.codes == code))[~prediction.stopped].all()
        positive_leaves = np.flatnonzero(tree.is_leaf & (tree.predicted == code))
        assert {leaf for rule in antecedent.rules for leaf in rule.leaves} == set(positive_leaves)


@pytest.mark.parametrize(
    "columns, expected",
    [
        ({"x": [1, 1, 1, 2, 2], "z": [1, 2, 1, 1, 2], "y": list("PPPNP")}, "x < 1.5 or z ≥ 1.5"),
        ({"x": list("abcd"), "y": list("PNPN")}, "x in {a, c}"),
        ({"x": [1, 2, 3], "y": list("NPN")}, "1.5 ≤ x < 2.5"),
        (
            {"x": [1, 1, 2, 2], "z": [1, 2, 1, 2], "y": list("PNNP")},
            "(x < 1.5 and z < 1.5) or (x ≥ 1.5 and z ≥ 1.5)",
        ),
    ],
)
def test_rules_are_merged_and_simplified(columns, expected):
    tree = mine_without_limits(columns, search__root="x").hypotheses[0].tree
    assert set(str(build_antecedent(tree, 1)).split(" or ")) == set(expected.split(" or "))


def test_fourfold_table_counts_one_class_against_the_rest():
    tree = mine_without_limits({"x": list("aaaabbbb"), "y": list("PPPNNNOP")}).hypotheses[0].tree
    assert compute_fourfold_table(tree, 2) == {"a": 3, "b": 1, "c": 1, "d": 3}
