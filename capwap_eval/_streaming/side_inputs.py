"""Questions, references or objects in large shards of their own, which are looked up on disk by image id."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from capwap_eval._base.errors import InputError
from capwap_eval._base.progress import progress, without_bars
from capwap_eval._inputs.annotations import SCHEMAS, ByImage, read_annotations
from capwap_eval._inputs.assembly import check_usable
from capwap_eval._inputs.captions import Captions
from capwap_eval._inputs.contents import numbered
from capwap_eval._inputs.examples import QAPair
from capwap_eval._inputs.origin import Origin
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sources import open_source
from capwap_eval._streaming.shards import Chunk, Shard, chunks
from capwap_eval._streaming.spill import opened_spill


def as_stored(entry: Sequence[Any]) -> str:
    """One image's questions, references or objects."""
    return json.dumps([dataclasses.astuple(each) if isinstance(each, QAPair) else each for each in entry])


def from_stored(text: str) -> tuple[Any, ...]:
    def pair(fields: list[Any]) -> QAPair:
        own: list[Any] = [tuple(each) if type(each) is list else each for each in fields]
        return QAPair(*own)

    return tuple([each if type(each) is str else pair(each) for each in json.loads(text)])


@dataclasses.dataclass(frozen=True)
class IndexedInput:
    name: str
    label: str
    path: Path
    images: int
    origin: Origin

    def table_for(self, batch: Captions) -> ByImage:
        values: dict[str, tuple[Any, ...]] = {}
        with opened_spill(self.path) as spill:
            for _, key, text in spill.find(list(batch.spellings)):
                own = values.get(key, ()) + from_stored(text)
                values[key] = tuple(dict.fromkeys(own)) if self.name == "objects" else own
        return ByImage(self.label, values, {}, None)


def indexed(name: str, shards: Sequence[Shard], label: str, path: Path, reading: Reading) -> IndexedInput:
    named, origin = reading.named_columns, Origin()
    path.unlink(missing_ok=True)
    with opened_spill(path) as spill, progress(0, f"Indexing {label}", "row") as bar, without_bars():
        for shard in shards:
            for chunk in chunks(shard, named, has_pictures=False):
                table = _table_of(name, shard, chunk, reading)
                spill.add((name, key, as_stored(entry)) for key, entry in table.values.items())
                origin = Origin(Path(label).name, shard.kind, table.origin.columns)
                bar.update(len(chunk.records))
        return IndexedInput(name, label, path, spill.index(), origin)


def _table_of(name: str, shard: Shard, chunk: Chunk, reading: Reading) -> ByImage:
    for row, problem in chunk.problems.items():
        raise InputError(f"{shard.path}, row {chunk.numbers[row]}: {problem}. Mend or remove it.")
    source = open_source(chunk.records, SCHEMAS[name], str(shard.path), reading)
    if len(source.entries) == len(chunk.records):
        source.contents.where = numbered("row", chunk.numbers)
    table = read_annotations(source)
    if table.length is not None:
        raise no_ids(str(shard.path))
    if table.values:
        check_usable(name, table, reading.strict)
    return table


def no_ids(label: str) -> InputError:
    return InputError(
        f"{label} has no image ids, and a stream is never joined by position. Name the column of ids with --columns "
        "image_id=NAME, or put the inputs in columns of the captions' own rows."
    )
