"""From a set's name or a user's ratings to the captions that are scored, with a record of every choice."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from statistics import fmean
from typing import Any

from capwap_eval._agreement.named_sets import NAMED_SETS
from capwap_eval._agreement.rated import Rated, RatedSet, rated, references_without
from capwap_eval._base.disk import is_path, user_path
from capwap_eval._base.errors import InputError, chosen_from, counted, did_you_mean, show, some_of, warn
from capwap_eval._base.ids import as_image_id
from capwap_eval._inputs.annotations import ByImage, group_name, references_in
from capwap_eval._inputs.assembly import check_lines_up, no_overlap
from capwap_eval._inputs.captions import LetterCache
from capwap_eval._inputs.columns import CAPTIONS, Schema, is_missing
from capwap_eval._inputs.sources import open_source

_OWN_PROTOCOLS = ("standard", "leave-out")
_RATING_NAMES = ("rating", "ratings", "human_score", "human_rating", "score", "scores")
_SUMMARY_ROWS = ("total", "sum", "average", "mean")


def load_judgements(
    ratings: Any,
    data: Any,
    references: ByImage | None,
    rating: str | None,
    protocol: str,
    group: str | None,
    average: bool,
) -> RatedSet:
    named = NAMED_SETS.get(ratings.lower()) if isinstance(ratings, str) else None
    if named:
        name = ratings.lower()
        found = named.load(name, data, chosen_from(named.protocols, protocol, f"protocol of {name}"))
        main = found.ratings[0] if rating is None else chosen_from(found.ratings, rating, f"rating in {name}")
        found.ratings = tuple(dict.fromkeys([main, *found.ratings]))
    else:
        found = _load_own(ratings, data, rating, protocol)
    found = replace(found, protocol=protocol, group=group, averaged=average)
    if group is not None:
        chosen_from(dict.fromkeys(item.group for item in found.items if item.group), group, f"group in {found.name}")
        found.items = [item for item in found.items if item.group == group]
    _drop_unrated(found)
    if references:
        _replace_references(found, references)
    _handle_own_references(found, remove=named is not None or protocol == "leave-out")
    for item in found.items:
        if average:
            item.ratings = {what: [fmean(numbers)] if numbers else [] for what, numbers in item.ratings.items()}
        if item.references:
            item.caption.columns["references"] = item.references
    return found


def _drop_unrated(found: RatedSet) -> None:
    unrated = [show(item.caption.image_id) for item in found.items if not item.ratings[found.ratings[0]]]
    found.items = [item for item in found.items if item.ratings[found.ratings[0]]]
    if len(found.items) < 2:
        raise InputError(f"{found.name} has {counted(len(found.items), 'rated caption')}. Give at least two.")
    if unrated:
        warn(f"{found.name}: {counted(len(unrated), 'caption')} with no rating, left out (image {some_of(unrated)}).")


def _replace_references(found: RatedSet, references: ByImage) -> None:
    captions = found.captions
    check_lines_up(captions, references)
    if not any(item.key in references.values for item in captions.items):
        raise no_overlap(captions, references)
    for item in found.items:
        item.references = references.values.get(item.caption.key)


def _handle_own_references(found: RatedSet, remove: bool) -> None:
    """A caption that is among its references gets a perfect match, which flatters every reference metric."""
    letters = LetterCache()
    others = ((item, references_without(item, [item], letters)) for item in found.items)
    leaks = [(item, rest) for item, rest in others if rest != item.references]
    if not leaks:
        return
    problem = f"Rated captions that are among their own references: {len(leaks):,}"
    if remove:
        for item, rest in leaks:
            item.references = rest
        found.notes.append(f"{problem}. Those references were left out.")
    else:
        found.notes.append(f"{problem}. Those references were kept.")
        warn(
            f"{found.name}: {problem} (image {some_of([show(item.caption.image_id) for item, _ in leaks])}). That "
            "flatters the metrics. Pass protocol='leave-out' or --protocol leave-out to remove those references."
        )


def _load_own(ratings: Any, data: Any, rating: str | None, protocol: str) -> RatedSet:
    """A user's own ratings. Records of one caption of one image are several raters' ratings."""
    if is_path(ratings) and not user_path(ratings).exists():
        raise InputError(
            f"{ratings} is neither a file nor a named set.{did_you_mean(str(ratings), NAMED_SETS)} "
            f"Give a ratings file, or one of: {', '.join(NAMED_SETS)}."
        )
    if data is not None:
        raise InputError("data= or --data is the folder of a named set. Leave it out for your own ratings.")
    chosen_from(_OWN_PROTOCOLS, protocol, "protocol for your own ratings")
    name = rating or "rating"
    names = {
        **CAPTIONS.names,
        "rating": (rating,) if rating else _RATING_NAMES,
        "references": ("references", "reference", "refs", "ref"),
        "group": ("group",),
    }
    source = open_source(ratings, Schema("ratings", "rating", ("caption", "rating"), names))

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
    return RatedSet(list(merged.values()), (name,), "kendall_b", name=source.label, title=PurePath(source.label).name)
