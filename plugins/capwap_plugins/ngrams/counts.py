"""The n-grams of many sentences as sorted integers, so that counting and matching them are array operations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count, repeat
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from capwap_plugins._tokens import Ints as Ints
from capwap_plugins._tokens import Numbered
from capwap_plugins.ngrams.lookup import Lookup

Floats: TypeAlias = npt.NDArray[np.float64]

ORDERS = 4
END = ""  # The token for the end of a sentence. No text gives it.


@dataclass(frozen=True)
class Trie:
    """Numbers the distinct n-grams of each order alphabetically, so sums run in the same order in any batch."""

    words: dict[str, int]
    codes: Sequence[Ints]
    """For n = 2 to 4, sorted: (the number of the first n - 1 words) x len(words) + (the number of the last word)."""

    @cached_property
    def _lookups(self) -> list[Lookup]:
        return list(map(Lookup, self.codes))

    def numbers_of(self, other: "Trie") -> list[Ints]:
        """For each order, this trie's number for each n-gram of the other, or -1."""
        words = np.fromiter(map(self.words.get, other.words, repeat(-1)), np.int64, len(other.words))
        numbers = [words]
        for find, theirs in zip(self._lookups, other.codes, strict=True):
            start, last = np.divmod(theirs, max(len(other.words), 1))
            start, last = numbers[-1][start], words[last]
            possible = np.flatnonzero((start >= 0) & (last >= 0))
            numbers.append(np.full(len(theirs), -1))
            numbers[-1][possible] = find(start[possible] * len(self.words) + last[possible])
        return numbers


@dataclass(frozen=True)
class Entries:
    """Of one order: how often each n-gram occurs in each sentence that has it, by n-gram and then by sentence."""

    ngram: Ints
    sentence: Ints
    count: Ints


@dataclass(frozen=True)
class Counts:
    trie: Trie
    orders: Sequence[Entries]
    lengths: Ints


def count_ngrams(sentences: Numbered, with_end: bool = False) -> Counts:
    words, numbers, lengths = _as_words(sentences, with_end)
    owners = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths + 1)
    padded = np.full(len(owners), -1, np.int32)  # a gap after each sentence, so that no n-gram runs into the next
    starts = np.arange(len(numbers)) + np.repeat(np.arange(len(lengths)), lengths)
    padded[starts], code = numbers, numbers
    codes, orders = [], []
    for order in range(1, ORDERS + 1):
        code, starts = _sorted_pairs(code, starts)
        is_new = run_starts(code)
        firsts = run_bounds(is_new)
        ngrams = np.arange(len(firsts) - 1).repeat(np.diff(firsts))
        sentence = owners.take(starts)
        bounds = run_bounds(is_new | run_starts(sentence))
        codes.append(code.take(firsts[:-1]))
        orders.append(Entries(ngrams.take(bounds[:-1]), sentence.take(bounds[:-1]).astype(np.int64), np.diff(bounds)))
        if order < ORDERS:
            last = padded[order:].take(starts)
            fits = last >= 0
            ngrams *= len(words)
            ngrams += last
            code, starts = ngrams[fits], starts[fits]
    return Counts(Trie(words, codes[1:]), orders, lengths)


def run_starts(values: npt.NDArray[Any]) -> npt.NDArray[np.bool_]:
    """True where a value differs from the one before it."""
    starts = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def run_bounds(starts: npt.NDArray[np.bool_]) -> Ints:
    """Where each run starts, and where the last one ends."""
    return np.concatenate((starts, (True,))).nonzero()[0]


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """The numbers from each start up to start + size, one range after another."""
    numbers: Ints = (starts + sizes - sizes.cumsum()).repeat(sizes) + np.arange(sizes.sum())
    return numbers


def _as_words(sentences: Numbered, with_end: bool) -> tuple[dict[str, int], Ints, Ints]:
    """The vocabulary in alphabetical order, every word's number in it, and each sentence's length."""
    tokens, numbers, lengths = sentences
    is_used = np.bincount(numbers, minlength=len(tokens)) > 0
    if not is_used.all():
        tokens, numbers = list(compress(tokens, is_used.tolist())), (is_used.cumsum() - 1)[numbers]
    pieces = " ".join(tokens).split()
    if pieces != tokens:
        # A token with a no-break space, such as "2 1/2", is one word to ROUGE-L but two to BLEU and CIDEr.
        sizes = np.array([len(token.split()) for token in tokens])
        lengths = np.diff(np.append(0, sizes[numbers].cumsum())[lengths.cumsum()], prepend=0)
        numbers = ranges((sizes.cumsum() - sizes)[numbers], sizes[numbers])
    words = dict(zip(sorted({*pieces, *[END] * with_end}), count()))
    numbers = np.fromiter(map(words.__getitem__, pieces), np.int64, len(pieces))[numbers]
    if with_end:  # an empty sentence gets none, so that it matches nothing
        numbers = np.insert(numbers, np.cumsum(lengths)[lengths > 0], words[END])
        lengths = lengths + (lengths > 0)
    return words, numbers, lengths


def _sorted_pairs(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """It uses up its arguments, since fresh memory costs more than the arithmetic."""
    shift = int(second.max(initial=0)).bit_length()
    if int(first.max(initial=0)).bit_length() + shift > 63:
        order = np.lexsort((second, first))
        return first[order], second[order]
    first <<= shift  # sorting values is several times as fast as sorting indices
    first |= second
    first.sort()
    np.bitwise_and(first, (1 << shift) - 1, out=second)
    first >>= shift
    return first, second
