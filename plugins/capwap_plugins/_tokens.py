"""The tokens of captions and references, made once for all the metrics of a run."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count, pairwise, repeat
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from capwap_eval import Corpus, Example, Metric, shared
from capwap_eval.toolkit import number_tokens, sentence_form, tokenize

Ints: TypeAlias = npt.NDArray[np.int64]
Tokens: TypeAlias = Sequence[str]
Tokenizer: TypeAlias = Literal["ptb", "intl", "zh", "none"]
References: TypeAlias = tuple[str, ...]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


FUNCTION_WORDS = word_set(
    """a an the of in on at to with and is are was were be has have its it his her their there that this some as by for
    from while s"""
)


def as_prose(caption: str) -> str:
    """One way of writing a caption, so that no system is ranked on its casing or its final punctuation."""
    return sentence_form(caption.lower().rstrip(" .!?…,;:"))


def _split_at_spaces(text: str) -> list[str]:
    return list(filter(None, text.split(" ")))


SPLITTERS: dict[str, Callable[[str], list[str]]] = {
    "ptb": tokenize,
    "intl": functools.partial(tokenize, tokenizer="intl"),
    "zh": functools.partial(tokenize, tokenizer="zh"),
    "none": _split_at_spaces,
}
_BRACKET = re.compile("-[lr][rsc]b-")


def words_among(tokens: Tokens) -> Tokens:
    """Less the marks that the Treebank keeps as tokens: Markdown's, brackets, and symbols such as "%"."""
    if "".join(tokens).isalnum():
        return tokens
    return tuple([token for token in tokens if any(map(str.isalnum, _BRACKET.sub("", token)))])


def echoed(tokens: Tokens, longest: int) -> set[int]:
    """The positions of a phrase, of up to `longest` tokens, that follows itself."""
    return {
        start + offset
        for size in range(1, longest + 1)
        for start in range(size, len(tokens) - size + 1)
        if tokens[start - size : start] == tokens[start : start + size]
        for offset in range(size)
    }


class _WhileOptionIs:
    def __init__(self, attribute: str, value: str, on_class: bool) -> None:
        self.attribute, self.value, self.on_class = attribute, value, on_class

    def __get__(self, metric: Metric | None, kind: type) -> bool:
        return self.on_class if metric is None else str(getattr(metric, self.attribute)).split("@")[0] == self.value


def while_option_is(attribute: str, value: str, *, by_default: bool = True) -> Any:
    """For `english_only`, where it depends on an option. A model counts at any revision."""
    return _WhileOptionIs(attribute, value, by_default)


class Numbered(NamedTuple):
    """Many texts' tokens, one after another, by their places in a vocabulary."""

    tokens: list[str]
    numbers: Ints
    lengths: Ints


def numbered(texts: Sequence[Tokens]) -> Numbered:
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    tokens: defaultdict[str, int] = defaultdict(count().__next__)
    numbers = np.fromiter(map(tokens.__getitem__, chain.from_iterable(texts)), np.int64, int(lengths.sum()))
    return Numbered(list(tokens), numbers, lengths)


class ReferenceTokens:
    """The tokens of some images' references, kept as numbers. Those that come with a batch are made but not kept."""

    def __init__(self, images: Iterable[References], tokenizer: Tokenizer) -> None:
        self.tokenizer, self.images = tokenizer, dict(zip(dict.fromkeys(images), count()))
        texts = list(chain.from_iterable(self.images))
        if tokenizer == "none":
            self.numbered = numbered(list(map(_split_at_spaces, texts)))
        else:
            self.numbered = Numbered(*number_tokens(texts, tokenizer))
        self.sizes = np.fromiter(map(len, self.images), np.int64, len(self.images))
        self.firsts = self.sizes.cumsum() - self.sizes  # each image's first reference
        self.starts = np.append(0, self.numbered.lengths.cumsum())  # each reference's first token
        self._words = np.array(self.numbered.tokens, dtype=object)

    @functools.cached_property
    def vocabulary(self) -> dict[str, int]:
        return dict(zip(self.numbered.tokens, count()))

    def __getitem__(self, references: References) -> tuple[Tokens, ...]:
        if (image := self.images.get(references)) is None:
            return tuple(map(tuple, map(SPLITTERS[self.tokenizer], references)))
        first = self.firsts.item(image)
        bounds = self.starts[first : first + len(references) + 1].tolist()
        words = tuple(self._words[self.numbered.numbers[bounds[0] : bounds[-1]]])
        return tuple([words[start - bounds[0] : end - bounds[0]] for start, end in pairwise(bounds)])

    def covering(self, wanted: Sequence[References]) -> tuple["ReferenceTokens", Ints]:
        """These, or new ones if any that are wanted are not among them; and each one's number there."""
        images = np.fromiter(map(self.images.get, wanted, repeat(-1)), np.int64, len(wanted))
        return (self, images) if (images >= 0).all() else ReferenceTokens(wanted, self.tokenizer).covering(wanted)


@shared
def caption_tokens(examples: Sequence[Example], tokenizer: Tokenizer) -> list[Tokens]:
    return list(map(tuple, map(SPLITTERS[tokenizer], [example.caption for example in examples])))


@shared
def caption_words(examples: Sequence[Example], tokenizer: Tokenizer) -> list[Tokens]:
    return list(map(words_among, caption_tokens(examples, tokenizer)))


@shared
def reference_tokens(corpus: Corpus, tokenizer: Tokenizer) -> ReferenceTokens:
    return ReferenceTokens([] if corpus.scratch else corpus.references, tokenizer)


class ReferenceMetric(Metric):
    """Compares a caption's tokens with its references'. With `tokenizer="none"`, texts are only split at spaces."""

    needs = ("references",)
    bounds: tuple[float, float] = (0, 1)

    def __init__(self, tokenizer: Tokenizer = "ptb") -> None:
        self.tokenizer = tokenizer

    def prepare(self, corpus: Corpus) -> None:
        self.references = reference_tokens(corpus, self.tokenizer)

    def token_pairs(self, examples: Sequence[Example]) -> list[tuple[Tokens, tuple[Tokens, ...]]]:
        references = [self.references[example.references or ()] for example in examples]
        return list(zip(caption_tokens(examples, self.tokenizer), references, strict=True))

    def word_pairs(self, examples: Sequence[Example]) -> list[tuple[Tokens, tuple[Tokens, ...]]]:
        return [(words_among(own), tuple(map(words_among, theirs))) for own, theirs in self.token_pairs(examples)]
