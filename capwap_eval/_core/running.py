"""Calls into a metric's code, with its failures turned into errors that name the metric and the caption."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from capwap_eval._base.errors import (
    CLEAR_ERRORS,
    PluginError,
    SetupError,
    describe,
    plugin_errors,
    raise_outside_cause,
    show,
)
from capwap_eval._core.contract import Corpus, Metric, Rows, as_rows
from capwap_eval._inputs.examples import Example


def blaming(key: str, step: str) -> AbstractContextManager[None]:
    return plugin_errors(f"The metric {key!r} failed in {step}")


def name_caption(example: Example) -> str:
    return f"the caption {show(example.caption)} of image {show(example.image_id)}"


def prepare(key: str, metric: Metric, corpus: Corpus) -> None:
    with blaming(key, "prepare()"):
        metric.prepare(corpus)


def measure(key: str, metric: Metric, examples: Sequence[Example]) -> Rows:
    try:
        return _checked_rows(metric, examples)
    except CLEAR_ERRORS:
        raise
    except Exception as error:
        suspects, cause = _narrow_down(key, metric, examples, error)
        batch = f"a batch of {len(suspects):,} captions that starts with " if len(suspects) > 1 else ""
        raise PluginError(
            f"The metric {key!r} failed on {batch}{name_caption(suspects[0])}: {describe(cause)}"
        ) from cause


def caption_values(key: str, metric: Metric, rows: Rows, examples: Sequence[Example]) -> list[float]:
    with blaming(key, "its value for single captions"):
        values = list(map(float, metric.caption_values(rows)))
        if len(values) == len(examples) and all(map(math.isfinite, values)):
            return values
        for example, value in zip(examples, values, strict=True):
            if not math.isfinite(value):
                raise PluginError(
                    f"The metric {key!r} gave {value} for {name_caption(example)}. Return a finite number."
                )
    return values


def evidence(key: str, metric: Metric, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
    with blaming(key, "evidence()"):
        found = [[dict(finding) for finding in findings] for findings in metric.evidence(examples)]
        if len(found) != len(examples):
            raise ValueError(f"it returned {len(found)} lists of findings for {len(examples)} examples")
    return found


def pooled_value(key: str, metric: Metric, rows: Rows) -> float:
    with blaming(key, "value()"):
        value = float(metric.value(rows))
        summed = value if metric.set_level else float(metric.value(rows.sum(axis=0, keepdims=True)))
    if not math.isfinite(value):
        raise PluginError(f"The metric {key!r} gave {value} for the whole set. Make value() return a finite number.")
    if not np.isclose(value, summed, rtol=1e-7):
        raise PluginError(
            f"The metric {key!r} gives {value} for its rows but {summed} for their sum, so weights and intervals would "
            "be wrong. Make value() use only rows.sum(axis=0), with any count in a column; or set set_level = True."
        )
    return value


def _checked_rows(metric: Metric, examples: Sequence[Example]) -> Rows:
    rows = as_rows(metric.measure(examples), metric.set_level)
    if len(rows) != len(examples):
        raise ValueError(f"measure() returned {len(rows)} rows for {len(examples)} examples")
    return rows


def _narrow_down(
    key: str, metric: Metric, examples: Sequence[Example], error: Exception
) -> tuple[Sequence[Example], Exception]:
    """Find the caption at fault by halving, which works because rows are independent of their batch."""
    raise_outside_cause(f"The metric {key!r}", error)
    middle = len(examples) // 2
    for half in (examples[:middle], examples[middle:]) if middle else ():
        try:
            _checked_rows(metric, half)
        except SetupError:
            raise
        except Exception as narrower:
            return _narrow_down(key, metric, half, narrower)
    return examples, error
