"""Warn where a metric cannot read the language of its texts, since it would give a number all the same."""

import functools
import random
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from capwap_eval._base.errors import CLEAR_ERRORS, InputError, show, warn
from capwap_eval._core.contract import Metric, inputs_named
from capwap_eval._core.evaluator import Evaluator
from capwap_eval._core.identification import is_foreign, is_in_another_script, lead_needed, own_words
from capwap_eval._inputs.examples import Example
from capwap_eval._models.reader.loading import DEFAULT_READER
from capwap_eval._tokenizer.international import split_words

SAMPLE = 100
SHARE = 0.1
"""Of the sample. Fewer foreign texts than this are strays, which hardly move a score."""
LONGEST_WORD = 4
"""In characters, on average, where a script without spaces has been segmented into words."""

# The stops and commas of Arabic, Devanagari and Chinese, which the Treebank tokenizer takes for words.
_MARKS = re.compile("[\u060c\u061b\u061f\u0964\u0965\u3001\u3002\uff01\uff0c\uff0e\uff1a\uff1b\uff1f]")

Find = Callable[[Sequence[str]], str | None]  # from a sample to an example, if enough of the sample is like it


class LanguageCheck:
    """Looks at a sample of a set, or of each of a reward's batches. It gives each of its warnings once."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._settings = evaluator.settings
        parts = [(key, part) for key, metric in evaluator.metrics.items() for part in metric._parts()]
        self._english = [(key, part) for key, part in parts if part.english_only]
        self._spaced = [(key, part) for key, part in parts if not part.english_only and _tokenizer(part)]

    def __call__(self, examples: Sequence[Example], label: str = "") -> None:
        """`label` names where the captions came from."""
        if self._english or self._spaced:
            sample = examples if len(examples) <= SAMPLE else [examples[each] for each in _sampled(len(examples))]
            self._check_english(sample, label)
            self._check_tokenizers(sample, label)

    def _check_english(self, sample: Sequence[Example], label: str) -> None:
        for affected, what, example in _found(foreign_example, self._english, sample, label):
            if keys := [key for key, part in affected if self._reads_only_english(part)]:
                self._report(
                    f"Some of {what} are not in English, such as {show(example)}, and {_listed(keys)} for English "
                    "alone, so the numbers mean little. Use n-gram metrics, or a multilingual model where a metric "
                    "takes model= or reader=."
                )
            self._english = [each for each in self._english if each not in affected]
            return

    def _check_tokenizers(self, sample: Sequence[Example], label: str) -> None:
        treebank = [(key, part) for key, part in self._spaced if _tokenizer(part) == "ptb"]
        for find, parts, fault in (
            (_unsegmented_example, self._spaced, "have no spaces between words, so that a whole phrase is one word"),
            (_marked_example, treebank, "have punctuation that the default tokenizer takes for words"),
        ):
            for affected, what, example in _found(find, parts, sample, label):
                by_character = split_words(example, "zh") != split_words(example, "intl")
                option, effect = ("zh", "splits them by character") if by_character else ("intl", "drops it")
                names = ", ".join(dict.fromkeys(key for key, _ in affected))
                self._report(
                    f"Some of {what}, such as {show(example)}, {fault}. That makes {names} wrong. Give each the "
                    f"option tokenizer={option}, which {effect}: {affected[0][1].name}:tokenizer={option}."
                )
                self._spaced = []
                return

    def _reads_only_english(self, metric: Metric) -> bool:
        """Nothing is known of a reader that the user chose."""
        if "reader" not in metric.needs or self._settings.has_default_readers:
            return True
        with suppress(*CLEAR_ERRORS):  # a reader that does not load is reported by the metric that needs it
            return str(self._settings.reader.signature.get("model")).partition("@")[0] == DEFAULT_READER
        return False

    def _report(self, message: str) -> None:
        if self._settings.strict:
            raise InputError(message)
        warn(message)


@functools.lru_cache(maxsize=8)
def _sampled(count: int) -> list[int]:
    return random.Random(0).sample(range(count), SAMPLE)


def _tokenizer(metric: Metric) -> str | None:
    """That of a metric which finds words by the spaces between them."""
    name = getattr(metric, "tokenizer", None)
    return name if isinstance(name, str) and name in ("ptb", "intl", "none") else None


def _found(
    find: Find, parts: list[tuple[str, Metric]], sample: Sequence[Example], label: str
) -> Iterator[tuple[list[tuple[str, Metric]], str, str]]:
    """For the captions and then the references: the metrics that read them, their name, and an example."""
    if parts and (example := find([each.caption for each in sample])):
        yield parts, f"the captions in {label}" if label not in ("", "captions") else "the captions", example
    parts = [(key, part) for key, part in parts if "references" in inputs_named(part)]
    if parts and (example := find([each.references[0] for each in sample if each.references])):
        yield parts, "the references", example


def _listed(keys: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(keys))
    return f"{', '.join(distinct)} {'is' if len(distinct) == 1 else 'are'}"


def foreign_example(texts: Sequence[str]) -> str | None:
    """One of the texts that are not English, if they are enough. English seldom needs the identifier to be loaded."""
    suspects = [
        (text, own, lead) for text in texts if (own := own_words(text)) and (lead := lead_needed(own)) is not None
    ]
    if len(suspects) < SHARE * len(texts):
        return None
    return _example([text for text, own, lead in suspects if is_foreign(own, lead)], texts)


def _unsegmented_example(texts: Sequence[str]) -> str | None:
    return _example([text for text, own in _in_other_scripts(texts) if _is_unsegmented(own)], texts)


def _marked_example(texts: Sequence[str]) -> str | None:
    return _example([text for text, own in _in_other_scripts(texts) if _MARKS.search(own)], texts)


def _in_other_scripts(texts: Sequence[str]) -> list[tuple[str, str]]:
    return [(text, own) for text in texts if not text.isascii() and is_in_another_script(own := own_words(text))]


def _is_unsegmented(text: str) -> bool:
    characters, chunks = len(split_words(text, "zh")), len(text.split())
    return characters > len(split_words(text, "intl")) and (chunks == 1 or characters > LONGEST_WORD * chunks)


def _example(found: Sequence[str], texts: Sequence[str]) -> str | None:
    return found[0] if found and len(found) >= SHARE * len(texts) else None
