"""Measure a chunk of rows with the evaluator, and set aside those that cannot be measured."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from more_itertools import flatten

from capwap_eval._base.errors import InputError, PluginError
from capwap_eval._base.images import UnreadableImageError
from capwap_eval._core import running
from capwap_eval._core.contract import Corpus, Rows, needs_among
from capwap_eval._core.evaluator import Batch, Evaluator
from capwap_eval._core.languages import LanguageCheck
from capwap_eval._core.selection import inputs_of
from capwap_eval._inputs import assembly
from capwap_eval._inputs.annotations import ByImage, caption_group
from capwap_eval._inputs.captions import Captions
from capwap_eval._inputs.columns import simplified
from capwap_eval._inputs.examples import ANNOTATIONS, Example, has_input
from capwap_eval._inputs.linking import for_batch
from capwap_eval._inputs.suspicions import warn_of_mix_ups
from capwap_eval._streaming.rows import Item, RowReader
from capwap_eval._streaming.shards import Chunk
from capwap_eval._streaming.side_inputs import IndexedInput

MOST_FAILURES = 20  # a metric that fails on this many rows of a chunk, and on all of them, is broken

_PLACE_IN_PART = re.compile(r" of the row, image [0-9]+ \(by position\)")

Unit = TypeVar("Unit")
Result = TypeVar("Result")


@dataclass
class Joined:
    """A chunk's usable captions, and why each other row is not."""

    items: dict[Example, Item]
    problems: dict[int, str]
    unreadable: dict[Example, str] = field(default_factory=dict)  # pictures, which are as if they had not been given
    cut: int = 0  # the captions that lost reasoning or template tokens

    def set_aside(self, reasons: Mapping[Example, str]) -> None:
        self.problems |= {self.items[each].row: reason for each, reason in reasons.items()}
        if reasons:
            self.items = {each: item for each, item in self.items.items() if item.row not in self.problems}


