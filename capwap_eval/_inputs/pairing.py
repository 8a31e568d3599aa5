"""Inputs without image ids: join them on a key that they share, or else leave them to line up by position."""

from collections.abc import Sequence
from dataclasses import replace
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


def _values(names: Names) -> list[str]:
    return image_keys([image_id for _, image_id in names.valid])


def _shared_key(first: Loaded, other: Loaded, reading: Reading) -> Names | None:
    """The first input's column that both have, and that pairs the most rows. It may be only a label, or a rank."""
    theirs, best, most, doubts = _columns(other), None, 0, []
    for name, ours in _columns(first).items():
        is_key = names_ids(ours.column) or is_row_key(ours.column)
        rivals = [each for each in theirs.values() if is_row_key(each.column)] if is_key and name not in theirs else []
        for column in [theirs[name]] if name in theirs else rivals[:3]:
            left, right = _values(ours), _values(column)
            common, is_unique = len(set(left) & set(right)), [len(set(each)) == len(each) for each in (left, right)]
            is_reordered = all(is_unique) and common == len(left) == len(right)
            if name not in theirs:
                joins, is_odd = False, is_reordered and left != right
            elif is_key:
                joins = any(is_unique) or (left != right and (names_images(name) or name == "questionid"))
                joins = joins and common > 0
                is_odd = not joins and left != right and len(set(left)) > 1
            else:
                joins = is_reordered and not all(map(str.isdigit, left))
                is_odd = not joins and is_reordered and left != right
            if joins and common > most:
                best, most = ours, common
            doubts += [(ours.column, column.column)] * is_odd
    if doubts and not best:
        reading.doubt(
            f"{first.label} and {other.label} have no ids, and their rows do not agree in "
            f"{' and '.join(map(show, dict.fromkeys(doubts[0])))}.",
            "They are lined up by position.",
            "If that is a key, call it image_id in both; if not, remove it",
        )
    return best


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
