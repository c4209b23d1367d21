"""A tree: a choice of splits in a graph that it shares with other trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from etree.preprocessing.attribute import Attribute
from etree.preprocessing.target import Classes
from etree.trees.conditions import Condition
from etree.trees.graph import (
    EDGE_DTYPE,
    LEAF,
    NO_EDGE,
    NO_LABEL,
    NODE_DTYPE,
    SPLIT_DTYPE,
    TREE_NODE_DTYPE,
    Graph,
)
lazy from etree.trees.text import format_tree


@dataclass(eq=False, repr=False)
class Tree:
    graph: Graph
    node_records: np.ndarray  # TREE_NODE_DTYPE[node], in preorder
    all_attributes: tuple[Attribute, ...]  # of the task; splits refer to them by index
    classes: Classes

    @classmethod
    def create_leaf(
        cls, counts: np.ndarray, predicted: int, attributes: tuple[Attribute, ...], classes: Classes
    ) -> Tree:
        """Return the tree without a split. `counts` is float64[class]."""
        root = np.zeros(1, NODE_DTYPE)
        root["frequency"], root["predicted"], root["incoming_edge"] = counts.sum(), predicted, NO_EDGE
        graph = Graph(
            root, counts[None], np.zeros(0, SPLIT_DTYPE), np.zeros(0, EDGE_DTYPE), np.zeros(0, np.int32)
        )
        return cls(graph, np.array([(NO_EDGE, LEAF, -1, 0, NO_LABEL)], TREE_NODE_DTYPE), attributes, classes)

    @cached_property
    def graph_nodes(self) -> np.ndarray:
        """intp[node]: the graph node of each tree node."""
        return np.append(0, self.graph.edges["child"][self.node_records["edge"][1:]])

    @cached_property
    def counts(self) -> np.ndarray:
        """float64[node, class]: training rows, or the sums of their weights."""
        return self.graph.counts[self.graph_nodes]

    @cached_property
    def predicted(self) -> np.ndarray:
        """intp[node]: the predicted class code."""
        return resolve_labels(self.graph, self.node_records, self.graph_nodes)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """float64[node, class]: the class shares after `class_weight` and `quality.smoothing`."""
        return compute_node_probabilities(self.counts, self.classes)

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return self.node_records["split"] == LEAF

    @property
    def leaves(self) -> int:
        return int(self.is_leaf.sum())

    @property
    def depth(self) -> int:
        return int(self.node_records["depth"].max())

    @cached_property
    def attribute_indices(self) -> list[int]:
        """The indices in `all_attributes` of the split attributes, in order of first use."""
        attribute_indices = self.graph.splits["attribute"][self.node_records["split"][~self.is_leaf]]
        return list(dict.fromkeys(attribute_indices.tolist()))

    @cached_property
    def used_attributes(self) -> list[Attribute]:
        return [self.all_attributes[index] for index in self.attribute_indices]

    @cached_property
    def attributes(self) -> list[str]:
        """The names of the used attributes."""
        return [attribute.name for attribute in self.used_attributes]

    @cached_property
    def confusion(self) -> np.ndarray:
        """float64[true class, predicted class] on the training rows."""
        transposed = np.zeros((len(self.classes),) * 2)
        np.add.at(transposed, self.predicted[self.is_leaf], self.counts[self.is_leaf])
        return transposed.T

    @property
    def errors(self) -> int | float:
        return to_plain_number(self.confusion.sum() - self.confusion.trace())

    @property
    def root(self) -> Node:
        return Node(self, 0)

    def nodes(self) -> Iterator[Node]:
        """Iterate over the nodes in preorder."""
        return (Node(self, node_index) for node_index in range(len(self.node_records)))

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.node_records]
        for node_index, parent in enumerate(self.node_records["parent"].tolist()[1:], 1):
            children[parent].append(node_index)
        return children

    def __str__(self) -> str:
        return format_tree(self)

    def __repr__(self) -> str:
        return (
            f"<Tree: {self.leaves} leaves, depth {self.depth}, by {', '.join(self.attributes) or 'nothing'}>"
        )


@dataclass(frozen=True, repr=False)
class Node:
    tree: Tree
    index: int

    @property
    def is_leaf(self) -> bool:
        return bool(self.tree.is_leaf[self.index])

    @property
    def depth(self) -> int:
        return int(self.tree.node_records["depth"][self.index])

    @property
    def parent(self) -> Node | None:
        return Node(self.tree, int(self.tree.node_records["parent"][self.index])) if self.index else None

    @property
    def children(self) -> list[Node]:
        return [Node(self.tree, node_index) for node_index in self.tree.children[self.index]]

    @property
    def counts(self) -> np.ndarray:
        """float64[node, class]: training rows, or the sums of their weights."""
        return self.tree.counts[self.index]

    @property
    def frequency(self) -> int | float:
        return to_plain_number(self.counts.sum())

    @property
    def predicted(self) -> int:
        """intp[node]: the predicted class code."""
        return int(self.tree.predicted[self.index])

    @property
    def prediction(self) -> Any:
        """The class as the table has it."""
        return self.tree.classes.labels[self.predicted]

    @property
    def label(self) -> str:
        """The predicted class as text."""
        return self.tree.classes.get_label(self.predicted)

    @property
    def probabilities(self) -> np.ndarray:
        return self.tree.probabilities[self.index]

    @property
    def attribute(self) -> Attribute | None:
        """The attribute of its split."""
        return None if self.is_leaf else self.tree.all_attributes[self._split["attribute"]]

    @property
    def value(self) -> float | None:
        """The criterion's value for its split."""
        return None if self.is_leaf else float(self._split["value"])

    @property
    def condition(self) -> Condition | None:
        """The condition on the edge from the parent."""
        if (parent := self.parent) is None:
            return None
        tree, split = self.tree, parent._split
        edge = tree.graph.edges[tree.node_records["edge"][self.index]]
        return Condition.from_edge(
            tree.all_attributes[split["attribute"]], tree.graph, edge, float(split["threshold"])
        )

    @property
    def _split(self) -> np.record:
        return self.tree.graph.splits[self.tree.node_records["split"][self.index]]

    def __repr__(self) -> str:
        return f"<Node {self.condition or 'root'}: {self.prediction}, {self.frequency} rows>"


