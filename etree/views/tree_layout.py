"""The geometry of a tree drawn from left to right, in pixels, for the SVG export and for matplotlib."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len

from etree.trees.tree import Node, Tree
from etree.utils.text import escape_control_characters
from etree.views.captions import format_class, format_node_rows

FONT_SIZE, CHARACTER_WIDTH, LINE_HEIGHT = 12, 7.3, 15  # A monospaced character is 0.6 of the font size wide.
PADDING, BAR_HEIGHT, MARGIN, TITLE_HEIGHT = 7, 5, 16, 48
ROW_GAP, COLUMN_GAP = 6, 36
MAX_LINE_LENGTH = 48


@dataclass
class Box:
    node: Node
    lines: list[str]  # the last one gives the row count
    left: float = 0
    top: float = 0
    width: float = 0

    @property
    def height(self) -> float:
        return len(self.lines) * LINE_HEIGHT + PADDING + BAR_HEIGHT

    @property
    def middle(self) -> float:
        return self.top + self.height / 2

    def list_bar_segments(self) -> list[tuple[int, float, float]]:
        """Return (class code, offset, width) for each class in the bar of class proportions."""
        widths = self.node.counts / self.node.counts.sum() * self.width
        offsets = np.cumsum(widths) - widths
        return [(code, float(offsets[code]), float(widths[code])) for code in np.flatnonzero(widths).tolist()]


class TreeLayout:
    def __init__(self, tree: Tree, title: str) -> None:
        self._children = tree.children
        self.boxes = [Box(node, _format_box_lines(node)) for node in tree.nodes()]
        self._lay_out_columns()
        self._lay_out_rows(TITLE_HEIGHT if title else MARGIN)
        right_edges = (box.left + box.width for box in self.boxes)
        self.width = max(MARGIN + cell_len(title) * CHARACTER_WIDTH, *right_edges) + MARGIN
        self.height = max(box.top + box.height for box in self.boxes) + MARGIN

    def list_connectors(self) -> Iterator[tuple[tuple[float, float], tuple[float, float]]]:
        """Yield the two end points (x, y) of each line segment between a node and its children."""
        for box, children in zip(self.boxes, self._children, strict=True):
            if children:
                right, middles = box.left + box.width, [self.boxes[child].middle for child in children]
                trunk_x = right + COLUMN_GAP / 2
                yield (right, box.middle), (trunk_x, box.middle)
                yield (trunk_x, min(box.middle, *middles)), (trunk_x, max(box.middle, *middles))
                yield from (((trunk_x, middle), (right + COLUMN_GAP, middle)) for middle in middles)

    def _lay_out_columns(self) -> None:
        """Set `left` and `width` of each box. Siblings share both."""
        boxes = self.boxes
        for parent, children in [(None, [0]), *zip(boxes, self._children, strict=True)]:
            max_length = max((cell_len(line) for child in children for line in boxes[child].lines), default=0)
            for child in children:
                boxes[child].left = parent.left + parent.width + COLUMN_GAP if parent else MARGIN
                boxes[child].width = round(max_length * CHARACTER_WIDTH) + 2 * PADDING

    def _lay_out_rows(self, top: float) -> None:
        """Set `top` of each box, centered in the vertical range of its subtree."""
        heights = [box.height + ROW_GAP for box in self.boxes]
        child_heights = [0.0] * len(heights)
        for index in reversed(range(len(heights))):
            child_heights[index] = sum(heights[child] for child in self._children[index])
            heights[index] = max(heights[index], child_heights[index])
        starts = [top] * len(heights)
        for index, box in enumerate(self.boxes):
            box.top = round(starts[index] + (heights[index] - ROW_GAP - box.height) / 2)
            start = starts[index] + (heights[index] - child_heights[index]) / 2
            for child in self._children[index]:
                starts[child], start = start, start + heights[child]


def _format_box_lines(node: Node) -> list[str]:
    text = escape_control_characters(node.condition or node.tree.classes.name)
    text += f" → {format_class(node)}" if node.is_leaf else ""
    return [*(textwrap.wrap(text, MAX_LINE_LENGTH, break_on_hyphens=False) or [""]), format_node_rows(node)]
