"""All trees of a graph that meet some linear constraints, as groups with counts."""

import math
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from etree.ranking.convolution import (
    COUNT,
    CURSOR_DTYPE,
    DOMINANCE_SHAPE,
    FLAGS,
    KEY,
    LEAF_COUNT,
    LOSS,
    RULES_DTYPE,
    UNIT,
    ConvolutionPlan,
    ConvolutionStatus,
    ProfileArena,
    convolve,
)
from etree.ranking.equivalence import find_classes
from etree.ranking.graph_source import GraphSource, Subgraph
from etree.ranking.groups import split_trees
from etree.ranking.linear_bounds import LinearConstraint
from etree.ranking.objective import (
    FIRST_ATTRIBUTE_FLAG,
    FULL_DEPTH,
    HAS_SPLIT,
    MAX_ATTRIBUTE_FLAGS,
    Objective,
    TreeStatistics,
    get_multipliers,
)
from etree.ranking.structure import hash_split_attributes
from etree.ranking.tree_counts import find_idle_splits
from etree.ranking.unranking import INCONSISTENT, SUBTREE_DTYPE, unrank_trees
from etree.search.bounds import Bounds
from etree.search.grower import LOSS_TOLERANCE
from etree.trees.graph import TREE_NODE_DTYPE
from etree.utils.monitor import RunMonitor, SearchStopped

MIN_STEPS_PER_CALL, MAX_STEPS_PER_CALL = 100_000, 1_000_000  # between two checks of the monitor
MIN_GROUP_CAPACITY = 2048
SLOT_BYTES = 32  # of the hash table, per group
SCORING_ARRAY_COUNT = 6  # temporary copies of the root's statistics


@dataclass(frozen=True, eq=False)
class ProfileOptions:
    """What tells groups apart, and which are kept. RULES_DTYPE describes the fields that it shares."""

    by_statistics: bool = True
    by_leaf_count: bool = True
    attribute_flags: np.ndarray | None = None  # (attribute,) int64; a 0 gets a flag on first use
    hashes_structure: bool = False  # groups differ by structure
    keep_count: float = math.inf
    dominator_count: float = math.inf
    dominance_signs: np.ndarray | None = None  # (statistic,) float64: 1 if more is better; at most two not 0
    keeps_groups: bool = False
    per_leaf_count: bool = False
    requires_gain: bool = False
    has_canonical_loss: bool = False
    exact_bits: int = 0  # counts of up to this many bits are also kept as residues


