"""From the graph to the best sound trees and the number of them, without listing the rest."""

import numpy as np

from etree.ranking.base import Ranker
from etree.ranking.dp_ranker import DPRanker
from etree.ranking.enumeration import RankerParameters
from etree.ranking.enumeration_ranker import EnumerationRanker
from etree.ranking.graph_source import GraphSource
from etree.search.grower import GraphGrower
from etree.trees.graph import Graph
from etree.utils.monitor import RunMonitor


def create_ranker(
    graph: Graph,
    parameters: RankerParameters,
    monitor: RunMonitor,
    grower: GraphGrower | None = None,
    row_hashes: np.ndarray | None = None,
    *,
    has_tree_scores: bool = False,
) -> Ranker:
    """Return a ranker of `graph`, or of the graph of `grower` as that grows.

    Without a grower, prime trees need `row_hashes`: (node,) uint64, from a grower's `hash_node_rows`.
    """
    ranker_class = DPRanker if parameters.branching == "node" and not has_tree_scores else EnumerationRanker
    return ranker_class(GraphSource(graph, grower, row_hashes), parameters, monitor)
