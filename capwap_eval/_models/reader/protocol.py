"""What any reader takes and returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, runtime_checkable

MultipleChoice: TypeAlias = tuple[str, Sequence[str], str, bool]
"""A question, its options, a caption, and whether the reader may say that it cannot tell."""


@dataclass(frozen=True, slots=True)
class Answer:
    """A reader's best answer: its `text`, and its `log_odds` against giving no answer.

    >>> Answer("red", log_odds=7.5).text
    'red'
    """

    text: str
    log_odds: float


@runtime_checkable
class Reader(Protocol):
    """What answers questions from captions. Any object with a `read` method can replace the default reader.

    It may also have a `signature`: a JSON-like mapping of whatever fixes its answers, for reports. Without one, it
    is known by its class and a hash of its attributes. With `extractive = True` it promises to answer in whole words
    of the caption. It is then not asked a question whose answer the caption lacks, where that could only score 0.

    For multiple choice, it may have `choose(questions)`, where each is (question, options, caption, may_decline). That
    returns, for each, a probability for every option and then one for "cannot tell". Without it, the reader is asked
    the bare question, and its answer is matched to an option by their words.

    >>> class LastWord:
    ...     def read(self, pairs):
    ...         return [Answer(caption.split()[-1], 5.0) for question, caption in pairs]
    >>> score(["A red sofa."], [[("What is red?", "sofa")]], reader=LastWord())["qa_f1"]
    1.0
    """

    def read(self, pairs: Sequence[tuple[str, str]]) -> Sequence[Answer]:
        """Answer each of the (question, caption) `pairs`, in order, and independently of the others."""


class SignedReader(Reader, Protocol):
    @property
    def signature(self) -> Mapping[str, Any]: ...


class ChoosingReader(SignedReader, Protocol):
    def choose(self, questions: Sequence[MultipleChoice]) -> list[list[float]]:
        """All are 0 where the reader named no option."""
