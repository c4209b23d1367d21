"""An SVG image of the tree, laid out from left to right."""

from collections.abc import Iterator
from html import escape

from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.trees.tree import Tree
from etree.utils.text import escape_control_characters
from etree.views.captions import format_headline, get_class_color
from etree.views.tree_layout import BAR_HEIGHT, FONT_SIZE, LINE_HEIGHT, MARGIN, PADDING, Box, TreeLayout


def render(hypothesis: Hypothesis, result: SearchResult) -> str:
    return draw_tree(hypothesis.tree, format_headline(hypothesis, result))


def draw_tree(tree: Tree, title: str = "") -> str:
    layout = TreeLayout(tree, title)
    width, height = round(layout.width), round(layout.height)
    path = "".join(f"M{x1} {y1}L{x2} {y2}" for (x1, y1), (x2, y2) in layout.list_connectors())
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" role="img" font-size="{FONT_SIZE}" '
            'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace">',
            f"<title>{_escape_text(title)}</title>",
            '<rect width="100%" height="100%" fill="#fff"/>',
            f'<text x="{MARGIN}" y="{MARGIN + FONT_SIZE}" font-weight="bold">{_escape_text(title)}</text>',
            f'<path d="{path}" fill="none" stroke="#667"/>',
            *("".join(_draw_box(box)) for box in layout.boxes),
            "</svg>",
        ]
    )


def _draw_box(box: Box) -> Iterator[str]:
    node = box.node
    fill = f'fill="{get_class_color(node.predicted)}" fill-opacity="0.16"' if node.is_leaf else 'fill="#fff"'
    yield f'<g transform="translate({box.left} {box.top})">'
    yield f'<rect width="{box.width}" height="{box.height}" {fill} stroke="#667"/>'
    for number, line in enumerate(box.lines, 1):
        color = "#445" if number == len(box.lines) else "#000"
        yield f'<text x="{PADDING}" y="{number * LINE_HEIGHT}" fill="{color}">{_escape_text(line)}</text>'
    for code, offset, width in box.list_bar_segments():
        yield f'<rect x="{offset:.1f}" y="{box.height - BAR_HEIGHT}" width="{width:.1f}" '
        yield f'height="{BAR_HEIGHT}" fill="{get_class_color(code)}">'
        yield f"<title>{_escape_text(node.tree.classes.get_label(code))}</title></rect>"
    yield "</g>"


def _escape_text(text: str) -> str:
    """Escape `text` for XML, which also forbids control characters, U+FFFE and U+FFFF."""
    return escape(escape_control_characters(text)).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")
