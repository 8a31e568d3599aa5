"""The one path from inputs to rows, under every verb: load, join, prepare, measure."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

from capwap_eval._base.errors import InputError, SetupError, counted, warn
from capwap_eval._core import running
from capwap_eval._core.chat_models import ChatModels, JudgeChoice
from capwap_eval._core.contract import Corpus, Metric, Rows, needs_among
from capwap_eval._core.selection import CHOICES, inputs_of
from capwap_eval._inputs import assembly
from capwap_eval._inputs.annotations import ByImage, load_train_captions
from capwap_eval._inputs.captions import Captions
from capwap_eval._inputs.examples import ANNOTATIONS, Example, has_input
from capwap_eval._inputs.linking import for_batch, link
from capwap_eval._inputs.pairing import paired
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sampling import sampled
from capwap_eval._inputs.unreadable import PictureCheck
from capwap_eval._models.chat.served_client import is_address
from capwap_eval._models.hardware import Device, checked_device
from capwap_eval._models.reader.chat import ChatReader
from capwap_eval._models.reader.loading import DEFAULT_CHOICE_READER, ReaderChoice, reader_for_run
from capwap_eval._models.reader.protocol import ChoosingReader, SignedReader


@dataclass(frozen=True)
class Settings:
    reader: SignedReader
    device: str | None
    precision: str
    strict: bool
    reading: Reading
    chat_models: ChatModels
    choice_reader: ChoosingReader
    has_default_readers: bool
    pictures: PictureCheck = field(default_factory=PictureCheck)

    @classmethod
    def checked(
        cls,
        reader: ReaderChoice | None = None,
        device: Device | None = None,
        precision: str = "fp32",
        strict: bool = False,
        cached_answers: int | None = None,
        *,
        reading: Reading | None = None,
        judge: JudgeChoice | None = None,
        max_requests: int | None = None,
    ) -> "Settings":
        """The reader remembers all its answers, unless `cached_answers` limits them. `reading` holds `columns` and
        `extract`; without it, texts are read as they are.
        """
        device = checked_device(device, precision)
        chat_models = ChatModels(judge, device, max_requests)
        if isinstance(reader, str) and is_address(reader):
            reader = ChatReader(chat_models.named(reader))  # which shares the run's cap on requests
        own = reader_for_run(reader, device, precision, cached_answers)
        choosing = reader_for_run(DEFAULT_CHOICE_READER, device, precision, cached_answers) if reader is None else own
        return cls(
            own, device, precision, strict, reading or Reading(strict=strict), chat_models, choosing, reader is None
        )


@dataclass
class Batch:
    """Examples, and the inputs that each metric needs of them. An example that lacks one is not measured."""

    examples: Sequence[Example]
    needs: Mapping[str, tuple[str, ...]]
    tables: Mapping[str, ByImage] = field(default_factory=dict)  # where each input came from, for messages
    _positions: dict[tuple[str, ...], list[int]] = field(default_factory=dict, init=False)

    def positions(self, key: str) -> list[int]:
        """The positions of the examples that this metric can measure."""
        needs = self.needs[key]
        if needs not in self._positions:
            positions = list(range(len(self.examples)))
            for need in needs:
                if need not in ANNOTATIONS or None in map(attrgetter(need), self.examples):
                    positions = [position for position in positions if has_input(self.examples[position], need)]
            self._positions[needs] = positions
        return self._positions[needs]

    def examples_for(self, key: str) -> list[Example]:
        positions = self.positions(key)
        return list(
            self.examples if len(positions) == len(self.examples) else map(self.examples.__getitem__, positions)
        )

    def check_given(self, key: str) -> None:
        """Refuse a metric that needs an input which was not given in any form."""
        for need in self.needs[key]:
            if need not in self.tables and not any(has_input(example, need) for example in self.examples):
                raise assembly.missing_input(key, need, self.examples)


@dataclass
class Evaluator:
    """Metrics, with what they score against. Once prepared, it joins and measures any number of batches."""

    metrics: dict[str, Metric]
    tables: Mapping[str, ByImage]
    train_captions: tuple[str, ...]
    settings: Settings
    read: Sequence[dict[str, Any]] = ()  # what was read from each input, for a report

    @classmethod
    def load(
        cls,
        metrics: dict[str, Metric],
        given: Mapping[str, Any],
        settings: Settings,
        loaded: Mapping[str, ByImage] | None = None,
        *,
        find_pictures: bool = False,
    ) -> "Evaluator":
        """Read and check the inputs: those `given` under the names of `score`'s arguments, and any `loaded` before.

        The pictures are looked for only if a metric uses them, or with `find_pictures`.
        """
        wanted = inputs_of(metrics.values()) | ({"image"} if find_pictures else set())
        tables = {**(loaded or {}), **assembly.load_tables(given, wanted, settings.reading)}
        read = assembly.described(tables)
        training: tuple[str, ...] = ()
        if given.get("train_captions") is not None:
            table = load_train_captions(given["train_captions"], settings.reading)
            training = tuple(text for texts in table.values.values() for text in texts)
            read.append(table.origin.described("training captions", len(training), "caption"))
        evaluator = cls(metrics, tables, training, settings, read)
        needs = evaluator.batch_of([], tables).needs
        for name, table in tables.items():
            if name in ANNOTATIONS or any(name in each for each in needs.values()):
                assembly.check_usable(name, table, settings.strict)
        for key in needs:
            if "train_captions" in needs[key] and not training:
                raise assembly.missing_input(key, "train_captions", [])
        return evaluator

    @property
    def needs(self) -> set[str]:
        return {need for metric in self.metrics.values() for need in metric.needs}

    def linked(self, systems: Sequence[Captions], limit: int | None = None) -> tuple["Evaluator", list[Captions]]:
        """Before whole sets of captions are joined: make all inputs name their images alike, and take any sample.

        Its `read` starts with an entry for each of the systems. With none, the tables only agree with each other.
        """
        systems, tables = link(systems, self.tables, self.settings.reading)
        read = [each.origin.described("captions", len(each.spellings)) for each in systems]
        folder = {"image": self.tables["image"]} if "image" in tables else {}  # linking keeps only what is scored
        read += assembly.described(tables | folder) + [
            each for each in self.read if each["input"] == "training captions"
        ]
        systems, tables = sampled(systems, tables, limit)
        for entry, each in zip(read, systems, strict=False):
            if limit and limit < entry["images"]:
                entry["notes"].append(f"a sample of {len(each.spellings):,} is scored")
        return replace(self, tables=tables, read=read), systems

    def join(self, captions: Captions, given: Mapping[str, Any] | None = None, *, prefer_columns: bool) -> Batch:
        """Give each caption its image's inputs. Those in `given` are for this batch, and replace the loaded ones.

        The caption records may have a `references` column (or `qa_pairs`, or `objects`) beside loaded references.
        With `prefer_columns` the column is used, as in a reward, where it is part of the batch; otherwise it is not.
        """
        wanted = inputs_of(self.metrics.values())
        reading = self.settings.reading
        given_now = assembly.load_tables(given or {}, wanted, reading)
        own = {name: _in_step(table, captions) for name, table in given_now.items() if name in wanted}
        open_names = wanted - own.keys() - (set() if prefer_columns else self.tables.keys())
        own |= assembly.tables_from_columns(captions, [name for name in ANNOTATIONS if name in open_names], reading)
        tables = {**self.tables, **own}
        if prefer_columns and captions.length is not None and captions.origin.other_names:  # such as a question_id
            names = [name for name, table in tables.items() if table.origin.other_names]
            joined: list[Any] = paired([captions, *(tables[name] for name in names)], reading)
            captions, tables = joined[0], tables | dict(zip(names, joined[1:], strict=True))
        by_key, by_position = {}, {}
        for name, table in tables.items():
            if name in own and table.skipped:
                assembly.check_usable(name, table, self.settings.strict)
            if name in own and table.length == len(captions.items):
                by_position[name] = table  # a trainer's batch has both ids and columns
            elif name in own and table.length is not None:
                raise InputError(
                    f"There are {counted(len(captions.items), 'caption')}, but {table.label} is a list of "
                    f"{table.length}. Give one entry, which may itself be a list, for each caption."
                )
            else:
                table = table.in_order if table.in_order and captions.length is not None else table
                assembly.check_lines_up(captions, table)
                by_key[name] = for_batch(captions, table) if prefer_columns else table
        return self.batch_of(assembly.build_examples(captions.items, by_key, by_position, wanted), by_key | by_position)

    def batch_of(self, examples: Sequence[Example], tables: Mapping[str, ByImage]) -> Batch:
        """A need such as "objects|references" is settled here, by what is given."""
        given = {*tables, *assembly.present(examples, [name for n in self.needs if "|" in n for name in n.split("|")])}
        given = given | {"train_captions"} if self.train_captions else given - {"train_captions"}
        return Batch(examples, {key: tuple(needs_among(each, given)) for key, each in self.metrics.items()}, tables)

    def corpus(self, **annotations: Sequence[Any]) -> Corpus:
        """The set to prepare on: all the loaded questions, references and objects, except for those given here."""
        loaded = {name: list(self.tables[name].values.values()) if name in self.tables else [] for name in ANNOTATIONS}
        qa_pairs, references, objects = ({**loaded, **annotations}[name] for name in ANNOTATIONS)
        settings, seen = self.settings, "image" in self.tables
        models = settings.reader, settings.device, settings.precision
        others: dict[str, Any] = {"_chat_models": settings.chat_models, "_choice_reader": settings.choice_reader}
        return Corpus(qa_pairs, references, objects, self.train_captions, *models, has_pictures=seen, **others)

    def prepare(self, corpus: Corpus, *, drop_refusing: bool = False) -> None:
        """Prepare every metric before any is measured, so that a missing program is reported at once.

        With `drop_refusing`, a metric that refuses these inputs is left out with a warning, as a default should be.
        One that asked for a chat model is not, since the fault is then the model's. The default for multiple choice
        may also lack its model, without which such questions have always been scored.
        """
        chat_models = self.settings.chat_models
        for key, metric in list(self.metrics.items()):
            asked_before = chat_models.times_asked
            try:
                running.prepare(key, metric, corpus)
            except (InputError, SetupError) as refusal:
                may_go = isinstance(refusal, InputError) or metric.default == CHOICES
                if not (drop_refusing and may_go) or len(self.metrics) == 1 or chat_models.times_asked > asked_before:
                    raise
                warn(f"{key} is left out. {refusal}")
                self.metrics = {other: each for other, each in self.metrics.items() if other != key}

    def measure(self, key: str, batch: Batch) -> Rows:
        """One row for each example that the metric can measure. No row depends on the rest of the batch."""
        return running.measure(key, self.metrics[key], batch.examples_for(key))

    def caption_values(self, key: str, batch: Batch, rows: Rows) -> list[float]:
        return running.caption_values(key, self.metrics[key], rows, batch.examples_for(key))

    def copy_for(self, keys: Iterable[str]) -> "Evaluator":
        """The same inputs with copies of some metrics, which can be prepared without changing these."""
        return replace(self, metrics={key: copy.copy(self.metrics[key]) for key in keys})


def _in_step(table: ByImage, batch: Captions) -> ByImage:
    """Records that come with a batch, one for each caption, line up with it whatever other columns they have."""
    is_in_step = table.in_order and table.in_order.length == len(batch.items) and not batch.in_order
    return table.in_order if table.in_order and is_in_step else table
