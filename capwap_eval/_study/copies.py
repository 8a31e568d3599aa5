"""Finds raters whose answers agree too well to be two people's."""

from collections.abc import Mapping, Sequence
from itertools import combinations, groupby
from math import comb
from typing import Any

from more_itertools import map_reduce

from capwap_eval._base.errors import show
from capwap_eval._study.storage import Choices, Key

NEARLY_ALL = 0.95
CHANCE = 0.01  # that some two raters who agree half of the time would agree on so many items
CHANCE_OF_A_RUN = 1e-6  # lower, since easy items also make runs


def find_copies(key: Key, ratings: Mapping[str, Choices]) -> list[dict[str, Any]]:
    """Pairs who agree nearly everywhere, or for a stretch of one task that the rest of it does not explain."""
    pairs, found = comb(len(ratings), 2), []
    telling = [number for number, item in enumerate(key.items) if item.offers_a_choice()]
    for (a, first), (b, second) in combinations(ratings.items(), 2):
        same = {number: first[number] == second[number] for number in telling if number in first and number in second}
        agreed = sum(same.values())
        by_task = map_reduce(same, lambda number: key.items[number].task, same.__getitem__).values()
        is_whole = agreed >= NEARLY_ALL * len(same) and pairs * 0.5**agreed < CHANCE
        if is_whole or any(_has_an_unlikely_run(each, pairs) for each in by_task):
            run = _longest_run(list(same.values()))
            found.append({"a": a, "b": b, "items": len(same), "same": agreed, "in_a_row": run})
    return found


def _longest_run(same: Sequence[bool]) -> int:
    return max((len(list(run)) for agrees, run in groupby(same) if agrees), default=0)


def _has_an_unlikely_run(same: Sequence[bool], pairs: int) -> bool:
    run = _longest_run(same)
    others = len(same) - run
    usual = (sum(same) - run + 1) / (others + 2)  # Laplace's rule, which gives a half where there are no others
    return pairs * (others + 1) * usual**run < CHANCE_OF_A_RUN


def copy_warning(copy: Mapping[str, Any]) -> str:
    stretch = f", {copy['in_a_row']:,} of them in a row" * (copy["same"] < copy["items"])
    return (
        f"{show(copy['a'])} and {show(copy['b'])} gave the same answer on {copy['same']:,} of {copy['items']:,} items"
        f"{stretch}. If one file is a copy of the other, leave it out: it counts one person twice, and inflates the "
        "raters' agreement."
    )
