"""The wrapper of every reader. It puts texts in sentence form, skips empty captions and reads each pair once."""

import hashlib
import math
import re
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from capwap_eval._base.errors import CLEAR_ERRORS, PluginError, describe, raise_outside_cause, show
from capwap_eval._base.progress import progress
from capwap_eval._base.text import clean_text, has_words, sentence_form
from capwap_eval._models.forks import fork_safe_lock
from capwap_eval._models.reader.matching import matched
from capwap_eval._models.reader.protocol import Answer, MultipleChoice, Reader
from capwap_eval._models.reader.unsigned import UnsignedReader
from capwap_eval._models.store import cached_results

CACHED_PAIRS = 200_000
NO_ANSWER = Answer("", -math.inf)
_VERSION = 1  # of how a pretrained reader's answers are found. Raising it leaves the old ones on disk unused

Pair = tuple[str, str]


class CachedReader:
    """Opens its reader on first use, and remembers the latest `limit` answers (all of them if it is None)."""

    def __init__(self, open_reader: Callable[[], Reader], limit: int | None) -> None:
        self._open_reader = open_reader
        self._limit = limit
        self._reader: Reader | None = None
        self._answers: OrderedDict[bytes, Answer] = OrderedDict()
        self._unsigned: UnsignedReader | None = None
        self._lock = fork_safe_lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return CachedReader, (self._open_reader, self._limit)

    @property
    def inner(self) -> Reader:
        with self._lock:
            if self._reader is None:
                reader = self._open_reader()
                if not isinstance(reader, CachedReader) and not isinstance(getattr(reader, "signature", None), Mapping):
                    self._unsigned = UnsignedReader(reader)
                self._reader = reader
            return self._reader

    @property
    def signature(self) -> Mapping[str, Any]:
        declared = getattr(self.inner, "signature", None)
        if isinstance(declared, Mapping):
            return dict(declared)
        return (self._unsigned or UnsignedReader(self.inner)).signature()

    @property
    def extractive(self) -> bool:
        return getattr(self.inner, "extractive", False) is True

    def read(self, pairs: Sequence[tuple[str, str]]) -> list[Answer]:
        keys, found, unread = [], {}, {}
        with self._lock:
            for question, caption in pairs:
                pair = _in_sentence_form(question, caption)
                key = pair_key(pair)
                keys.append(key)
                if not has_words(pair[1]):
                    found[key] = NO_ANSWER
                elif key in self._answers:
                    self._answers.move_to_end(key)
                    found[key] = self._answers[key]
                else:
                    unread[key] = pair
            fresh = dict(zip(unread, _ask(self.inner, "read", list(unread.values())), strict=True)) if unread else {}
            if fresh and self._unsigned:
                self._unsigned.has_read()
            self._answers.update(fresh)
            while self._limit is not None and len(self._answers) > self._limit:
                self._answers.popitem(last=False)
        found |= fresh
        return [found[key] for key in keys]

    def choose(self, questions: Sequence[MultipleChoice]) -> list[list[float]]:
        """An empty caption tells nothing. The answers are not kept here, since a chat model keeps its own."""
        if not callable(getattr(self.inner, "choose", None)):
            answers = self.read([(question, caption) for question, _, caption, _ in questions])
            return list(map(matched, questions, answers))
        formed = [(_in_sentence_form(each[0], each[2]), tuple(each[1]), each[3]) for each in questions]
        asked = [(question, options, caption, flag) for (question, caption), options, flag in formed]
        distinct = [each for each in dict.fromkeys(asked) if has_words(each[2])]
        with self._lock:
            found = dict(zip(distinct, _ask(self.inner, "choose", distinct) if distinct else (), strict=True))
            if self._unsigned:
                self._unsigned.has_read()
        return [found.get(each) or [0.0] * len(each[1]) + [1.0] for each in asked]


def stored_answers(
    reader: Any, pairs: Sequence[Pair], answer: Callable[[Sequence[Pair]], Iterable[tuple[Pair, Answer]]]
) -> list[Answer]:
    """A pretrained reader's answers: those on disk, and then new ones, which are saved as they come."""

    def compute(new: list[Pair]) -> Iterator[tuple[Pair, list[Any]]]:
        with progress(len(new), "Reading", "pair") as bar:
            for pair, each in answer(new):
                bar.update()
                yield pair, [each.text, each.log_odds]

    engine = re.sub(":[0-9]+", "", reader.description)  # whichever GPU it is on
    found = cached_results(["read", _VERSION, reader.signature, engine], pairs, compute)
    return [Answer(*found[pair]) for pair in pairs]


def _in_sentence_form(question: str, caption: str) -> tuple[str, str]:
    return sentence_form(clean_text(question, "question"), "?"), sentence_form(clean_text(caption, "caption"), ".")


def pair_key(pair: tuple[str, str]) -> bytes:
    """A digest, so that a cache's size does not depend on the length of the captions."""
    return hashlib.blake2b("\n".join(pair).encode(), digest_size=16).digest()


def _ask(reader: Reader, verb: Literal["read", "choose"], pairs: Sequence[Any]) -> list[Any]:
    name = type(reader).__qualname__
    try:
        answers = list(getattr(reader, verb)(pairs))
    except CLEAR_ERRORS:
        raise
    except Exception as error:
        raise_outside_cause(f"The reader {name}", error)
        # Not a PluginError, so that the metric's runner goes on to find the caption at fault.
        raise RuntimeError(f"the reader {name} failed ({describe(error)})") from error
    if len(answers) != len(pairs):
        raise PluginError(f"The reader {name} gave {len(answers)} answers to {len(pairs)} pairs. Give one for each.")
    check = _checked if verb == "read" else _checked_choice
    return [check(name, pair, answer) for pair, answer in zip(pairs, answers, strict=True)]


def _checked_choice(name: str, question: MultipleChoice, chances: Any) -> list[float]:
    with suppress(TypeError, ValueError):
        numbers = list(map(float, chances))
        if len(numbers) == len(question[1]) + 1 and all(0 <= each < math.inf for each in numbers):
            return numbers
    raise PluginError(
        f"The reader {name} gave {show(chances)} for {show(question[:2])}. Give a probability for each option, and "
        'then one for "cannot tell".'
    )


def _checked(name: str, pair: tuple[str, str], answer: Any) -> Answer:
    try:
        text, log_odds = answer if isinstance(answer, tuple) else (answer.text, answer.log_odds)
        if isinstance(text, str) and not math.isnan(log_odds):
            return answer if type(answer) is Answer and type(log_odds) is float else Answer(text, float(log_odds))
    except (AttributeError, TypeError, ValueError):
        pass
    raise PluginError(
        f"The reader {name} gave {show(answer)} for {show(pair)}. Give an Answer(text, log_odds), never with NaN."
    )
