"""Inputs without image ids: join them on a key that they share, or else leave them to line up by position."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product, starmap
from typing import TypeVar

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import ImageId, image_key, image_keys
from capwap_eval._inputs.annotations import ByImage
from capwap_eval._inputs.captions import Caption, Captions
from capwap_eval._inputs.columns import simplified
from capwap_eval._inputs.naming import Names, match
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.roles import is_row_key, names_ids, names_images

Loaded = Captions | ByImage
Each = TypeVar("Each", Captions, ByImage)


def paired(inputs: Sequence[Loaded], reading: Reading) -> list[Loaded]:
    """The first input is captions. What cannot be made alike is returned as it is, for `check_lines_up` to name."""
    if keyed := [each for each in inputs if each.length is None and not each.in_order]:
        return [each if each.length is None else _through(each, keyed) for each in inputs]  # type: ignore[type-var]
    if _have_ids_after_all(inputs):
        return list(inputs)
    first, *others = rows = _padded([each.in_order or each for each in inputs])
    keys = [found for other in others if (found := _shared_key(first, other, reading))]
    if not keys:
        for other in inputs[1:] if inputs[0].in_order else ():
            if other.in_order and not match(Names.own("", inputs[0].spellings), Names.own("", other.spellings)):
                _doubt_order(first, other, [each.origin.columns["image_id"] for each in (inputs[0], other)], reading)
        return rows
    joined: list[Loaded] = [_keyed_by(first, keys[0])]  # type: ignore[type-var]
    for other in others:
        theirs = _columns(other).get(simplified(keys[0].column))
        is_in_step = theirs is None and other.length == first.length
        joined.append(_keyed_by(other, theirs or keys[0]) if theirs or is_in_step else other)  # type: ignore[type-var]
    return joined


def _have_ids_after_all(inputs: Sequence[Loaded]) -> bool:
    """As with a video_id in one and a youtube_id in another, or with paths in one and names in another."""
    if any(each.length is not None for each in inputs):
        return False
    first, *others = (Names.own("", each.spellings) for each in inputs)
    rows = [_columns(each).get(simplified(each.origin.columns["image_id"])) for each in inputs]
    # The same ids in the same order, with repeats, are several rows that line up: the clips of one video.
    is_in_step = len(rows) > 1 and all(each and rows[0] and each.ids == rows[0].ids for each in rows)
    return not is_in_step and all(match(first, each) for each in others)


def _columns(loaded: Loaded) -> dict[str, Names]:
    return {simplified(each.column): each for each in loaded.origin.other_names}


@dataclass
class _Pair:
    """A column of each of two inputs, which may be a key that joins them, or only a label or a rank."""

    ours: Names
    theirs: Names

    def __post_init__(self) -> None:
        self.left, self.right = (image_keys([each for _, each in names.valid]) for names in (self.ours, self.theirs))
        self.common = len(set(self.left) & set(self.right))
        self.are_namesakes = simplified(self.ours.column) == simplified(self.theirs.column)
        self.is_named_key = names_ids(self.ours.column) or is_row_key(self.ours.column)

    @property
    def joins(self) -> bool:
        if not self.are_namesakes or not self.common:
            return False
        if not self.is_named_key:  # numbers could be ranks or counts
            return self._is_permutation and not all(map(str.isdigit, self.left))
        is_known = names_images(self.ours.column) or simplified(self.ours.column) == "questionid"
        has_no_repeats = any(len(set(each)) == len(each) for each in (self.left, self.right))
        return has_no_repeats or (is_known and self.left != self.right)

    @property
    def disagrees(self) -> bool:
        """Whether it speaks against lining the rows up by position."""
        is_key = self.are_namesakes and self.is_named_key and len(set(self.left)) > 1
        return self.left != self.right and (is_key or self._is_permutation)

    @property
    def _is_permutation(self) -> bool:
        return self.common == len(self.left) == len(self.right)


def _shared_key(first: Loaded, other: Loaded, reading: Reading) -> Names | None:
    """The first input's column that both have, and that pairs the most rows."""
    ours, theirs = _columns(first), _columns(other)
    our_keys, their_keys = ([each for each in side.values() if is_row_key(each.column)][:3] for side in (ours, theirs))
    pairs = [_Pair(each, theirs[name]) for name, each in ours.items() if name in theirs]
    if joining := [pair for pair in pairs if pair.joins]:
        return max(joining, key=lambda pair: pair.common).ours
    pairs += starmap(_Pair, product(our_keys, their_keys))
    if odd := next((pair for pair in pairs if pair.disagrees), None):
        _doubt_order(first, other, [odd.ours.column, odd.theirs.column], reading)
    return None


def _doubt_order(first: Loaded, other: Loaded, columns: Sequence[str], reading: Reading) -> None:
    named = " and ".join(map(show, dict.fromkeys(columns)))
    reading.doubt(
        f"{first.label} and {other.label} have no image_id, and their rows do not agree in {named}.",
        "They are lined up by position.",
        "If that is a key, call it image_id in both; if not, remove it",
    )


def _through(loaded: Each, keyed: Sequence[Loaded]) -> Each:
    """Ids for an input that has none, from one that has both ids and a key in common with it."""
    for ours in loaded.origin.other_names:
        for other in keyed:
            if simplified(other.origin.columns.get("image_id", "")) == simplified(ours.column):
                return _keyed_by(loaded, ours)
            theirs = _columns(other).get(simplified(ours.column)) if is_row_key(ours.column) else None
            if theirs and not theirs.entries.keys().isdisjoint(image_key(each) for _, each in ours.valid):
                spellings = other.spellings
                ids = {key: spellings[own] for key, (own, _) in theirs.entries.items()}
                rows = [ids.get(image_key(each), f"{ours.column} {each}") for each in _row_ids(loaded, ours)]
                return _keyed_by(loaded, ours, rows)
    return loaded


def _keyed_by(loaded: Each, names: Names, ids: Sequence[ImageId] | None = None) -> Each:
    origin = loaded.origin
    notes = [note for note in origin.notes if not note.startswith("no ids")]
    origin = replace(origin, columns={"image_id": names.column, **origin.columns}, notes=notes, other_names=())
    return loaded.with_ids(ids or _row_ids(loaded, names), origin)


def _row_ids(loaded: Loaded, names: Names) -> list[ImageId]:
    if len(names.valid) < len(names.ids):
        position = min(set(map(int, names.keys)) - {int(key) for key, _ in names.valid})
        raise InputError(
            f"{loaded.label}, item {position + 1}: the record has no {names.column}, on which the inputs are joined. "
            "Add it, or remove the record."
        )
    return [image_id for _, image_id in names.valid]


def _padded(inputs: Sequence[Loaded]) -> list[Loaded]:
    """A file's last lines may be blank because their captions are empty, which only another input's length shows."""
    longest = max(each.length or 0 for each in inputs)
    padded = []
    for each in inputs:
        if each.length is not None and each.length < longest <= each.length + each.origin.blank_tail:
            blanks = [Caption(str(position), position, "", "", {}) for position in range(each.length, longest)]
            each = replace(each, items=each.items + blanks) if isinstance(each, Captions) else each
            each = replace(each, length=longest)
        padded.append(each)
    return padded
