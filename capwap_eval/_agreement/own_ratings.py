"""A user's own ratings. Records of one caption of one image are several raters' ratings."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from capwap_eval._agreement.rated import Rated, RatedSet, rated
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import as_image_id
from capwap_eval._inputs.captions import extracted
from capwap_eval._inputs.columns import CAPTIONS, Schema, is_missing
from capwap_eval._inputs.mix_ups import doubt_rival_columns
from capwap_eval._inputs.questions import group_name
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.references import references_in, tidy_references
from capwap_eval._inputs.sources import Source, open_source

_RATING_NAMES = ("rating", "ratings", "human_score", "human_rating", "score", "scores")
_SUMMARY_ROWS = ("total", "sum", "average", "mean")


def load_own(ratings: Any, rating: str | None, reading: Reading) -> RatedSet:
    if rating and reading.columns.get("rating", rating) != rating:
        raise InputError(
            f"Both {show(rating)} and {show(reading.columns['rating'])} are given as the rating. Give one."
        )
    name = rating or reading.columns.get("rating", "rating")
    names = {
        **CAPTIONS.names,
        "rating": (rating,) if rating else _RATING_NAMES,
        "references": ("references", "reference", "refs", "ref"),
        "group": ("group",),
    }
    source = open_source(ratings, Schema("ratings", "rating", ("caption", "rating"), names), None, reading)
    doubt_rival_columns(source, "caption")
    if column := source.column_for("caption"):
        reading.note_scored(ratings, column.keys)
    merged: dict[tuple[Any, ...], Rated] = {}
    for key, image_id, item in source.parse(lambda entry, index: _rated(entry, index, source, name)):
        item.caption.key, item.caption.image_id = key, image_id
        first = merged.setdefault((key, item.caption.text, item.references, item.group), item)
        if first is not item:
            first.ratings[name] += item.ratings[name]
    items = list(merged.values())
    source.notes += extracted([item.caption for item in items], reading, source.label)
    _tidy(items, source)
    found = RatedSet(items, (name,), "kendall_b", name=source.label, title=PurePath(source.label).name)
    return replace(found, origin=source.origin())


def _rated(entry: Any, index: int, source: Source, name: str) -> Rated:
    if not isinstance(entry, Mapping) or source.ids is None:
        raise InputError(
            f'{show(entry)} is not a rating. Give {{"image_id": ..., "caption": ..., "rating": ...}}, '
            "or name the column of ids with --columns image_id=NAME."
        )
    references = references_in(source.value(entry, "references")) or None
    group = group_name(source.value(entry, "group"))
    image_id = as_image_id(source.ids[index])
    item = rated(image_id, source.value(entry, "caption"), references, {name: source.value(entry, "rating")}, group)
    if not item.caption.text and str(image_id).strip(": ").lower() in _SUMMARY_ROWS:
        raise InputError("this looks like a spreadsheet's summary, not a rating. Remove the row.")
    # A metric is never shown the rating that it is judged against.
    used = {column for columns in source.columns(entry).values() for column in columns} - {"image"}
    cells = {column: cell for column, cell in entry.items() if isinstance(column, str) and column not in used}
    cells |= {role: column.get(entry) for role, column in source.chosen.items() if role not in source.schema.names}
    item.caption.columns = {column: cell for column, cell in cells.items() if not is_missing(cell)}
    return item


def _tidy(items: list[Rated], source: Source) -> None:
    """The references that come with the ratings are treated as those of a file are."""
    references = {str(index): list(item.references) for index, item in enumerate(items) if item.references}
    tidy_references(source, references)
    for index, texts in references.items():
        items[int(index)].references = tuple(texts)
