"""Every attribute's best split of given nodes, whether or not it became a candidate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from etree.preprocessing.attribute import Attribute
from etree.preprocessing.target import Classes
from etree.search.counting.histogram_builder import HistogramBuilder
from etree.search.grower import GraphGrower
from etree.search.parameters import SearchOptions
from etree.trees.graph import Graph
from etree.utils.monitor import get_monitor


def find_all_offers(
    histogram_builder: HistogramBuilder,
    options: SearchOptions,
    attributes: Sequence[Attribute],
    classes: Classes,
    graph: Graph,
    nodes: np.ndarray,
    *,
    filtered: bool = False,
) -> Graph:
    """Return a graph in which each of `nodes` has one split per attribute, best first.

    Nodes keep their indices, and the others have no splits. If `filtered`, only the splits that pass the
    filters on candidates remain. `histogram_builder` must not have been used on another graph.
    """
    options = replace(options, n_best=(None,), thresholds=1, root_attribute=None, siblings=False)
    monitor = get_monitor().create_search_monitor(None, 2**62)
    with GraphGrower(
        histogram_builder, options, attributes, classes, monitor, initial_graph=graph, filtered=filtered
    ) as grower:
        grower.expand(nodes.astype(np.int64))
        return grower.graph
