"""The tokens of captions and references, made once for all the metrics of a run."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

from capwap_eval import Corpus, Example, Metric, shared
from capwap_eval.toolkit import sentence_form, tokenize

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


class ReferenceTokens(dict[References, tuple[Tokens, ...]]):
    """The tokens of each image's references. Those that come with a reward's batch are made but not kept."""

    def __init__(self, known: Sequence[References], tokenizer: Tokenizer) -> None:
        self.tokenizer, self._split, known = tokenizer, SPLITTERS[tokenizer], list(dict.fromkeys(known))
        super().__init__(zip(known, map(self.__missing__, known), strict=True))

    def __missing__(self, references: References) -> tuple[Tokens, ...]:
        return tuple(map(tuple, map(self._split, references)))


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
