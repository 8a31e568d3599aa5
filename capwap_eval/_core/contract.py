"""The contract that every metric follows, the whole set that it prepares on, and the steps that metrics share."""

import functools
import math
import numbers
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar, cast

import numpy as np
import numpy.typing as npt

from capwap_eval._base.errors import PluginError, show
from capwap_eval._core.chat_models import ChatModels
from capwap_eval._core.options import bound_options
from capwap_eval._inputs.examples import Example, QAPair
from capwap_eval._models.chat.model import ChatModel
from capwap_eval._models.reader.loading import reader_for_run
from capwap_eval._models.reader.protocol import ChoosingReader, Reader
from capwap_eval._report.statistics import ratio

Rows: TypeAlias = npt.NDArray[Any]
Direction: TypeAlias = Literal["higher", "lower", "neither"]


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
    has_pictures: bool = field(default=False, kw_only=True)
    """Whether the set has any. A reward may still be given some with a batch."""
    scratch: Path | None = field(default=None, kw_only=True)
    """None, unless the set is streamed. Then going through one of its inputs takes a pass over the disk, and a metric
    should keep what grows with the set in this folder. The main process prepares first, and the workers find it there.
    """
    _shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)
    _chat_models: ChatModels | None = field(default=None, kw_only=True, repr=False)
    _choice_reader: ChoosingReader | None = field(default=None, kw_only=True, repr=False)

    @property
    def choice_reader(self) -> ChoosingReader:
        """The reader for questions of every kind, which always has `choose`: the one that was named, or Flan-T5."""
        self._choice_reader = self._choice_reader or reader_for_run(self.reader, self.device, self.precision, None)
        return self._choice_reader

    def chat_model(self, name: str | None = None) -> ChatModel:
        """Return the chat model of this `name`, or else the run's judge, with the run's device and cap on requests.

        Ask for it in `Metric.prepare`, and put its `signature` in `Metric.provenance`.
        """
        self._chat_models = self._chat_models or ChatModels(device=self.device)
        return self._chat_models.get(name)


class Metric:
    """The base class of a metric, which is written once and used both as an evaluator and as a reward.

    A metric measures a row of additive statistics for each caption, and pools any set of rows into a number. Scores,
    confidence intervals, paired tests and rewards all follow from those two steps. Its options are the keyword
    parameters of `__init__`, which must be cheap: load models in `prepare`.

    >>> class LongWords(Metric):
    ...     name, bounds = "long_words", (0, 1)
    ...     def measure(self, examples):
    ...         texts = [example.caption.split() for example in examples]
    ...         return [(sum(len(word) > 4 for word in words), len(words)) for words in texts]
    >>> score(["a yellow bus", "a"], metrics=LongWords)["long_words"]
    0.25
    """

    name: str = ""
    version: str = "1"
    """Change it whenever the same input would give another number."""
    needs: tuple[str, ...] = ()
    """The inputs that it needs: any of qa_pairs, references, objects, image, train_captions, reader and custom fields.

    "objects|references" needs the first of the two that is given, and uses the other where it can.
    """
    needs_any: tuple[str, ...] = ()
    """Inputs of which each caption needs at least one, and not the same one as the others. All are used where given."""
    optional: tuple[str, ...] = ()
    """Inputs that are used where given."""
    direction: Direction = "higher"
    bounds: tuple[float, float] = (-math.inf, math.inf)
    scale: float = 100
    """Tables print the value times this."""
    default: bool | str | tuple[str, ...] = False
    """Whether `metrics=None` picks it when the inputs allow; or a condition; or several, of which one must hold.

    A condition is the name of an input that must be given too; or "choices": a question has some; or "alone": no other
    default applies, or a judge is named. That is for a metric which is too costly to come unasked beside the others.
    """
    set_level: bool = False
    """Rows are any objects and do not add up. There is no interval, and `caption_values` states the reward."""
    english_only: bool = False
    """Whether it warns of other languages. One that needs the reader does so only with the default reader."""
    added_options: tuple[str, ...] = ()
    """Options that are newer than its saved reports. At its default, such an option is left out of the signature."""

    _options: dict[str, Any]

    def __new__(cls, *args: object, **options: object) -> "Metric":
        # An instance made by hand still has to show its options in the signature.
        instance = super().__new__(cls)
        instance._options = bound_options(cls, args, options)
        # So that a metric which was pickled before it had these options gets their defaults.
        vars(instance).update({name: instance._options.get(name) for name in cls.added_options})
        return instance

    def prepare(self, corpus: Corpus) -> None:
        """Do, once, whatever depends on the whole `corpus`, such as counting an IDF or loading a model."""

    def measure(self, examples: Sequence[Example]) -> Sequence[object] | Rows:
        """Return a row of additive statistics for each of a batch of `examples`, whatever the others are.

        A plain number stands for the row (number, 1).
        """
        raise NotImplementedError

    def value(self, rows: Rows) -> float:
        """Return the number for any set of `rows`, from their column sums and the options alone.

        The default is the sum of the first column over the sum of the second.
        """
        total, count = rows.sum(axis=0)[:2]
        return float(total / count) if count else 0.0

    def caption_values(self, rows: Rows) -> Sequence[float]:
        """Return the number for each of the `rows` alone, which is a caption's score and its reward."""
        if type(self).value is Metric.value:
            return list(ratio(rows).tolist())
        return [self.value(rows[index : index + 1]) for index in range(len(rows))]

    def members(self, rows: Rows) -> Sequence[Iterable[str]]:
        """Return, for a set-level metric that is to be streamed, what these `rows` add to each set that it counts."""
        raise NotImplementedError

    def value_of_sizes(self, sizes: Sequence[int]) -> float:
        """Return a set-level metric's number from the `sizes` of those sets, which are kept on disk."""
        raise NotImplementedError

    def evidence(self, examples: Sequence[Example]) -> Sequence[Sequence[Mapping[str, Any]]]:
        """Return, for each of the `examples`, the findings behind its number, as JSON-like mappings."""
        return [[] for _ in examples]

    def provenance(self) -> Mapping[str, Any]:
        """Return what else fixes the number, for the signature: a model's name and revision, a table's hash."""
        return {}

    def note(self, rows: Rows) -> str:
        """Return a sentence to print under the table, where the number for these `rows` would mislead on its own."""
        return ""

    def _parts(self) -> "Sequence[Metric]":
        """The metrics that read the texts: itself, unless it is made of others."""
        return [self]


