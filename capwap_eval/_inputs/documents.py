"""One JSON document or Python mapping as a list of entries: COCO's, Karpathy's and pandas' layouts, or by image id."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeGuard

from capwap_eval._base.errors import InputError, show
from capwap_eval._inputs.columns import FILE_NAMES, OBJECTS, QUESTIONS, Schema, as_list, match_columns
from capwap_eval._inputs.contents import Contents
from capwap_eval._inputs.headers import Wanted
from capwap_eval._inputs.roles import names_ids

_WRAPPERS = (
    "annotations captions results predictions questions references data records items logs sentences images".split()
)
COCO_ANNOTATIONS = "COCO annotations"

_SPLIT_FRAME = {"columns", "index", "data"}


def as_entries(contents: Contents, wanted: Wanted, label: str) -> Contents:
    if not isinstance(contents.data, Mapping):
        return contents
    try:
        layout, entries, ids = _unwrap(contents.data, wanted) or _from_mapping(contents.data, wanted)
    except InputError as error:
        raise InputError(f"{label}, {error}") from None
    return replace(contents, data=entries, ids=ids, layout=", ".join(filter(None, (contents.layout, layout))))


def is_document(document: Mapping[Any, Any], wanted: Wanted) -> bool:
    """Whether it holds many records, and is not itself one."""
    return _wrapper(document, wanted) is not None or _is_karpathy(document) or _is_frame(document, wanted)


Unwrapped = tuple[str, list[Any], list[Any] | None]  # the layout, the entries, and any ids that they do not hold


def _unwrap(document: Mapping[Any, Any], wanted: Wanted) -> Unwrapped | None:
    schema = wanted.schema
    if schema is QUESTIONS:
        _refuse_raw_dataset(document)
    if schema is OBJECTS and "categories" in document and "annotations" in document:
        return "COCO instances", _with_file_names(_coco_instances(document), document), None
    if _is_karpathy(document) and schema is not QUESTIONS:
        return "Karpathy's layout", _karpathy(document["images"]), None
    if "columns" in document and "data" in document and document.keys() <= _SPLIT_FRAME:
        return "a pandas frame", _split_frame(document, wanted), None
    if (key := _wrapper(document, wanted)) == "annotations":
        return COCO_ANNOTATIONS, _with_file_names(document[key], document), None
    return (f"records under {key!r}", list(document[key]), None) if key else None


def _wrapper(document: Mapping[Any, Any], wanted: Wanted) -> str | None:
    if "image_id" in document or ("sentences" in document and any(names_ids(str(name)) for name in document)):
        return None
    for key in _WRAPPERS:
        records = document.get(key)
        if isinstance(records, list) and (
            key == "annotations" or (_holds_records(records) and wanted.is_record(records[0]))
        ):
            return key
    return None


def _from_mapping(data: Mapping[Any, Any], wanted: Wanted) -> Unwrapped:
    has_ids = len(data) <= 1000 and any(names_ids(str(key)) for key in data)
    is_record = wanted.is_record(data, surely=not has_ids and not _is_frame(data, wanted))
    if not is_record and "image_id" not in map(str, data):
        entries = list(data.values())
        if _name_their_images(entries, list(data), wanted.schema):  # the keys are row numbers, or the ids of questions
            return "records by key", entries, None
        return "by image id", entries, list(data)
    if _is_frame(data, wanted):
        rows = dict.fromkeys(row for column in data.values() for row in column)
        records = [{name: column.get(row) for name, column in data.items()} for row in rows]
        return "a pandas frame", _with_index(records, list(rows), wanted), None
    id_column = match_columns(wanted.schema, data).get("image_id", [None])[0]
    if id_column is not None and as_list(data[id_column]) is None:
        return "", [data], None
    if id_column is not None or all(isinstance(value, list) for value in data.values()):
        columns = [as_list(column) or [] for column in data.values()]
        if len({len(column) for column in columns}) > 1:
            raise InputError(f"the columns {show(list(data))} differ in length. Give each one entry a record.")
        return "columns", [dict(zip(data, row, strict=True)) for row in zip(*columns, strict=True)], None
    return "", [data], None


def _name_their_images(entries: list[Any], keys: list[Any], schema: Schema) -> bool:
    if not _holds_records(entries) or not all(isinstance(entry, Mapping) for entry in entries):
        return False
    column = match_columns(schema, entries[0]).get("image_id", [None])[0]
    is_counted = keys == list(map(str, range(len(keys))))
    is_sure = column not in FILE_NAMES and (column != "id" or is_counted)
    return column is not None and is_sure and all(column in entry for entry in entries)


def _is_frame(data: Mapping[Any, Any], wanted: Wanted) -> bool:
    """pandas' default, {column: {row: value}}."""
    if not data or not wanted.is_record(data) or not all(isinstance(column, Mapping) for column in data.values()):
        return False
    first, *others = data.values()
    return all(column.keys() == first.keys() for column in others)


