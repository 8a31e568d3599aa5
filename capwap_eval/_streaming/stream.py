"""Open a dataset for `filter` or a streamed `score`: its shards, its other inputs and its scorer."""

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from capwap_eval._base.errors import InputError, counted, warn
from capwap_eval._base.progress import without_bars
from capwap_eval._core.evaluator import Evaluator, Settings
from capwap_eval._core.selection import default_metrics, inputs_of, load_metrics, with_questions_read
from capwap_eval._inputs.captions import CUT, Captions
from capwap_eval._inputs.examples import ANNOTATIONS
from capwap_eval._inputs.reading import Reading
from capwap_eval._models.reader.cached import CACHED_PAIRS
from capwap_eval._streaming import engines
from capwap_eval._streaming.engines import Engine, EngineChoice
from capwap_eval._streaming.first_pass import Chunks, WholeSet
from capwap_eval._streaming.rows import SAMPLE_ROWS, RowReader
from capwap_eval._streaming.scorer import Scorer
from capwap_eval._streaming.shards import JSON_LINES, PARQUET, WEBDATASET, Chunk, Shard, chunks, find_shards, surveyed
from capwap_eval._streaming.side_inputs import IndexedInput, indexed, no_ids

LARGE_ROWS, LARGE_BYTES = 50_000, 2**24  # of Parquet; and of the other formats, whose rows only a reading tells
INPUTS = (*ANNOTATIONS, "images", "fields", "train_captions")


@dataclass
class Stream:
    label: str
    shards: list[Shard]
    chunks: Chunks
    scorer: Scorer
    engine: Engine

    def described(self, images: int) -> list[dict[str, Any]]:
        """As `Report.inputs`."""
        kinds = " and ".join(dict.fromkeys(each.kind for each in self.shards))
        layout = ", ".join([kinds, *self.scorer.reader.origin.layout.split(", ")[1:]])
        name = ", ".join(Path(each).absolute().name for each in self.label.split(", "))
        notes = [f"streamed from {counted(len(self.shards), 'file')}"]
        own = replace(self.scorer.reader.origin, file=name, layout=layout, notes=notes).described("captions", images)
        kept = [each.origin.described(name, each.images) for name, each in self.scorer.indexed.items()]
        return [own, *self.scorer.evaluator.read, *kept]


def settings_from(arguments: Mapping[str, Any]) -> Settings:
    """From the arguments of `score`, by name."""
    strict = arguments.get("strict", False)
    reading = Reading.checked(arguments.get("columns"), arguments.get("extract"), strict)
    models = arguments.get("reader"), arguments.get("device"), arguments.get("precision", "fp32")
    judging: dict[str, Any] = {name: arguments.get(name) for name in ("judge", "max_requests")}
    return Settings.checked(*models, strict, CACHED_PAIRS, reading=reading, **judging)


def large_shards(data: Any) -> list[Shard]:
    """The shards that a path or several stand for, if they are too large to be worth holding; or else none."""
    try:
        shards = find_shards(list(map(os.fspath, data if isinstance(data, list) else [data])))
        if any(each.kind == JSON_LINES and ".jsonl" not in each.path.suffixes for each in shards):
            return []
        rows = sum(surveyed(each).rows for each in shards if each.kind == PARQUET)
    except InputError:  # the usual reader says what is wrong
        return []
    size = sum(each.path.stat().st_size for each in shards if each.kind != PARQUET)
    return shards if rows > LARGE_ROWS or size > LARGE_BYTES or shards[0].kind == WEBDATASET else []


