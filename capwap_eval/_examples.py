"""What a metric is given: examples, the corpus they belong to, and steps shared between metrics."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, cast

from capwap_eval._errors import PluginError
from capwap_eval._inputs.ids import ImageId
from capwap_eval._inputs.images import ImageSource
from capwap_eval._inputs.text import has_words, normalise_answer
from capwap_eval._reader.protocol import Reader

if TYPE_CHECKING:
    from PIL.Image import Image

# Any other name that a metric asks for is a custom field.
ANNOTATIONS = ("qa_pairs", "references", "objects")
EXAMPLE_INPUTS = ("caption", "image_id", *ANNOTATIONS, "image")
CORPUS_INPUTS = ("train_captions", "reader")
STANDARD_INPUTS = (*EXAMPLE_INPUTS, *CORPUS_INPUTS)


@dataclass(frozen=True, slots=True)
class QAPair:
    """A question about an image, with the answers that people gave."""

    question: str
    answers: tuple[str, ...]
    group: str | None = None
    question_id: ImageId | None = None

    @staticmethod
    def words(text: str) -> list[str]:
        """The words by which answers are compared: SQuAD's normalisation."""
        return normalise_answer(text)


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


@dataclass(eq=False)
class Corpus:
    """The whole set, for `Metric.prepare`. `qa_pairs`, `references` and `objects` hold one entry an image."""

    qa_pairs: Sequence[tuple[QAPair, ...]]
    references: Sequence[tuple[str, ...]]
    objects: Sequence[tuple[str, ...]]
    train_captions: Sequence[str]
    reader: Reader
    device: str | None
    precision: str
    _shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)


def has_input(example: Example, name: str) -> bool:
    if name == "image":
        return example._image is not None
    if name in ANNOTATIONS:
        return getattr(example, name) is not None
    return name in STANDARD_INPUTS or name in example.fields


Step = TypeVar("Step", bound=Callable[..., Any])


def shared(step: Step) -> Step:
    """Run an expensive step once, however many metrics of a run call it.

    The step takes a list of examples and returns one result for each, or takes the corpus and returns anything.
    Further arguments must be hashable; other values of them make another step.
    """

    @functools.wraps(step)
    def once(subject: Corpus | Sequence[Example], *args: Hashable, **options: Hashable) -> Any:
        key = (step, args, frozenset(options.items()))
        if isinstance(subject, Corpus):
            if key not in subject._shared:
                subject._shared[key] = step(subject, *args, **options)
            return subject._shared[key]
        missing = [example for example in subject if not example._shared or key not in example._shared]
        if missing:
            results = step(missing, *args, **options)
            if len(results) != len(missing):
                raise PluginError(
                    f"The shared step {step.__qualname__} returned {len(results)} results for {len(missing)} examples. "
                    "Return one for each."
                )
            for example, result in zip(missing, results, strict=True):
                example._shared[key] = result
            if len(missing) == len(subject):
                return list(results)
        return [example._shared[key] for example in subject]

    return cast(Step, once)
