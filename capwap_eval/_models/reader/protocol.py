"""What any reader takes and returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable


@dataclass(frozen=True, slots=True)
class Answer:
    """A reader's best answer, and the log-odds of that answer against giving none."""

    text: str
    log_odds: float


@runtime_checkable
class Reader(Protocol):
    """Any object with this method can replace the default reader.

    It may also have a `signature`: a JSON-like mapping of whatever fixes its answers, for reports. With
    `extractive = True` it promises to answer in whole words of the caption, and is spared questions that cannot score.
    """

    def read(self, pairs: Sequence[tuple[str, str]]) -> Sequence[Answer]:
        """Answer each (question, caption) pair, in order, independently of the other pairs."""
        ...


class SignedReader(Reader, Protocol):
    @property
    def signature(self) -> Mapping[str, Any]: ...
