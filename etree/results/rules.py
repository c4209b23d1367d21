"""The paths of a tree as if-then rules, with the conditions on each attribute merged."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

from etree.preprocessing.attribute import Attribute
from etree.preprocessing.encoders import IntervalEncoder
from etree.preprocessing.formatting import format_value
from etree.preprocessing.row_filter import RowFilter
from etree.trees.conditions import Condition
from etree.trees.graph import EdgeTest
from etree.trees.tree import Node, Tree


@dataclass(frozen=True)
class Clause:
    """The conjunction of the conditions on one attribute.

    A value passes if its category is among `codes` or, with `is_excluding`, is not. For a numeric
    attribute it must lie in [low, high). A row without a value passes if `missing` is set.
    """

    attribute: Attribute
    missing: bool
    codes: frozenset[int] = frozenset()
    is_excluding: bool = True
    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def from_condition(cls, condition: Condition) -> Clause:
        attribute, test, missing = condition.attribute, condition.test, condition.missing
        if test not in (EdgeTest.BELOW, EdgeTest.ABOVE):
            return cls(attribute, missing, frozenset(condition.codes), test is EdgeTest.OTHER)
        if attribute.numeric:
            unbounded = cls(attribute, missing)
            cut = condition.threshold
            return replace(unbounded, high=cut) if test is EdgeTest.BELOW else replace(unbounded, low=cut)
        first_above = math.ceil(condition.threshold)
        codes = range(first_above) if test is EdgeTest.BELOW else range(first_above, attribute.size)
        return cls(attribute, missing, frozenset(codes), False)

    @classmethod
    def from_row_filter(cls, row_filter: RowFilter) -> Clause:
        attribute, codes = row_filter.attribute, frozenset(row_filter.codes)
        return cls(attribute, attribute.size in codes, codes - {attribute.size}, False)

    def __and__(self, other: Clause) -> Clause:
        if self.is_excluding:
            codes = self.codes | other.codes if other.is_excluding else other.codes - self.codes
        else:
            codes = self.codes - other.codes if other.is_excluding else self.codes & other.codes
        low, high = max(self.low, other.low), min(self.high, other.high)
        missing, is_excluding = self.missing and other.missing, self.is_excluding and other.is_excluding
        return Clause(self.attribute, missing, codes, is_excluding and low < high, low, high)

    def unite(self, other: Clause) -> Clause | None:
        """Return the clause that accepts what either accepts, or None if that takes two separate ranges."""
        missing = self.missing or other.missing
        if self.attribute.numeric:
            ranges = sorted([*(self.ranges or ()), *(other.ranges or ())])
            if not ranges or ranges[-1][0] > ranges[0][1]:
                return None if ranges else replace(self, missing=missing)
            return Clause(self.attribute, missing, low=ranges[0][0], high=max(high for _, high in ranges))
        common = self._complement() & other._complement()
        return replace(common._complement(), missing=missing)

    def _complement(self) -> Clause:
        return replace(self, is_excluding=not self.is_excluding)

    @property
    def is_empty(self) -> bool:
        return not (self.missing or self.codes or self.is_excluding)

    @property
    def ranges(self) -> list[tuple[float, float]] | None:
        """The accepted ranges [low, high), or None if the attribute has neither thresholds nor intervals."""
        if self.attribute.numeric:
            return [(self.low, self.high)] if self.is_excluding else []
        if not isinstance(encoder := self.attribute.encoder, IntervalEncoder):
            return None
        codes = set(range(encoder.size)) - self.codes if self.is_excluding else self.codes
        bounds = (-math.inf, *encoder.cuts, math.inf)
        lows = [bounds[code] for code in sorted(codes) if code - 1 not in codes]
        highs = [bounds[code + 1] for code in sorted(codes) if code + 1 not in codes]
        return list(zip(lows, highs, strict=True))

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        name, ranges = self.attribute.name, self.ranges
        if ranges is not None:
            alternatives = [self._format_range(*bounds) for bounds in ranges]
        elif self.codes or self.is_excluding:
            codes = tuple(sorted(self.codes))
            test = (
                EdgeTest.AMONG if len(codes) > 1 else EdgeTest.OTHER if self.is_excluding else EdgeTest.EQUAL
            )
            negation = "not " if self.is_excluding and test is EdgeTest.AMONG else ""
            alternatives = [f"{name} {negation}{Condition(self.attribute, test, codes, 0, False).predicate}"]
        else:
            alternatives = []
        alternatives += [f"{name} is missing"] * self.missing
        return alternatives[0] if len(alternatives) == 1 else f"({' or '.join(alternatives)})"

    def _format_range(self, low: float, high: float) -> str:
        name = self.attribute.name
        if low == -math.inf:
            return f"{name} is not missing" if high == math.inf else f"{name} < {self._format_cut(high)}"
        if high == math.inf:
            return f"{name} ≥ {self._format_cut(low)}"
        return f"{self._format_cut(low)} ≤ {name} < {self._format_cut(high)}"

    def _format_cut(self, cut: float) -> str:
        encoder = self.attribute.encoder
        return (
            encoder.texts[encoder.cuts.index(cut)]
            if isinstance(encoder, IntervalEncoder)
            else format_value(encoder.kind, cut)
        )


@dataclass(frozen=True)
class Rule:
    """An if-then rule. Equality ignores the order of the clauses and the node."""

    premise: frozenset[Clause]
    predicted: int  # the class's code
    clauses: tuple[Clause, ...] = field(compare=False)  # the premise, in the order of the path
    node: Node = field(compare=False)

    @property
    def support(self) -> float:
        """The fraction of all training rows that meet the premise and have the predicted class."""
        return float(self.node.counts[self.predicted] / self.node.tree.counts[0].sum())

    @property
    def confidence(self) -> float:
        """The fraction of the rows meeting the premise that have the predicted class."""
        return float(self.node.counts[self.predicted] / self.node.counts.sum())

    def __str__(self) -> str:
        return self.format_text()

    def __repr__(self) -> str:
        return f"<Rule: {self}>"

    def format_text(self, row_filters: Sequence[RowFilter] = ()) -> str:
        classes = self.node.tree.classes
        premise = " AND ".join([*(row_filter.text for row_filter in row_filters), *map(str, self.clauses)])
        return f"IF {premise or 'true'} THEN {classes.name} = {classes.get_label(self.predicted)}"


# By node index, so that the paths of a deep tree cost no more than its nodes.
_merged_clauses: WeakKeyDictionary[Tree, dict[int, dict[Attribute, Clause]]] = WeakKeyDictionary()


def extract_clauses(node: Node) -> tuple[Clause, ...]:
    """Return the merged conditions on the path to `node`."""
    merged_clauses, path = _merged_clauses.setdefault(node.tree, {0: {}}), []
    while node.index not in merged_clauses and (parent := node.parent):
        path.append(node)
        node = parent
    clauses = merged_clauses[node.index]
    for descendant in reversed(path):
        condition = descendant.condition
        assert condition
        clauses = merged_clauses[descendant.index] = merge_condition(clauses, condition)
    return tuple(clauses.values())


def merge_condition(clauses: dict[Attribute, Clause], condition: Condition) -> dict[Attribute, Clause]:
    """Return a copy of `clauses` that also requires `condition`."""
    clause, previous = Clause.from_condition(condition), clauses.get(condition.attribute)
    return clauses | {condition.attribute: previous & clause if previous else clause}


def extract_rules(tree: Tree) -> list[Rule]:
    """Return a rule for each leaf, in preorder."""
    return [rule for rule in extract_node_rules(tree) if rule.node.is_leaf]


def extract_node_rules(tree: Tree) -> Iterator[Rule]:
    """Yield a rule for every node, in preorder."""
    path: list[dict[Attribute, Clause]] = []
    for node in tree.nodes():
        del path[node.depth :]
        merged = merge_condition(path[-1], node.condition) if node.condition else {}
        path.append(merged)
        yield Rule(frozenset(merged.values()), node.predicted, tuple(merged.values()), node)
