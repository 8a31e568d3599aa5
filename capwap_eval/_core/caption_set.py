"""A whole set of captions, as `score`, `correlate` and a leaderboard evaluate it. Its inputs may have gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
from more_itertools import flatten, map_reduce, sliced

from capwap_eval._base.errors import InputError
from capwap_eval._base.progress import progress
from capwap_eval._core import running
from capwap_eval._core.contract import Rows
from capwap_eval._core.evaluator import Evaluator, Settings
from capwap_eval._core.languages import LanguageCheck
from capwap_eval._core.measured import Measured, MeasuredColumn
from capwap_eval._core.selection import inputs_of
from capwap_eval._core.signature import data_of, settings_of
from capwap_eval._inputs import assembly
from capwap_eval._inputs.captions import Captions
from capwap_eval._inputs.examples import ANNOTATIONS, Example
from capwap_eval._inputs.unreadable import report_unreadable

BATCH_SIZE = 10_000


class CaptionSet:
    """One system's captions, joined with an evaluator's inputs. With `gaps_known`, gaps were reported before."""

    def __init__(self, evaluator: Evaluator, captions: Captions, gaps_known: bool = False) -> None:
        strict = evaluator.settings.strict
        self.items = captions.items
        self._whole = whole = evaluator.join(captions, prefer_columns=False)
        self.examples = whole.examples
        for name, table in whole.tables.items():
            if name in ANNOTATIONS and not table.values:
                assembly.check_usable(name, table, strict)
        names = (name for each in whole.needs.values() for need in each for name in need.split("|"))
        needed = [name for name in names if name not in assembly.ALWAYS_PRESENT]
        given = whole.tables.keys() | assembly.present(self.examples, set(needed))
        counted = {name: evaluator.tables.get(name) for name in (*ANNOTATIONS, *needed) if name in given}
        self.coverage = assembly.measure_coverage(captions, self.examples, counted, strict, gaps_known)
        if "image" in inputs_of(evaluator.metrics.values()):
            self._drop_unreadable(evaluator.settings)
        for key, needs in whole.needs.items():
            if not whole.positions(key):
                whole.check_given(key)
                raise InputError(
                    f"The metric {key!r} needs {' and '.join(needs)}, and no image has all of them. Add some."
                )
        LanguageCheck(evaluator)(self.examples, captions.label)
        self.corpus = evaluator.corpus(**{name: self._one_an_image(name) for name in ANNOTATIONS})
        self.corpus.has_pictures = any(each.picture for each in self.examples)

    def signature(self, prepared: Evaluator, key: str) -> dict[str, Any]:
        """A metric's signature on this set, without measuring anything."""
        metric, keys = prepared.metrics[key], [self.items[position].key for position in self._whole.positions(key)]
        data = data_of(metric, keys, self._whole.examples_for(key), self.corpus)
        return settings_of(key, metric, self.corpus) | data

    def measure(self, prepared: Evaluator) -> Measured:
        """Every metric takes a batch before the next batch starts, so that they share its expensive steps."""
        parts: dict[str, list[Rows]] = {key: [] for key in prepared.metrics}
        for examples in _batches(self.examples):
            batch = replace(self._whole, examples=examples)
            for key in filter(batch.positions, parts):
                parts[key].append(prepared.measure(key, batch))
        columns = {key: self.column(prepared, key, rows) for key, rows in parts.items()}
        return Measured(self.items, self.examples, columns, self.coverage)

    def examples_for(self, key: str) -> dict[Example, str]:
        """Those that the metric can measure, each with its image's key."""
        return {self.examples[position]: self.items[position].key for position in self._whole.positions(key)}

    def column(self, prepared: Evaluator, key: str, parts: list[Rows]) -> MeasuredColumn:
        with running.blaming(key, "measure(), whose rows must have the same length in every batch"):
            rows = np.concatenate(parts)
        metric, positions, examples = prepared.metrics[key], self._whole.positions(key), self._whole.examples_for(key)
        settings = settings_of(key, metric, self.corpus)
        return MeasuredColumn(key, metric, self.corpus, settings, self.items, positions, examples, rows)

    def _drop_unreadable(self, settings: Settings) -> None:
        """From here on, such a picture is as one that was not given."""
        faults = settings.pictures.faults([each.picture for each in self.examples])
        if not faults:
            return
        readable, unreadable = set(), {}
        for item, example in zip(self.items, self.examples, strict=True):
            if example.picture in faults:
                example._image, unreadable[item.key] = None, item.image_id
            elif example.picture:
                readable.add(item.key)
        report_unreadable(faults, not readable, "Scores that need a picture use the others.", settings.reading)
        self.coverage["inputs"]["image"] = {
            "images_scored": len(readable),
            "images_lacking": self.coverage["images"] - len(readable),
            "images_without_caption": 0,
            "images_unreadable": len(unreadable),
            "unreadable": list(unreadable.values()),
        }

    def _one_an_image(self, name: str) -> list[Any]:
        pairs = zip(self.items, self.examples, strict=True)
        return list({item.key: found for item, each in pairs if (found := getattr(each, name)) is not None}.values())


def _batches(examples: Sequence[Example]) -> Iterator[Sequence[Example]]:
    if len(examples) <= BATCH_SIZE:  # within one batch, slow metrics show their own progress
        yield examples
        return
    with progress(len(examples), "Scoring", "caption") as bar:
        for batch in sliced(examples, BATCH_SIZE):
            yield batch
            bar.update(len(batch))


def measure_together(prepared: Evaluator, key: str, systems: Sequence[CaptionSet]) -> list[MeasuredColumn]:
    """One metric on systems that share a corpus, with all the captions of an image side by side."""
    own = [system.examples_for(key) for system in systems]
    by_image = map_reduce(flatten(each.items() for each in own), itemgetter(1), itemgetter(0))
    rows: dict[Example, Rows] = {}
    for batch in sliced(list(flatten(by_image.values())), BATCH_SIZE):
        measured = running.measure(key, prepared.metrics[key], batch)
        rows |= {example: measured[index : index + 1] for index, example in enumerate(batch)}
    return [system.column(prepared, key, [rows[x] for x in each]) for system, each in zip(systems, own, strict=True)]
