"""The captions to be scored."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any

from capwap_eval._base.errors import InputError, counted, show
from capwap_eval._base.ids import ImageId, as_image_id, image_keys
from capwap_eval._base.text import MAX_TEXT_LENGTH, are_clean, clean_text
from capwap_eval._inputs import roles
from capwap_eval._inputs.columns import CAPTIONS, IMAGES, OWN_REFERENCES, Column, as_list, is_missing, match_columns
from capwap_eval._inputs.extraction import without_scaffolding
from capwap_eval._inputs.mix_ups import doubt_repeated_shards, doubt_rival_columns, refuse_token_lists
from capwap_eval._inputs.origin import NOWHERE, Origin
from capwap_eval._inputs.printed import printed_list
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sources import Source, open_source

_NOT_A_LETTER = re.compile(r"[\W_]+")
CUT = "reasoning or chat-template tokens"


@dataclass(slots=True)
class Caption:
    key: str
    image_id: ImageId
    written: str
    text: str  # `written`, cut down by `extract` and cleaned
    columns: dict[str, Any]  # the record's other columns


@dataclass
class Captions:
    label: str
    items: list[Caption]
    length: int | None  # the length of the outer list, where captions are by position; None where they have ids
    is_batch: bool = False  # whether they were sent to a reward, which takes their ids as an argument
    origin: Origin = NOWHERE
    in_order: "Captions | None" = None  # the same by position, where the column that holds the ids is a guess

    @property
    def spellings(self) -> dict[str, ImageId]:
        return {item.key: item.image_id for item in self.items}

    def with_ids(self, ids: Sequence[ImageId], origin: Origin) -> "Captions":
        """Captions that were by position, with an id for each position."""
        keys = image_keys(ids)
        items = [replace(each, key=keys[int(each.key)], image_id=ids[int(each.key)]) for each in self.items]
        return Captions(self.label, items, None, origin=origin)


class LetterCache(dict[str, str]):
    """Each text's letters and digits alone, to find a caption among references: "A dog 's ball ." is "a dogs ball"."""

    def __missing__(self, text: str) -> str:
        self[text] = letters = _NOT_A_LETTER.sub("", text.casefold())
        return letters


def load_captions(data: Any, reading: Reading | None = None) -> Captions:
    source = open_source(data, CAPTIONS, reading=reading)
    if column := source.column_for("caption"):
        source.reading.note_scored(data, column.keys)
    return _read(source, is_whole=True)


def load_some_captions(data: Any, reading: Reading | None = None) -> Captions:
    captions = load_captions(data, reading)
    if not captions.items:
        raise InputError(f"{captions.label} has no caption. Give at least one.")
    return captions


def load_batch(data: Any, image_ids: Any, reading: Reading | None = None) -> Captions:
    """A reward's batch: exactly one caption an entry, with the ids beside them or in them."""
    reading = reading or Reading()
    if plain := _plain_batch(data, image_ids, reading):
        return plain
    is_texts = type(data) is list and all(type(each) is str for each in data)  # whatever they say, they are no paths
    source = (
        Source("captions", CAPTIONS, data, reading=reading) if is_texts else open_source(data, CAPTIONS, None, reading)
    )
    captions = _read(source, is_whole=False)
    if source.records:
        reading.check_columns(reading.columns, ["caption"])
    if image_ids is not None:
        captions = captions.in_order or captions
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
    for position, image_id in enumerate(ids):
        try:
            ids[position] = as_image_id(image_id)
        except InputError as error:
            raise InputError(f"image_ids, position {position}: {error}") from None
    return captions.with_ids(ids, NOWHERE)


def _shortened(text: Any, reading: Reading) -> Any:
    """In a reward's batch, since a completion's length must not end a run. It leaves room for a closing stop."""
    if not isinstance(text, str) or len(text) < MAX_TEXT_LENGTH:
        return text
    reading.warn_once("long", f"A reward reads only the first {MAX_TEXT_LENGTH - 1:,} characters of a caption.")
    return text[: MAX_TEXT_LENGTH - 1]


def extracted(items: Sequence[Caption], reading: Reading, label: str, is_batch: bool = False) -> list[str]:
    """Set each caption's text to what `extract` leaves of it, and warn of what was dropped. Returns notes on that."""
    cut = []
    for item in items:
        try:
            text, was_cut = reading.extraction.cut(item.written)
            item.text = clean_text(_shortened(text, reading) if is_batch else text, "caption")
        except InputError as error:
            raise InputError(f"{label}, image {show(item.image_id)}: {error}") from None
        if was_cut:
            cut.append(item.image_id)
    _warn_of_leftovers(items, reading, label)
    return _warn_of_cuts(cut, reading, label)


def _warn_of_leftovers(items: Sequence[Caption], reading: Reading, label: str) -> None:
    """A pattern or a function takes the place of "auto", and so must leave out what that would."""
    if not isinstance(reading.extraction.rule, str):
        kept = next((item.text for item in items if without_scaffolding(item.text) != item.text), None)
        if kept:
            reading.warn_once(
                f"{label}: kept", f"{label}: extract keeps {CUT}, as in {show(kept)}, so they are scored."
            )


def _warn_of_cuts(cut: Sequence[ImageId], reading: Reading, label: str) -> list[str]:
    if not cut:
        return []
    reading.warn_once(
        f"{label}: {CUT}",
        f"{label}: {CUT} were dropped from {counted(len(cut), 'caption')} (such as that of image {show(cut[0])}). "
        'To score them too, pass extract="none" or --extract none.',
    )
    return [f"{CUT} dropped from {counted(len(cut), 'caption')}"]


