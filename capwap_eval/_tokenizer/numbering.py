"""Many texts' tokens as numbers, without a list or a call for each text."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count
from typing import Literal

import numpy as np
import numpy.typing as npt
from more_itertools import sliced

from capwap_eval._tokenizer.tokenize import plain_word, tokenize

Ints = npt.NDArray[np.int64]

_TEXTS_AT_ONCE = 1000  # whose chunks stay in a core's cache
_BETWEEN = "\0"
_END, _NOT_PLAIN = -1, -2


class _Numbers(dict[str, int]):
    """Of each chunk's token."""

    def __init__(self) -> None:
        super().__init__({_BETWEEN: _END})
        self.tokens: defaultdict[str, int] = defaultdict(count().__next__)

    def __missing__(self, chunk: str) -> int:
        number = self[chunk] = self.tokens[word] if (word := plain_word(chunk)) else _NOT_PLAIN
        return number


def number_tokens(
    texts: Sequence[str], tokenizer: Literal["ptb", "intl", "zh"] = "ptb"
) -> tuple[list[str], Ints, Ints]:
    """Split many `texts` as `tokenize` does with that `tokenizer`, but faster, and number their tokens.

    It returns a vocabulary, which may have a few spare words; every token's place in it; and each text's length.

    >>> number_tokens(["A dog.", "", "a dog's ball"])
    (['a', 'dog', 'ball', "'s"], array([0, 1, 0, 1, 3, 2]), array([2, 0, 4]))
    """
    numbers, empty = _Numbers(), np.zeros(0, np.int64)
    parts = [(empty, empty), *(_of_some(some, tokenizer, numbers) for some in sliced(texts, _TEXTS_AT_ONCE))]
    found, lengths = map(np.concatenate, zip(*parts, strict=True))
    return list(numbers.tokens), found, lengths


def _of_some(texts: Sequence[str], tokenizer: Literal["ptb", "intl", "zh"], numbers: _Numbers) -> tuple[Ints, Ints]:
    """A text with any chunk that is not a plain word is split on its own, and its tokens take the chunks' place."""
    joined = f" {_BETWEEN} ".join([*texts, ""]).replace(f" . {_BETWEEN}", f" {_BETWEEN}")
    is_simple = tokenizer == "ptb" and joined.count(_BETWEEN) == len(texts)
    chunks = joined.split() if is_simple else ["?", _BETWEEN] * len(texts)
    found = np.fromiter(map(numbers.__getitem__, chunks), np.int64, len(chunks))
    ends = np.flatnonzero(found == _END)
    lengths = np.diff(ends, prepend=-1) - 1
    others = np.searchsorted(ends, np.flatnonzero(found == _NOT_PLAIN))
    is_plain = np.bincount(others, minlength=len(texts)) == 0
    plain = found[is_plain.repeat(lengths + 1) & (found >= 0)]
    split = [tokenize(texts[index], tokenizer) for index in np.flatnonzero(~is_plain).tolist()]
    lengths[~is_plain] = list(map(len, split))
    merged, places = np.empty(lengths.sum(), np.int64), is_plain.repeat(lengths)
    merged[places], merged[~places] = plain, list(map(numbers.tokens.__getitem__, chain.from_iterable(split)))
    return merged, lengths