def inputs_named(metric: Metric) -> list[str]:
    """Every input that the metric may use."""
    return [name for need in (*metric.needs, *metric.needs_any, *metric.optional) for name in need.split("|")]


def needs_among(metric: Metric | type[Metric], given: Container[str]) -> list[str]:
    """Its needs, each choice settled by the first of its inputs that is given. Where none is, the choice stays."""
    settled = [next((name for name in need.split("|") if name in given), need) for need in metric.needs]
    return settled + ["|".join(metric.needs_any)] * bool(metric.needs_any)


def check_declaration(declared: type[Metric] | Metric, owner: str) -> None:
    """Refuse a metric whose declaration breaks the contract, before it is ever run."""
    kind = declared if isinstance(declared, type) else type(declared)
    name, bounds = declared.name, declared.bounds
    rules = [
        (isinstance(name, str) and name.isidentifier(), "give it a name made of letters, digits and underscores"),
        (name not in ("image_id", "caption", "evidence"), "that name is a column of per-caption results"),
        (isinstance(declared.version, str) and declared.version, "its version must be a string, such as '1'"),
        (declared.direction in ("higher", "lower", "neither"), "its direction must be 'higher', 'lower' or 'neither'"),
        (_is_range(bounds), f"its bounds must be (low, high) with low < high, not {show(bounds)}"),
        (isinstance(declared.scale, int | float) and 0 < declared.scale < math.inf, "its scale must be above 0"),
        (_is_names(declared.needs), "its needs must be a tuple of names, such as ('references',)"),
        (_is_names(declared.needs_any), "its needs_any must be a tuple of names, such as ('image', 'references')"),
        (_is_names(declared.optional), "its optional inputs must be a tuple of names, such as ('objects',)"),
        (isinstance(declared.english_only, bool), "its english_only must be True or False"),
        (_is_names(declared.added_options), "its added_options must be a tuple of names, such as ('smooth',)"),
        (kind.measure is not Metric.measure, "define measure(examples)"),
        (
            not declared.set_level
            or (kind.value is not Metric.value and kind.caption_values is not Metric.caption_values),
            "a set-level metric must define value(rows) and caption_values(rows)",
        ),
    ]
    for holds, fix in rules:
        if not holds:
            raise PluginError(f"The metric {show(name)} of {owner} cannot be used: {fix}.")


def _is_range(bounds: Any) -> bool:
    is_pair = isinstance(bounds, tuple | list) and len(bounds) == 2
    return is_pair and all(isinstance(end, numbers.Real) for end in bounds) and bool(bounds[0] < bounds[1])


def _is_names(names: Any) -> bool:
    return isinstance(names, tuple | list) and all(isinstance(name, str) and name for name in names)


def as_rows(measured: Any, set_level: bool) -> Rows:
    """What `measure` returned, as an array with one row a caption."""
    if set_level:
        return np.fromiter(measured, dtype=object)
    rows = np.asarray(measured)
    if rows.dtype.kind not in "biuf" or rows.ndim not in (1, 2):
        raise TypeError(f"expected a number or a row of numbers for each caption, got {show(measured)}")
    if rows.ndim == 1:
        rows = np.column_stack([rows, np.ones(len(rows))])
    if not np.isfinite(rows).all():
        raise ValueError("the result is NaN or infinite")
    return rows.astype(np.float64)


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
