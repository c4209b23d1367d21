"""One tree in other formats. Each public module here is a format of that name, with a function `render`."""

import importlib
import inspect
import pkgutil
from typing import Any

from etree.errors import ETreeError, format_suggestion
lazy from etree.results.hypotheses import Hypothesis
lazy from etree.results.search_result import SearchResult


def list_formats() -> list[str]:
    """Return the names of the formats, without importing their modules."""
    return sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))


def export_hypothesis(
    hypothesis: Hypothesis, result: SearchResult, format: str = "text", **options: Any
) -> str:
    """Return `hypothesis` in `format`. `options` are the keyword parameters of that format's `render`."""
    if format not in list_formats():
        raise ETreeError(f"There is no format '{format}'. {format_suggestion(format, list_formats())}")
    render = importlib.import_module(f"{__name__}.{format}").render
    for name in options.keys() - inspect.signature(render).parameters.keys():
        raise ETreeError(f"The format {format} has no option '{name}'.")
    text: str = render(hypothesis, result, **options)
    return text.rstrip("\n") + "\n"
