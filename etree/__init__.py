"""ETree mines all good decision trees in a table instead of one."""

from etree.migration import install_pickled_module_finder

# Lazy, so that `import etree` and `etree --help` take no time.
lazy from etree.api.estimate import estimate
lazy from etree.api.mining import Sweep, mine, sweep
lazy from etree.api.result import Result, load
lazy from etree.errors import ETreeError
lazy from etree.plugins import criterion, tree_score
lazy from quantifiers import quantifier

__all__ = [
    "ETreeError",
    "Result",
    "Sweep",
    "criterion",
    "estimate",
    "load",
    "mine",
    "quantifier",
    "sweep",
    "tree_score",
]

install_pickled_module_finder()
