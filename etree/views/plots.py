"""matplotlib plots of a result. They need the extra `plot`."""

from typing import Any

from etree.errors import ETreeError
from etree.results.summaries.records import ImportanceRanges
from etree.results.task_result import TaskResult
from etree.trees.tree import Tree
from etree.utils.text import escape_control_characters
from etree.views.captions import get_class_color
from etree.views.records import get_measure_label
from etree.views.tree_layout import BAR_HEIGHT, FONT_SIZE, LINE_HEIGHT, MARGIN, PADDING, TreeLayout

PIXELS_PER_INCH = 96
MAX_FIGURE_INCHES = 100
MAX_ATTRIBUTES = 30
_LINE_COLOR = "#666677"


def plot_tree(tree: Tree, title: str, axes: Any = None) -> Any:
    """Draw `tree` as the SVG export does, and return the axes. The text is scaled to their present size."""
    layout = TreeLayout(tree, title)
    if axes is None:
        scale = min(1 / PIXELS_PER_INCH, MAX_FIGURE_INCHES / max(layout.width, layout.height))
        axes = _create_figure(layout.width * scale, layout.height * scale, None).add_axes((0, 0, 1, 1))
    axes.set(xlim=(0, layout.width), ylim=(layout.height, 0), aspect="equal")
    axes.set_axis_off()
    points_per_pixel = (
        min(axes.bbox.width / layout.width, axes.bbox.height / layout.height) * 72 / axes.figure.dpi
    )
    font = {"family": "monospace", "size": FONT_SIZE * points_per_pixel, "parse_math": False}
    axes.text(MARGIN, MARGIN + FONT_SIZE, title, weight="bold", **font)
    for start, end in layout.list_connectors():
        axes.plot(*zip(start, end, strict=True), color=_LINE_COLOR, linewidth=0.8)
    for box in layout.boxes:
        fill = (get_class_color(box.node.predicted), 0.16) if box.node.is_leaf else "white"
        axes.broken_barh(
            [(box.left, box.width)],
            (box.top, box.height),
            facecolor=fill,
            edgecolor=_LINE_COLOR,
            linewidth=0.8,
        )
        segments = box.list_bar_segments()
        axes.broken_barh(
            [(box.left + offset, width) for _, offset, width in segments],
            (box.top + box.height - BAR_HEIGHT, BAR_HEIGHT),
            facecolor=[get_class_color(code) for code, _, _ in segments],
        )
        for line_number, line in enumerate(box.lines, 1):
            axes.text(box.left + PADDING, box.top + line_number * LINE_HEIGHT, line, **font)
    return axes


def plot_sizes(task_result: TaskResult, axes: Any = None) -> Any:
    """Plot the best training quality at each number of leaves, and return the axes."""
    overview, task = task_result.overview, task_result.search_result.task
    if overview is None or not overview.sizes:
        raise ETreeError("The result has no best tree for each size, so there is nothing to plot.")
    axes = axes or _create_figure(6.4, 4).add_subplot()
    leaves, qualities = zip(*((best.leaves, best.quality) for best in overview.sizes), strict=True)
    label = "best tree" if overview.sizes_complete else "best tree found"
    axes.plot(leaves, qualities, marker="o", color=get_class_color(0), label=label)
    axes.set(xlabel="leaves", ylabel=f"training {get_measure_label(task, task.quality.rank_by)}")
    axes.locator_params(axis="x", integer=True)
    axes.legend()
    return axes


def plot_importance(ranges: ImportanceRanges, axes: Any = None) -> Any:
    """Plot the importance ranges of the MAX_ATTRIBUTES leading attributes, and return the axes."""
    attributes = ranges.attributes[:MAX_ATTRIBUTES]
    axes = axes or _create_figure(6.4, 1.4 + 0.28 * len(attributes)).add_subplot()
    rows, color = range(len(attributes)), get_class_color(0)
    lows, highs, bests = (
        [getattr(attribute, field) for attribute in attributes] for field in ("min", "max", "best")
    )
    label = "good trees" if ranges.sample_size is None else f"{ranges.sample_size:,} sampled good trees"
    axes.axvline(0, color=_LINE_COLOR, linewidth=0.8)
    axes.hlines(rows, lows, highs, color=color, linewidth=6, alpha=0.4, label=label)
    axes.scatter(bests, rows, color=color, s=24, label="best tree")
    axes.set_yticks(
        rows, [escape_control_characters(attribute.name) for attribute in attributes], parse_math=False
    )
    axes.set(xlabel="permutation importance", ylim=(len(attributes) - 0.5, -0.5))
    axes.legend(loc="lower right")
    return axes


def _create_figure(width: float, height: float, layout: str | None = "constrained") -> Any:
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ETreeError("Plots need matplotlib. Install it with: pip install 'guha-etree[plot]'") from None
    return pyplot.figure(figsize=(width, height), layout=layout)
