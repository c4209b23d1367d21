"""The graph of a finished search without its rows, so that a loaded result can rank it again."""

from dataclasses import replace

import numpy as np

import quantifiers
from etree import plugins
from etree.ranking.graph_source import Subgraph
from etree.results.queries import create_query, create_result_objective, create_task_ranker
from etree.results.search_result import SavedGraph, SearchResult
from etree.trees.graph import Graph
from etree.utils.limits import MAX_LISTED_TREES
from etree.utils.monitor import RunMonitor

MAX_GRAPH_BYTES = 100_000_000  # uncompressed


def extract_saved_graph(result: SearchResult) -> SavedGraph | None:
    """Copy the nodes that the root reaches. Return None beyond MAX_GRAPH_BYTES."""
    assert result.ranker
    graph = result.ranker.graph
    if estimate_file_bytes(graph) > MAX_GRAPH_BYTES:
        return None
    subgraph = extract_reachable_subgraph(graph)
    return SavedGraph(subgraph.graph, result.ranker.source.hash_rows(subgraph.base_nodes).view(np.uint64))


def estimate_file_bytes(graph: Graph) -> int:
    return graph.counts.nbytes + 18 * len(graph.nodes) + 28 * len(graph.splits) + 17 * len(graph.edges)


def extract_reachable_subgraph(graph: Graph) -> Subgraph:
    """Return the part of `graph` below the root, level by level, without splits that were replaced."""
    nodes, level_splits, is_reached = np.zeros(1, np.intp), [], np.zeros(len(graph.nodes), bool)
    while len(nodes):
        level_splits.append(graph.get_split_indices(nodes))
        children = graph.edges["child"][graph.get_edge_indices(level_splits[-1])]
        nodes = np.unique(children[~is_reached[children]])
        is_reached[nodes] = True
    splits = np.concatenate(level_splits)
    return Subgraph(graph.extract_subgraph(splits), graph, splits)


def attach_ranker(result: SearchResult) -> SearchResult:
    """Give `result` a ranker of its saved graph, unless its task names a plug-in that is not registered."""
    task, saved_graph = result.task, result.saved_graph
    known_names = {*quantifiers.names(), *plugins.tree_scores}
    if saved_graph is None or not known_names >= {task.quality.rank_by, *task.quality.quantifiers}:
        return replace(result, ranker=None, query=None)
    ranker = create_task_ranker(task, saved_graph.graph, RunMonitor(), row_hashes=saved_graph.row_hashes)
    query = create_query(task, create_result_objective(result), task.output.top or MAX_LISTED_TREES + 1)
    return replace(result, ranker=ranker, query=query)
