"""The names under which people store each input, and how a source's own names are matched to them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from capwap_eval._base.errors import InputError

# In each list the first name is ours, and an earlier name wins over a later one.
_ID_NAMES = (
    "image_id",
    "cocoid",
    "coco_id",
    "img_id",
    "image",
    "file_name",
    "image_name",
    "image_file",
    "image_path",
    "img",
)
_CAPTION_NAMES = ("caption", "captions", "prediction", "generated_caption", "generated_text", "text", "sentence", "raw")
_REFERENCE_NAMES = ("references", "reference", "refs", "captions", "caption", "sentences", "text", "sentence", "raw")
_NUMBERED = re.compile(r"(.*?)[0-9]+")
_LIST_ROLES = ("answers", "references", "objects", "rating")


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
