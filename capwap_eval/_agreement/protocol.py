"""From a set's name or a user's ratings to the captions that are scored, with a record of every choice."""

from dataclasses import replace
from statistics import fmean
from typing import Any

from capwap_eval._agreement.named_sets import NAMED_SETS
from capwap_eval._agreement.own_ratings import load_own
from capwap_eval._agreement.rated import RatedSet, references_without
from capwap_eval._base.disk import is_path
from capwap_eval._base.errors import InputError, chosen_from, counted, did_you_mean, show, some_of, warn
from capwap_eval._inputs.annotations import ByImage
from capwap_eval._inputs.assembly import check_lines_up, no_overlap
from capwap_eval._inputs.captions import LetterCache
from capwap_eval._inputs.folders import paths_in
from capwap_eval._inputs.reading import Reading

_OWN_PROTOCOLS = ("standard", "leave-out")


def load_judgements(
    ratings: Any, data: Any, reading: Reading, rating: str | None, protocol: str, group: str | None, average: bool
) -> RatedSet:
    """A named set is read as its published figures were, whatever `reading` says."""
    named = NAMED_SETS.get(ratings.lower()) if isinstance(ratings, str) else None
    if named:
        name = ratings.lower()
        found = named.load(name, data, chosen_from(named.protocols, protocol, f"protocol of {name}"))
        main = found.ratings[0] if rating is None else chosen_from(found.ratings, rating, f"rating in {name}")
        found.ratings = tuple(dict.fromkeys([main, *found.ratings]))
    else:
        _check_own(ratings, data, protocol)
        found = load_own(ratings, rating, reading)
    found = replace(found, protocol=protocol, group=group, averaged=average)
    if group is not None:
        chosen_from(dict.fromkeys(item.group for item in found.items if item.group), group, f"group in {found.name}")
        found.items = [item for item in found.items if item.group == group]
    _drop_unrated(found)
    for item in found.items if average else ():
        item.ratings = {what: [fmean(numbers)] if numbers else [] for what, numbers in item.ratings.items()}
    return found


def settle_references(found: RatedSet, references: ByImage | None) -> None:
    """Give each caption its own, as a column. Any `references` replace the set's, and are linked with it already."""
    if references:
        _replace_references(found, references)
    _handle_own_references(found, remove=found.is_named or found.protocol == "leave-out")
    for item in found.items:
        if item.references:
            item.caption.columns["references"] = item.references


def _check_own(ratings: Any, data: Any, protocol: str) -> None:
    if is_path(ratings) and not any(path.exists() for path in paths_in(ratings) or ()):
        raise InputError(
            f"{ratings} is neither a file nor a named set.{did_you_mean(str(ratings), NAMED_SETS)} "
            f"Give a ratings file, or one of: {', '.join(NAMED_SETS)}."
        )
    if data is not None:
        raise InputError("data= or --data is the folder of a named set. Leave it out for your own ratings.")
    chosen_from(_OWN_PROTOCOLS, protocol, "protocol for your own ratings")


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
