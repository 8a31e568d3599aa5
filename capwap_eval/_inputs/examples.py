"""What a metric is given: each caption, with what is known of its image."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from capwap_eval._base.ids import ImageId
from capwap_eval._base.images import ImageSource
from capwap_eval._base.text import NUMBER_WORDS, has_words, normalise_answer

if TYPE_CHECKING:
    from PIL.Image import Image

# Any other name that a metric asks for is a custom field.
ANNOTATIONS = ("qa_pairs", "references", "objects")
CORPUS_INPUTS = ("train_captions", "reader")
STANDARD_INPUTS = ("caption", "image_id", *ANNOTATIONS, "image", *CORPUS_INPUTS)


@dataclass(frozen=True, slots=True)
class QAPair:
    """A `question` about an image, with the `answers` that people gave. A caption is scored on the best match.

    A report breaks its scores down by `group`. The `question_id` is the dataset's own, and is passed on to the
    evidence. A multiple-choice question has `choices`, and its answers are the text of the right one. Where they are
    people's own words instead, as in A-OKVQA, `correct_choice` has that text.

    >>> score(["a red sofa"], [[QAPair("What is red?", ("sofa", "couch"))]], metrics="answer_present")
    Report({'answer_present': 1.0})
    """

    question: str
    answers: tuple[str, ...]
    group: str | None = None
    question_id: ImageId | None = None
    choices: tuple[str, ...] = ()
    correct_choice: str | None = None

    @property
    def right_choices(self) -> tuple[str, ...]:
        """Those of the choices that are right. Without one, the question is an open one."""
        golds = self.answers if self.correct_choice is None else (self.correct_choice,)
        for form in (str.casefold, _loosely):  # "1.5" and "15" are two choices, but "Red." is "red" and "2" is "two"
            if right := tuple(each for each in self.choices if form(each) in map(form, golds)):
                return right
        return ()

    @staticmethod
    def words(text: str) -> list[str]:
        """Return the words by which a `text` is compared with an answer, after SQuAD's normalisation."""
        return normalise_answer(text)


def _loosely(text: str) -> list[str]:
    return [NUMBER_WORDS.get(word, word) for word in normalise_answer(text)]


# The first release's pickles have fewer fields. Early versions of Python 3.11 would replace this inside the class.
QAPair.__setstate__ = lambda pair, state: QAPair.__init__(pair, *state)  # type: ignore[attr-defined]


@dataclass(eq=False, slots=True)
class Example:
    """One caption, with what is known of its image. An input that was not given is None."""

    caption: str
    image_id: ImageId = 0
    qa_pairs: tuple[QAPair, ...] | None = None
    references: tuple[str, ...] | None = None
    objects: tuple[str, ...] | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)
    _image: ImageSource | None = field(default=None, repr=False)
    _shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_empty(self) -> bool:
        """Whether the caption has no letter or digit."""
        return not has_words(self.caption)

    @property
    def image(self) -> "Image | None":
        """The photograph in RGB. It is read on each access and never kept."""
        return self._image.open() if self._image else None

    @property
    def picture(self) -> ImageSource | None:
        """The photograph unread, for a `Prompt`. `open()` reads it, and `digest()` is the same for equal files."""
        return self._image


def has_input(example: Example, name: str) -> bool:
    if "|" in name:
        return any(has_input(example, each) for each in name.split("|"))
    if name == "image":
        return example._image is not None
    if name in ANNOTATIONS:
        return getattr(example, name) is not None
    return name in STANDARD_INPUTS or name in example.fields
