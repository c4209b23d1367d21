"""Appending candidate splits to the graph, with one node for each key, within the memory limit."""

import numpy as np

from etree.search.parameters import SearchParameters, is_splittable, predict_class
from etree.search.split_workspace import SplitWorkspace, assign_columns, create_workspace, get_column_count
from etree.search.splitter import CandidateBatch, allocate_batch
from etree.trees.graph import EDGE_DTYPE, NO_EDGE, NODE_DTYPE, SPLIT_DTYPE, EdgeTest, Graph, NodeState
from etree.utils.arrays import ensure_capacity
from etree.utils.intrinsics import prefetch
from etree.utils.jit import Integer, define_record, inlined, scalar_kernel
from etree.utils.monitor import RunMonitor, SearchStopped

INITIAL_CAPACITY = 4096
MAX_RECORDS = 2**31 - 1  # indices have 32 bits
RANKING_BYTES_PER_NODE = 96  # what bounds and counts will need later
PREFETCH_DISTANCE = 8  # edges

GRAPH_LENGTHS_DTYPE = define_record(
    node_count=np.int64, split_count=np.int64, edge_count=np.int64, member_count=np.int64
)


class GraphBuilder:
    """`graph` is a view of the used part of the arrays. An earlier view stays readable while they grow."""

    def __init__(self, class_totals: np.ndarray, parameters: SearchParameters) -> None:
        self._parameters, self._workspace = parameters, create_workspace(parameters, 1)
        self._arrays = Graph(
            np.zeros(INITIAL_CAPACITY, NODE_DTYPE),
            np.empty((INITIAL_CAPACITY, len(class_totals))),
            np.empty(INITIAL_CAPACITY, SPLIT_DTYPE),
            np.empty(INITIAL_CAPACITY, EDGE_DTYPE),
            np.empty(INITIAL_CAPACITY, np.int32),
        )
        self._arrays.counts[0] = class_totals
        self._lengths = np.array([(1, 0, 0, 0)], GRAPH_LENGTHS_DTYPE)[0]
        self._hash_table = np.zeros(2 * INITIAL_CAPACITY, np.int32)  # node indices; 0, the root, is empty
        self._link(allocate_batch(np.empty(0, np.int64), 0, 0, len(class_totals)))

    def adopt_nodes(self, graph: Graph) -> None:
        """Start from a copy of another graph's nodes and paths, without its splits."""
        nodes = graph.nodes.copy()
        nodes["split_count"] = 0
        # A loaded graph has no keys, and a child's key derives from its parent's.
        nodes["key"], nodes["check"] = np.random.default_rng(0).integers(2**63, size=(2, len(nodes)))
        self._arrays = Graph(
            nodes, graph.counts.copy(), np.empty(0, SPLIT_DTYPE), graph.edges.copy(), graph.members.copy()
        )
        lengths = len(nodes), 0, len(graph.edges), len(graph.members)
        self._lengths = np.array([lengths], GRAPH_LENGTHS_DTYPE)[0]
        self._update_view()

    def add(self, batch: CandidateBatch, monitor: RunMonitor) -> None:
        """Replace the splits of the batch's nodes. If memory runs out, the graph is left unchanged."""
        self._reserve(monitor, *batch.lengths.item())
        self._link(batch)

    def _link(self, batch: CandidateBatch) -> None:
        _link_batch(self._arrays, self._lengths, self._hash_table, self._parameters, self._workspace, batch)
        self._update_view()

    def _update_view(self) -> None:
        self.graph = Graph(*(array[:n] for array, n in zip(self._arrays, self._get_lengths(), strict=True)))

    def _get_lengths(self) -> tuple[int, ...]:
        node_count, split_count, edge_count, member_count = self._lengths.item()
        return node_count, node_count, split_count, edge_count, member_count

    def _reserve(self, monitor: RunMonitor, split_count: int, edge_count: int, member_count: int) -> None:
        lengths = self._get_lengths()
        increases = edge_count, edge_count, split_count, edge_count, member_count
        capacities = [length + increase for length, increase in zip(lengths, increases, strict=True)]
        if len(self.graph.splits):  # the root's splits are always admitted, so that there is a tree to show
            sizes = [count * array.strides[0] for count, array in zip(capacities, self._arrays, strict=True)]
            monitor.reserve_memory("graph", sum(sizes) + self._hash_table.nbytes)
            # The largest array exists twice while it is copied.
            monitor.check_memory(max(*sizes, RANKING_BYTES_PER_NODE * capacities[0]))
        if max(capacities) > MAX_RECORDS:
            raise SearchStopped("memory_limit")
        for name, length, capacity in zip(Graph._fields, lengths, capacities, strict=True):
            if capacity > len(array := getattr(self._arrays, name)):
                self._arrays = self._arrays._replace(**{name: ensure_capacity(array, length, capacity)})
                self._update_view()  # releases the old array
        if 2 * capacities[0] > len(self._hash_table):
            self._hash_table = np.zeros(4 << capacities[0].bit_length(), np.int32)
            _fill_hash_table(self.graph.nodes, self._hash_table)


