"""Diversity as the rAIRL paper measures it, and style as in Table 7 of the CapWAP paper."""

import functools
import json
import math
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from capwap_eval import Corpus, Example, Metric, Rows, hookimpl, shared
from capwap_eval.toolkit import Resource, progress, require
from capwap_plugins._programs.nltk_data import NltkData
from capwap_plugins._tokens import SPLITTERS, ReferenceMetric, Tokenizer, Tokens, caption_words, words_among


class WordMetric(Metric):
    """Counts a caption's words, which the `tokenizer` finds."""

    version = "2"
    added_options = ("tokenizer",)

    def __init__(self, tokenizer: Tokenizer = "ptb") -> None:
        self.tokenizer = tokenizer


class VocabularyCoverage(ReferenceMetric):
    """The number of distinct words in the captions over the number in the references."""

    name = "vocabulary_coverage"
    bounds = (0, math.inf)
    default = set_level = True
    version = "2"
    added_options = ("tokenizer",)

    def measure(self, examples: Sequence[Example]) -> Any:
        return self.token_pairs(examples)

    def value(self, rows: Rows) -> float:
        return self.value_of_sizes(list(map(len, self.members(rows))))

    def members(self, rows: Rows) -> list[set[str]]:
        captions, references = zip(*rows, strict=True)
        return [_vocabulary(captions), _vocabulary(chain.from_iterable(references))]

    def value_of_sizes(self, sizes: Sequence[int]) -> float:
        return sizes[0] / max(sizes[1], 1)

    def caption_values(self, rows: Rows) -> list[float]:
        """The share of its own references' words that a caption uses, so that unrelated words earn nothing."""
        pairs = ((caption, _vocabulary(references)) for caption, references in rows)
        return [len(wanted.intersection(caption)) / max(len(wanted), 1) for caption, wanted in pairs]


def _vocabulary(texts: Iterable[Tokens]) -> set[str]:
    return set(words_among(tuple(set().union(*texts))))


class VocabularySize(WordMetric):
    """The number of distinct words and pairs of neighbouring words in the captions."""

    name = "vocabulary_size"
    bounds = (0, math.inf)
    scale = 1
    set_level = True

    def measure(self, examples: Sequence[Example]) -> Any:
        return caption_words(examples, self.tokenizer)

    def value(self, rows: Rows) -> float:
        return self.value_of_sizes(list(map(len, self.members(rows))))

    def members(self, rows: Rows) -> list[set[str]]:
        return [set().union(*rows), set(map("\t".join, chain.from_iterable(map(pairwise, rows))))]

    def value_of_sizes(self, sizes: Sequence[int]) -> float:
        return sum(sizes)

    def caption_values(self, rows: Rows) -> list[float]:
        return [len({*tokens, *pairwise(tokens)}) for tokens in rows]


class NovelSentences(WordMetric):
    """The share of captions that are not among the training captions, whatever their case and punctuation."""

    name = "novel_sentences"
    needs = ("train_captions",)
    bounds = (0, 1)
    default = True

    def prepare(self, corpus: Corpus) -> None:
        self.seen = {" ".join(words_among(SPLITTERS[self.tokenizer](text))) for text in corpus.train_captions}

    def measure(self, examples: Sequence[Example]) -> list[bool]:
        return [bool(words) and " ".join(words) not in self.seen for words in caption_words(examples, self.tokenizer)]


class Length(WordMetric):
    """The mean number of words in a caption, without punctuation or Markdown's marks."""

    name = "length"
    direction = "neither"
    bounds = (0, math.inf)
    scale = 1
    default = ("objects", "alone")  # to be read beside CHAIR, and beside the metrics of the picture

    def measure(self, examples: Sequence[Example]) -> list[int]:
        return list(map(len, caption_words(examples, self.tokenizer)))


@functools.cache
def _tagger(data: Path) -> Any:
    from nltk.tag.perceptron import PerceptronTagger

    return PerceptronTagger.decode_json_obj(json.loads((data / "tagger.json").read_bytes()))


@shared
def adjectives_in(examples: Sequence[Example], data: Path) -> list[list[str]]:
    tagger, found = _tagger(data), []
    with progress(len(examples), "Tagging", "caption") as bar:
        for tokens in caption_words(examples, "ptb"):
            found.append([word for word, tag in tagger.tag(list(tokens)) if tag.startswith("JJ")])
            bar.update()
    return found


class AdjectiveRate(Metric):
    """The share of words that NLTK's tagger takes for adjectives."""

    name = "adjective_rate"
    version = "2"
    english_only = True
    direction = "neither"
    bounds = (0, 1)

    def prepare(self, corpus: Corpus) -> None:
        require("nltk", self.name)
        self.data = NltkData().find()

    def measure(self, examples: Sequence[Example]) -> list[tuple[int, int]]:
        pairs = zip(adjectives_in(examples, self.data), caption_words(examples, "ptb"), strict=True)
        return [(len(adjectives), len(tokens)) for adjectives, tokens in pairs]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, str]]]:
        return [[{"word": word} for word in words] for words in adjectives_in(examples, self.data)]


@hookimpl
def capwap_metrics() -> list[type[Metric]]:
    return [VocabularyCoverage, NovelSentences, VocabularySize, Length, AdjectiveRate]


@hookimpl
def capwap_presets() -> dict[str, list[str]]:
    grammar = [f"grammar_{kind}" for kind in ("errors", "redundancy", "agreement", "article", "incomplete")]
    return {"rairl": ["spice", "chair_s", "chair_i", "vocabulary_coverage", "novel_sentences", *grammar]}


@hookimpl
def capwap_resources() -> list[Resource]:
    return [NltkData()]
