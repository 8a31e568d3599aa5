"""What is asked of a chat model, and what each back end does with it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from capwap_eval._base.images import ImageSource


@dataclass(frozen=True)
class Prompt:
    """One turn of a user: a `picture` if there is one, then the `context` and, directly after it, the `text`.

    What prompts have in common belongs in `context`, since a picture and its context are computed once for all of them.

    >>> Prompt("Is there a dog?", context="Answer yes or no.\\n").text
    'Is there a dog?'
    """

    text: str
    picture: ImageSource | None = None
    context: str = ""


@dataclass(frozen=True)
class Reply:
    text: str
    is_cut: bool  # whether the limit on tokens ended it


class Backend(Protocol):
    """Each verb yields a prompt's index with its answer as soon as it has one, in any order. Decoding is greedy."""

    @property
    def signature(self) -> Mapping[str, str]:
        """What fixes its answers, starting with `model`."""

    def check_sees_pictures(self) -> None:
        """Raise `InputError` if the model reads only text."""

    def write(self, prompts: Sequence[Prompt], max_tokens: int) -> Iterator[tuple[int, Reply]]: ...

    def choose(self, prompts: Sequence[Prompt], replies: Sequence[str]) -> Iterator[tuple[int, list[float]]]:
        """The probability of each of the replies, in whatever case it is written. They add up to 1, or to 0."""