@scalar_kernel
def _link_batch(
    graph: Graph,
    lengths: np.record,
    hash_table: np.ndarray,
    parameters: SearchParameters,
    workspace: SplitWorkspace,
    batch: CandidateBatch,
) -> None:
    """Append the batch's splits. An empty batch initializes the root from its counts."""
    if len(batch.nodes) == 0:
        assign_columns(workspace, parameters, graph.counts[0])
        _initialize_node(graph, parameters, workspace, 0, workspace.totals[0], 0, NO_EDGE)
    split_index, last_edge = 0, batch.lengths[0].edge_count - 1
    for position in range(len(batch.nodes)):
        node_index = batch.nodes[position]
        node = graph.nodes[node_index]
        node.state = NodeState.OPEN if batch.is_partial[position] else NodeState.EXPANDED
        node.first_split = lengths.split_count
        assign_columns(workspace, parameters, graph.counts[node_index])
        while split_index < batch.lengths[0].split_count and batch.splits[split_index].node == node_index:
            candidate, split = batch.splits[split_index], graph.splits[lengths.split_count]
            split.value, split.threshold, split.node = candidate.value, candidate.threshold, node_index
            split.attribute, split.first_edge = candidate.attribute, lengths.edge_count
            split.edge_count = candidate.edge_count
            for index in range(candidate.first_edge, candidate.first_edge + candidate.edge_count):
                # Prefetching in two steps lets the cache misses of consecutive lookups overlap.
                far_key = batch.keys[min(index + 2 * PREFETCH_DISTANCE, last_edge), 0]
                near_key = batch.keys[min(index + PREFETCH_DISTANCE, last_edge), 0]
                prefetch(hash_table, _get_home_slot(hash_table, far_key))
                prefetch(graph.nodes, hash_table[_get_home_slot(hash_table, near_key)])
                key, check = batch.keys[index, 0], batch.keys[index, 1]
                slot = _find_slot(graph.nodes, hash_table, key, check)
                if hash_table[slot] == 0:
                    hash_table[slot] = child = lengths.node_count
                    lengths.node_count += 1
                    graph.nodes[child].key, graph.nodes[child].check = key, check
                    counts, depth = batch.counts[index], node.depth + 1
                    _initialize_node(graph, parameters, workspace, child, counts, depth, lengths.edge_count)
                _append_edge(graph, lengths, batch, index, hash_table[slot])
            lengths.split_count += 1
            split_index += 1
        node.split_count = lengths.split_count - node.first_split


@inlined
def _append_edge(graph: Graph, lengths: np.record, batch: CandidateBatch, index: int, child: int) -> None:
    graph.edges[lengths.edge_count] = batch.edges[index]
    edge = graph.edges[lengths.edge_count]
    edge.child, edge.split = child, lengths.split_count
    lengths.edge_count += 1
    if edge.test == EdgeTest.AMONG:
        members, edge.code = batch.members[edge.code : edge.stop], lengths.member_count
        for member in members:
            graph.members[lengths.member_count] = member
            lengths.member_count += 1
        edge.stop = lengths.member_count


@inlined
def _initialize_node(
    graph: Graph,
    parameters: SearchParameters,
    workspace: SplitWorkspace,
    node_index: int,
    counts: np.ndarray,
    depth: int,
    incoming_edge: int,
) -> None:
    """`counts` is (column,) float64, for the classes in `workspace.classes`."""
    node, classes = graph.nodes[node_index], workspace.classes[: get_column_count(workspace)]
    node.frequency, node.depth, node.incoming_edge, node.first_split, node.split_count = (
        0.0,
        depth,
        incoming_edge,
        0,
        0,
    )
    for class_index in range(graph.counts.shape[1]):
        graph.counts[node_index, class_index] = 0.0
    for column in range(len(classes)):
        graph.counts[node_index, classes[column]] = counts[column]
        node.frequency += counts[column]
    node.must_split = depth == 0
    node.predicted = predict_class(counts, classes, parameters)
    node.state = (
        NodeState.OPEN if is_splittable(graph.counts[node_index], depth, parameters) else NodeState.CLOSED
    )


@scalar_kernel
def _fill_hash_table(nodes: np.ndarray, hash_table: np.ndarray) -> None:
    for index in range(1, len(nodes)):
        far_key = nodes[min(index + 2 * PREFETCH_DISTANCE, len(nodes) - 1)].key
        prefetch(hash_table, _get_home_slot(hash_table, far_key))
        hash_table[_find_slot(nodes, hash_table, nodes[index].key, nodes[index].check)] = index


@inlined
def _get_home_slot(hash_table: np.ndarray, key: np.uint64) -> Integer:
    return np.int64(key >> np.uint64(1)) & (len(hash_table) - 1)


@inlined
def _find_slot(nodes: np.ndarray, hash_table: np.ndarray, key: np.uint64, check: np.uint64) -> Integer:
    """Return the slot of the node with this key, or the empty slot where it belongs."""
    slot = _get_home_slot(hash_table, key)
    while hash_table[slot] and (nodes[hash_table[slot]].key != key or nodes[hash_table[slot]].check != check):
        slot = (slot + 1) & (len(hash_table) - 1)
    return slot
