"""The two stored formats of a study: its key, and a rater's saved ratings."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationInfo, model_validator

from capwap_eval._base.disk import write_atomically
from capwap_eval._base.documents import Document, check, read_versioned
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.parsing import read_document
from capwap_eval._base.version import __version__
from capwap_eval._study.design import TASKS, Design

KEY_FORMAT, RATINGS_FORMAT = "capwap-ab-key", "capwap-ab-ratings"
KEY_VERSION = RATINGS_VERSION = 1


class KeyedItem(Document):
    task: str
    systems: list[list[str]]  # for each caption, who wrote it
    captions: Sequence[str] = ()

    def offers_a_choice(self) -> bool:
        """Everyone gives the same answer where the captions are the same."""
        return len(set(self.captions) or self.systems) > 1


class Key(Document):
    study: str
    systems: list[str]
    items: list[KeyedItem]

    @model_validator(mode="after")
    def _items_show_each_system_once(self) -> Self:
        for index, item in enumerate(self.items):
            names, sizes = [name for option in item.systems for name in option], list(map(len, item.systems))
            check(item.task in TASKS, "items", index, "task")
            check(len(set(names).intersection(self.systems)) == len(names), "items", index, "systems")
            check(all(sizes) if item.task == "best" else sizes == [1, 1], "items", index, "systems")
        return self


class _Rating(Document):
    item: int
    chosen: list[int]


class _Ratings(Document):
    study: str
    rater: str
    ratings: list[_Rating]

    @model_validator(mode="after")
    def _choices_fit_the_key(self, info: ValidationInfo) -> Self:
        key: Any = info.context
        unrated = set(range(len(key.items)))
        for index, rating in enumerate(self.ratings if self.study == key.study else ()):
            check(rating.item in unrated, "ratings", index, "item")
            unrated.remove(rating.item)
            for position, option in enumerate(rating.chosen):
                check(0 <= option < len(key.items[rating.item].systems), "ratings", index, "chosen", position)
            check(0 < len(set(rating.chosen)) == len(rating.chosen), "ratings", index, "chosen")
        return self


Choices = dict[int, list[int]]
"""By an item's position, the positions of the captions that were chosen: both of a pair where they are equal."""


def save_key(path: Path, design: Design, study: str) -> None:
    """The key to another study is never replaced."""
    items = [
        {"task": item.task, "image_id": item.image_id, "captions": item.captions, "systems": item.systems}
        | ({"question": item.question.question} if item.question else {})
        for item in design.items
    ]
    if path.exists():
        old = read_document(path)
        if not isinstance(old, dict) or (old.get("study"), old.get("items")) != (study, items):
            raise InputError(
                f"{path} is the key to another study, whose ratings need it. Choose another --out, or delete it."
            )
    header = {"format": KEY_FORMAT, "format_version": KEY_VERSION, "written_by": __version__}
    document = header | {"study": study, "systems": list(design.systems), "items": items}
    write_atomically(path, [json.dumps(document, indent=1), "\n"])


def load_key(path: Path) -> Key:
    other = "is not a study's key. Give the key.json that `capwap-bench ab page` wrote, and then the ratings."
    fix = "Restore it from a copy, or make the page again with the same files and seed."
    return read_versioned(read_document(path), str(path), KEY_FORMAT, KEY_VERSION, Key, other, fix)


def load_ratings(paths: Sequence[Path], key: Key) -> dict[str, Choices]:
    """By rater."""
    ratings: dict[str, Choices] = {}
    sources: dict[str, tuple[Path, str]] = {}
    other = "is not a file of ratings. Give what the rating page's Save button wrote."
    fix = "Ask the rater to save it again."
    for path in paths:
        document = read_document(path)
        saved = read_versioned(document, str(path), RATINGS_FORMAT, RATINGS_VERSION, _Ratings, other, fix, key)
        if saved.study != key.study:
            raise InputError(f"{path} is of another study than the key. Give the key that was written with its page.")
        choices = {each.item: sorted(each.chosen) for each in saved.ratings}
        if (identity := " ".join(saved.rater.casefold().split())) in sources:
            earlier, rater = sources[identity]
            raise InputError(
                f"{earlier} and {path} are both by {show(saved.rater)}. {_which_to_give(ratings[rater], choices)}; "
                'or, if they are two people, change "rater" in one.'
            )
        sources[identity], ratings[saved.rater] = (path, saved.rater), choices
    if not any(ratings.values()):
        raise InputError(f"{paths[0]} holds no rating. Rate some items on the page, and save again.")
    return ratings


def _which_to_give(first: Choices, second: Choices) -> str:
    only_first, only_second = len(first.keys() - second.keys()), len(second.keys() - first.keys())
    if not (only_first and only_second):
        return "Give only the newest file, which holds the earlier ratings too"
    return (
        f"Each has items that the other lacks ({only_first:,} and {only_second:,}). If they come from two browsers, "
        'join their "ratings" in one file, with each item once; if from one, give only the newest'
    )
