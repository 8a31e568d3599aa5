"""Batches that need no padding. Plain chunks come from more-itertools."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, TypeVar

from more_itertools import chunked

Item = TypeVar("Item")


def equal_length_batches(
    items: Iterable[Item], budget: int, length: Callable[[Any], int] | None = None
) -> Iterator[list[Item]]:
    """Group `items` of one `length` (by default, `len`) into batches of up to `budget` tokens, shortest first.

    With no padding, a model's result does not depend on the batch.

    >>> list(equal_length_batches([(1, 2), (3,), (4, 5), (6, 7)], budget=4))
    [[(3,)], [(1, 2), (4, 5)], [(6, 7)]]
    """
    key: Callable[[Any], int] = length or len
    for tokens, alike in groupby(sorted(items, key=key), key=key):
        yield from chunked(alike, max(budget // max(tokens, 1), 1))
