"""Every form of input, reduced to one: a list of records, each with its image's id."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeVar

from capwap_eval._base.decoding import read_text
from capwap_eval._base.disk import is_path, user_path
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import ImageId, Spellings, as_image_id
from capwap_eval._base.parsing import parse_values
from capwap_eval._inputs.columns import Schema, is_record, match_columns, pick, unwrap
from capwap_eval._inputs.tables import parse_table

Parsed = TypeVar("Parsed")


class Frame(Protocol):
    """A table of Polars or Arrow, which need not be installed."""

    @property
    def schema(self) -> object: ...


Input: TypeAlias = str | os.PathLike[str] | Mapping[ImageId, object] | Iterable[object] | Frame
"""A path; a mapping by image id; records (dicts, a data frame or a dataset); or a list that lines up by position."""


@dataclass
class Source:
    """An input's entries. An entry is a record, or whatever the caller put under an id or at a position."""

    label: str
    schema: Schema
    entries: Sequence[Any]
    ids: Sequence[Any] | None = None  # None where entries line up by position
    lines: Sequence[int] | None = None
    spellings: Spellings = dataclasses.field(default_factory=Spellings)
    _columns: dict[tuple[Any, ...], dict[str, list[Any]]] = dataclasses.field(default_factory=dict)

    def parse(self, parse_entry: Callable[[Any, int], Parsed]) -> Iterator[tuple[str, ImageId, Parsed]]:
        """Each entry's image key, id and parsed content. An error gets the entry's place put before it."""
        for index, entry in enumerate(self.entries):
            try:
                image_id = index if self.ids is None else as_image_id(self.ids[index])
                yield self.spellings.add(image_id), image_id, parse_entry(entry, index)
            except InputError as error:
                raise InputError(f"{self.place(index)}: {error}") from None

    def place(self, index: int) -> str:
        if self.ids is None:
            return f"{self.label}, image {index} (by position)"
        where = f"line {self.lines[index]}" if self.lines else f"item {index + 1}"
        return f"{self.label}, {where}" + ("" if self.ids[index] in (None, "") else f" (image {show(self.ids[index])})")

    def columns(self, record: Mapping[Any, Any]) -> dict[str, list[Any]]:
        keys = tuple(record)
        if keys not in self._columns:
            self._columns[keys] = match_columns(self.schema, keys)
        return self._columns[keys]

    def value(self, record: Mapping[Any, Any], role: str) -> Any:
        columns = self.columns(record).get(role)
        if columns:
            return pick(record, role, columns)
        if role in self.schema.required:
            raise InputError(
                f"there is no {role!r} among {show(list(record))}. Add it, or rename the one that holds it."
            )
        return None


def as_list(value: Any) -> list[Any] | None:
    """The items of a list, tuple, array or the like; None for anything that is one item."""
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        return None
    return sorted(value, key=str) if isinstance(value, Set) else list(value)


def open_source(data: Any, schema: Schema, label: str | None = None) -> Source:
    if is_path(data):
        return _open_file(user_path(data), schema)
    label = label or schema.argument
    if hasattr(data, "iloc") and data.ndim == 1 and _has_id_index(data):
        return Source(label, schema, list(data), list(data.index))
    data = _plain(data, label)
    if isinstance(data, Mapping):
        return _from_mapping(data, schema, label)
    entries = as_list(data)
    if entries is None or isinstance(data, Set):
        raise InputError(f"{label} is {show(data)}. Give a path, a mapping by image id, records or a list.")
    return _from_list(entries, schema, label)


def _open_file(path: Path, schema: Schema) -> Source:
    text = read_text(path)
    if not text or text.isspace():
        raise InputError(f"{path} is empty. Give a file with at least one {schema.noun}.")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    looks_like_json = text[:4096].lstrip("\ufeff \t\r\n").startswith(("[", "{"))
    if not looks_like_json and not suffixes & {".json", ".jsonl", ".ndjson"}:
        records, lines = parse_table(text, path, schema)
        return _from_list(records, schema, str(path), lines)
    values, lines = parse_values(text, path)
    if len(values) == 1 and isinstance(values[0], list | dict):
        return open_source(values[0], schema, str(path))
    if all(isinstance(value, list) and value and isinstance(value[0], dict) for value in values):
        joined = _from_list([record for value in values for record in value], schema, str(path))
        if joined.ids is not None:  # the shards of one list, written one after another
            return joined
    if values and all(isinstance(value, dict) and len(value) == 1 and not is_record(schema, value) for value in values):
        ids, entries = zip(*(pair for value in values for pair in value.items()), strict=True)
        return Source(str(path), schema, entries, ids, lines)
    return _from_list(values, schema, str(path), lines)


