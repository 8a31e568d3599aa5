"""What captions are scored against, by image: questions, references and objects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import ImageId, image_keys
from capwap_eval._inputs.columns import OBJECTS, QUESTIONS, REFERENCES, TRAIN_CAPTIONS, is_missing
from capwap_eval._inputs.examples import Example
from capwap_eval._inputs.naming import Names
from capwap_eval._inputs.origin import NOWHERE, Origin
from capwap_eval._inputs.questions import Skip, check_choices, group_name, questions_in
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.references import describing_only, objects_of, references_of, tidy_references
from capwap_eval._inputs.sources import Input, Source, open_source

SCHEMAS = {schema.argument: schema for schema in (QUESTIONS, REFERENCES, OBJECTS)}


@dataclass
class ByImage:
    """One input's content for each image, by image key. Pickled rewards hold it, so a new field needs a default."""

    label: str
    values: dict[str, Any]
    spellings: Mapping[str, ImageId]
    length: int | None  # the length of the outer list, where entries are by position; None where they have ids
    skipped: list[str] = field(default_factory=list)  # the place of each unusable item that was left out, and why
    origin: Origin = NOWHERE
    in_order: "ByImage | None" = None  # the same by position, where the column that holds the ids is a guess

    @cached_property
    def names(self) -> Names:
        return Names.own(self.origin.columns.get("image_id", ""), self.spellings, self.origin.has_file_names)

    def with_ids(self, ids: Sequence[ImageId], origin: Origin) -> "ByImage":
        """A table that was by position, with an id for each position."""
        keys = image_keys(ids)
        values: dict[str, Any] = {}
        for position, value in self.values.items():
            key = keys[int(position)]
            values[key] = values[key] + value if key in values and isinstance(value, tuple) else value
        spellings = dict(zip(keys, ids, strict=True))
        return replace(self, values=values, spellings=spellings, length=None, origin=origin, in_order=None)


def load_annotations(name: str, data: Any, reading: Reading | None = None) -> ByImage:
    return data if isinstance(data, ByImage) else read_annotations(open_source(data, SCHEMAS[name], None, reading))


def read_annotations(source: Source) -> ByImage:
    parsers: dict[str, Any] = {"qa_pairs": questions_in, "objects": objects_of}
    parse: Callable[[Any, Source, Skip], list[Any]] = parsers.get(source.schema.argument, references_of)
    if parse is references_of:
        source = describing_only(source)
    skipped: list[str] = []

    def parse_entry(entry: Any, index: int) -> list[Any] | None:
        if type(entry) is not dict and is_missing(entry):
            return None
        return parse(entry, source, lambda reason: skipped.append(f"{source.place(index)}: {reason}"))

    collected: dict[str, list[Any]] = {}
    for key, _, found in source.parse(parse_entry):
        # No objects is a fact about an image; no questions or references is a gap.
        if found or (found is not None and source.schema is OBJECTS):
            collected.setdefault(key, []).extend(found)
    if parse is references_of:
        tidy_references(source, collected)
    elif parse is questions_in:
        check_choices((pair for pairs in collected.values() for pair in pairs), source)
    values = {
        key: tuple(dict.fromkeys(found) if source.schema is OBJECTS else found) for key, found in collected.items()
    }
    length = len(source.entries) if source.ids is None else None
    in_order = read_annotations(source.by_position()) if source.ids_give_way else None
    return ByImage(source.label, values, source.spellings, length, skipped, source.origin(), in_order)


def load_references(data: Input) -> list[tuple[str, ...]]:
    """Read each image's references, without its id, from `data` in any form that `score` takes.

    >>> load_references({1: ["A dog.", "A puppy."], 2: ["A cat."]})
    [('A dog.', 'A puppy.'), ('A cat.',)]
    """
    table = load_annotations("references", data)
    if not table.values:
        raise InputError(f"{table.label} has no usable reference. Give at least one.")
    return list(table.values.values())


def load_train_captions(data: Any, reading: Reading | None = None) -> ByImage:
    table = read_annotations(open_source(data, TRAIN_CAPTIONS, None, reading))
    if not table.values:
        raise InputError(f"{table.label} has no training caption. Give at least one, or leave it out.")
    return table


def caption_group(example: Example) -> str | None:
    try:
        return group_name(example.fields.get("group"))
    except InputError as error:
        raise InputError(f"The caption of image {show(example.image_id)}: {error}") from None
