"""Inputs without image ids: join them on a key that they share, or else leave them to line up by position."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import ImageId, image_key
from capwap_eval._inputs.annotations import ByImage
from capwap_eval._inputs.captions import Caption, Captions
from capwap_eval._inputs.columns import simplified
from capwap_eval._inputs.naming import Names
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.roles import is_row_key

Loaded = Captions | ByImage
Each = TypeVar("Each", Captions, ByImage)


def paired(inputs: Sequence[Loaded], reading: Reading) -> list[Loaded]:
    """The first input is captions. What cannot be made alike is returned as it is, for `check_lines_up` to name."""
    if all(each.length in (None, 0) for each in inputs):
        return list(inputs)
    if keyed := [each for each in inputs if each.length is None and not each.in_order]:
        return [each if each.length is None else _through(each, keyed) for each in inputs]  # type: ignore[type-var]
    first, *others = rows = _padded([each.in_order or each for each in inputs])
    shared = {index: found for index, other in enumerate(others) if (found := _shared_key(first, other, reading))}
    if not shared:
        return rows
    ours = next(iter(shared.values()))[0]
    joined = [_keyed_by(first, ours)]  # type: ignore[type-var]
    for other in others:
        theirs = _column(other, ours.column)
        is_in_step = theirs is None and other.length == first.length
        joined.append(_keyed_by(other, theirs or ours) if theirs or is_in_step else other)  # type: ignore[type-var]
    return joined


def _column(loaded: Loaded, name: str) -> Names | None:
    return next((each for each in loaded.origin.other_names if simplified(each.column) == simplified(name)), None)


def _shared_key(first: Loaded, other: Loaded, reading: Reading) -> tuple[Names, Names] | None:
    """The column of both that pairs the most rows. One that is not named like a key must pair them all."""
    best, most = None, 0
    for ours in first.origin.other_names:
        if theirs := _column(other, ours.column):
            left, right = ([image_key(image_id) for _, image_id in each.valid] for each in (ours, theirs))
            is_unique, common = len(set(left)) == len(left), len(set(left) & set(right))
            if is_row_key(ours.column) and not common:
                reading.doubt(
                    f"{first.label} and {other.label} both have {show(ours.column)}, with no value in common.",
                    "They are lined up by position.",
                    "Check that they belong together, and remove that column",
                )
            elif left == right and not is_unique:
                continue  # the order is the same, and the column may be only a label
            elif common > most and (is_row_key(ours.column) or (is_unique and set(left) == set(right))):
                best, most = (ours, theirs), common
    return best


def _through(loaded: Each, keyed: Sequence[Loaded]) -> Each:
    """Ids for an input that has none, from one that has both ids and a key in common with it."""
    for ours in loaded.origin.other_names:
        for other in keyed:
            if simplified(other.origin.columns.get("image_id", "")) == simplified(ours.column):
                return _keyed_by(loaded, ours)
            theirs = _column(other, ours.column) if is_row_key(ours.column) else None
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