def _plain_batch(texts: Any, ids: Any, reading: Reading) -> Captions | None:
    """A short cut for what a trainer sends at every step. Anything else, and any fault, takes the long way."""
    if type(texts) is not list or type(ids) is not list or not texts or set(map(type, texts)) != {str}:
        return None
    try:
        ids = ids if set(map(type, ids)) == {int} else list(map(as_image_id, ids))
        items = list(starmap(Caption, zip(image_keys(ids), ids, texts, texts, [{} for _ in ids], strict=True)))
    except ValueError:
        return None
    if not (are_clean(texts) and reading.extraction.keeps_whole(texts)):
        extracted(items, reading, CAPTIONS.argument, is_batch=True)
    return Captions(CAPTIONS.argument, items, None)


def _read(source: Source, is_whole: bool) -> Captions:
    """A reward's batch is not `is_whole`: each text is one caption, and only a column called `references` counts."""
    parser = CaptionParser(source, other_roles(source, is_whole), is_whole)
    parsed = list(source.parse(parser.captions_in))
    if source.contents.starts:
        doubt_repeated_shards(source, [key for key, _, _ in parsed])
    refuse_token_lists(source, ([each[0] for each in found] for _, _, found in parsed), "caption")
    source.notes += _warn_of_cuts([parsed[index][1] for index in parser.cut], source.reading, source.label)
    items = [Caption(key, image_id, *parts) for key, image_id, found in parsed for parts in found]
    _warn_of_leftovers(items, source.reading, source.label)
    captions = Captions(source.label, items, len(parsed) if source.ids is None else None, origin=source.origin())
    if source.ids_give_way:
        items = [Caption(str(index), index, *parts) for index, (_, _, found) in enumerate(parsed) for parts in found]
        captions.in_order = Captions(source.label, items, len(parsed), origin=source.by_position().origin())
    return captions


def other_roles(source: Source, is_whole: bool) -> dict[str, Column]:
    """The columns, beside the caption's and the id's, that have a role under another name."""
    doubt_rival_columns(source, "caption")
    extra = {role: column for role, column in source.chosen.items() if role not in CAPTIONS.names}
    if "image" not in extra and (pictures := _picture_column(source)):
        extra["image"] = pictures
    if is_whole and "references" not in extra and (references := _reference_column(source)):
        source.chosen["references"] = extra["references"] = references
    return extra


def _picture_column(source: Source) -> Column | None:
    """A column of pictures under another name than `image`."""
    key = None if "image" in source.keys else match_columns(IMAGES, source.keys).get("image", [None])[0]
    return Column.of(key) if key and roles.holds_pictures(source.records, key) else None


def _reference_column(source: Source) -> Column | None:
    keys = (
        ["references"] if "references" in source.keys else match_columns(OWN_REFERENCES, source.keys).get("references")
    )
    column = keys and roles.column_of("references", keys)
    first = column and column.get(source.records[0])
    return column if column and isinstance((as_list(first) or [first])[0], str) else None


class CaptionParser:
    def __init__(self, source: Source, extra: Mapping[str, Column], is_whole: bool) -> None:
        self._source, self._extra, self._is_whole = source, extra, is_whole
        self._extract = source.reading.extraction.cut
        self.cut: list[int] = []  # the entry of each caption that lost reasoning or tokens

    def captions_in(self, entry: Any, index: int, nested: bool = False) -> list[tuple[str, str, dict[str, Any]]]:
        source = self._source
        if isinstance(entry, str):
            return self._texts(entry, index, {})
        if type(entry) is list and len(entry) == 1 and type(entry[0]) is str and not nested:  # as pycocoevalcap's
            return self._texts(entry[0], index, {})
        if type(entry) is dict or isinstance(entry, Mapping):
            own = source.columns(entry)["caption"] if (value := source.value(entry, "caption")) is not None else ()
            cells = {**entry, **{role: each.get(entry) for role, each in self._extra.items()}} if self._extra else entry
            columns = {
                name: cell
                for name, cell in cells.items()
                if isinstance(name, str) and (name not in own or name in self._extra) and not is_missing(cell)
            }
            return self._texts(value, index, columns)
        items = None if nested else as_list(entry)
        if not items:
            return self._texts(entry, index, {})
        if source.ids is None and isinstance(entry, tuple) and len(items) == 2:
            raise InputError("a pair could be an id and a caption, or two captions. Pass dict(pairs), or use lists.")
        return [found for item in items for found in self.captions_in(item, index, nested=True)]

    def _texts(self, value: Any, index: int, columns: dict[str, Any]) -> list[tuple[str, str, dict[str, Any]]]:
        if type(value) is str and value[:1].isalpha() and self._is_whole and not value.startswith("array("):
            text, was_cut = self._extract(value)  # a short cut for nearly every caption
            self.cut += [index] * was_cut
            return [(value, clean_text(text, "caption"), columns)]
        if not isinstance(value, str):
            values = as_list(value) or [value]
        elif self._is_whole and (items := printed_list(value)) and all(isinstance(each, str | dict) for each in items):
            values = items
        else:
            values = [value]
        found = []
        for each in values:
            if type(each) is dict and (keys := match_columns(CAPTIONS, each).get("caption")):
                each = each[keys[0]]  # as a transformers pipeline returns it
            text, was_cut = self._extract(each) if isinstance(each, str) else (each, False)
            text = text if self._is_whole else _shortened(text, self._source.reading)
            found.append((str(each), clean_text(text, "caption"), columns))
            if was_cut:
                self.cut.append(index)
        return found
