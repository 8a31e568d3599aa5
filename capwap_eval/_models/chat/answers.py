"""The answers of the two verbs, in the form that the cache keeps."""

from collections.abc import Iterable
from typing import Any


class FromText(list[float]):
    """A choice that was read from the `text` of a reply: 1 for the reply that it is, and 0 for all if it is none."""

    def __init__(self, probabilities: Iterable[float], text: str) -> None:
        super().__init__(probabilities)
        self.text = text


def stored_choice(probabilities: list[float]) -> list[Any]:
    return [list(probabilities), probabilities.text if isinstance(probabilities, FromText) else None]


def is_choice(stored: Any, count: int) -> bool:
    match stored:
        case [[*chances], str() | None] if len(chances) == count:
            return all(isinstance(each, int | float) for each in chances) and abs(sum(chances) - 1) < 1e-3
    return False


def is_reply(stored: Any) -> bool:
    match stored:
        case [str(text), bool()]:
            return bool(text)
    return False
