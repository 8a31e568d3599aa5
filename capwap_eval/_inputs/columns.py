"""The names under which people store each input's columns, and how a record's keys are matched to them."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

from capwap_eval._base.errors import InputError
from capwap_eval._inputs.dotted import follow

# Among a role's names the first is ours, and an earlier name wins over a later one.
FILE_NAMES = ("image", "file_name", "image_name", "image_file", "image_path", "img")
_ID_NAMES = ("image_id", "cocoid", "coco_id", "img_id", *FILE_NAMES)
ANY_TEXT_NAMES = ("captions", "caption", "sentences", "text", "sentence", "raw")
_CAPTION_NAMES = """caption captions prediction generated_caption generated_text text sentence raw output pred predict
    caption_predicted predicted_caption pred_caption model_output response completion hypothesis hyp candidate comment
    description""".split()
GOLD_NAMES = "ground_truth gt gts gt_caption gt_captions reference_caption reference_captions ref gold target".split()
_REFERENCE_NAMES = ("references", "reference", "refs", *ANY_TEXT_NAMES, *GOLD_NAMES, "answer", "comment", "output")
# A mapping with one of these keys is a record. With any other name for a role, it could be by image id.
_SURE_NAMES = {*_CAPTION_NAMES[:8], "references", "reference", "refs", "sentences"}
UNNAMED = "Unnamed: 0"  # a table's first column where it has no name, as a pandas index has none
LIST_ROLES = ("answers", "references", "objects", "rating")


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
_OWN_REFERENCE_NAMES = (
    "references reference refs ref reference_caption reference_captions gt_caption gt_captions".split()
)
OWN_REFERENCES = Schema("captions", "reference", (), {"references": _OWN_REFERENCE_NAMES})  # beside the captions
QUESTIONS = Schema(
    "qa_pairs",
    "question",
    ("question", "answers"),
    {
        "image_id": _ID_NAMES,  # a question's "id" is its own
        "question": ("question",),
        "answers": (
            "answers",
            "direct_answers",
            "answer",
            "correct_choice_idx",
            "answer_index",
            "answer_idx",
            "correct_choice",
        ),
        "choices": ("choices", "options"),
        "correct_choice": ("correct_choice", "correct_choice_idx"),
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
IMAGES = Schema(
    "images",
    "image",
    ("image",),
    {"image_id": (*_ID_NAMES, "id"), "image": ("image", "images", "img", "picture", "photo", "jpg", "png", "webp")},
)


@dataclass(frozen=True)
class Column:
    """Where a role is, when the user or a known layout says so. `keys` are the record's own that it uses up."""

    name: str
    get: Callable[[Any], Any]
    keys: tuple[Any, ...] = ()

    @classmethod
    def of(cls, key: Any) -> "Column":
        return cls(str(key), lambda record: record.get(key), (key,))

    @classmethod
    def at(cls, path: str) -> "Column":
        steps = path.split(".")
        return cls(path, lambda record: follow(record, steps), (steps[0],))


@functools.lru_cache(maxsize=4096, typed=True)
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
        if (stem := name.rstrip("0123456789")) != name:
            numbered.setdefault(stem, []).append(column)
    matched = {}
    for role, names in schema.names.items():
        for name in map(simplified, names):
            if found := by_name.get(name, []) + (numbered.get(name, []) if role in LIST_ROLES else []):
                matched[role] = found
                break
    return matched


def is_record(schema: Schema, mapping: Mapping[Any, Any], surely: bool = False) -> bool:
    """Whether a mapping's keys are the names of columns, and not image ids."""
    # A long mapping is by id, and a name such as "caption_1" may be an id too.
    names = {simplified(key) for key in mapping} if len(mapping) <= 1000 else set()
    known = [name for role in schema.required or ["image_id"] for name in schema.names[role]]
    if surely and schema.required in (("caption",), ("references",)):
        known = [name for name in known if name in _SURE_NAMES]
    return any(simplified(name) in names for name in known)


def pick(record: Mapping[Any, Any], role: str, columns: Sequence[Any]) -> Any:
    """A record's value for a role, or None."""
    if len(columns) == 1:
        return record.get(columns[0])
    present = [column for column in columns if not is_missing(record.get(column))]
    if len(present) <= 1:
        return record[present[0]] if present else None
    if role not in LIST_ROLES:
        raise InputError(f"both {present[0]!r} and {present[1]!r} could be the {role}. Remove one.")
    values = [record[column] for column in present if record[column] != ""]
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def is_missing(value: Any) -> bool:
    """None, or one of the ways in which a data frame marks a gap."""
    return value is None or (isinstance(value, float) and value != value) or type(value).__name__ == "NAType"


def as_list(value: Any) -> list[Any] | None:
    """The items of a list, tuple, array or the like; None for anything that is one item."""
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        return None
    return sorted(value, key=str) if isinstance(value, Set) else list(value)
