"""Quantifiers by name: the built-in ones and the users' own."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from quantifiers.builtin import BUILT_IN, parse_sum_of_cells
from quantifiers.definition import Needs, Quantifier
from quantifiers.elementwise import Elementwise

_registered = {built_in.name: built_in for built_in in BUILT_IN}


def get(name: str) -> Quantifier:
    """The quantifier of that name, or a sum of cells such as `a+b`. Raises KeyError for any other."""
    definition = _registered.get(name) or parse_sum_of_cells(name)
    if definition is None:
        raise KeyError(name)
    return definition


def names() -> tuple[str, ...]:
    return tuple(_registered)


def quantifier(
    function: Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    lower_is_better: bool = False,
    unit_range: bool = False,
    needs: Needs = "nothing",
    monotone: bool = False,
    convex: bool = False,
) -> Any:
    """Register a function of a FourFold under its name, and return it unchanged.

    Its further arguments with numbers as defaults are the quantifier's parameters. With the class sizes
    fixed, `monotone` declares that the score never falls as a rises or b falls, and `convex` that it is a
    convex function of a and b. The ranking prunes by either, so a false declaration loses trees.
    """
    properties: dict[str, Any] = {
        "lower_is_better": lower_is_better,
        "unit_range": unit_range,
        "needs": needs,
        "convex": convex,
    }
    if function is None:
        return partial(quantifier, name=name, monotone=monotone, **properties)
    name = name or function.__name__
    if _registered.get(name) in BUILT_IN or parse_sum_of_cells(name):
        raise ValueError(f"'{name}' is a built-in quantifier. Give yours another name.")
    arguments = list(inspect.signature(function).parameters.values())[1:]
    parameters = {
        argument.name: argument.default for argument in arguments if isinstance(argument.default, int | float)
    }
    slopes = ((-1, 1) if lower_is_better else (1, -1)) if monotone else None
    _registered[name] = Quantifier(
        name, Elementwise(function), parameters=parameters, slopes=slopes, **properties
    )
    return function