def _with_index(records: list[dict[Any, Any]], index: list[Any], wanted: Wanted) -> list[dict[Any, Any]]:
    """A frame's index holds the ids where no column does. One that only counts the rows says nothing."""
    if not records or list(map(str, index)) == list(map(str, range(len(index)))):
        return records
    has_ids = "image_id" in wanted.roles_in(list(records[0]))
    name = "index" if has_ids else "image_id"
    return [{name: row, **record} for row, record in zip(index, records, strict=True)]


def _split_frame(document: Mapping[Any, Any], wanted: Wanted) -> list[dict[Any, Any]]:
    try:
        records = [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
        return _with_index(records, list(document.get("index", range(len(records)))), wanted)
    except (TypeError, ValueError):
        raise InputError("the rows under 'data' do not fit the 'columns'. Write the frame again.") from None


def _holds_records(value: Any) -> TypeGuard[list[Any]]:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def _first_has(document: Mapping[Any, Any], key: str, name: str) -> bool:
    return _holds_records(document.get(key)) and name in document[key][0]


def _is_karpathy(document: Mapping[Any, Any]) -> bool:
    return _first_has(document, "images", "sentences")


def _refuse_raw_dataset(document: Mapping[Any, Any]) -> None:
    if _first_has(document, "images", "qa_pairs"):
        raise InputError("this is Visual7W's own file. Run `capwap-bench convert visual7w FILE --out OUT.jsonl` on it.")
    for key, sign, lacking in (("questions", "question_id", "answers"), ("annotations", "answers", "question")):
        if _first_has(document, key, sign) and lacking not in match_columns(QUESTIONS, document[key][0]):
            raise InputError(
                "this is one of VQA's own files, which keep questions and answers apart. "
                "Join them with `capwap-bench convert vqa QUESTIONS ANNOTATIONS --out OUT.jsonl`."
            )


def _with_file_names(records: list[Any], document: Mapping[Any, Any]) -> list[Any]:
    """Each record with the name that the document's list of images gives its picture."""
    key = next((each for each in ("file_name", "filename") if _first_has(document, "images", each)), None)
    if key is None:
        return list(records)
    try:
        names = {image["id"]: image[key] for image in document["images"]}
        return [{"file_name": names.get(record["image_id"]), **record} for record in records]
    except (KeyError, TypeError):  # a faulty record is named when it is read
        return list(records)


def _coco_instances(document: Mapping[Any, Any]) -> list[Any]:
    where = "the lists of categories and images"
    try:
        names = {category["id"]: category["name"] for category in document["categories"]}
        # An image that is listed and has no annotation is known to hold none of the objects.
        objects: dict[Any, list[Any]] = {image["id"]: [] for image in document.get("images", [])}
        for number, annotation in enumerate(document["annotations"], start=1):
            where = f"annotation {number}"
            objects.setdefault(annotation["image_id"], []).append(names[annotation["category_id"]])
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{where}: not COCO's instances layout ({error!r}). Each annotation needs an image_id, and a category_id "
            "that is listed, with its name, under categories."
        ) from None
    return [{"image_id": image_id, "objects": found} for image_id, found in objects.items()]


def _karpathy(images: list[Any]) -> list[Any]:
    records = []
    for number, image in enumerate(images, start=1):
        try:
            image_id = image["cocoid"] if "cocoid" in image else image["filename"]
            known = {name: image[name] for name in ("cocoid", "filename", "imgid", "split") if name in image}
            records += [{"image_id": image_id, "caption": sentence["raw"], **known} for sentence in image["sentences"]]
        except (KeyError, TypeError) as error:
            raise InputError(
                f"image {number}: not Karpathy's layout ({error!r}). "
                "Each image needs a cocoid or a filename, and sentences with their raw text."
            ) from None
    return records