@contextmanager
def opened_stream(
    shards: Sequence[Shard], label: str, arguments: Mapping[str, Any], choice: EngineChoice, scratch: Path
) -> Iterator[Stream]:
    """`arguments` are those of `score`. Metrics are prepared here, so that a missing model shows before any work."""
    settings = settings_from(arguments)
    named = None if arguments.get("metrics") is None else load_metrics(arguments["metrics"])
    if choice.name == "ray" and settings.chat_models.max_requests is not None:
        raise InputError("--max-requests cannot be kept across Ray's workers. Leave it out, or use --engine local.")
    with ExitStack() as stack:
        stack.enter_context(engines.each_warning_once())
        engine: Engine = engines.in_this_process
        if choice.name == "ray":
            from capwap_eval._streaming.ray_engine import ray_engine

            engine = stack.enter_context(ray_engine(choice, settings.device, scratch))
        shards = _surveyed(shards, engine)
        fields = inputs_of(named.values()) if named else set()
        columns = settings.reading.named_columns | fields - {"image"}
        sample = _sample(shards, columns, label)
        names = dict.fromkeys(name for each in shards if each.kind != WEBDATASET for name in each.schema.names)
        reader = RowReader(sample.records, names, label, settings.reading)
        evaluator, kept = _loaded(named, arguments, settings, reader, sample, scratch)
        read = functools.partial(chunks, named=columns, has_pictures="image" in inputs_of(evaluator.metrics.values()))
        scorer = Scorer(evaluator, reader, WholeSet(shards, read, scratch / "whole-set", engine), kept)
        scorer.check_sample(sample, label)
        if named is None:
            scorer.leave_out_refusing()
        scorer.prepared.settings.chat_models.warn_if_unused()
        yield Stream(label, shards, read, scorer, engine)


def _surveyed(shards: Sequence[Shard], engine: Engine) -> list[Shard]:
    """Reading Parquet's footers here is quicker than starting workers for it."""
    is_quick = all(each.kind == PARQUET for each in shards) or sum(x.path.stat().st_size for x in shards) < LARGE_BYTES
    found = engines.run(engines.in_this_process if is_quick else engine, surveyed, shards, "Reading")
    firsts = accumulate((each.rows for each in found), initial=0)
    return [replace(each, first=first) for each, first in zip(found, firsts, strict=False)]


def _sample(shards: Sequence[Shard], named: set[str], label: str) -> Chunk:
    """The first rows that can be read, from as many shards as that takes."""
    records: list[dict[str, Any]] = []
    for shard in (each for each in shards if each.rows):
        with without_bars(), closing(chunks(shard, named, has_pictures=True)) as found:
            chunk = next(found)
        records += [each for row, each in enumerate(chunk.records) if row not in chunk.problems]
        if len(records) >= SAMPLE_ROWS:
            break
    if not records:
        raise InputError(f"{label} has no row that can be read. Give at least one.")
    return Chunk(records, range(len(records)))


def _loaded(
    named: Any, arguments: Mapping[str, Any], settings: Settings, reader: RowReader, sample: Chunk, scratch: Path
) -> tuple[Evaluator, dict[str, IndexedInput]]:
    reading, given = settings.reading, {name: arguments.get(name) for name in INPUTS}
    large = {name: shards for name in ANNOTATIONS if given[name] is not None and (shards := large_shards(given[name]))}
    kept = {
        name: indexed(
            name, shards, str(shards[0].path if len(shards) == 1 else shards[0].path.parent), scratch / name, reading
        )
        for name, shards in large.items()
    }
    given = with_questions_read(given | dict.fromkeys(kept), reading)
    captions = Captions("the rows", [each.caption for each in reader.items(sample, {})[0]], None, origin=reader.origin)
    available = given | {name: each.table_for(captions) for name, each in kept.items()}
    metrics = named or default_metrics(available, captions, reading, settings.chat_models.judge)
    evaluator = Evaluator.load(metrics, given, settings).linked([])[0]
    reading.check_columns(inputs_of(metrics.values()))
    check_ids(evaluator, reader, bool(kept))
    return evaluator, kept


def check_ids(evaluator: Evaluator, reader: RowReader, has_others: bool = False) -> None:
    for table in evaluator.tables.values():
        if table.length is not None:
            raise no_ids(table.label)
    if (evaluator.tables or has_others) and not reader.has_ids:
        raise no_ids("The file of captions")


def warn_of_cuts(label: str, count: int) -> None:
    if count:
        warn(f"{label}: {CUT} were dropped from {counted(count, 'caption')}. To score them too, pass --extract none.")