class Profiles:
    """TreeGroups. The first of `constraints` orders each profile."""

    def __init__(
        self,
        subgraph: Subgraph,
        objective: Objective,
        constraints: Sequence[LinearConstraint],
        options: ProfileOptions,
        monitor: RunMonitor,
    ) -> None:
        self.graph, self._subgraph, self._objective, self._monitor = (
            subgraph.base,
            subgraph,
            objective,
            monitor,
        )
        self._moduli, self._owner = _find_coprime_moduli(options.exact_bits), f"profiles {id(self)}"
        weakref.finalize(self, monitor.reserve_memory, self._owner, 0)
        self._plan = self._create_plan(objective, constraints, options)
        self._arena = self._create_arena(objective, constraints, options)
        max_steps = int(
            min(max(monitor.max_steps - monitor.spent_steps, MIN_STEPS_PER_CALL), MAX_STEPS_PER_CALL)
        )
        while (
            status := convolve(subgraph.graph, self._plan, self._arena, max_steps)
        ) != ConvolutionStatus.DONE:
            monitor.spend(int(self._arena.cursor["steps"]))
            if status == ConvolutionStatus.FULL:
                self._enlarge_arena()
        monitor.spent_steps += int(self._arena.cursor["steps"])
        self.is_truncated = bool(self._arena.cursor["is_truncated"])
        self._roots = slice(*self._arena.node_ranges[0])
        groups, words = self._arena.groups[self._roots], self._arena.words[self._roots]
        statistics = groups[:, LOSS + len(constraints) : groups.shape[1] - len(self._moduli)]
        monitor.check_memory(SCORING_ARRAY_COUNT * (statistics.size + len(groups)) * 8)
        self.statistics = TreeStatistics(statistics, groups[:, LEAF_COUNT], words[:, FLAGS])
        self.counts, self.keys = groups[:, COUNT], words[:, KEY]

    def build_trees(
        self, group_indices: np.ndarray, tree_indices: np.ndarray, seed: int | None = None
    ) -> list[np.ndarray]:
        trees: list[np.ndarray] = []
        capacity = int(2 * self.statistics.leaf_counts[group_indices].sum()) + 4
        groups, indices = group_indices + self._roots.start, tree_indices.astype(float)
        rng_state = np.array([] if seed is None else [seed], np.uint64)
        pairs = np.empty((len(self._arena.slots), 2), np.int64)
        while len(trees) < len(groups):
            tree_nodes, ends = np.empty(capacity, TREE_NODE_DTYPE), np.empty(len(groups), np.int64)
            built_count = unrank_trees(
                self._subgraph.graph,
                self._plan,
                self._arena,
                groups[len(trees) :],
                indices[len(trees) :],
                rng_state,
                np.empty(capacity, SUBTREE_DTYPE),
                pairs,
                tree_nodes,
                ends,
            )
            if built_count == INCONSISTENT:
                raise ArithmeticError("The losses of a tree's subtrees do not add up to its own.")
            if built_count:
                self._subgraph.map_to_base(tree_nodes[: ends[built_count - 1]])
            trees += split_trees(tree_nodes, ends[:built_count])
            capacity *= 2
        return trees

    def find_classes(
        self, group_indices: np.ndarray, max_class_count: int, source: GraphSource, monitor: RunMonitor
    ) -> list[np.ndarray]:
        """Return, for each group, the first classes (CLASS_DTYPE) of its trees that predict the same."""
        graph, objective = self._subgraph.graph, self._objective

        def hash_leaves(leaves: np.ndarray) -> np.ndarray:
            row_hashes = source.hash_rows(self._subgraph.base_nodes[leaves // objective.label_count])
            return row_hashes * objective.hash_predictions(graph).ravel()[leaves]

        groups = group_indices + self._roots.start
        return find_classes(graph, self._plan, self._arena, groups, max_class_count, hash_leaves, monitor)

    def list_splits(self) -> np.ndarray:
        return self._subgraph.base_splits

    def count_exactly(self, group_indices: np.ndarray) -> int:
        """Return the number of trees in these groups, modulo a number of at least `exact_bits` bits."""
        residues = self._arena.words[self._roots][group_indices, -len(self._moduli) :].sum(axis=0).tolist()
        product, total = math.prod(self._moduli), 0
        for residue, modulus in zip(residues, self._moduli, strict=True):  # the Chinese remainder theorem
            total += residue * (product // modulus) * pow(product // modulus, -1, modulus)
        return total % product

    def _create_plan(
        self, objective: Objective, constraints: Sequence[LinearConstraint], options: ProfileOptions
    ) -> ConvolutionPlan:
        graph = self._subgraph.graph
        min_losses, loss_limits = np.empty((2, len(graph.nodes), len(constraints)))
        for column, constraint in enumerate(constraints):
            bounds = Bounds(constraint.create_loss(objective)).update(graph)
            min_losses[:, column] = bounds.records["upper"]
            loss_limits[:, column] = bounds.compute_loss_limits(graph, constraint.limit + LOSS_TOLERANCE)
        flags = objective.attribute_flags
        if options.attribute_flags is not None:
            flags = options.attribute_flags
            _assign_flags(flags, graph.splits["attribute"])
        split_flags = flags[graph.splits["attribute"]] | np.where(
            find_idle_splits(graph, objective), 0, HAS_SPLIT
        )
        rules = np.zeros(1, RULES_DTYPE)[0]
        for name in RULES_DTYPE.names or ():
            rules[name] = getattr(options, name, 0)
        rules["label_count"] = objective.label_count
        if options.hashes_structure:
            hashes, rules["structure_mask"] = hash_split_attributes(graph, objective)
            split_flags |= hashes
        signs = np.zeros(1) if options.dominance_signs is None else options.dominance_signs
        columns = np.resize(np.flatnonzero(signs), 2)
        moduli = np.array(self._moduli, np.uint64)
        return ConvolutionPlan(
            min_losses,
            loss_limits,
            split_flags,
            moduli,
            LOSS + len(constraints) + columns,
            -signs[columns],
            rules,
        )

    def _create_arena(
        self, objective: Objective, constraints: Sequence[LinearConstraint], options: ProfileOptions
    ) -> ProfileArena:
        graph, statistic_count = self._subgraph.graph, len(objective.metrics.ranges)
        first_statistic, leaf_count = LOSS + len(constraints), len(graph.nodes) * objective.label_count
        first_residue = first_statistic + statistic_count
        capacity = 2 * (leaf_count + len(graph.edges)) + 2 * MIN_GROUP_CAPACITY
        groups = self._allocate_groups(
            capacity, first_residue + len(self._moduli), MIN_GROUP_CAPACITY, leaf_count
        )
        words, leaves = groups.view(np.int64), slice(UNIT + 1, UNIT + 1 + leaf_count)
        statistics = objective.compute_leaf_statistics(graph).reshape(leaf_count, -1) * options.by_statistics
        groups[: leaves.stop] = 0
        groups[: leaves.stop, COUNT], words[: leaves.stop, first_residue:] = 1, 1
        groups[leaves, LEAF_COUNT] = options.by_leaf_count
        for column, constraint in enumerate(constraints, LOSS):
            losses = np.einsum("ij,j->i", statistics, constraint.coefficients)
            groups[leaves, column] = losses + constraint.leaf_coefficient
        groups[leaves, first_statistic:first_residue] = statistics
        words[leaves, KEY] = _hash_statistics(statistics, objective.metrics.ranges, options.by_leaf_count)
        flags = FULL_DEPTH * (graph.nodes["depth"] == objective.full_depth)[:, None]
        words[leaves, FLAGS] = (flags | objective.get_label_flags(graph)).ravel()
        cursor = np.zeros(1, CURSOR_DTYPE)[0]
        cursor["node"], cursor["start"] = len(graph.nodes) - 1, leaves.stop
        ranges = np.empty((len(graph.edges), 2), np.int64), np.empty((len(graph.nodes), 2), np.int64)
        branch_limits = np.empty((graph.splits["edge_count"].max(initial=0), len(constraints)))
        return ProfileArena(
            groups,
            words,
            *ranges,
            branch_limits,
            *_create_hash_table(MIN_GROUP_CAPACITY),
            np.empty(DOMINANCE_SHAPE),
            cursor,
        )

    def _allocate_groups(self, capacity: int, width: int, table_size: int, copied_count: int) -> np.ndarray:
        """Reserve and return a (capacity, width) matrix. `copied_count` rows exist twice meanwhile."""
        graph = self._subgraph.graph
        byte_count = 8 * width * capacity + SLOT_BYTES * table_size + 2 * sum(array.nbytes for array in graph)
        self._monitor.reserve_memory(self._owner, byte_count)
        self._monitor.check_memory(8 * width * copied_count)
        return np.empty((capacity, width))

    def _enlarge_arena(self) -> None:
        arena = self._arena
        used_length, required_count = int(arena.cursor["start"]), int(arena.cursor["required_count"])
        groups, table = arena.groups, (arena.slots, arena.order, arena.kept_counts)
        table_size = len(arena.order) if required_count <= len(arena.order) else 4 * required_count
        if used_length + 4 * required_count > len(groups) or table_size > len(arena.order):
            capacity = max(2 * used_length + 4 * required_count, len(groups))
            groups = self._allocate_groups(capacity, groups.shape[1], table_size, len(groups))
            groups.view(np.int64)[:used_length] = arena.words[:used_length]
        if table_size > len(arena.order):
            table = _create_hash_table(2 * required_count)
        self._arena = replace(
            arena,
            groups=groups,
            words=groups.view(np.int64),
            slots=table[0],
            order=table[1],
            kept_counts=table[2],
        )


class MergedProfiles:
    """TreeGroups from several Profiles of one objective. Of equal groups, the largest is kept."""

    def __init__(self, parts: Sequence[tuple[Profiles, np.ndarray]]) -> None:
        """`parts` pairs each Profiles with the indices of the groups to take. The newest comes last."""
        self.graph, self._profiles = parts[-1][0].graph, [profiles for profiles, _ in parts]

        def gather(get_array: Callable[[Profiles], np.ndarray]) -> np.ndarray:
            return np.concatenate([get_array(profiles)[indices] for profiles, indices in parts])

        keys, flags = gather(lambda part: part.keys), gather(lambda part: part.statistics.flags)
        counts = gather(lambda part: part.counts)
        order = np.lexsort((-counts, flags, keys))
        is_first = np.ones(len(order), bool)
        is_first[1:] = (np.diff(keys[order]) != 0) | (np.diff(flags[order]) != 0)
        kept_indices = order[is_first]
        self.counts, self.keys = counts[kept_indices], keys[kept_indices]
        self.statistics = TreeStatistics(
            gather(lambda part: part.statistics.statistics)[kept_indices],
            gather(lambda part: part.statistics.leaf_counts)[kept_indices],
            flags[kept_indices],
        )
        self._owners = np.repeat(np.arange(len(parts)), [len(indices) for _, indices in parts])[kept_indices]
        self._indices = np.concatenate([indices for _, indices in parts])[kept_indices]

    def select_parts(self, group_indices: np.ndarray) -> list[tuple[Profiles, np.ndarray]]:
        """Return the `parts` that hold just these groups."""
        group_indices = np.sort(group_indices)
        owners, indices = self._owners[group_indices], self._indices[group_indices]
        return [(self._profiles[owner], indices[owners == owner]) for owner in np.unique(owners).tolist()]

    def build_trees(
        self, group_indices: np.ndarray, tree_indices: np.ndarray, seed: int | None = None
    ) -> list[np.ndarray]:
        return self._collect(
            group_indices,
            lambda owner, selected, indices: self._profiles[owner].build_trees(
                indices, tree_indices[selected], None if seed is None else seed + owner
            ),
        )

    def find_classes(
        self, group_indices: np.ndarray, max_class_count: int, source: GraphSource, monitor: RunMonitor
    ) -> list[np.ndarray]:
        return self._collect(
            group_indices,
            lambda owner, _, indices: self._profiles[owner].find_classes(
                indices, max_class_count, source, monitor
            ),
        )

    def _collect(
        self, group_indices: np.ndarray, compute: Callable[[int, np.ndarray, np.ndarray], list[np.ndarray]]
    ) -> list[np.ndarray]:
        """Return each group's result of `compute(owner, indices in group_indices, indices in owner)`."""
        results: dict[int, np.ndarray] = {}
        owners = self._owners[group_indices]
        for owner in np.unique(owners).tolist():
            selected = np.flatnonzero(owners == owner)
            results.update(
                zip(
                    selected.tolist(),
                    compute(owner, selected, self._indices[group_indices[selected]]),
                    strict=True,
                )
            )
        return [results[index] for index in range(len(owners))]

    def list_splits(self) -> np.ndarray:
        return np.concatenate([profiles.list_splits() for profiles in self._profiles])

    def count_exactly(self, group_indices: np.ndarray) -> int:
        return sum(profiles.count_exactly(indices) for profiles, indices in self.select_parts(group_indices))


def _hash_statistics(statistics: np.ndarray, ranges: np.ndarray, by_leaf_count: bool) -> np.ndarray:
    """Return a linear int64 hash of each row of the (leaf, statistic) float64 `statistics`."""
    multipliers = get_multipliers(len(ranges) + 1)
    # Powers of two keep whole numbers exact, and round others far below SCORE_TOLERANCE.
    scales = 2.0 ** (50 - np.ceil(np.log2(np.maximum(ranges, 1e-200))))
    return np.rint(statistics * scales).astype(np.int64) @ multipliers[1:] + multipliers[0] * by_leaf_count


def _assign_flags(flags: np.ndarray, attributes: np.ndarray) -> None:
    """Give each of `attributes` a bit of its own in `flags`."""
    used_count, new = np.count_nonzero(flags), np.unique(attributes[flags[attributes] == 0])
    if used_count + len(new) > MAX_ATTRIBUTE_FLAGS:
        raise SearchStopped("work_budget")
    flags[new] = FIRST_ATTRIBUTE_FLAG << used_count + np.arange(len(new))


def _create_hash_table(group_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    slot_count = 2 << (group_count - 1).bit_length()
    return np.empty(slot_count, np.uint32), np.empty(slot_count // 2, np.int64), np.empty(slot_count)


def _find_coprime_moduli(bit_count: int) -> list[int]:
    """Return numbers whose product has over `bit_count` bits. Below 2³¹, two residues multiply in a word."""
    moduli: list[int] = []
    product, candidate = 1, 2**31 - 1
    while bit_count and product.bit_length() <= bit_count:
        if math.gcd(product, candidate) == 1:
            moduli.append(candidate)
            product *= candidate
        candidate -= 2
    return moduli
