"""Captions with people's ratings, and the rules that pick the rows to correlate."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.ids import ImageId, image_key
from capwap_eval._base.text import clean_text
from capwap_eval._inputs.captions import Caption, Captions, LetterCache
from capwap_eval._inputs.columns import as_list, is_missing
from capwap_eval._inputs.origin import NOWHERE, Origin

_DECIMAL_COMMA = re.compile(r"-?(?:[0-9]+,(?:[0-9]{1,2}|[0-9]{4,})|0,[0-9]{3})")


@dataclass(slots=True)
class Rated:
    caption: Caption
    references: tuple[str, ...] | None
    ratings: dict[str, list[float]]  # for each thing that was rated, each rater's number
    group: str | None = None


@dataclass
class RatedSet:
    """Rated captions. The fields after `inputs` record the choices under which they were loaded."""

    items: list[Rated]
    ratings: tuple[str, ...]  # What was rated. The first is the usual one.
    statistic: str
    """The one that papers report for this set. With "accuracy", items come in pairs, and the preferred one has a 1."""
    notes: list[str] = field(default_factory=list)
    is_graded_pairs: bool = False  # items come in pairs, and each one's rating is its lead over the other
    inputs: Mapping[str, Any] = field(default_factory=dict)  # that come with the set, as arguments of `score`
    name: str = ""
    title: str = ""
    protocol: str = "standard"
    group: str | None = None
    averaged: bool = False
    is_named: bool = False
    origin: Origin = NOWHERE
    read: Sequence[dict[str, Any]] = ()  # what was read from the ratings and from each other input

    @property
    def in_pairs(self) -> bool:
        return self.is_graded_pairs or self.statistic == "accuracy"

    @property
    def captions(self) -> Captions:
        return Captions(self.name, [item.caption for item in self.items], None, origin=self.origin)


def rated(
    image_id: ImageId,
    text: Any,
    references: tuple[str, ...] | None,
    ratings: Mapping[str, Any],
    group: str | None = None,
) -> Rated:
    cleaned = clean_text(text, "caption")
    numbers = {name: numbers_in(value, name) for name, value in ratings.items()}
    return Rated(Caption(image_key(image_id), image_id, text, cleaned, {}), references, numbers, group)


def numbers_in(value: Any, what: str) -> list[float]:
    """One rating or a list of them, which a table may hold as text. A blank is no rating."""
    if isinstance(value, str) and (value.lstrip().startswith("[") or "|" in value or ";" in value):
        value = re.split("[,|;]" if "[" in value else "[|;]", value.strip().strip("[]"))
    items = as_list(value)
    present = (each for each in ([value] if items is None else items) if not is_missing(each) and str(each).strip())
    return [_number(each, what) for each in present]


def _number(value: Any, what: str) -> float:
    if isinstance(value, str) and _DECIMAL_COMMA.fullmatch(value.strip()):
        value = value.replace(",", ".")
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(
        f"the {what} is {show(value)}, not a finite number. Write it as 4 or 3.5, several as [4, 3], or leave it blank."
    )


def references_without(item: Rated, left_out: Iterable[Rated], letters: LetterCache) -> tuple[str, ...] | None:
    captions = [letters[each.caption.text] for each in left_out]
    return item.references and tuple(text for text in item.references if letters[text] not in captions)
