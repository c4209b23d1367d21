"""Assembles the report from its template, scripts, styles and compressed payload."""

import base64
import gzip
import hashlib
import html
from importlib.resources import files
from string import Template

from etree.results.task_result import TaskResult
from etree.views.records import format_json
from etree.views.report.payload import build_payload

NOTEBOOK_TREE_COUNT = 200
# The scripts share one scope. `main` starts the page, so it comes last.
_SCRIPT_NAMES = (
    *("dom", "format", "text", "model", "state", "filters", "comparison"),
    *("plot", "facets", "tree_list", "sidebar"),
    *("layout", "drawing", "image_export", "viewer", "node_details", "tree_details", "pane"),
    *("trees_page", "summary_pages", "main"),
)
_STYLE_NAMES = ("page", "sidebar", "pane")


def render_report(task_result: TaskResult, top: int | None = None) -> str:
    """Return the report's HTML. The payload is in base 64, so no user text is parsed as HTML."""
    script = '"use strict";\n' + "".join(_read_resource(f"scripts/{name}.js") for name in _SCRIPT_NAMES)
    style = "".join(_read_resource(f"styles/{name}.css") for name in _STYLE_NAMES)
    payload = gzip.compress(format_json(build_payload(task_result, top)).encode(), compresslevel=6, mtime=0)
    return Template(_read_resource("page.html")).substitute(
        script=script,
        script_hash=_compute_csp_hash(script),
        style=style,
        style_hash=_compute_csp_hash(style),
        payload=base64.b64encode(payload).decode(),
    )


def render_notebook_frame(task_result: TaskResult) -> str:
    """Return the report in an iframe. Without `allow-same-origin`, it cannot access the notebook."""
    page = html.escape(render_report(task_result, NOTEBOOK_TREE_COUNT))
    return (
        '<iframe title="ETree report" sandbox="allow-scripts allow-downloads" width="100%" height="780" '
        f'style="border: 0" srcdoc="{page}"></iframe>'
    )


def _read_resource(name: str) -> str:
    return files("etree.views.report").joinpath(name).read_text(encoding="utf-8")


def _compute_csp_hash(source: str) -> str:
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
