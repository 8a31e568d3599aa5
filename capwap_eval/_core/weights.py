"""From what a caller passes to `reward` to its metrics, each with a factor."""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.specs import find_key, parse_spec
from capwap_eval._core.contract import Metric
from capwap_eval._core.registry import registry
from capwap_eval._core.selection import MetricLike, as_items, load_metrics

Weights: TypeAlias = MetricLike | Iterable[MetricLike] | Mapping[MetricLike, float]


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


def _weights(metrics: Any) -> tuple[dict[str, Metric], dict[str, float]]:
    """In a mapping, the weights of a metric that is named twice add up. In a list, it counts once."""
    items = as_items(metrics)
    chosen = load_metrics(items)
    weights = dict.fromkeys(chosen, 0.0)
    for item in items:
        weight = metrics[item] if isinstance(metrics, Mapping) else 1.0
        if isinstance(weight, bool) or not isinstance(weight, numbers.Real) or not math.isfinite(weight):
            raise InputError(f"The weight of {show(item)} is {show(weight)}. Give a finite number.")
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
