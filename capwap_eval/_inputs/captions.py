"""The captions to be scored."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from capwap_eval._base.errors import InputError
from capwap_eval._base.ids import ImageId, as_image_id, image_key
from capwap_eval._base.text import clean_text
from capwap_eval._inputs.columns import CAPTIONS, is_missing
from capwap_eval._inputs.sources import Source, as_list, open_source

_NOT_A_LETTER = re.compile(r"[\W_]+")


@dataclass(slots=True)
class Caption:
    key: str
    image_id: ImageId
    written: str
    text: str  # `written`, cleaned
    columns: dict[str, Any]  # the record's other columns


@dataclass
class Captions:
    label: str
    items: list[Caption]
    length: int | None  # the length of the outer list, where captions are by position; None where they have ids
    is_batch: bool = False  # whether they were sent to a reward, which takes their ids as an argument


class LetterCache(dict[str, str]):
    """Each text's letters and digits alone, to find a caption among references: "A dog 's ball ." is "a dogs ball"."""

    def __missing__(self, text: str) -> str:
        self[text] = letters = _NOT_A_LETTER.sub("", text.casefold())
        return letters


def load_captions(data: Any) -> Captions:
    source = open_source(data, CAPTIONS)
    items = [
        Caption(key, image_id, *parts)
        for key, image_id, found in source.parse(lambda entry, _: _captions_in(entry, source))
        for parts in found
    ]
    return Captions(source.label, items, len(source.entries) if source.ids is None else None)


def load_some_captions(data: Any) -> Captions:
    captions = load_captions(data)
    if not captions.items:
        raise InputError(f"{captions.label} has no caption. Give at least one.")
    return captions


def load_batch(data: Any, image_ids: Any) -> Captions:
    """A reward's batch: exactly one caption an entry, with the ids beside them or in them."""
    if plain := _plain_batch(data, image_ids):
        return plain
    captions = load_captions(data)
    if captions.length is not None and [item.image_id for item in captions.items] != list(range(captions.length)):
        raise InputError(
            "captions: a reward takes a flat list. Repeat an image's id in image_ids for each of its captions."
        )
    if image_ids is None:
        return replace(captions, is_batch=True)
    ids = as_list(image_ids)
    if captions.length is None and captions.items:
        raise InputError("The captions carry their own ids. Leave out image_ids.")
    if ids is None or len(ids) != captions.length:
        given = "is not a list" if ids is None else f"has {len(ids)} entries"
        raise InputError(f"There are {captions.length} captions, but image_ids {given}. Give one id for each caption.")
    for position, (item, image_id) in enumerate(zip(captions.items, ids, strict=True)):
        try:
            item.image_id = as_image_id(image_id)
        except InputError as error:
            raise InputError(f"image_ids, position {position}: {error}") from None
        item.key = image_key(item.image_id)
    return Captions(captions.label, captions.items, None)


def _plain_batch(texts: Any, ids: Any) -> Captions | None:
    """A short cut for what a trainer sends at every step. Anything else, and any fault, takes the long way."""
    if type(texts) is not list or type(ids) is not list or not texts:
        return None
    try:
        items = [
            Caption(image_key(image_id), image_id, text, clean_text(text, "caption"), {})
            for text, image_id in zip(texts, map(as_image_id, ids), strict=True)
        ]
    except ValueError:
        return None
    return Captions(CAPTIONS.argument, items, None)


def _captions_in(entry: Any, source: Source, nested: bool = False) -> list[tuple[str, str, dict[str, Any]]]:
    if isinstance(entry, str):
        return [(str(entry), clean_text(entry, "caption"), {})]
    if type(entry) is dict or isinstance(entry, Mapping):
        own = source.columns(entry)["caption"] if (value := source.value(entry, "caption")) is not None else ()
        columns = {
            name: cell
            for name, cell in entry.items()
            if isinstance(name, str) and name not in own and not is_missing(cell)
        }
        values = [value] if type(value) is str else as_list(value) or [value]
        return [(each, clean_text(each, "caption"), columns) for each in values]
    items = None if nested else as_list(entry)
    if not items:
        return [(entry, clean_text(entry, "caption"), {})]
    if source.ids is None and isinstance(entry, tuple) and len(items) == 2:
        raise InputError("a pair could be an id and a caption, or two captions. Pass dict(pairs), or use lists.")
    return [found for item in items for found in _captions_in(item, source, nested=True)]
