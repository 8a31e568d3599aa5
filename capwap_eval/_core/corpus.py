"""The whole set that a metric prepares on, and the steps that metrics share."""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from capwap_eval._base.errors import PluginError
from capwap_eval._inputs.examples import Example, QAPair
from capwap_eval._models.reader.protocol import Reader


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


Step = TypeVar("Step", bound=Callable[..., Any])


def shared(step: Step) -> Step:
    """Decorate an expensive `step`, so that it runs once however many metrics of a run call it.

    The step takes a list of examples and returns one result for each, or takes the corpus and returns anything. Its
    further arguments must be hashable, and other values of them make another step.

    >>> @shared
    ... def words(examples):
    ...     print("splitting")
    ...     return [example.caption.split() for example in examples]
    >>> class Words(Metric):
    ...     name = "words"
    ...     def measure(self, examples):
    ...         return [len(each) for each in words(examples)]
    >>> report = score(["a red sofa"], metrics={"first": Words, "second": Words})
    splitting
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
