"""A question on its way into the set, and what it is about."""

from dataclasses import dataclass

from capwap_eval._base.ids import ImageId
from capwap_eval._base.images import ImageSource
from capwap_eval._base.text import normalise_answer, sentence_form
from capwap_eval._models.asking import FUNCTION_WORDS
from capwap_eval._models.chat.protocol import Prompt

_COMMON = FUNCTION_WORDS | set(
    """can color colour did do does how image kind many photo photograph picture see seen shown type visible what
    when why""".split()
)


@dataclass(frozen=True, eq=False)
class Subject:
    """An image, as its picture, its references, or both. Questions are written from the references if there are any."""

    image_id: ImageId
    picture: ImageSource | None
    references: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        return " ".join(map(sentence_form, self.references))

    def prompt(self, text: str) -> Prompt:
        if not self.references:
            return Prompt(text, self.picture)
        return Prompt(text, None, f"People describe a picture as follows.\n\n{self.description}\n\n")


@dataclass(eq=False)
class Draft:
    subject: Subject
    question: str
    answer: str = ""
    wrong: tuple[str, ...] = ()

    @property
    def options(self) -> list[str]:
        return sorted([self.answer, *self.wrong])


def content_words(text: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in normalise_answer(text) if word not in _COMMON)


def overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / len(one | other) if one or other else 1.0
