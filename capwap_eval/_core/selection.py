"""From what a caller passes as `metrics` to fresh metric objects, with their keys."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from capwap_eval._base.errors import InputError, PluginError, SetupError, describe, show
from capwap_eval._base.specs import format_spec, parse_spec, spec_identity
from capwap_eval._core.contract import Metric, check_declaration, inputs_named, needs_among
from capwap_eval._core.options import bound_options, secret_options, typed_options
from capwap_eval._core.registry import metric_class, registry
from capwap_eval._core.secrets import declared_class, scrubbed, without_secrets
from capwap_eval._inputs.annotations import ByImage, load_annotations
from capwap_eval._inputs.assembly import tables_from_columns
from capwap_eval._inputs.captions import Captions
from capwap_eval._inputs.reading import Reading

MetricLike: TypeAlias = str | Metric | type[Metric] | Callable[..., float]
"""A name with its options, a preset, a metric object or class, or a function."""
Metrics: TypeAlias = MetricLike | Iterable[MetricLike] | Mapping[str, MetricLike]

_ALONE, CHOICES = "alone", "choices"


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


def with_questions_read(given: Mapping[str, Any], reading: Reading) -> dict[str, Any]:
    """The defaults depend on the questions, which may come from an iterator, and so are read only once."""
    questions = given.get("qa_pairs")
    return {**given, "qa_pairs": None if questions is None else load_annotations("qa_pairs", questions, reading)}


def default_metrics(
    given: Mapping[str, Any], captions: Captions | None = None, reading: Reading | None = None, judge: object = None
) -> dict[str, Metric]:
    """The default metrics that these arguments of `score`, and the captions' own columns, allow.

    The questions are those of `with_questions_read`, or a list of such tables.
    """
    items = captions.items if captions else ()
    available = {"image" if name == "images" else name for name, value in given.items() if value is not None}
    available |= {"caption", "image_id", "reader", *(name for each in items for name in each.columns)}
    questions = given.get("qa_pairs")
    if questions is None and captions and "qa_pairs" in available:
        questions = tables_from_columns(captions, ["qa_pairs"], reading or Reading()).get("qa_pairs")
    tables = [each for each in as_items(questions) if isinstance(each, ByImage)]
    has_choices = any(pair.choices for table in tables for pairs in table.values.values() for pair in pairs)
    holding = {True, *available} - {_ALONE, CHOICES} | ({CHOICES} if has_choices else set())
    allowed = [kind for kind in registry.defaults() if available.issuperset(needs_among(kind, available))]
    conditions = {kind: set(as_items(kind.default)) for kind in allowed}
    chosen = [kind for kind in allowed if conditions[kind] & holding]
    alone = [kind for kind in allowed if _ALONE in conditions[kind]]
    # One that needs nothing, such as a length, is only read beside the others.
    if (not chosen or judge is not None) and any(kind.needs for kind in alone):
        chosen += sorted(alone, key=lambda kind: not kind.needs)
    if not chosen:
        raise InputError(
            "There is nothing to score the captions against. Give their pictures (images= or --images), questions "
            "(qa_pairs= or --questions), references or objects, or name metrics; `capwap-bench metrics` lists them."
        )
    return load_metrics([kind.name for kind in dict.fromkeys(chosen)])


def inputs_of(metrics: Iterable[Metric]) -> set[str]:
    return {name for metric in metrics for name in inputs_named(metric)}


def spec_key(spec: str) -> str:
    """The spec as a report's key: as it was written, less any secret option."""
    name, options = parse_spec(spec)
    target = registry.find(name).target if options else None  # a bare name may be an alias
    secrets = secret_options(target, options) if isinstance(target, type) else {}
    return format_spec(name, {key: text for key, text in options.items() if key not in secrets}) if secrets else spec


def _expand(item: Any) -> list[tuple[str, Metric]]:
    """One item as (key, unprepared metric) pairs: several for a preset."""
    if not isinstance(item, str):
        if not isinstance(item, Metric) and not callable(item):
            raise InputError(f"{show(item)} is not a metric. Give a name, a function or a Metric.")
        metric = without_secrets(copy.copy(item)) if isinstance(item, Metric) else _build(metric_class(item))
        check_declaration(metric, type(metric).__qualname__)
        defaults = bound_options(declared_class(metric), (), {})
        changed = {
            key: value
            for key, value in metric._options.items()
            if isinstance(value, str | int | float | Path) and (key, value) not in defaults.items()
        }
        return [(format_spec(metric.name, changed), metric)]
    name, options = parse_spec(item)
    target = registry.find(name).target
    if isinstance(target, type):
        return [(spec_key(item), _build(target, item))]
    if options:
        raise InputError(f"The preset {name!r} takes no options. Name its metrics instead: {' '.join(target)}.")
    return [pair for spec in target for pair in _expand(spec)]


def _build(kind: type[Metric], spec: str | None = None) -> Metric:
    options = typed_options(spec or kind.name, kind)
    key = spec_key(spec) if spec else kind.name
    try:
        with scrubbed(secret_options(kind, bound_options(kind, (), options)).values()):
            metric = kind(**options)
    except (InputError, SetupError):
        raise
    except ValueError as error:
        raise InputError(f"{show(key)} refused its options: {error}") from error
    except Exception as error:
        raise PluginError(f"The metric {show(key)} could not be created: {describe(error)}") from error
    check_declaration(metric, kind.__qualname__)
    return without_secrets(metric)


def _aliased(alias: Any, item: Any) -> tuple[str, Metric]:
    if not isinstance(alias, str) or alias in ("", "image_id", "caption", "evidence"):
        raise InputError(f"{show(alias)} cannot name a metric's column. Choose another alias.")
    pairs = _expand(item)
    if len(pairs) > 1:
        raise InputError(f"The alias {alias!r} names one column, but {item!r} is a preset. Alias its metrics singly.")
    return pairs[0] if alias == item else (alias, pairs[0][1])


def _definition(metric: Metric) -> tuple[Any, ...]:
    kind = declared_class(metric)
    return getattr(kind, "function", kind), metric._options


def as_items(metrics: Any) -> list[Any]:
    return list(metrics) if isinstance(metrics, Iterable) and not isinstance(metrics, str) else [metrics]