def compute_node_probabilities(counts: np.ndarray, classes: Classes) -> np.ndarray:
    """Return the predicted float64[node, class] for `counts` of that shape, whose first node is the root."""
    shares = compute_class_probabilities(counts, classes.weights)
    return _smooth_probabilities(shares, counts.sum(axis=1), classes.prior_weight)


def compute_class_probabilities(counts: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    """Normalize weighted `counts` along the last axis. Where all weighted counts are 0, use `counts`.

    `counts` and the result are float64 (..., classes), and `class_weights` is (classes,).
    """
    weighted = counts * class_weights
    weighted = np.where(weighted.any(axis=-1, keepdims=True), weighted, counts)
    return weighted / weighted.sum(axis=-1, keepdims=True)


def _smooth_probabilities(shares: np.ndarray, frequencies: np.ndarray, prior_weight: float) -> np.ndarray:
    """Return the m-estimate of each node: its rows plus `prior_weight` rows with the root's class shares.

    `shares` is float64 (nodes, classes), with the root first. `frequencies` is float64 (nodes,).
    Where the root's shares would change a node's most probable class, the prior is uniform.
    """
    if not prior_weight:
        return shares
    prior_fractions = (prior_weight / (frequencies + prior_weight))[:, None]
    smoothed = shares + prior_fractions * (shares[0] - shares)
    is_changed = smoothed.argmax(axis=1) != shares.argmax(axis=1)
    smoothed[is_changed] = (shares + prior_fractions * (1 / shares.shape[1] - shares))[is_changed]
    return smoothed


def resolve_labels(graph: Graph, records: np.ndarray, graph_nodes: np.ndarray) -> np.ndarray:
    """Return intp[record]: a node's own label or, without one, the class that its graph node predicts."""
    labels = records["label"]
    return np.where(labels == NO_LABEL, graph.nodes["predicted"][graph_nodes], labels).astype(np.intp)


def to_plain_number(number: float) -> int | float:
    """Return `number` as an int if it is integral."""
    return int(number) if float(number).is_integer() else float(number)
