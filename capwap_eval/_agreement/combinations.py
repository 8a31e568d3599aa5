"""Weighted sums of metrics, such as `spice + 0.1*cider`."""

import math
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from capwap_eval._base.errors import InputError, show
from capwap_eval._core.selection import as_items

_WEIGHT = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
# An option's value may hold a sign, so a spec with options ends only at a space.
_TERM = re.compile(rf'\s*([-+]?)\s*(?:({_WEIGHT})\s*\*\s*)?([^\W\d]\w*(?::(?:"[^"]*"|[^\s"])+)?)\s*')

Combinations: TypeAlias = str | Iterable[str] | Mapping[str, str | Mapping[str, float]]


def parse_combinations(combinations: Combinations | None) -> dict[str, dict[str, float]]:
    """From a formula, a list of them, or a mapping from names to formulas or to weights by metric."""
    if combinations is None:
        return {}
    if not isinstance(combinations, Mapping):
        combinations = {str(each): each for each in as_items(combinations)}
    weights = {name: _terms(each) if isinstance(each, str) else each for name, each in combinations.items()}
    return {str(name): _checked(name, each) for name, each in weights.items()}


def _terms(formula: str) -> dict[str, float]:
    weights: dict[str, float] = {}
    position = 0
    while position < len(formula):
        match = _TERM.match(formula, position)
        if not match or (position and not match[1]):
            raise InputError(
                f"Cannot read the combination {show(formula)} at {show(formula[position:])}. "
                "Write it as 'spice + 0.1*cider'."
            )
        sign, weight, spec = match.groups()
        weights[spec] = weights.get(spec, 0) + float(f"{sign}{weight or 1}")
        position = match.end()
    return weights


def _checked(name: Any, weights: Any) -> dict[str, float]:
    pairs = list(weights.items()) if isinstance(weights, Mapping) else []
    if not pairs or not all(isinstance(k, str) and isinstance(w, numbers.Real) and math.isfinite(w) for k, w in pairs):
        raise InputError(
            f"The combination {show(name)} is {show(weights)}. "
            "Give 'spice + 0.1*cider', or {'spice': 1, 'cider': 0.1}."
        )
    return {spec: float(weight) for spec, weight in pairs}
