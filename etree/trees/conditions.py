"""The condition on one edge of a tree."""

from dataclasses import dataclass

import numpy as np

from etree.preprocessing.attribute import Attribute
from etree.preprocessing.encoders import IntervalEncoder
from etree.trees.graph import EdgeTest, Graph


@dataclass(frozen=True)
class Condition:
    """A row passes if it has no value and `missing` is set, or if its value passes the test.

    BELOW is `< threshold` and ABOVE is `≥ threshold`. EQUAL and AMONG take the categories in `codes`, which
    may be none. OTHER takes every value but those, even one that training never saw.
    """

    attribute: Attribute
    test: EdgeTest
    codes: tuple[int, ...]
    threshold: float
    missing: bool

    @classmethod
    def from_edge(cls, attribute: Attribute, graph: Graph, edge: np.record, threshold: float) -> Condition:
        test, code = EdgeTest(edge["test"]), int(edge["code"])
        if test is EdgeTest.AMONG:
            codes = tuple(graph.members[code : edge["stop"]].tolist())
        else:
            codes = (code,) if test in (EdgeTest.EQUAL, EdgeTest.OTHER) and code >= 0 else ()
        return cls(attribute, test, codes, threshold, bool(edge["missing"]))

    @property
    def predicate(self) -> str:
        """The condition without the attribute's name."""
        labels = [self.attribute.get_label(code) for code in self.codes]
        if self.test in (EdgeTest.BELOW, EdgeTest.ABOVE):
            text = (
                f"{'<' if self.test is EdgeTest.BELOW else '≥'} {self.attribute.format_value(self.threshold)}"
            )
        elif not labels:
            return "is not missing" if self.test is EdgeTest.OTHER else "is missing"
        elif interval := self._interval_label:
            text = interval if interval.startswith(("<", "≥")) else f"in {interval}"
        elif self.test is EdgeTest.AMONG:
            text = f"in {{{', '.join(labels)}}}"
        else:
            text = f"{'=' if self.test is EdgeTest.EQUAL else '≠'} {labels[0]}"
        return f"{text} or missing" if self.missing else text

    @property
    def _interval_label(self) -> str | None:
        """The label of the interval that `codes` cover, if they are consecutive and not all intervals."""
        encoder, first, last = self.attribute.encoder, min(self.codes), max(self.codes)
        if (
            self.test is EdgeTest.OTHER
            or not isinstance(encoder, IntervalEncoder)
            or last - first >= len(self.codes)
        ):
            return None
        return (
            None
            if self.test is EdgeTest.AMONG and len(self.codes) == encoder.size
            else encoder.format_span(first, last)
        )

    def __str__(self) -> str:
        return f"{self.attribute.name} {self.predicate}"
