"""A user's own ratings: records with an image id, a caption, a rating and perhaps references."""

from collections.abc import Mapping
from typing import Any

from capwap_eval._agreement.rated import Rated, RatedSet, rated
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import as_image_id
from capwap_eval._inputs.annotations import group_name, references_in
from capwap_eval._inputs.columns import CAPTIONS, Schema, is_missing
from capwap_eval._inputs.sources import open_source

PROTOCOLS = ("standard", "leave-out")

_RATING_NAMES = ("rating", "ratings", "human_score", "human_rating", "score", "scores")
_SUMMARY_ROWS = ("total", "sum", "average", "mean")


def load_own(data: Any, rating: str | None) -> tuple[str, RatedSet]:
    """The source's label, and its ratings. Records of one caption of one image are several raters' ratings."""
    name = rating or "rating"
    names = {
        **CAPTIONS.names,
        "rating": (rating,) if rating else _RATING_NAMES,
        "references": ("references", "reference", "refs", "ref"),
        "group": ("group",),
    }
    source = open_source(data, Schema("ratings", "rating", ("caption", "rating"), names))

    def parse(entry: Any, index: int) -> Rated:
        if not isinstance(entry, Mapping) or source.ids is None:
            raise InputError(f'{show(entry)} is not a rating. Give {{"image_id": ..., "caption": ..., "rating": ...}}.')
        references = references_in(source.value(entry, "references")) or None
        group = group_name(source.value(entry, "group"))
        image_id = as_image_id(source.ids[index])
        item = rated(image_id, source.value(entry, "caption"), references, {name: source.value(entry, "rating")}, group)
        if not item.caption.text and str(image_id).strip(": ").lower() in _SUMMARY_ROWS:
            raise InputError("this looks like a spreadsheet's summary, not a rating. Remove the row.")
        # A metric is never shown the rating that it is judged against.
        used = {column for columns in source.columns(entry).values() for column in columns} - {"image"}
        cells = ((column, cell) for column, cell in entry.items() if isinstance(column, str) and column not in used)
        item.caption.columns = {column: cell for column, cell in cells if not is_missing(cell)}
        return item

    merged: dict[tuple[Any, ...], Rated] = {}
    for key, _, item in source.parse(parse):
        first = merged.setdefault((key, item.caption.text, item.references, item.group), item)
        if first is not item:
            first.ratings[name] += item.ratings[name]
    return source.label, RatedSet(list(merged.values()), (name,), "kendall_b")
