"""Every form of input, reduced to one: a list of entries, each with its image's id, and the roles of its columns."""

import dataclasses
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Protocol, TypeAlias, TypeVar

from capwap_eval._base.disk import is_path, user_path
from capwap_eval._base.errors import InputError, counted, errors_about, show
from capwap_eval._base.ids import ImageId, Spellings, as_image_id, image_keys
from capwap_eval._inputs import roles
from capwap_eval._inputs.columns import IMAGES, Column, Schema, is_missing, match_columns, pick
from capwap_eval._inputs.contents import Contents
from capwap_eval._inputs.documents import COCO_ANNOTATIONS, as_entries
from capwap_eval._inputs.folders import paths_in, read_paths
from capwap_eval._inputs.frames import from_python
from capwap_eval._inputs.headers import Wanted, id_cell, whole_number
from capwap_eval._inputs.layouts import Layout, layout_of
from capwap_eval._inputs.naming import Names
from capwap_eval._inputs.origin import Origin
from capwap_eval._inputs.reading import Reading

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
    contents: Contents = dataclasses.field(default_factory=lambda: Contents([], ""))
    reading: Reading = dataclasses.field(default_factory=Reading)
    chosen: dict[str, Column] = dataclasses.field(default_factory=dict)  # by the user, or by a known layout
    hidden: set[Any] = dataclasses.field(default_factory=set)  # columns that have another role than their name says
    id_column: Column | None = None
    ids_give_way: bool = False  # whether the entries may also line up by position, since the ids' column is a guess
    other_ids: list[Column] = dataclasses.field(default_factory=list)
    file: str | None = None
    notes: list[str] = dataclasses.field(default_factory=list)
    spellings: Spellings = dataclasses.field(default_factory=Spellings)
    _columns: dict[tuple[Any, ...], dict[str, list[Any]]] = dataclasses.field(default_factory=dict, init=False)

    def parse(self, parse_entry: Callable[[Any, int], Parsed]) -> Iterator[tuple[str, ImageId, Parsed]]:
        """Each entry's image key, id and parsed content. An error gets the entry's place put before it."""
        for index, (entry, key, image_id) in enumerate(zip(self.entries, *self._keyed, strict=True)):
            try:
                yield self.spellings.add(image_id, key), image_id, parse_entry(entry, index)
            except InputError as error:
                raise InputError(f"{self.place(index)}: {error}") from None

    def place(self, index: int) -> str:
        if self.ids is None and not self.contents.where:
            return f"{self.label}, image {index} (by position)"
        image_id = None if self.ids is None or is_missing(self.ids[index]) else self.ids[index]
        known = "" if image_id is None or str(image_id) == "" else f" (image {show(image_id)})"
        return f"{self.label}, {self.contents.place(index)}{known}"

    def columns(self, record: Mapping[Any, Any]) -> dict[str, list[Any]]:
        """The record's keys for each role."""
        keys = tuple(record)
        if keys not in self._columns:
            matched = match_columns(self.schema, [key for key in keys if key not in self.hidden])
            self._columns[keys] = matched | {role: list(column.keys) for role, column in self.chosen.items()}
        return self._columns[keys]

    def value(self, record: Mapping[Any, Any], role: str) -> Any:
        if type(record) is dict and (key := self._sole_keys.get(role)) in record and key is not None:
            return record[key]
        if not isinstance(record, Mapping):
            raise InputError(f"{show(record)} is not a record with its {role}. Rewrite or remove it.")
        if role in self.chosen:
            return self.chosen[role].get(record)
        columns = self.columns(record).get(role)
        if columns:
            return pick(record, role, columns)
        if role in self.schema.required:
            raise InputError(Wanted(self.schema, self.reading).missing(role, record))
        return None

    @cached_property
    def records(self) -> Sequence[Mapping[Any, Any]]:
        """The entries that are records, or else the records in the entries."""
        kinds = {kind for kind in set(map(type, self.entries)) if issubclass(kind, Mapping)}
        if kinds:
            return [entry for entry in self.entries if type(entry) in kinds]
        lists = (entry for entry in self.entries if type(entry) is list and entry and type(entry[0]) is dict)
        return [item for entry in lists for item in entry if type(item) is dict]

    @cached_property
    def keys(self) -> list[Any]:
        """The names of all the columns."""
        return list(dict.fromkeys(chain.from_iterable(self.records)))

    def column_for(self, role: str) -> Column | None:
        found = match_columns(self.schema, [key for key in self.keys if key not in self.hidden]).get(role)
        return self.chosen.get(role) or (roles.column_of(role, found) if found else None)

    def by_position(self) -> "Source":
        return replace(self, ids=None, id_column=None, ids_give_way=False, spellings=Spellings())

    def origin(self) -> Origin:
        used = {role: self.column_for(role) for role in (*self.schema.names, *self.chosen)} | {
            "image_id": self.id_column
        }
        columns = {role: column.name for role, column in used.items() if column}
        others = [Names(each.name, self._keyed[0], self._cells(each)) for each in self.other_ids]
        notes = [*self.notes, *(["no ids, so in order"] if self.ids is None and self.file else [])]
        contents = self.contents
        return Origin(self.file, contents.layout, columns, notes, others, contents.has_file_names, contents.blank_tail)

    @cached_property
    def _sole_keys(self) -> dict[str, Any]:
        """The one best column for each role, which spares matching each record's own keys."""
        matched = match_columns(self.schema, [key for key in self.keys if key not in self.hidden])
        return {role: keys[0] for role, keys in matched.items() if len(keys) == 1 and role not in self.chosen}

    def _cells(self, column: Column) -> list[Any]:
        cells = list(map(column.get, self.entries))
        if self.contents.is_table:
            return [whole_number(cell) for cell in cells]
        return cells if type(cells[0]) in (str, int) else list(map(roles.name_in, cells))

    @cached_property
    def _keyed(self) -> tuple[list[str], Sequence[ImageId]]:
        if self.ids is None:
            return list(map(str, range(len(self.entries)))), range(len(self.entries))
        if set(map(type, self.ids)) == {int}:
            return list(map(str, self.ids)), self.ids
        ids: list[ImageId] = []
        try:
            ids.extend(map(as_image_id, map(id_cell, self.ids) if self.contents.is_table else self.ids))
        except InputError as error:
            raise InputError(f"{self.place(len(ids))}: {error}") from None
        return image_keys(ids), ids


