"""The two stored formats of a study: its key, and a rater's saved ratings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capwap_eval._base.documents import Node, read_versioned
from capwap_eval._base.errors import InputError, show
from capwap_eval._base.json_values import read_document
from capwap_eval._base.version import __version__
from capwap_eval._study.design import TASKS, Design

KEY_FORMAT, RATINGS_FORMAT = "capwap-ab-key", "capwap-ab-ratings"
KEY_VERSION = RATINGS_VERSION = 1


@dataclass
class KeyedItem:
    task: str
    systems: list[list[str]]


@dataclass
class Key:
    study: str
    systems: list[str]
    items: list[KeyedItem]


Choices = dict[int, list[int]]
"""By an item's position, the positions of the captions that were chosen: both of a pair where they are equal."""


def key_document(design: Design, study: str) -> dict[str, Any]:
    items = [
        {"task": item.task, "image_id": item.image_id, "captions": item.captions, "systems": item.systems}
        | ({"question": item.question.question} if item.question else {})
        for item in design.items
    ]
    header = {"format": KEY_FORMAT, "format_version": KEY_VERSION, "written_by": __version__}
    return header | {"study": study, "systems": list(design.systems), "items": items}


def load_key(path: Path) -> Key:
    def parse(root: Node) -> Key:
        systems = [each.of(str) for each in root["systems"].items()]
        return Key(root["study"].of(str), systems, [_keyed_item(each, systems) for each in root["items"].items()])

    other = "is not a study's key. Give the key.json that `capwap-bench ab page` wrote, and then the ratings."
    fix = "Restore it from a copy, or make the page again with the same files and seed."
    return read_versioned(read_document(path), str(path), KEY_FORMAT, KEY_VERSION, parse, other, fix)


def _keyed_item(node: Node, systems: list[str]) -> KeyedItem:
    task = node["task"].checked(node["task"].of(str) in TASKS)
    options = [[each.checked(each.value in systems) for each in option.items()] for option in node["systems"].items()]
    names = [name for option in options for name in option]
    sizes = list(map(len, options))
    node["systems"].checked(len(set(names)) == len(names) and (all(sizes) if task == "best" else sizes == [1, 1]))
    return KeyedItem(task, options)


def load_ratings(paths: Sequence[Path], key: Key) -> dict[str, Choices]:
    """By rater."""
    ratings: dict[str, Choices] = {}
    sources: dict[str, Path] = {}
    for path in paths:
        rater, choices = _one_rater(path, key)
        if (identity := " ".join(rater.casefold().split())) in sources:
            raise InputError(
                f"{sources[identity]} and {path} are both by {show(rater)}. Give only the newest file, "
                'which holds the earlier ratings too; or, if they are two people, change "rater" in one.'
            )
        sources[identity], ratings[rater] = path, choices
    if not any(ratings.values()):
        raise InputError(f"{paths[0]} holds no rating. Rate some items on the page, and save again.")
    return ratings


def _one_rater(path: Path, key: Key) -> tuple[str, Choices]:
    def parse(root: Node) -> tuple[str, Choices]:
        if root["study"].of(str) != key.study:
            raise InputError(f"{path} is of another study than the key. Give the key that was written with its page.")
        choices: Choices = {}
        for each in root["ratings"].items():
            position = each["item"].checked(
                0 <= each["item"].of(int) < len(key.items) and each["item"].value not in choices
            )
            options = range(len(key.items[position].systems))
            chosen = [option.checked(option.of(int) in options) for option in each["chosen"].items()]
            choices[position] = sorted(each["chosen"].checked(0 < len(set(chosen)) == len(chosen)))
        return root["rater"].of(str), choices

    other = "is not a file of ratings. Give what the rating page's Save button wrote."
    fix = "Ask the rater to save it again."
    return read_versioned(read_document(path), str(path), RATINGS_FORMAT, RATINGS_VERSION, parse, other, fix)
