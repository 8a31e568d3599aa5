"""One system's results on one metric, whole and broken down, as plain data that can be cached."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from capwap_eval._core.measured import Measured, MeasuredColumn
from capwap_eval._inputs.examples import Example
from capwap_eval._inspector.evidence import findings_of
from capwap_eval._report.statistics import ImageTotals, Interval

BREAKDOWNS = {"groups": "group", "question_types": "question type"}
_RELEASED_FINDING = ("question", "best_gold", "answer", "score")  # all that a released cache kept of the evidence
_TYPES = {
    "colour": r"(?:what|which)(?:'s| is| are)?(?: the)? colou?rs?",
    "what kind": r"(?:what|which) (?:kind|type|sort)s?",
    "how many": r"how many",
    "who": r"who|whose|whom",
    **{word: word for word in ("what", "where", "when", "why", "which", "how")},
}
_PATTERN = re.compile(rf"\b(?:{'|'.join(f'({pattern})' for pattern in _TYPES.values())})\b", re.IGNORECASE)
_OPENS_WITH_A_VERB = re.compile(r"\W*(?:is|are|was|were|does|do|did|has|have)\b", re.IGNORECASE)


@dataclass
class Figure:
    value: float
    interval: Interval | None
    images: int
    totals: ImageTotals | None

    @classmethod
    def of(cls, column: MeasuredColumn) -> "Figure":
        return cls(column.value, column.interval, column.images, column.totals)

    def to_data(self) -> list[Any]:
        return [self.value, self.interval, self.images, self.totals and (self.totals.keys, self.totals.rows.tolist())]

    @classmethod
    def from_data(cls, data: list[Any]) -> "Figure":
        value, interval, images, totals = data
        return cls(value, interval and tuple(interval), images, totals and ImageTotals(totals[0], np.array(totals[1])))


@dataclass
class Cell:
    whole: Figure
    parts: dict[str, dict[str, Figure]]  # by breakdown, then by its part
    signature: dict[str, Any]
    note: str
    per_caption: list[float | None]
    evidence: list[str]  # each caption's findings as JSON, which takes a tenth of the memory; few are ever shown

    def to_data(self) -> dict[str, Any]:
        parts = {kind: {name: each.to_data() for name, each in found.items()} for kind, found in self.parts.items()}
        return vars(self) | {"whole": self.whole.to_data(), "parts": parts}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Cell":
        parts = {
            kind: {name: Figure.from_data(each) for name, each in found.items()}
            for kind, found in data["parts"].items()
        }
        evidence = data.get("evidence") or [
            json.dumps([dict(zip(_RELEASED_FINDING, each, strict=True)) for each in own]) for own in data["findings"]
        ]
        return cls(
            Figure.from_data(data["whole"]), parts, data["signature"], data["note"], data["per_caption"], evidence
        )


def cell_of(column: MeasuredColumn, examples: Sequence[Example], signature: dict[str, Any]) -> Cell:
    """`examples` has one for each caption, scored or not."""
    parts = {"groups": _by_group(column, examples), "question_types": {}}
    if "qa_pairs" in column.metric.needs:
        typed = replace(column, examples=[_grouped_by_type(each) for each in column.examples])
        parts["question_types"] = _by_group(typed, examples)
    evidence = list(map(json.dumps, findings_of(column)))
    return Cell(Figure.of(column), parts, signature, column.note, column.per_caption, evidence)


def _by_group(column: MeasuredColumn, examples: Sequence[Example]) -> dict[str, Figure]:
    groups = Measured(column.captions, examples, {column.key: column}, {}).groups
    return {name: Figure.of(group.columns[column.key]) for name, group in groups.items()}


def _grouped_by_type(example: Example) -> Example:
    pairs = tuple(replace(pair, group=question_type(pair.question)) for pair in example.qa_pairs or ())
    return replace(example, qa_pairs=pairs)


def question_type(question: str) -> str:
    """By its first question word. In "Is the man who sits old or young?", that word asks nothing."""
    match = None if _OPENS_WITH_A_VERB.match(question) else _PATTERN.search(question)
    return list(_TYPES)[match.lastindex - 1] if match and match.lastindex else "other"
