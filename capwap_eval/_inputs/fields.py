"""Inputs that reach plugins untouched: custom fields and photographs."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from capwap_eval._base.decoding import read_text
from capwap_eval._base.disk import is_path, user_path
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import IMAGE_EXTENSION
from capwap_eval._base.images import ImageSource
from capwap_eval._base.parsing import parse_values
from capwap_eval._base.picture_files import find_images, ids_of
from capwap_eval._inputs.annotations import ByImage
from capwap_eval._inputs.columns import FIELDS, IMAGES, as_list, is_missing, is_record, simplified
from capwap_eval._inputs.examples import STANDARD_INPUTS
from capwap_eval._inputs.folders import paths_in
from capwap_eval._inputs.origin import Origin
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sources import Source, open_source

FOLDER = "a folder of pictures"


def load_fields(data: Any, wanted: Collection[str], reading: Reading | None = None) -> dict[str, ByImage]:
    """From {name: values}, from {id: {name: value}}, or from records with an id and a column for each field."""
    names = {simplified(name): name for name in (*wanted, "group") if name not in STANDARD_INPUTS}
    if _is_by_name(data, names):
        origin = Origin(layout="a mapping by field")
        sources = {str(name): _values_source(values, f"fields[{name!r}]") for name, values in data.items()}
    else:
        whole = open_source(data, FIELDS, None, reading)
        sources, origin = _split_columns(whole), whole.origin()
    tables = {names.get(simplified(name), name): _by_image(source, origin) for name, source in sources.items()}
    return {name: table for name, table in tables.items() if name not in STANDARD_INPUTS}


def load_images(data: Any, wanted: bool, reading: Reading | None = None) -> ByImage | None:
    """From a folder of pictures, a mapping, a list, or a table such as a Parquet file with a column of them."""
    paths = paths_in(data) if is_path(data) else None
    if paths and not (paths[0].is_dir() or (paths[0].is_file() and not IMAGE_EXTENSION.search(paths[0].name))):
        raise InputError(
            f"images: {os.fspath(data)} is not a folder. Give a folder, a Parquet file or a mapping to images."
        )
    if not wanted:
        return None
    if paths and paths[0].is_dir() and ((found := find_images(paths[0])) or not any(paths[0].rglob("*.parquet"))):
        names = {key: source.content.relative_to(paths[0]).as_posix() for key, source in found.items()}
        origin = Origin(paths[0].absolute().name, FOLDER, has_file_names=True)
        return ByImage(os.fspath(data), found, names, None, origin=origin)
    if paths or hasattr(data, "columns") or hasattr(data, "column_names"):
        source = open_source(data, IMAGES, None, reading)
        pictures = [picture for _, _, picture in source.parse(lambda entry, _: _picture_in(entry, source))]
        table = _by_image(replace(source, entries=pictures), source.origin())
    else:
        table = _by_image(
            _values_source(data, "images"), Origin(layout="a mapping" if isinstance(data, Mapping) else "a list")
        )
    for each in filter(None, (table, table.in_order)):
        each.values = {key: ImageSource(each.spellings[key], content) for key, content in each.values.items()}
    return table


def load_pictures(images: Any, reading: Reading) -> dict[str, ImageSource]:
    """By name, each with the id that its caption gets."""
    table = load_images(images, True, reading)
    if not table or not table.values:
        raise InputError(f"There is no picture in {images}. Name a folder of JPEG, PNG or other image files.")
    if table.length is not None:
        raise InputError(f"The pictures of {images} have no ids to give their captions. Add a column image_id.")
    if table.origin.layout != FOLDER:
        return {str(each.image_id): each for each in table.values.values()}
    files = {str(table.spellings[key]): each.content for key, each in table.values.items()}
    return {name: ImageSource(image_id, files[name]) for name, image_id in ids_of(sorted(files)).items()}


def _picture_in(entry: Any, source: Source) -> Any:
    return source.value(entry, "image") if isinstance(entry, Mapping) else entry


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
    columns |= {role: list(map(column.get, source.entries)) for role, column in source.chosen.items()}
    return {str(name): replace(source, entries=cells, other_ids=[], chosen={}) for name, cells in columns.items()}


def _by_image(source: Source, origin: Origin) -> ByImage:
    values: dict[str, Any] = {}
    for index, (key, _, value) in enumerate(source.parse(lambda entry, _: entry)):
        if is_missing(value):
            continue
        if (
            values.setdefault(key, value) is not value
            and source.schema is not IMAGES
            and repr(values[key]) != repr(value)
        ):
            raise InputError(f"{source.place(index)}: the image already has another value. Keep one, or give a list.")
    length = len(source.entries) if source.ids is None else None
    in_order = _by_image(source.by_position(), Origin(origin.file, origin.layout)) if source.ids_give_way else None
    return ByImage(source.label, values, source.spellings, length, origin=origin, in_order=in_order)
