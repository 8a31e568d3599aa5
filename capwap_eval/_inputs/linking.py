"""Give each image one key in all the inputs, though they name it differently: by number, by file or by path."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from capwap_eval._base.errors import InputError, show
from capwap_eval._inputs.annotations import ByImage
from capwap_eval._inputs.captions import Captions
from capwap_eval._inputs.naming import Names, match
from capwap_eval._inputs.pairing import Loaded, paired
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.roles import names_images

_ROW_NUMBERS = ("doc_id", "index")


@dataclass
class _Side:
    """All the ways in which one input names its images."""

    label: str
    own: Names
    others: Sequence[Names]

    @classmethod
    def of(cls, loaded: Loaded) -> "_Side":
        origin = loaded.origin
        if isinstance(loaded, ByImage):
            return cls(loaded.label, loaded.names, origin.other_names)
        own = Names.own(origin.columns.get("image_id", ""), loaded.spellings, origin.has_file_names)
        return cls(loaded.label, own, origin.other_names)

    @property
    def files(self) -> Names | None:
        return next((each for each in (self.own, *self.catalogue) if each.are_files), None)

    @property
    def keys(self) -> list[Names]:
        """Columns on which it may be joined with their namesakes. Beside an image_id, an `id` is an annotation's."""
        return [each for each in self.others if each.column.lower() != "id" or self.own.are_files]

    @property
    def catalogue(self) -> list[Names]:
        """The other columns that name whole images: their files, Karpathy's imgid, or a dataset's id in a log."""
        return [each for each in self.others if names_images(each.column)]


@dataclass
class _Match:
    ours: Names
    theirs: Names

    @cached_property
    def found(self) -> dict[str, str]:
        return match(self.ours, self.theirs)

    @property
    def is_one_to_one(self) -> bool:
        return self.ours.is_one_to_one and self.theirs.is_one_to_one


def link(
    systems: Sequence[Captions], tables: Mapping[str, ByImage], reading: Reading
) -> tuple[list[Captions], dict[str, ByImage]]:
    """The same captions and tables, with keys that agree. Captions keep their ids as they were written.

    Keys follow the first table that has both numbers and file names, or else the first captions. Without captions,
    as when a reward is made, the tables are only made to agree with each other.
    """
    # Pictures are named by whatever key the other inputs turn out to share, so they come last.
    pictures = tables["image"] if "image" in tables and tables["image"].length is None else None
    names = [name for name, table in tables.items() if table is not pictures]
    inputs: list[Any] = [*systems, *(tables[name] for name in names)]
    if systems:
        inputs[:] = paired(inputs, reading)
    knowing = [each for each in inputs[len(systems) :] if each.length is None and _Side.of(each).catalogue]
    anchor: Any = next((each for each in (*knowing, *inputs[: len(systems)]) if each.length is None), None)
    linked = dict(tables)
    if anchor is not None and len(inputs) + bool(pictures) > 1:
        side = _Side.of(anchor)
        inputs = [x if x is anchor or x.length is not None else _rekeyed(x, anchor, side, reading) for x in inputs]
        if pictures:
            linked["image"] = _pictures_for(pictures, anchor, side, inputs[: len(systems)])
    return inputs[: len(systems)], linked | dict(zip(names, inputs[len(systems) :], strict=True))


def for_batch(batch: Captions, table: ByImage) -> ByImage:
    """A reward's table under the keys of one batch. It costs no more than the batch is long."""
    if batch.length is not None or table.length is not None:
        return table
    if not table.names.are_files and {type(item.image_id) for item in batch.items} <= {int}:
        return table
    found, _ = _correspondence(_Side.of(batch), _Side.of(table), is_batch=True)
    values = {key: table.values[theirs] for key, theirs in found.items() if theirs in table.values}
    return replace(table, values=values)


def _correspondence(ours: _Side, theirs: _Side, is_batch: bool = False) -> tuple[dict[str, str], str | None]:
    """Our keys to theirs; and the column through which they were matched, unless it is the ids'."""
    plain = match(ours.own, theirs.own)
    if ours.others or theirs.others:
        better = _by_file(ours, theirs, plain) or _by_key(ours, theirs, plain, is_batch)
        better = better or _by_other_id(ours, theirs, plain, is_batch)
        if better and better.found != plain:
            return better.found, (better.theirs if better.ours is ours.own else better.ours).column
    return plain, None


def _by_file(ours: _Side, theirs: _Side, plain: Mapping[str, str]) -> _Match | None:
    """A file's name means the same everywhere; a number only in the file that gave it."""
    if not (our_files := ours.files) or not (their_files := theirs.files):
        return None
    pair = _Match(our_files, their_files)
    are_ids = our_files is ours.own or their_files is theirs.own
    return pair if pair.found and (are_ids or len(pair.found) >= len(plain)) else None


