"""The contract test that every built-in metric passes, for plugin authors to run on theirs."""

from __future__ import annotations

import copy
import math
import pickle
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from capwap_eval._base.errors import CapwapWarning, PluginError, describe, show
from capwap_eval._core.chat_models import JudgeChoice
from capwap_eval._core.contract import Metric
from capwap_eval._core.reward import reward
from capwap_eval._core.score import score
from capwap_eval._core.selection import Metrics, load_metrics
from capwap_eval._models.reader.loading import ReaderChoice
from capwap_eval._models.store import computing_afresh
from capwap_eval._report.report import Report

__all__ = ["check_metric"]

_REFERENCES = {
    "dog": ["A black dog sleeps on a red couch.", "A dog is lying on a couch."],
    "bus": ["A yellow bus waits at a stop.", "Two people get on a bus in the rain."],
    "cake": ["A child cuts a cake on a wooden table.", "A chocolate cake with five candles."],
}
_QUESTIONS = {
    "dog": [("What colour is the couch?", "red"), ("Which animal is asleep?", ["dog", "a black dog"])],
    "bus": [("What colour is the bus?", "yellow")],
    "cake": [("What is the table made of?", "wood")],
}
_OBJECTS = {"dog": ["dog", "couch"], "bus": ["bus", "person"], "cake": ["cake", "person", "dining table"]}
_CAPTIONS = [
    ("dog", "A black dog sleeps on a red couch."),
    ("bus", "a bus and a cat in the rain"),
    ("dog", "dog dog dog with a"),
    (
        "cake",
        "## The scene\n\n" + "- The light is **soft** and the room is calm.\n" * 30 + "The table is made of wood.",
    ),
    ("bus", '<b>Caf\u00e9</b> =1+1 50% & $x_1$ "\u516c\u4ea4" \U0001f68c'),
    ("cake", "Cake"),
]
_EMPTY = [("dog", ""), ("bus", "...")]


def check_metric(
    metric: Metrics,
    *,
    fields: Mapping[str, object] | None = None,
    reader: ReaderChoice | None = None,
    judge: JudgeChoice | None = None,
) -> None:
    """Test a `metric` (a name, a preset, a function or a `Metric`) as an evaluator and a reward, on awkward captions.

    It checks the bounds, that no value depends on the batch or the order, that an empty caption does not win, and that
    the reward pickles. A `PluginError` says which rule is broken. `fields` has one value for each custom field that the
    metric needs, which every caption gets. `reader` and `judge` stand in for the default models.

    >>> check_metric("rouge_l")
    """
    inputs = {
        "qa_pairs": _QUESTIONS,
        "references": _REFERENCES,
        "objects": _OBJECTS,
        "images": {name: np.full((32, 48, 3), 80 * shade, np.uint8) for shade, name in enumerate(_OBJECTS)},
        "train_captions": [text for texts in _REFERENCES.values() for text in texts],
        "fields": {name: dict.fromkeys(_OBJECTS, value) for name, value in fields.items()} if fields else None,
        "reader": reader,
        "judge": judge,
    }
    with warnings.catch_warnings(), computing_afresh():
        warnings.simplefilter("ignore", CapwapWarning)  # the set is small and has empty captions on purpose
        for key, each in load_metrics(metric).items():
            values = _check_evaluator(key, each, inputs)
            _check_reward(key, each, inputs, values[: len(_CAPTIONS)])


def _check_evaluator(key: str, metric: Metric, inputs: Mapping[str, Any]) -> list[float]:
    def run(captions: Sequence[tuple[str, str]]) -> Report:
        records = [{"image_id": image_id, "caption": caption} for image_id, caption in captions]
        return score(records, metrics={key: metric}, **inputs)

    captions = _CAPTIONS + _EMPTY
    report, reversed_report = run(captions), run(captions[::-1])
    values = [row[key] for row in report.per_caption]
    low, high = metric.bounds
    for value in [report[key], *values]:
        _require(key, low - 1e-9 <= value <= high + 1e-9, f"it gave {value}, outside its bounds {metric.bounds}")
    again = [row[key] for row in reversed_report.per_caption][::-1]
    _require_same(key, values, again, "when the captions are scored again in another order")
    _require(key, _close(report[key], reversed_report[key]), "its score depends on the order of the captions")
    _require(key, report.signature == reversed_report.signature, "its signature differs between two equal runs")
    _require(key, copy.deepcopy(report).evidence(key) == report.evidence(key), "its evidence does not survive saving")
    return values


def _check_reward(key: str, metric: Metric, inputs: Mapping[str, Any], scores: Sequence[float]) -> None:
    image_ids, captions = map(list, zip(*_CAPTIONS, strict=True))
    made = reward(metric, **inputs)
    rewards = made(captions, image_ids)
    singly = [made([caption], [image_id])[0] for image_id, caption in _CAPTIONS]
    _require_same(key, rewards, singly, "alone than in a batch")
    sign = -1 if metric.direction == "lower" else 1
    if not metric.set_level:
        _require_same(key, [sign * value for value in scores], rewards, "as a reward than as a score")
    if metric.direction != "neither":
        for image_id, empty in _EMPTY:
            silence = made([empty], [image_id])[0]
            _require(key, silence <= min(rewards) + 1e-9, f"the caption {empty!r} beats a real one. Declare its bounds")
    try:
        copied = pickle.loads(pickle.dumps(made))
    except Exception as error:
        raise _broken(key, f"its reward does not pickle ({describe(error)}). Open models in prepare()") from error
    _require_same(key, rewards, copied(captions, image_ids), "after its reward is pickled")


def _require_same(key: str, expected: Sequence[float], found: Sequence[float], when: str) -> None:
    for (_, caption), first, second in zip(_CAPTIONS + _EMPTY, expected, found, strict=False):
        _require(key, _close(first, second), f"{show(caption)} gets another value {when}: {second}, not {first}")


def _close(first: float, second: float) -> bool:
    # Loose enough for a model whose sums are rounded differently in another batch.
    return math.isclose(first, second, rel_tol=1e-4, abs_tol=1e-5)


def _require(key: str, holds: bool, problem: str) -> None:
    if not holds:
        raise _broken(key, problem)


def _broken(key: str, problem: str) -> PluginError:
    return PluginError(f"The metric {key!r} breaks the contract: {problem}.")
