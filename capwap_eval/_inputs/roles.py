"""Find the column that plays a role: the one that the user named, or the one that holds the ids."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from capwap_eval._base.ids import extension_of
from capwap_eval._base.images import is_base64_picture
from capwap_eval._inputs.columns import (
    CAPTIONS,
    FILE_NAMES,
    LIST_ROLES,
    UNNAMED,
    Column,
    Schema,
    as_list,
    is_missing,
    match_columns,
    pick,
    simplified,
)

Records = Sequence[Mapping[Any, Any]]

# These stand for ids only where no column has one of the usual names, and give way to a list that lines up by position.
_LESSER_ID_NAMES = """video_id youtube_id custom_id images image_url url file_path path file img_name img_path
    video video_name photo_id picture_id""".split()
_ID_NAMES = set(map(simplified, (*CAPTIONS.names["image_id"], *_LESSER_ID_NAMES)))
_IMAGE_NAMES = set(
    map(simplified, (*FILE_NAMES, "images", "file_path", "img_name", "img_path", "video_id", "youtube_id"))
)
_ROW_KEY = re.compile(r"(?:^|[\W_]|(?<=[a-z])(?=I))(?i:q?id|u?uid|idx|index|key)\Z")


def named_column(records: Records, keys: Sequence[Any], role: str, name: str) -> Column | None:
    """The column, the numbered columns or the dotted path of that name, if the records have it."""
    if name in keys:
        return Column.of(name)
    if "." in name and any(value is not None for value in map(Column.at(name).get, records)):
        return Column.at(name)
    found = match_columns(Schema("", "", (), {role: (name,)}), keys).get(role) if simplified(name) else None
    return column_of(role, found) if found else None


def column_of(role: str, keys: Sequence[Any]) -> Column:
    if len(keys) == 1:
        return Column.of(keys[0])
    name = f"{keys[0]} to {keys[-1]}" if role in LIST_ROLES else " or ".join(map(str, keys))
    return Column(name, lambda record: pick(record, role, keys), tuple(keys))


def usual_id_column(records: Records, keys: Sequence[Any], schema: Schema) -> Column | None:
    """One column holds the ids for the whole source, so a record that lacks it never falls back on its own "id"."""
    names = [key for key in keys if match_columns(schema, [key]).get("image_id") and not holds_pictures(records, key)]
    found = match_columns(schema, names).get("image_id")
    return column_of("image_id", found) if found else None


def lesser_id_column(records: Records, keys: Sequence[Any], is_unique: bool) -> Column | None:
    """A file or a path that is the same in every row says where the rows came from, and is no id."""
    by_name = {simplified(key): key for key in keys}
    named = [by_name[name] for name in map(simplified, _LESSER_ID_NAMES) if name in by_name]
    if "index" in by_name and "prediction" in by_name:  # VLMEvalKit's
        named.insert(0, by_name["index"])
    named += [key for key in keys if extension_of(str(name_in(records[0].get(key))))]
    if not str(records[0].get(UNNAMED, 0)).isdigit():
        named.append(UNNAMED)
    for key in named:
        names = [name_in(record.get(key)) for record in records]
        may_be_one = is_row_key(str(key)) or extension_of(str(records[0].get(key)))
        fewest = len(names) if is_unique else 1 if may_be_one else min(2, len(names))
        if all(map(_is_id, names)) and len(set(map(str, names))) >= fewest:
            return Column(str(key), lambda record: name_in(record.get(key)), (key,))  # noqa: B023 (the loop ends here)
    return None


def other_id_columns(records: Records, keys: Sequence[Any], has_ids: bool) -> Iterator[str]:
    """Columns through which this input might be joined with another. Without ids, that is any short one."""
    for key in keys:
        is_named = isinstance(key, str) and (not has_ids or is_row_key(key) or names_images(key))
        if is_named and _is_id(name_in(records[0].get(key))):
            yield key


def names_images(column: str) -> bool:
    """Whether a column beside the ids is another name of each row's own image, as a mask's file would not be."""
    return simplified(column) in _IMAGE_NAMES or column == "imgid" or column.endswith(".image_id")


def names_ids(name: str) -> bool:
    """Whether a header's cell is the name of a column of ids, and not a sentence that ends in "key"."""
    if simplified(name) in _ID_NAMES:
        return True
    return is_row_key(name) and (" " not in name or name.lower().endswith(" id")) and name.lower() != "key"


def is_row_key(column: str) -> bool:
    return _ROW_KEY.search(column) is not None


def name_in(value: Any) -> Any:
    """The file's name in a cell that holds a list of one picture, or a dataset's {"bytes", "path"}."""
    if type(value) in (str, int):
        return value
    if (items := as_list(value)) and len(items) == 1:
        value = items[0]
    return value.get("path") if isinstance(value, Mapping) else value


def holds_pictures(records: Records, key: Any) -> bool:
    """A column called `image` may hold file names, which are ids, or the photographs themselves."""
    return all(_is_picture(record[key]) for record in records if key in record)


def _is_picture(value: Any) -> bool:
    if isinstance(value, str):
        return is_base64_picture(value)
    return not isinstance(value, int | float | os.PathLike) and getattr(value, "ndim", None) != 0


def _is_id(value: Any) -> bool:
    if isinstance(value, str):
        return 0 < len(value.strip()) <= 4096 and not is_base64_picture(value)
    is_number = not is_missing(value) and not _is_picture(value) and not isinstance(value, bool)
    return is_number and (not isinstance(value, float) or value.is_integer())
