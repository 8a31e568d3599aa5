"""Score one system's captions."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from capwap_eval import _running
from capwap_eval._contract import Metric, needs_among
from capwap_eval._errors import InputError, warn
from capwap_eval._examples import ANNOTATIONS, Corpus, Example
from capwap_eval._inputs import assembly
from capwap_eval._inputs.annotations import ByImage, load_train_captions
from capwap_eval._inputs.captions import Captions, load_captions
from capwap_eval._inputs.coverage import check_usable, measure_coverage
from capwap_eval._reader.loading import checked_device, reader_for_run
from capwap_eval._report.measured import Measured, MeasuredColumn
from capwap_eval._report.report import Report
from capwap_eval._report.signature import settings_of
from capwap_eval._selection import inputs_of, select, select_defaults


def score(
    captions: Any,
    qa_pairs: Any = None,
    *,
    references: Any = None,
    objects: Any = None,
    images: Any = None,
    train_captions: Any = None,
    fields: Any = None,
    metrics: Any = None,
    reader: Any = None,
    device: Any = None,
    precision: str = "fp32",
    strict: bool = False,
) -> Report:
    """Score captions, and return a report.

    Each input is a path, a mapping by image id, records, or a list that lines up with the captions. `metrics` is a
    spec, a preset, a function or a `Metric`; a list of those; or a mapping from column names to them. None picks what
    the inputs allow. `strict` refuses inputs that cover different images, or hold items that cannot be used.

    Raises InputError for bad input, SetupError where something must be installed, and PluginError for a faulty metric.
    """
    device = checked_device(device, precision)
    run_reader = reader_for_run(reader, device, precision, limit=None)
    named = None if metrics is None else select(metrics)  # before any file is read, so that a typo fails at once
    loaded = load_captions(captions)
    if not loaded.items:
        raise InputError(f"{loaded.label} has no caption. Give at least one.")
    given = {"qa_pairs": qa_pairs, "references": references, "objects": objects, "images": images, "fields": fields}
    available = _available(loaded, given | {"train_captions": train_captions})
    chosen = named or select_defaults(available)
    needs = {key: needs_among(metric, available) for key, metric in chosen.items()}
    examples, coverage = _assemble(loaded, given, inputs_of(chosen.values()), needs, strict)
    training = () if train_captions is None else load_train_captions(train_captions)
    positions = {key: _scorable(key, needs[key], examples, training) for key in chosen}

    corpus = Corpus(*_annotations_by_image(loaded, examples), training, run_reader, device, precision)
    columns = {}
    for key, metric in _prepared(chosen, corpus, were_named=named is not None).items():
        scorable = [examples[position] for position in positions[key]]
        rows = _running.measure(key, metric, scorable)
        settings = settings_of(key, metric, corpus)
        columns[key] = MeasuredColumn(key, metric, corpus, settings, loaded.items, positions[key], scorable, rows)
    return Report(Measured(loaded.items, examples, columns, coverage))


def _prepared(metrics: Mapping[str, Metric], corpus: Corpus, were_named: bool) -> dict[str, Metric]:
    """Prepare all before any work, so that a missing program is reported at once."""
    prepared = {}
    for position, (key, metric) in enumerate(metrics.items(), start=1):
        try:
            _running.prepare(key, metric, corpus)
            prepared[key] = metric
        except InputError as refusal:
            if were_named or (position == len(metrics) and not prepared):
                raise
            warn(f"{key} is left out. {refusal}")  # a default that these inputs do not allow
    return prepared


def _available(captions: Captions, given: Mapping[str, Any]) -> set[str]:
    arguments = {"image" if name == "images" else name for name, value in given.items() if value is not None}
    return {"caption", "image_id", "reader", *arguments, *(name for item in captions.items for name in item.columns)}


def _assemble(
    captions: Captions, given: Mapping[str, Any], wanted: set[str], needs: Mapping[str, Sequence[str]], strict: bool
) -> tuple[list[Example], dict[str, Any]]:
    needed = dict.fromkeys(need for each in needs.values() for need in each)
    tables = assembly.load_tables(given, wanted)
    columns = assembly.tables_from_columns(captions, [name for name in ANNOTATIONS if name in wanted - tables.keys()])
    for name, table in (tables | columns).items():
        if name in ANNOTATIONS or name in needed:
            check_usable(name, table, strict)
    for table in tables.values():
        assembly.check_lines_up(captions, table)
    examples = assembly.build_examples(captions.items, tables, columns, wanted)
    checked: dict[str, ByImage | None] = {name: tables.get(name) for name in ANNOTATIONS if name in tables | columns}
    for name in needed:
        if name in tables or (name not in assembly.ALWAYS_PRESENT and assembly.having(examples, [name])):
            checked[name] = tables.get(name)
    return examples, measure_coverage(captions, examples, checked, strict)


def _scorable(key: str, needs: Sequence[str], examples: Sequence[Example], training: Collection[str]) -> list[int]:
    positions = assembly.having(examples, needs)
    for need in needs:
        if (need == "train_captions" and not training) or not (positions or assembly.having(examples, [need])):
            raise assembly.missing_input(key, need, examples)
    if not positions:
        raise InputError(f"The metric {key!r} needs {' and '.join(needs)}, and no image has all of them. Add some.")
    return positions


def _annotations_by_image(captions: Captions, examples: Sequence[Example]) -> tuple[list[Any], list[Any], list[Any]]:
    def one_an_image(name: str) -> list[Any]:
        pairs = zip(captions.items, examples, strict=True)
        return list({item.key: found for item, each in pairs if (found := getattr(each, name)) is not None}.values())

    return one_an_image("qa_pairs"), one_an_image("references"), one_an_image("objects")
