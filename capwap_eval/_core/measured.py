"""The results of a run. Beyond the scores, everything is worked out when it is first asked for."""

import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from more_itertools import map_reduce

from capwap_eval._base.ids import ImageId
from capwap_eval._core import running, signature
from capwap_eval._core.contract import Corpus, Metric, Rows
from capwap_eval._core.places import as_written
from capwap_eval._core.secrets import declared_class
from capwap_eval._inputs.annotations import caption_group
from capwap_eval._inputs.captions import Caption
from capwap_eval._inputs.examples import Example
from capwap_eval._report.plain import plain
from capwap_eval._report.statistics import ImageTotals, Interval, Pooling, bootstrap_interval, ratio, totals_by_image

NO_GROUP = "(no group)"


def pooling_of(key: str, metric: Metric) -> Pooling:
    def one_by_one(sums: Rows) -> Rows:
        return np.array([metric.value(row[None]) for row in sums], dtype=np.float64)

    def pool(sums: Rows) -> Rows:
        with running.blaming(key, "value()"):
            # A row's own number is its value, and most metrics work that out for many rows at once.
            values = np.asarray(metric.caption_values(sums), dtype=np.float64)
            return values if np.allclose(values[:8], one_by_one(sums[:8]), rtol=1e-12, atol=0) else one_by_one(sums)

    return ratio if type(metric).value is Metric.value else pool


def description_of(metric: Metric) -> str:
    """The first paragraph of its own docstring. A base class's would describe another number."""
    return " ".join(inspect.cleandoc(declared_class(metric).__doc__ or "").partition("\n\n")[0].split())


@dataclass
class MeasuredColumn:
    key: str
    metric: Metric
    corpus: Corpus
    settings: dict[str, Any]
    captions: Sequence[Caption]  # all of the report's
    positions: Sequence[int]  # of the captions that have the metric's inputs; `examples` and `rows` are theirs
    examples: Sequence[Example]
    rows: Rows

    def __post_init__(self) -> None:
        self.scale, self.direction = self.metric.scale, self.metric.direction
        self.pooling = pooling_of(self.key, self.metric)
        self._keys = [self.captions[position].key for position in self.positions]
        self.images = len(set(self._keys))
        self.totals: ImageTotals | None = None if self.metric.set_level else totals_by_image(self._keys, self.rows)
        self.value = running.pooled_value(self.key, self.metric, self.totals.rows if self.totals else self.rows)

    @cached_property
    def interval(self) -> Interval | None:
        return bootstrap_interval(self.totals.rows, self.pooling) if self.totals else None

    @cached_property
    def note(self) -> str:
        with running.blaming(self.key, "note()"):
            return str(self.metric.note(self.totals.rows if self.totals else self.rows))

    @cached_property
    def signature(self) -> dict[str, Any]:
        return self.settings | signature.data_of(self.metric, self._keys, self.examples, self.corpus)

    @cached_property
    def per_caption(self) -> list[float | None]:
        return self._spread(running.caption_values(self.key, self.metric, self.rows, self.examples), None)

    @cached_property
    def findings(self) -> list[Sequence[Mapping[str, Any]]]:
        """As the metric gave them, with places in the text that it saw."""
        return self._spread(plain(running.evidence(self.key, self.metric, self.examples)), [])

    @cached_property
    def evidence(self) -> list[Sequence[Mapping[str, Any]]]:
        pairs = zip(self.findings, self.captions, strict=True)
        return [as_written(findings, caption.text, caption.written) for findings, caption in pairs]

    def _spread(self, values: Sequence[Any], filler: Any) -> list[Any]:
        by_position = dict(zip(self.positions, values, strict=True))
        return [by_position.get(position, filler) for position in range(len(self.captions))]

    def split(self, caption_groups: Sequence[str | None]) -> dict[str, dict[int, tuple[Example, Any]]]:
        """For each group, its captions' examples and rows, by position. Nothing where this metric has no groups."""
        groups: dict[str, dict[int, tuple[Example, Any]]] = {}
        asks = "qa_pairs" in self.metric.needs
        if asks and any(pair.group for example in self.examples for pair in example.qa_pairs or ()):
            parts = [
                (group, position, part)
                for position, example in zip(self.positions, self.examples, strict=True)
                for group, part in by_question_group(example, caption_groups[position]).items()
            ]
            rows = running.measure(self.key, self.metric, [example for _, _, example in parts])
            for (group, position, example), row in zip(parts, rows, strict=True):
                groups.setdefault(group, {})[position] = example, row
        elif any(caption_groups):
            for position, example, row in zip(self.positions, self.examples, self.rows, strict=True):
                groups.setdefault(caption_groups[position] or NO_GROUP, {})[position] = example, row
        return groups


def by_question_group(example: Example, fallback: str | None) -> dict[str, Example]:
    """The example once for each group of its questions, with those alone."""
    groups = map_reduce(example.qa_pairs or (), lambda pair: pair.group or fallback or NO_GROUP)
    return {group: dataclasses.replace(example, qa_pairs=tuple(pairs)) for group, pairs in groups.items()}


@dataclass
class Measured:
    items: Sequence[Caption]
    examples: Sequence[Example]
    columns: Mapping[str, MeasuredColumn]
    coverage: dict[str, Any]
    is_group: bool = False

    @cached_property
    def captions(self) -> list[tuple[ImageId, str]]:
        return [(item.image_id, item.written) for item in self.items]

    @cached_property
    def groups(self) -> "dict[str, Measured]":
        if self.is_group:
            return {}
        caption_groups = [caption_group(example) for example in self.examples]
        parts: dict[str, dict[str, dict[int, tuple[Example, Any]]]] = {}
        for key, column in self.columns.items():
            for group, found in column.split(caption_groups).items():
                parts.setdefault(group, {})[key] = found
        return {group: self._part(parts[group]) for group in sorted(parts, key=lambda name: (name == NO_GROUP, name))}

    def _part(self, found: Mapping[str, Mapping[int, tuple[Example, Any]]]) -> "Measured":
        kept = sorted({position for each in found.values() for position in each})
        renumbered = {position: index for index, position in enumerate(kept)}
        items, examples = [self.items[each] for each in kept], [self.examples[each] for each in kept]
        columns = {}
        for key, by_position in found.items():
            whole = self.columns[key]
            rows = [row for _, row in by_position.values()]
            columns[key] = dataclasses.replace(
                whole,
                captions=items,
                positions=[renumbered[position] for position in by_position],
                examples=[example for example, _ in by_position.values()],
                rows=np.fromiter(rows, dtype=object) if whole.metric.set_level else np.array(rows),
            )
        coverage = {
            "captions": len(items),
            "images": len({item.key for item in items}),
            "empty_captions": sum(example.is_empty for example in examples),
            "inputs": {},
        }
        return Measured(items, examples, columns, coverage, is_group=True)
