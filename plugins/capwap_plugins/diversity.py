"""Diversity as the rAIRL paper measures it, and style as in Table 7 of the CapWAP paper."""

import functools
import json
import math
from collections.abc import Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from capwap_eval import Corpus, Example, Metric, Rows, hookimpl, shared
from capwap_eval.toolkit import Resource, progress, require, tokenize
from capwap_plugins._programs.nltk_data import NltkData
from capwap_plugins._tokens import ReferenceMetric, caption_tokens


class VocabularyCoverage(ReferenceMetric):
    """The number of distinct words in the captions over the number in the references."""

    name = "vocabulary_coverage"
    bounds = (0, math.inf)
    default = set_level = True

    def __init__(self) -> None:
        super().__init__("ptb")

    def measure(self, examples: Sequence[Example]) -> Any:
        return self.token_pairs(examples)

    def value(self, rows: Rows) -> float:
        captions, references = zip(*rows, strict=True)
        return len(set().union(*captions)) / max(len(set().union(*chain.from_iterable(references))), 1)

    def caption_values(self, rows: Rows) -> list[float]:
        """The share of its own references' words that a caption uses, so that unrelated words earn nothing."""
        pairs = ((caption, set().union(*references)) for caption, references in rows)
        return [len(wanted.intersection(caption)) / max(len(wanted), 1) for caption, wanted in pairs]


class VocabularySize(Metric):
    """The number of distinct words and pairs of neighbouring words in the captions."""

    name = "vocabulary_size"
    bounds = (0, math.inf)
    scale = 1
    set_level = True

    def measure(self, examples: Sequence[Example]) -> Any:
        return caption_tokens(examples, "ptb")

    def value(self, rows: Rows) -> float:
        return len(set().union(*rows, *map(pairwise, rows)))

    def caption_values(self, rows: Rows) -> list[float]:
        return [len({*tokens, *pairwise(tokens)}) for tokens in rows]


class NovelSentences(Metric):
    """The share of captions that are not among the training captions, whatever their case and punctuation."""

    name = "novel_sentences"
    needs = ("train_captions",)
    bounds = (0, 1)
    default = True

    def prepare(self, corpus: Corpus) -> None:
        self.seen = {" ".join(tokenize(text)) for text in corpus.train_captions}

    def measure(self, examples: Sequence[Example]) -> list[bool]:
        return [bool(tokens) and " ".join(tokens) not in self.seen for tokens in caption_tokens(examples, "ptb")]


class Length(Metric):
    """The mean number of tokens in a caption, without punctuation."""

    name = "length"
    direction = "neither"
    bounds = (0, math.inf)
    scale = 1
    default = "objects"  # to be read beside CHAIR

    def measure(self, examples: Sequence[Example]) -> list[int]:
        return list(map(len, caption_tokens(examples, "ptb")))


@functools.cache
def _tagger(data: Path) -> Any:
    from nltk.tag.perceptron import PerceptronTagger

    return PerceptronTagger.decode_json_obj(json.loads((data / "tagger.json").read_bytes()))


@shared
def adjectives_in(examples: Sequence[Example], data: Path) -> list[list[str]]:
    tagger, found = _tagger(data), []
    with progress(len(examples), "Tagging", "caption") as bar:
        for tokens in caption_tokens(examples, "ptb"):
            found.append([word for word, tag in tagger.tag(list(tokens)) if tag.startswith("JJ")])
            bar.update()
    return found


class AdjectiveRate(Metric):
    """The share of tokens that NLTK's tagger takes for adjectives."""

    name = "adjective_rate"
    direction = "neither"
    bounds = (0, 1)

    def prepare(self, corpus: Corpus) -> None:
        require("nltk", self.name)
        self.data = NltkData().find()

    def measure(self, examples: Sequence[Example]) -> list[tuple[int, int]]:
        pairs = zip(adjectives_in(examples, self.data), caption_tokens(examples, "ptb"), strict=True)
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
