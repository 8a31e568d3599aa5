"""The names and the JSON layouts under which people store each input, and how a source is matched to them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeGuard

from capwap_eval._base.errors import InputError

# Among a role's names the first is ours, and an earlier name wins over a later one.
_FILE_NAMES = ("image", "file_name", "image_name", "image_file", "image_path", "img")
_ID_NAMES = ("image_id", "cocoid", "coco_id", "img_id", *_FILE_NAMES)
_CAPTION_NAMES = ("caption", "captions", "prediction", "generated_caption", "generated_text", "text", "sentence", "raw")
_REFERENCE_NAMES = ("references", "reference", "refs", "captions", "caption", "sentences", "text", "sentence", "raw")
_NUMBERED = re.compile(r"(.*?)[0-9]+")
_LIST_ROLES = ("answers", "references", "objects", "rating")
_WRAPPERS = ("annotations", "captions", "results", "predictions", "questions", "references", "data", "records", "items")


@dataclass(frozen=True)
class Schema:
    """One kind of input: the roles that its records fill, and the names that each role may have."""

    argument: str
    noun: str
    required: tuple[str, ...]
    names: Mapping[str, Sequence[str]]


CAPTIONS = Schema("captions", "caption", ("caption",), {"image_id": (*_ID_NAMES, "id"), "caption": _CAPTION_NAMES})
TRAIN_CAPTIONS = Schema("train_captions", "caption", ("references",), {"references": _REFERENCE_NAMES})
REFERENCES = Schema(
    "references", "reference", ("references",), {"image_id": (*_ID_NAMES, "id"), "references": _REFERENCE_NAMES}
)
QUESTIONS = Schema(
    "qa_pairs",
    "question",
    ("question", "answers"),
    {
        "image_id": _ID_NAMES,  # a question's "id" is its own
        "question": ("question",),
        "answers": ("answers", "direct_answers", "answer"),
        "group": ("group",),
        "question_id": ("question_id", "qa_id"),
    },
)
OBJECTS = Schema(
    "objects",
    "object",
    ("objects",),
    {"image_id": (*_ID_NAMES, "id"), "objects": ("objects", "object", "labels", "label", "categories", "category")},
)
FIELDS = Schema("fields", "field", (), {"image_id": (*_ID_NAMES, "id")})


def simplified(name: object) -> str:
    """`Image ID`, `imageId` and `image_id` are one name."""
    return re.sub(r"[\W_]+", "", str(name)).lower()


def match_columns(schema: Schema, columns: Iterable[Any]) -> dict[str, list[Any]]:
    """For each role that is present, the columns that hold it: several for `answer_1`, `answer_2` and so on."""
    by_name: dict[str, list[Any]] = {}
    numbered: dict[str, list[Any]] = {}
    for column in columns:
        name = simplified(column)
        by_name.setdefault(name, []).append(column)
        if match := _NUMBERED.fullmatch(name):
            numbered.setdefault(match[1], []).append(column)
    matched = {}
    for role, names in schema.names.items():
        for name in map(simplified, names):
            if found := by_name.get(name, []) + (numbered.get(name, []) if role in _LIST_ROLES else []):
                matched[role] = found
                break
    return matched


def is_record(schema: Schema, mapping: Mapping[Any, Any]) -> bool:
    """Whether a mapping's keys are the names of columns, and not image ids."""
    # A long mapping is by id, and a name such as "caption_1" may be an id too.
    names = {simplified(key) for key in mapping} if len(mapping) <= 1000 else set()
    return any(simplified(name) in names for role in schema.required or ["image_id"] for name in schema.names[role])


def pick(record: Mapping[Any, Any], role: str, columns: Sequence[Any]) -> Any:
    """A record's value for a role, or None."""
    if len(columns) == 1:
        return record.get(columns[0])
    present = [column for column in columns if not is_missing(record.get(column))]
    if len(present) <= 1:
        return record[present[0]] if present else None
    if role not in _LIST_ROLES:
        raise InputError(f"both {present[0]!r} and {present[1]!r} could be the {role}. Remove one.")
    values = [record[column] for column in present if record[column] != ""]
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def is_missing(value: Any) -> bool:
    """None, or one of the ways in which a data frame marks a gap."""
    return value is None or (isinstance(value, float) and value != value) or type(value).__name__ == "NAType"


def unwrap(document: Mapping[Any, Any], schema: Schema) -> list[Any] | None:
    """The records inside a document of a known layout, or None if it is not one."""
    images = document.get("images")
    if schema is OBJECTS and "categories" in document and "annotations" in document:
        return _coco_instances(document)
    if _holds_records(images) and "sentences" in images[0] and schema is not QUESTIONS:
        return _karpathy(images)
    if "image_id" in document:
        return None
    for key in (*_WRAPPERS, "images"):
        if _holds_records(records := document.get(key)) and (key == "annotations" or is_record(schema, records[0])):
            return list(records)
        if key == "annotations" and isinstance(records, list):
            return []
    return None


def _holds_records(value: Any) -> TypeGuard[list[Any]]:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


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
            split = {"split": image["split"]} if "split" in image else {}
            records += [{"image_id": image_id, "caption": sentence["raw"], **split} for sentence in image["sentences"]]
        except (KeyError, TypeError) as error:
            raise InputError(
                f"image {number}: not Karpathy's layout ({error!r}). "
                "Each image needs a cocoid or a filename, and sentences with their raw text."
            ) from None
    return records
