"""Too many words, and too few."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from capwap_eval import Example, Metric
from capwap_plugins._tokens import FUNCTION_WORDS, ReferenceMetric, Tokens, caption_tokens, echoed, words_among

LONGEST_ECHO = 4  # a language model finds "on it on it" likely
ENOUGH = 0.75  # Of the references' mean length. People's captions of one image differ that much.


def _repeated(tokens: Tokens) -> list[str]:
    seen: set[str] = set()
    found, echoes = [], echoed(tokens, LONGEST_ECHO)
    for position, token in enumerate(tokens):
        if token in seen and (token not in FUNCTION_WORDS or position in echoes) and token[0].isalnum():
            found.append(token)
        seen.add(token)
    return found


def _with_mean_lengths(metric: ReferenceMetric, examples: Sequence[Example]) -> list[tuple[Tokens, float]]:
    """Each caption's tokens, and the mean length of its references."""
    return [(own, fmean(map(len, theirs))) for own, theirs in metric.word_pairs(examples)]


class Wordiness(ReferenceMetric):
    """The share of a caption's words that repeat a content word or phrase, or run past its references' mean length."""

    name = "wordiness"
    version = "2"
    english_only = True  # it knows which words may repeat
    direction = "lower"

    def measure(self, examples: Sequence[Example]) -> list[float]:
        return [
            min((len(found["repeated"]) + found["words_over"]) / found["words"], 1.0) if found["words"] else 1.0
            for [found] in self.evidence(examples)
        ]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        return [
            [{"words": len(own), "words_over": max(len(own) - mean, 0.0), "repeated": _repeated(own)}]
            for own, mean in _with_mean_lengths(self, examples)
        ]


class RepeatedWords(Metric):
    """The share of a caption's words that repeat a content word or phrase. It lets a caption grow."""

    name = "repeated_words"
    english_only = True
    direction = "lower"
    bounds = (0, 1)

    def measure(self, examples: Sequence[Example]) -> list[float]:
        words = map(words_among, caption_tokens(examples, "ptb"))
        return [len(_repeated(each)) / len(each) if each else 1.0 for each in words]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, str]]]:
        return [[{"word": word} for word in _repeated(words_among(each))] for each in caption_tokens(examples, "ptb")]


class Brevity(ReferenceMetric):
    """How far a caption falls short of three quarters of its references' mean length, as a share of that."""

    name = "brevity"
    version = "2"
    direction = "lower"

    def measure(self, examples: Sequence[Example]) -> list[float]:
        return [
            max(1 - found["words"] / max(found["enough"], 1), 0.0) if found["words"] else 1.0
            for [found] in self.evidence(examples)
        ]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        return [[{"words": len(own), "enough": ENOUGH * mean}] for own, mean in _with_mean_lengths(self, examples)]