def open_source(data: Any, schema: Schema, label: str | None = None, reading: Reading | None = None) -> Source:
    wanted = Wanted(schema, reading or Reading())
    if paths := paths_in(data):
        given = [user_path(data)] if is_path(data) else paths
        label, file = ", ".join(map(str, given)), ", ".join(path.absolute().name for path in given)
        contents = read_paths(paths, label, wanted)
    else:
        label, file = label or schema.argument, None
        contents = as_entries(from_python(data, label), wanted, label)
    source = Source(label, schema, contents.data, contents.ids, contents, wanted.reading, file=file)
    return _with_roles(source, data) if source.records else source


def _with_roles(source: Source, data: Any) -> Source:
    with errors_about(source.label):
        layout = layout_of(source.records, source.schema) or Layout("", {})
    if layout.unusable:
        source = without_entries(source, layout.unusable, refuse_if_strict=True)
    reading, records, keys = source.reading, source.records, source.keys
    reading.seen |= dict.fromkeys(map(str, keys))
    named = {role: roles.named_column(records, keys, role, name) for role, name in reading.columns.items()}
    chosen = {role: column for role, column in named.items() if column}
    reading.found |= chosen.keys()
    source.chosen = layout.columns | chosen
    if layout.name:
        source.contents = replace(source.contents, layout=f"{source.contents.layout}, {layout.name}")
    if not chosen.keys() & {"caption", "references"}:
        for problem, outcome, fix in layout.doubts:
            reading.doubt(f"{source.label}: {problem}", outcome, fix)
    if source.schema.required == ("references",):
        _choose_references(source, reading.scored_in(data))
    if "image_id" in source.schema.names:
        _choose_ids(source, layout)
    return source


