"""Weighted sums of metrics: a reward's weights, and formulas such as "spice + 0.1*cider"."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.specs import find_key, parse_spec, shown_spec
from capwap_eval._core.contract import Metric
from capwap_eval._core.registry import registry
from capwap_eval._core.selection import MetricLike, as_items, load_metrics, spec_key

Weights: TypeAlias = MetricLike | Iterable[MetricLike] | Mapping[MetricLike, float]

_WEIGHT = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
# An option's value may hold a sign, so a spec with options ends only at a space.
_TERM = re.compile(rf'\s*([-+]?)\s*(?:({_WEIGHT})\s*\*\s*)?([^\W\d]\w*(?::(?:"[^"]*"|[^\s"])+)?)\s*')

Combinations: TypeAlias = str | Iterable[str] | Mapping[str, str | Mapping[str, float]]


def weighted(metrics: Weights) -> tuple[dict[str, Metric], dict[str, float]]:
    """A factor is a weight, with the sign turned where lower is better."""
    chosen, weights = _weights(metrics)
    return chosen, {key: -weight if chosen[key].direction == "lower" else weight for key, weight in weights.items()}


def worst_value(metric: Metric, factor: float) -> float | None:
    """What an empty caption gets; None where that end is unbounded."""
    bound = metric.bounds[1 if factor < 0 else 0]
    return float(bound) if math.isfinite(bound) else None


def preset_weights(item: Any) -> Mapping[str, float] | None:
    return registry.find(parse_spec(item)[0]).weights if isinstance(item, str) else None


def name_of(metrics: Weights) -> str:
    """For logs: the keys of the metrics, with a preset under its own name."""
    names = [[item] if _is_preset(item) else load_metrics(item) for item in as_items(metrics)]
    return "_".join(dict.fromkeys(name for each in names for name in each))


def _is_preset(item: Any) -> bool:
    return isinstance(item, str) and isinstance(registry.find(parse_spec(item)[0]).target, tuple)


def _weights(metrics: Any) -> tuple[dict[str, Metric], dict[str, float]]:
    """In a mapping, the weights of a metric that is named twice add up. In a list, it counts once."""
    items = as_items(metrics)
    chosen = load_metrics(items)
    weights = dict.fromkeys(chosen, 0.0)
    for item in items:
        weight = metrics[item] if isinstance(metrics, Mapping) else 1.0
        if isinstance(weight, bool) or not isinstance(weight, numbers.Real) or not math.isfinite(weight):
            raise InputError(f"The weight of {shown_spec(item)} is {show(weight)}. Give a finite number.")
        inner = preset_weights(item)
        for name, share in (_weights(inner)[1] if inner else dict.fromkeys(load_metrics(item), 1.0)).items():
            key = find_key(name, chosen)
            if weight < 0 and chosen[key].direction != "neither":
                raise InputError(
                    f"The weight of {key!r} is {weight}, which would reward worse captions. Make it positive: "
                    "the sign of a lower-is-better metric is turned for you."
                )
            weights[key] = float(weight) * share + (weights[key] if isinstance(metrics, Mapping) else 0)
    return chosen, weights


def parse_combinations(combinations: Combinations | None) -> dict[str, dict[str, float]]:
    """From a formula, a list of them, or a mapping from names to formulas or to weights by metric."""
    if combinations is None:
        return {}
    if not isinstance(combinations, Mapping):
        combinations = {_named(each): each for each in as_items(combinations)}
    weights = {name: _terms(each) if isinstance(each, str) else each for name, each in combinations.items()}
    return {str(name): _checked(name, each) for name, each in weights.items()}


def _named(formula: Any) -> str:
    name = str(formula)
    for spec in _terms(formula) if isinstance(formula, str) else ():
        name = name.replace(spec, spec_key(spec))
    return name


def _terms(formula: str) -> dict[str, float]:
    weights: dict[str, float] = {}
    position = 0
    while position < len(formula):
        match = _TERM.match(formula, position)
        if not match or (position and not match[1]):
            raise InputError(
                f"Cannot read the combination {shown_spec(formula)} at {shown_spec(formula[position:])}. "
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
            f"The combination {shown_spec(name)} is not a sum of metrics with finite weights. "
            "Give 'spice + 0.1*cider', or {'spice': 1, 'cider': 0.1}."
        )
    return {spec: float(weight) for spec, weight in pairs}
