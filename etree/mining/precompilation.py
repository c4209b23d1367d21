"""In a first run, this process compiles the splitter while a second one compiles the other kernels.

The two meet only in the kernel cache. If the second fails or is late, this process compiles what it lacks.
"""

import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache

import numpy as np

from etree.preprocessing.dataset import Dataset, prepare_dataset
from etree.results.queries import create_objective, create_query, create_task_ranker
from etree.search.counting.histogram_builder import LocalHistogramBuilder
from etree.search.counting.histograms import HISTOGRAM_BIN_DTYPE, Histograms
from etree.search.graph_builder import GraphBuilder
from etree.search.implications import NO_IMPLICATIONS
from etree.search.leaf_loss import NO_LOSS
from etree.search.parameters import SearchOptions, SearchParameters, create_parameters
from etree.search.split_workspace import create_workspace
from etree.search.splitter import ALL_SPLITS, NO_FILTER, allocate_batch, find_candidates
from etree.tables.loading import convert_frame
from etree.task import Task, make_task
from etree.trees.graph import EDGE_DTYPE, NO_EDGE, NODE_DTYPE, SPLIT_DTYPE, EdgeTest, Graph, NodeState
from etree.utils.jit import claim_first_run
from etree.utils.monitor import RunMonitor


@cache
def start_precompilation() -> None:
    """Start the second process, once for each kernel cache."""
    if claim_first_run():
        threading.Thread(target=_run_process, name="etree-precompilation", daemon=True).start()
        compile_splitter()  # now, since the search would first compile what the second process is compiling


def _run_process() -> None:
    # -P keeps modules in the working directory from shadowing the installed ones.
    command, null = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with suppress(OSError):
        subprocess.run(command, stdin=null, stdout=null, stderr=null, check=False)


def _create_example() -> tuple[Task, Dataset, SearchParameters, Graph]:
    """Return a task on four rows, with its graph of one split."""
    task = make_task({"target": "y", "output": {"distinct": "prime"}})
    dataset = prepare_dataset(convert_frame({"x": np.array([0, 0, 1, 1]), "y": np.array([0, 0, 1, 1])}), task)
    nodes, splits, edges = np.zeros(3, NODE_DTYPE), np.zeros(1, SPLIT_DTYPE), np.zeros(2, EDGE_DTYPE)
    nodes["frequency"], nodes["incoming_edge"] = (4, 2, 2), (NO_EDGE, 0, 1)
    nodes["depth"], nodes["predicted"] = (0, 1, 1), (0, 0, 1)
    nodes["state"][0], nodes["split_count"][0], nodes["must_split"][0] = NodeState.EXPANDED, 1, True
    splits["edge_count"], splits["threshold"] = 2, 0.5
    edges["child"], edges["parent_edge"], edges["code"] = (1, 2), NO_EDGE, (0, 1)
    edges["test"] = EdgeTest.BELOW, EdgeTest.ABOVE
    graph = Graph(nodes, np.array([[2.0, 2], [2, 0], [0, 2]]), splits, edges, np.empty(0, np.int32))
    return task, dataset, create_parameters(SearchOptions(), dataset.attributes, dataset.classes, 4), graph


def compile_splitter() -> None:
    """Find the candidates of no nodes, which needs no other kernel."""
    _, _, parameters, graph = _create_example()
    histograms = Histograms(np.empty((0, 2), np.int64), np.empty(0, HISTOGRAM_BIN_DTYPE))
    no_nodes, workspace = np.empty(0, np.int64), create_workspace(parameters, 1)
    families, batch = (histograms, np.empty((0, 2)), no_nodes), allocate_batch(no_nodes, 0, 0, 2)
    filters = NO_LOSS, NO_FILTER, ALL_SPLITS
    find_candidates(graph, parameters, NO_IMPLICATIONS, workspace, histograms, *families, 1, *filters, batch)


def compile_other_kernels() -> int | None:
    """Count and rank the example, in the order of a search. Return its number of sound trees."""
    task, dataset, parameters, graph = _create_example()
    GraphBuilder(graph.counts[0], parameters)
    builder = LocalHistogramBuilder(dataset, 1, 0)
    builder.build_histograms(graph.edges, graph.members, np.array([NO_EDGE], np.int32), 0)
    row_hashes = builder.hash_rows(graph.edges, graph.members, graph.nodes["incoming_edge"])
    objective = create_objective(task, dataset.attributes, dataset.classes, graph.counts[0])
    ranker = create_task_ranker(task, graph, RunMonitor(), row_hashes=row_hashes)
    query = create_query(task, objective, 2)
    ranker.rank(query).build_trees(np.arange(1))
    return ranker.count(query, include_trees=True).sound


if __name__ == "__main__":
    compile_other_kernels()