def _choose_references(source: Source, scored: Collection[Any]) -> None:
    """A caption is not its own reference; but a file of references may well have the columns of a file of captions."""
    usual = source.column_for("references")
    source.hidden = {*scored} & {*source.keys}
    if not source.column_for("references"):
        source.hidden = set()
        if not usual and not scored and "caption" in source.chosen:
            source.chosen["references"] = source.chosen["caption"]
    source.chosen.pop("caption", None)


def _choose_ids(source: Source, layout: Layout) -> None:
    records, keys = source.records, source.keys
    if not any(isinstance(entry, Mapping) for entry in source.entries):
        return
    column = source.chosen.pop("image_id", None)
    if column and column.name == "id" and COCO_ANNOTATIONS in source.contents.layout:
        column = None  # the choice was for another input: here `id` is the annotation's
    is_chosen = column is not None
    if column is None and source.ids is None:
        column = roles.usual_id_column(records, keys, source.schema)
        layout_ids = [each for each in layout.ids if each.get(records[0]) is not None]
        if layout_ids and (column is None or "custom_id" in keys):  # a batch's own `id` is the request's
            column = layout_ids[0]
        elif column is None and len(records) == len(source.entries):
            column = roles.lesser_id_column(records, keys, is_unique=source.schema is IMAGES)
            source.ids_give_way = column is not None
    if column:
        source.id_column, source.ids = column, _ids_in(source, column)
    if len(records) == len(source.entries):
        texts = {key for role in source.schema.required if (each := source.column_for(role)) for key in each.keys}
        free = [
            key for key in keys if key not in texts and (source.ids_give_way or not column or key not in column.keys)
        ]
        others = roles.other_id_columns(records, free, source.ids is not None and not source.ids_give_way)
        source.other_ids = [Column.of(key) for key in others if not is_chosen or roles.names_images(key)]
        source.other_ids += [each for each in layout.ids[1:] if each is not column]


def _ids_in(source: Source, column: Column) -> list[Any]:
    if len(source.records) == len(source.entries) and len(column.keys) == 1:
        cells = list(map(column.get, source.entries))
        if set(map(type, cells)) <= {int, str}:
            return cells
    ids: list[Any] = []
    for index, entry in enumerate(source.entries):
        try:
            if type(entry) is not dict and not isinstance(entry, Mapping):
                raise InputError(f"{show(entry)} is not a record like the others. Remove or rewrite it.")
            if (image_id := column.get(entry)) is None:
                raise InputError(f"the record has no {column.name}. Add it, or remove the record.")
        except InputError as error:
            raise InputError(f"{source.label}, {source.contents.place(index)}: {error}") from None
        ids.append(image_id if type(image_id) is int else roles.name_in(image_id) or image_id)
    return ids


def without_entries(source: Source, why: Callable[[Any], Sequence[str]], refuse_if_strict: bool) -> Source:
    """Leave out, and count, the records for which `why` names what they are."""
    reasons = [why(entry) if isinstance(entry, Mapping) else () for entry in source.entries]
    kept = [index for index, reason in enumerate(reasons) if not reason]
    if len(kept) == len(reasons):
        return source
    counts = " and ".join(counted(number, reason) for reason, number in Counter(chain(*reasons)).items())
    if sum(map(len, reasons)) > len(reasons) - len(kept):
        counts += f", {len(reasons) - len(kept):,} in all"
    first = next(index for index, reason in enumerate(reasons) if reason)
    problem = f"{source.label} has {counts} (such as {source.contents.place(first)})."
    if not kept:
        raise InputError(f"{problem} Nothing else is in it. Give a file with at least one {source.schema.noun}.")
    if refuse_if_strict:
        source.reading.doubt(problem, "Those are left out.", "Mend or remove them")
    else:
        source.reading.warn_once(problem, f"{problem} Those are left out.")
    place = source.contents.place
    return replace(
        source,
        entries=[source.entries[index] for index in kept],
        ids=source.ids and [source.ids[index] for index in kept],
        contents=replace(source.contents, where=lambda index: place(kept[index])),
        notes=[*source.notes, f"{counts} left out"],
    )