@dataclass(eq=False)
class Scorer:
    """It pickles unprepared, and each process loads its models once, when it first measures."""

    evaluator: Evaluator
    reader: RowReader
    corpus_of: Callable[["Scorer"], Corpus]
    indexed: Mapping[str, IndexedInput] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.wanted = inputs_of(self.evaluator.metrics.values())
        columns = set(map(simplified, self.reader.columns))
        self.in_columns = [name for name in ANNOTATIONS if name in self.reader.columns and name not in self._outside]
        self.given = {name for name in self.wanted if simplified(name) in columns and name not in ANNOTATIONS}
        self.given |= {*self._outside, *self.in_columns, "caption", "image_id", "reader"}
        self.given = self.given - {"train_captions"} | ({"train_captions"} if self.evaluator.train_captions else set())
        self.has_groups = "group" in columns or "group" in self._outside
        self.needs = {key: tuple(needs_among(each, self.given)) for key, each in self.evaluator.metrics.items()}
        for key, needs in self.needs.items():
            for need in needs:
                if self.given.isdisjoint(need.split("|")):
                    raise assembly.missing_input(key, need, [Example("", fields=dict.fromkeys(self.reader.columns))])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("corpus", "prepared")}

    @property
    def _outside(self) -> Collection[str]:
        return {*self.evaluator.tables, *self.indexed}

    @cached_property
    def corpus(self) -> Corpus:
        corpus = self.corpus_of(self)
        corpus.has_pictures = "image" in self.given
        return corpus

    @cached_property
    def prepared(self) -> Evaluator:
        evaluator = self.evaluator.copy_for(self.evaluator.metrics)
        evaluator.prepare(self.corpus)
        return evaluator

    def leave_out_refusing(self) -> None:
        """Prepare default metrics, of which one that refuses these inputs is left out with a warning."""
        self.prepared = self.evaluator.copy_for(self.evaluator.metrics)
        self.prepared.prepare(self.corpus, drop_refusing=True)
        self.evaluator = self.evaluator.copy_for(self.prepared.metrics)
        self.needs = {key: self.needs[key] for key in self.prepared.metrics}

    def check_sample(self, chunk: Chunk, label: str) -> None:
        """The checks that a whole set gets for its language, and for signs that the wrong column is being scored."""
        joined = self.join(chunk, has_pictures=False)
        self.reader.refuse_token_lists(list(joined.items.values()))
        if examples := list(joined.items):
            captions = Captions(
                label, [each.caption for each in joined.items.values()], None, origin=self.reader.origin
            )
            warn_of_mix_ups(captions, examples, self.evaluator.needs, self.evaluator.settings.reading)
            LanguageCheck(self.evaluator)(examples, label)

    def join(self, chunk: Chunk, has_pictures: bool = True) -> Joined:
        problems = dict(chunk.problems)
        items, cut = self.reader.items(chunk, problems)
        tables, faults = self._tables_for(items), list[tuple[Item, str]]()
        found = dict(flatten(_in_parts(lambda some: self._examples(some, tables), items, (InputError,), faults)))
        problems |= {item.row: _PLACE_IN_PART.sub("", reason) for item, reason in faults}
        joined = Joined({each: item for each, item in found.items() if item.row not in problems}, problems, cut=cut)
        if has_pictures and "image" in self.wanted:
            for example in joined.items:
                try:
                    if example.picture:
                        example.picture.check()
                except InputError as error:
                    example._image, joined.unreadable[example] = None, str(error)
        return joined

    def measure(self, joined: Joined) -> dict[str, tuple[list[Example], Rows]]:
        """Each metric's rows, for the captions that have its inputs. A caption on which one fails is set aside."""
        failures: list[tuple[Example, str]] = []
        work = functools.partial(_measured, self.prepared, self.needs)
        parts = list(_in_parts(work, list(joined.items), (PluginError, UnreadableImageError), failures))
        if len(failures) >= MOST_FAILURES and not parts:
            raise PluginError(failures[0][1])
        joined.set_aside(dict(failures))
        found = {}
        for key in self.needs:
            if own := [each[key] for each in parts if key in each]:
                with running.blaming(key, "measure(), whose rows must have the same length in every batch"):
                    examples, rows = list(flatten(each for each, _ in own)), np.concatenate([each for _, each in own])
                kept = [index for index, each in enumerate(examples) if each in joined.items]
                found[key] = [examples[index] for index in kept], rows[kept]
        return {key: each for key, each in found.items() if each[0]}

    def values(self, chunk: Chunk) -> tuple[Rows, Joined]:
        """A number for each row and metric. A row that lacks one is set aside, and is NaN throughout."""
        joined = self.join(chunk)
        counts = Counter(item.row for item in joined.items.values())
        several = {each: counts[item.row] for each, item in joined.items.items() if counts[item.row] > 1}
        joined.set_aside({each: f"the row has {count} captions. Give each a row." for each, count in several.items()})
        joined.set_aside({each: why for each, why in joined.unreadable.items() if each in joined.items})
        for need in dict.fromkeys(flatten(self.needs.values())):
            lacking = [each for each in joined.items if not has_input(each, need)]
            joined.set_aside(dict.fromkeys(lacking, f"the row has no {need.replace('|', ' or ')}."))
        values, measured = np.full((len(chunk.records), len(self.needs)), np.nan), self.measure(joined)
        for column, (key, (examples, rows)) in enumerate(measured.items()):
            own = running.caption_values(key, self.prepared.metrics[key], rows, examples)
            values[[joined.items[each].row for each in examples], column] = own
        return values, joined

    def _tables_for(self, items: Sequence[Item]) -> dict[str, ByImage]:
        if not items or not self._outside:
            return {}
        batch = Captions("the rows", [each.caption for each in items], None, origin=self.reader.origin_of(items))
        tables = {name: for_batch(batch, table) for name, table in self.evaluator.tables.items()}
        return tables | {name: each.table_for(batch) for name, each in self.indexed.items()}

    def _examples(self, items: Sequence[Item], tables: Mapping[str, ByImage]) -> list[tuple[Example, Item]]:
        captions, reading = [each.caption for each in items], self.evaluator.settings.reading
        batch = Captions("the row", captions, None, origin=self.reader.origin)
        own = assembly.tables_from_columns(batch, [name for name in self.in_columns if name in self.wanted], reading)
        for reason in (reason for table in own.values() for reason in table.skipped[:1]):
            problem = f"Some items cannot be used, such as one in {_PLACE_IN_PART.sub('', reason)}."
            assembly.complain(problem, "Those are left out.", "Mend or remove them", self.evaluator.settings.strict)
        examples = assembly.build_examples(captions, tables, own, self.wanted)
        for example in examples if self.has_groups else ():
            caption_group(example)
        return list(zip(examples, items, strict=True))


def _measured(
    prepared: Evaluator, needs: Mapping[str, tuple[str, ...]], examples: Sequence[Example]
) -> dict[str, tuple[list[Example], Rows]]:
    batch = Batch(examples, needs)
    return {key: (batch.examples_for(key), prepared.measure(key, batch)) for key in filter(batch.positions, needs)}


def _in_parts(
    work: Callable[[Sequence[Unit]], Result],
    units: Sequence[Unit],
    caught: tuple[type[Exception], ...],
    faults: list[tuple[Unit, str]],
) -> Iterator[Result]:
    """The results of all that works, in order. What fails is halved, down to the units at fault."""
    if not units:
        return
    try:
        result = work(units)
    except caught as error:
        reason = str(error)
    else:
        yield result
        return
    if len(units) == 1:
        faults.append((units[0], reason))
    else:
        for half in (units[: len(units) // 2], units[len(units) // 2 :]):
            yield from _in_parts(work, half, caught, faults)
