"""The steps of scoring, which `score`, `correlate` and the leaderboard each take in their own order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from capwap_eval._base.errors import InputError, warn
from capwap_eval._core import running
from capwap_eval._core.contract import Metric, needs_among
from capwap_eval._core.corpus import Corpus
from capwap_eval._core.measured import MeasuredColumn
from capwap_eval._core.selection import inputs_of
from capwap_eval._core.signature import data_of, settings_of
from capwap_eval._inputs import assembly
from capwap_eval._inputs.annotations import ByImage, load_train_captions
from capwap_eval._inputs.captions import Captions
from capwap_eval._inputs.coverage import check_usable, measure_coverage
from capwap_eval._inputs.examples import ANNOTATIONS, Example
from capwap_eval._models.hardware import checked_device
from capwap_eval._models.reader.loading import reader_for_run
from capwap_eval._models.reader.protocol import SignedReader


@dataclass
class Settings:
    reader: SignedReader
    device: str | None
    precision: str
    strict: bool

    @classmethod
    def checked(cls, reader: Any, device: Any, precision: str, strict: bool) -> "Settings":
        device = checked_device(device, precision)
        return cls(reader_for_run(reader, device, precision, limit=None), device, precision, strict)


def available_inputs(captions: Captions, given: Mapping[str, Any]) -> set[str]:
    arguments = {"image" if name == "images" else name for name, value in given.items() if value is not None}
    return {"caption", "image_id", "reader", *arguments, *(name for item in captions.items for name in item.columns)}


class Inputs:
    """What these metrics score captions against, read once for any number of systems."""

    def __init__(
        self, given: Mapping[str, Any], metrics: Mapping[str, Metric], available: set[str], settings: Settings
    ) -> None:
        self.settings = settings
        self.wanted = inputs_of(metrics.values())
        self.needs = {key: needs_among(metric, available) for key, metric in metrics.items()}
        self.needed = dict.fromkeys(need for each in self.needs.values() for need in each)
        self.tables = assembly.load_tables(given, self.wanted)
        for name, table in self.tables.items():
            if name in ANNOTATIONS or name in self.needed:
                check_usable(name, table, settings.strict)
        self.training = () if given["train_captions"] is None else load_train_captions(given["train_captions"])


class Scoring:
    """One system's captions, joined with the inputs. With `gaps_known`, the caller has heard of the gaps before."""

    def __init__(self, captions: Captions, inputs: Inputs, gaps_known: bool = False) -> None:
        self.items = captions.items
        self.examples, self.coverage = _assemble(captions, inputs, gaps_known)
        self._positions = {key: _scorable(key, needs, self.examples, inputs) for key, needs in inputs.needs.items()}
        settings = inputs.settings
        qa_pairs, references, objects = map(self._one_an_image, ANNOTATIONS)
        self.corpus = Corpus(
            qa_pairs, references, objects, inputs.training, settings.reader, settings.device, settings.precision
        )

    def prepare(self, metrics: Mapping[str, Metric], were_named: bool) -> dict[str, Metric]:
        """Prepare all before any work, so that a missing program is reported at once."""
        prepared = {}
        for position, (key, metric) in enumerate(metrics.items(), start=1):
            try:
                running.prepare(key, metric, self.corpus)
                prepared[key] = metric
            except InputError as refusal:
                if were_named or (position == len(metrics) and not prepared):
                    raise
                warn(f"{key} is left out. {refusal}")  # a default that these inputs do not allow
        return prepared

    def signature(self, key: str, metric: Metric) -> dict[str, Any]:
        """Of a prepared metric, without measuring anything."""
        keys = [self.items[position].key for position in self._positions[key]]
        return settings_of(key, metric, self.corpus) | data_of(metric, keys, self._examples_for(key), self.corpus)

    def measure(self, key: str, metric: Metric) -> MeasuredColumn:
        examples = self._examples_for(key)
        rows = running.measure(key, metric, examples)
        settings = settings_of(key, metric, self.corpus)
        return MeasuredColumn(key, metric, self.corpus, settings, self.items, self._positions[key], examples, rows)

    def _examples_for(self, key: str) -> list[Example]:
        return [self.examples[position] for position in self._positions[key]]

    def _one_an_image(self, name: str) -> list[Any]:
        pairs = zip(self.items, self.examples, strict=True)
        return list({item.key: found for item, each in pairs if (found := getattr(each, name)) is not None}.values())


def _assemble(captions: Captions, inputs: Inputs, gaps_known: bool) -> tuple[list[Example], dict[str, Any]]:
    tables, wanted, strict = inputs.tables, inputs.wanted, inputs.settings.strict
    columns = assembly.tables_from_columns(captions, [name for name in ANNOTATIONS if name in wanted - tables.keys()])
    for name, table in columns.items():
        check_usable(name, table, strict)
    for table in tables.values():
        assembly.check_lines_up(captions, table)
    examples = assembly.build_examples(captions.items, tables, columns, wanted)
    checked: dict[str, ByImage | None] = {name: tables.get(name) for name in ANNOTATIONS if name in tables | columns}
    for name in inputs.needed:
        if name in tables or (name not in assembly.ALWAYS_PRESENT and assembly.having(examples, [name])):
            checked[name] = tables.get(name)
    return examples, measure_coverage(captions, examples, checked, strict, gaps_known)


def _scorable(key: str, needs: Sequence[str], examples: Sequence[Example], inputs: Inputs) -> list[int]:
    positions = assembly.having(examples, needs)
    for need in needs:
        if (need == "train_captions" and not inputs.training) or not (positions or assembly.having(examples, [need])):
            raise assembly.missing_input(key, need, examples)
    if not positions:
        raise InputError(f"The metric {key!r} needs {' and '.join(needs)}, and no image has all of them. Add some.")
    return positions