def _plain(data: Any, label: str) -> Any:
    """Frames and datasets as lists and mappings, without importing their libraries."""
    if type(data).__name__ in ("DatasetDict", "IterableDatasetDict"):
        raise InputError(f"{label} holds several splits ({', '.join(map(str, data))}). Pass one of them.")
    if hasattr(data, "cast_column"):  # a Hugging Face dataset, whose photographs are to stay undecoded
        for name, feature in (data.features or {}).items():
            if type(feature).__name__ == "Image":
                data = data.cast_column(name, dataclasses.replace(feature, decode=False))
        return data.with_format(None)
    if hasattr(data, "iloc") and data.ndim == 2:
        if _has_id_index(data) and "image_id" not in data.columns:
            data = data.reset_index(names=data.index.name or ("image_id" if data.index.nlevels == 1 else None))
        return data.to_dict("records")
    for method in ("to_dicts", "to_pylist"):  # Polars, Arrow
        if hasattr(data, method):
            return getattr(data, method)()
    return data


def _has_id_index(data: Any) -> bool:
    """An unnamed pandas index of integers is left over from filtering or sorting; any other holds the ids."""
    return bool(data.index.names != [None] or data.index.dtype.kind not in "iu")


def _from_mapping(data: Mapping[Any, Any], schema: Schema, label: str) -> Source:
    try:
        records = unwrap(data, schema)
    except InputError as error:
        raise InputError(f"{label}, {error}") from None
    if records is not None:
        return _from_list(records, schema, label)
    if not is_record(schema, data) and "image_id" not in map(str, data):
        return Source(label, schema, list(data.values()), list(data))
    id_column = match_columns(schema, data).get("image_id", [None])[0]
    if id_column is not None and as_list(data[id_column]) is None:
        return _from_list([data], schema, label)
    if id_column is not None or all(isinstance(value, list) for value in data.values()):
        columns = [as_list(column) or [] for column in data.values()]
        if len({len(column) for column in columns}) > 1:
            raise InputError(f"{label}: the columns {show(list(data))} differ in length. Give each one entry a record.")
        return _from_list([dict(zip(data, row, strict=True)) for row in zip(*columns, strict=True)], schema, label)
    return _from_list([data], schema, label)


def _from_list(entries: Sequence[Any], schema: Schema, label: str, lines: Sequence[int] | None = None) -> Source:
    source = Source(label, schema, entries, lines=lines)
    kinds = {kind for kind in set(map(type, entries)) if issubclass(kind, Mapping)}
    records = [entry for entry in entries if type(entry) in kinds]
    # One column holds the ids for the whole source, so a record that lacks it never falls back on its own "id".
    names = [
        name
        for name in dict.fromkeys(chain.from_iterable(records))
        if match_columns(schema, [name]).get("image_id")
        and not all(_is_picture(record[name]) for record in records if name in record)
    ]
    id_columns = match_columns(schema, names).get("image_id")
    if id_columns:
        source.ids = []
        for index, entry in enumerate(entries):
            try:
                if type(entry) not in kinds:
                    raise InputError(f"{show(entry)} is not a record like the others. Remove or rewrite it.")
                if (image_id := pick(entry, "image_id", id_columns)) is None:
                    raise InputError(f"the record has no {id_columns[0]}. Add it, or remove the record.")
            except InputError as error:
                where = f"line {lines[index]}" if lines else f"item {index + 1}"
                raise InputError(f"{label}, {where}: {error}") from None
            source.ids.append(image_id)
    return source


def _is_picture(value: Any) -> bool:
    """A column called `image` may hold a file name, which is an id, or the photograph itself."""
    return not isinstance(value, str | int | float | os.PathLike) and getattr(value, "ndim", None) != 0
