"""Inputs that reach plugins untouched: custom fields and photographs."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from capwap_eval._base.decoding import read_text
from capwap_eval._base.disk import is_path, user_path
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.images import ImageSource, find_images
from capwap_eval._base.parsing import parse_values
from capwap_eval._inputs.annotations import ByImage
from capwap_eval._inputs.columns import FIELDS, is_missing, is_record, simplified
from capwap_eval._inputs.examples import STANDARD_INPUTS
from capwap_eval._inputs.sources import Source, as_list, open_source


def load_fields(data: Any, wanted: Collection[str]) -> dict[str, ByImage]:
    """From {name: values}, from {id: {name: value}}, or from records with an id and a column for each field."""
    names = {simplified(name): name for name in (*wanted, "group") if name not in STANDARD_INPUTS}
    if _is_by_name(data, names):
        sources = {str(name): _values_source(values, f"fields[{name!r}]") for name, values in data.items()}
    else:
        sources = _split_columns(open_source(data, FIELDS))
    tables = {names.get(simplified(name), name): _by_image(source) for name, source in sources.items()}
    return {name: table for name, table in tables.items() if name not in STANDARD_INPUTS}


def load_images(data: Any, wanted: bool) -> ByImage | None:
    if is_path(data) and not user_path(data).is_dir():
        raise InputError(f"images: {os.fspath(data)} is not a folder. Give a folder, or a mapping from ids to images.")
    if not wanted:
        return None
    if is_path(data):
        found = find_images(user_path(data))
        return ByImage(os.fspath(data), found, {key: source.content.name for key, source in found.items()}, None)
    table = _by_image(_values_source(data, "images"))
    table.values = {key: ImageSource(table.spellings[key], content) for key, content in table.values.items()}
    return table


def _is_by_name(data: Any, names: Mapping[str, str]) -> bool:
    if not isinstance(data, Mapping) or is_record(FIELDS, data):
        return False
    return any(simplified(key) in names for key in data) or not all(isinstance(each, Mapping) for each in data.values())


def _values_source(values: Any, label: str) -> Source:
    if is_path(values):
        label = os.fspath(values)
        documents, _ = parse_values(read_text(user_path(values)), label)
        values = documents[0] if len(documents) == 1 else documents
    if isinstance(values, Mapping):
        return Source(label, FIELDS, list(values.values()), list(values))
    entries = as_list(values)
    if entries is None:
        raise InputError(
            f"{label} is {show(values)}. Give a mapping by image id, or a list that lines up with the captions."
        )
    return Source(label, FIELDS, entries)


def _split_columns(source: Source) -> dict[str, Source]:
    for index, entry in enumerate(source.entries):
        if not isinstance(entry, Mapping):
            raise InputError(f"{source.place(index)}: {show(entry)} does not name its field. Give {{name: value}}.")
    names = dict.fromkeys(name for entry in source.entries for name in entry)
    columns = {name: [entry.get(name) for entry in source.entries] for name in names}
    return {str(name): Source(source.label, FIELDS, cells, source.ids, source.lines) for name, cells in columns.items()}


def _by_image(source: Source) -> ByImage:
    values: dict[str, Any] = {}
    for index, (key, _, value) in enumerate(source.parse(lambda entry, _: entry)):
        if is_missing(value):
            continue
        if values.setdefault(key, value) is not value and repr(values[key]) != repr(value):
            raise InputError(f"{source.place(index)}: the image already has another value. Keep one, or give a list.")
    return ByImage(source.label, values, source.spellings, len(source.entries) if source.ids is None else None)


def photographs_in(folder: Path | None) -> dict[str, ImageSource]:
    """By image key."""
    found = folder and load_images(folder, wanted=True)
    return found.values if found else {}
