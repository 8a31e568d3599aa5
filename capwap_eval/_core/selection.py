"""From what a caller passes as `metrics` to fresh metric objects, with their keys and, in a reward, their weights."""

from __future__ import annotations

import copy
import math
import numbers
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from capwap_eval._base.errors import InputError, PluginError, SetupError, describe, show
from capwap_eval._base.specs import find_key, format_spec, parse_spec, spec_identity
from capwap_eval._core.contract import Metric, check_declaration, inputs_named, needs_among
from capwap_eval._core.options import bound_options, typed_options
from capwap_eval._core.registry import metric_class, registry
from capwap_eval._inputs.captions import Caption

MetricLike: TypeAlias = str | Metric | type[Metric] | Callable[..., float]
"""A name with its options, a preset, a metric object or class, or a function."""
Metrics: TypeAlias = MetricLike | Iterable[MetricLike] | Mapping[str, MetricLike]
Weights: TypeAlias = MetricLike | Iterable[MetricLike] | Mapping[MetricLike, float]

_WEIGHT = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
# An option's value may hold a sign, so a spec with options ends only at a space.
_TERM = re.compile(rf'\s*([-+]?)\s*(?:({_WEIGHT})\s*\*\s*)?([^\W\d]\w*(?::(?:"[^"]*"|[^\s"])+)?)\s*')

Combinations: TypeAlias = str | Iterable[str] | Mapping[str, str | Mapping[str, float]]


def load_metrics(metrics: Metrics) -> dict[str, Metric]:
    """Make new, unprepared objects of the `metrics`, given as to `score`, under the keys that a report would use.

    >>> {key: each.needs for key, each in load_metrics(["rouge_l", "qa_f1"]).items()}
    {'rouge_l': ('references',), 'qa_f1': ('qa_pairs', 'reader')}
    """
    if isinstance(metrics, Mapping):
        pairs = [_aliased(alias, item) for alias, item in metrics.items()]
    else:
        pairs = [pair for item in as_items(metrics) for pair in _expand(item)]
    if not pairs:
        raise InputError("No metric was named. Name one, or leave `metrics` out for the defaults.")
    chosen: dict[Hashable, tuple[str, Metric]] = {}
    for key, metric in pairs:
        _, first = chosen.setdefault(spec_identity(key), (key, metric))
        if first is not metric and _definition(first) != _definition(metric):
            raise InputError(f"Two different metrics would both be called {key!r}. Name them: {{'alias': metric}}.")
    return dict(chosen.values())


def default_metrics(given: Mapping[str, object], captions: Iterable[Caption] = ()) -> dict[str, Metric]:
    """The default metrics that these arguments of `score`, and the captions' own columns, allow."""
    available = {"image" if name == "images" else name for name, value in given.items() if value is not None}
    available |= {"caption", "image_id", "reader", *(name for each in captions for name in each.columns)}
    names = [
        kind.name
        for kind in registry.defaults()
        if all(need in available for need in needs_among(kind, available))
        and (not isinstance(kind.default, str) or kind.default in available)
    ]
    if not names:
        raise InputError(
            "There is nothing to score the captions against. Give questions (qa_pairs= or --questions), "
            "references or objects, or name metrics; `capwap-bench metrics` lists them."
        )
    return load_metrics(names)


def inputs_of(metrics: Iterable[Metric]) -> set[str]:
    return {name for metric in metrics for name in inputs_named(metric)}


def _expand(item: Any) -> list[tuple[str, Metric]]:
    """One item as (key, unprepared metric) pairs: several for a preset."""
    if not isinstance(item, str):
        if not isinstance(item, Metric) and not callable(item):
            raise InputError(f"{show(item)} is not a metric. Give a name, a function or a Metric.")
        metric = copy.copy(item) if isinstance(item, Metric) else _build(metric_class(item))
        check_declaration(metric, type(metric).__qualname__)
        defaults = bound_options(type(metric), (), {})
        changed = {
            key: value
            for key, value in metric._options.items()
            if isinstance(value, str | int | float | Path) and (key, value) not in defaults.items()
        }
        return [(format_spec(metric.name, changed), metric)]
    name, options = parse_spec(item)
    target = registry.find(name).target
    if isinstance(target, type):
        return [(item, _build(target, item))]
    if options:
        raise InputError(f"The preset {name!r} takes no options. Name its metrics instead: {' '.join(target)}.")
    return [pair for spec in target for pair in _expand(spec)]


def _build(kind: type[Metric], spec: str | None = None) -> Metric:
    spec = spec or kind.name
    options = typed_options(spec, kind, parse_spec(spec)[1])
    try:
        metric = kind(**options)
    except (InputError, SetupError):
        raise
    except ValueError as error:
        raise InputError(f"{show(spec)} refused its options: {error}") from error
    except Exception as error:
        raise PluginError(f"The metric {show(spec)} could not be created: {describe(error)}") from error
    check_declaration(metric, kind.__qualname__)
    return metric


def _aliased(alias: Any, item: Any) -> tuple[str, Metric]:
    if not isinstance(alias, str) or alias in ("", "image_id", "caption", "evidence"):
        raise InputError(f"{show(alias)} cannot name a metric's column. Choose another alias.")
    pairs = _expand(item)
    if len(pairs) > 1:
        raise InputError(f"The alias {alias!r} names one column, but {item!r} is a preset. Alias its metrics singly.")
    return alias, pairs[0][1]


def _definition(metric: Metric) -> tuple[Any, ...]:
    return getattr(type(metric), "function", type(metric)), metric._options


def as_items(metrics: Any) -> list[Any]:
    return list(metrics) if isinstance(metrics, Iterable) and not isinstance(metrics, str) else [metrics]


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