def _by_key(ours: _Side, theirs: _Side, plain: Mapping[str, str], is_batch: bool) -> _Match | None:
    """The column that holds one input's ids is in the other too, or is its plain `id`."""
    pairs = [_Match(ours.own, each) for each in theirs.keys] + [_Match(each, theirs.own) for each in ours.keys]
    for pair in pairs:
        is_shared = pair.ours.column.lower() == pair.theirs.column.lower()
        if is_shared and pair.is_one_to_one and pair.found and len(pair.found) >= len(plain):
            return pair
    # LLaVA's records have an id beside the file. It could be a row's number, so it must fit a whole set.
    size = min(len(ours.own.key_set), len(theirs.own.key_set))
    by_id = (pair for pair in pairs if (pair.theirs if pair.ours is ours.own else pair.ours).column == "id")
    fitting = (pair for pair in by_id if not (pair.ours.are_files or pair.theirs.are_files) and pair.is_one_to_one)
    return None if plain or is_batch else next((pair for pair in fitting if len(pair.found) == size), None)


def _by_other_id(ours: _Side, theirs: _Side, plain: Mapping[str, str], is_batch: bool) -> _Match | None:
    """One input's ids may be those that the other has in a second column. The column that fits them all wins."""
    size = len(ours.own.key_set) if is_batch else min(len(ours.own.key_set), len(theirs.own.key_set))
    for side, other in ((theirs, ours), (ours, theirs)):
        # An input's own numbers are what its ids mean. File names that happen to be numbers may not be.
        is_sure = not side.own.are_files and side.own.column not in _ROW_NUMBERS
        if other.own.are_files or (is_sure and (len(plain) >= size or (is_batch and plain))):
            continue
        for names in side.catalogue:
            pair = _Match(ours.own, names) if side is theirs else _Match(names, theirs.own)
            if not pair.found or pair.found == plain or len(plain) >= size > len(pair.found):
                continue
            is_chance = is_sure and names.column == "imgid"  # some numbers of another split always are
            if len(pair.found) >= size > len(plain) or not (plain or is_chance):
                return pair
            if not is_sure:
                raise _ambiguous(other, side, names)
    return None


def _ambiguous(other: _Side, side: _Side, names: Names) -> InputError:
    example = show(next(iter(side.own.ids)))
    return InputError(
        f"The ids of {other.label}, such as {show(next(iter(other.own.ids)))}, could be those that {side.label} has "
        f"under {show(names.column)} or its own, such as {example}, and the two give different images. Write the ids "
        f"as {example} is written, or choose with --columns image_id={names.column}."
    )


def _rekeyed(loaded: Any, anchor: Loaded, side: _Side, reading: Reading) -> Any:
    ours = _Side.of(loaded)
    found, column = _correspondence(ours, side)
    _doubt_row_numbers(ours, side, found, column, reading)
    taken = side.own.key_set
    keys = {key: found.get(key) or (f"{key} (unmatched)" if key in taken else key) for key in ours.own.keys}
    if all(old == new for old, new in keys.items()) and (isinstance(loaded, Captions) or not side.catalogue):
        return loaded
    notes = [*loaded.origin.notes, *([f"matched by {column}"] if column else [])]
    if isinstance(loaded, Captions):
        items = [replace(item, key=keys[item.key]) for item in loaded.items]
        return replace(loaded, items=items, origin=replace(loaded.origin, notes=notes, other_names=()), in_order=None)
    return _like(anchor, loaded, {keys[key]: key for key in loaded.spellings}, notes)


def _like(anchor: Loaded, table: ByImage, keys: Mapping[str, str], notes: Sequence[str]) -> ByImage:
    """The table under new keys, each with its old one. It takes the anchor's names too, for a reward's batches."""
    names = anchor.spellings
    spellings = {new: names[new] if new in names else table.spellings[old] for new, old in keys.items()}
    values = {new: table.values[old] for new, old in keys.items() if old in table.values}
    origin = replace(
        table.origin, notes=notes, other_names=anchor.origin.other_names, has_file_names=anchor.origin.has_file_names
    )
    return replace(table, values=values, spellings=spellings, origin=origin, in_order=None)


def _pictures_for(pictures: ByImage, anchor: Loaded, side: _Side, systems: Sequence[Captions]) -> ByImage:
    """A folder holds more than is scored, under two keys each, so each image is looked up in it."""
    folder = _Side.of(pictures)
    found, column = _correspondence(side, folder)
    if not systems:  # a reward may be asked about images that the anchor lacks
        others = {key: key for key in pictures.values}
    else:
        others = {} if systems[0] is anchor else _correspondence(_Side.of(systems[0]), folder)[0]
    found = {key: theirs for key, theirs in others.items() if key not in side.own.key_set} | found
    return _like(anchor, pictures, found, [f"matched by {column}"] if column else []) if found else pictures


def _doubt_row_numbers(ours: _Side, theirs: _Side, found: Mapping[str, str], via: str | None, reading: Reading) -> None:
    """A harness numbers its rows from 0, and some of those numbers are other images' ids."""
    for side, other in ((ours, theirs), (theirs, ours)):
        is_guess = side.own.column in _ROW_NUMBERS and "image_id" not in reading.columns and not via
        if is_guess and other.own.column != side.own.column and 0 < len(found) < len(side.own.key_set):
            reading.doubt(
                f"The {side.own.column} of {side.label} may only number its rows: {len(found):,} of "
                f"{len(side.own.key_set):,} are ids in {other.label}.",
                "They are taken as ids.",
                "Name the column of ids with --columns image_id=NAME",
            )
