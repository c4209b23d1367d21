"""The ranked trees as a terminal table that shows how they differ."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice

from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.trees.metrics import PROBABILITY_METRICS
from etree.trees.text import format_amount, format_quantity, list_splits
from etree.views.formatting import (
    TERMINAL_WIDTH,
    format_measure,
    format_number,
    format_table,
    join_names_to_width,
    shorten_split,
)
from etree.views.listing import list_measure_names
from etree.views.records import equals_accuracy, get_measure_label

REMAINDER_WIDTH = len("and 10 more")
MAX_COMPARED_TREES = 50  # keeps a long listing linear


def format_ranking(result: SearchResult, max_listed: int | None = None) -> Iterator[str]:
    """Yield a title and a table row for each of the first `max_listed` hypotheses."""
    listed_count = min(max_listed or len(result.hypotheses), len(result.hypotheses))
    title = "The best sound tree" if listed_count == 1 else f"The {listed_count:,} best sound trees"
    if result.task.output.selects and listed_count > 1:
        title = f"A selection of {format_quantity(listed_count, 'sound tree')}"
    yield f"\n{title}{'' if result.complete else ' so far'}, measured on the training rows:\n\n"
    names = list_measure_names(result)
    quality = result.task.quality
    if has_auc := quality.rank_by in PROBABILITY_METRICS:  # the errors already give the accuracy
        names = [name for name in names if name in quality.quantifiers or not equals_accuracy(quality, name)]
    header = [
        "rank".rjust(len(f"{listed_count:,}")),
        "score",
        *(get_measure_label(result.task, name) for name in names),
        *["AUC"] * has_auc,
        "errors",
        "leaves",
        "depth",
        "splits, root first",
    ]
    rows = _tabulate_rows(islice(result.hypotheses, listed_count), header, names, has_auc)
    yield from format_table(header, rows, left={len(header) - 1})
    if listed_count < len(result.hypotheses):
        yield f"… and {len(result.hypotheses) - listed_count:,} more\n"
    if listed_count > 1:
        yield "\n'as 1' has the root and the splits of tree 1: + is an added split, and − a removed one.\n"
    if result.task.output.distinct == "prime":
        yield (
            "Only prime trees are listed, without needless splits or repeated predictions. "
            "For all, set output.distinct: none.\n"
        )


def _tabulate_rows(
    hypotheses: Iterable[Hypothesis], header: list[str], measure_names: list[str], has_auc: bool
) -> Iterator[list[str]]:
    earlier: deque[tuple[int, str, Counter[str]]] = deque(maxlen=MAX_COMPARED_TREES)
    for hypothesis in hypotheses:
        root, *others = list_splits(hypothesis.tree) or [""]
        splits = Counter(others)
        cells = [
            f"{hypothesis.rank:,}",
            format_number(hypothesis.score),
            *(format_measure(name, hypothesis.quantifiers[name]) for name in measure_names),
            *([format_number(hypothesis.auc)] if has_auc else []),
            *map(format_amount, (hypothesis.errors, hypothesis.leaves, hypothesis.depth)),
        ]
        offset = sum(max(len(cell), len(title)) + 2 for cell, title in zip(cells, header, strict=False))
        same_root = [(rank, other) for rank, other_root, other in earlier if other_root == root]
        yield [*cells, _describe_splits(root, splits, same_root, TERMINAL_WIDTH - offset - REMAINDER_WIDTH)]
        earlier.append((hypothesis.rank, root, splits))


def _describe_splits(
    root: str, splits: Counter[str], earlier: list[tuple[int, Counter[str]]], width: int
) -> str:
    """Return the splits, or their difference from the most similar of the `earlier` trees (rank, splits)."""
    if not earlier:
        return join_names_to_width(list(map(shorten_split, [root, *splits.elements()])), width)
    rank, nearest = min(earlier, key=lambda tree: len(tree[1].items() ^ splits.items()))
    changes = [f"+ {shorten_split(text)}" for text in splits - nearest]
    changes += [f"− {shorten_split(text)}" for text in nearest - splits]
    changes = changes or ["in another order or with other labels"]
    prefix = f"as {rank:,}, "
    return prefix + join_names_to_width(changes, width - len(prefix))
