"""ROUGE-L (Lin 2004), as pycocoevalcap computes it, by the bit-parallel longest common subsequence of Hyyrö (2004)."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np
import numpy.typing as npt

from capwap_eval import Example
from capwap_plugins._tokens import Ints, Numbered, ReferenceMetric, ReferenceTokens, Tokens, caption_tokens, numbered
from capwap_plugins.ngrams.counts import Floats, ranges

BETA = 1.2
WORD_BITS = 64  # captions of up to so many tokens are compared as arrays
FEWEST_TOGETHER = 32
TABLE_CELLS = 2**17

Bits = npt.NDArray[np.uint64]


def best_precision_and_recall(caption: Tokens, references: Sequence[Tokens]) -> tuple[float, float]:
    """Each from the reference that suits it best."""
    places, bit = dict.fromkeys(caption, 0), 1
    for word in caption:
        places[word] |= bit
        bit += bit
    every, longest, recall = bit - 1, 0, 0.0
    for reference in references:
        unmatched = every
        for mask in filter(None, map(places.get, reference)):
            matched = unmatched & mask
            unmatched = (unmatched + matched) | (unmatched - matched)
        if common := (every & ~unmatched).bit_count():
            longest, recall = max(longest, common), max(recall, common / len(reference))
    return longest / (len(caption) or 1), recall


def _best_of_many(captions: Numbered, known: ReferenceTokens, images: Ints) -> Floats:
    """The same for short captions, with every pair of a caption and a reference taking each step together."""
    sizes, references = known.sizes[images], ranges(known.firsts[images], known.sizes[images])
    lengths, firsts = known.numbered.lengths[references], sizes.cumsum() - sizes
    own = np.fromiter(map(known.vocabulary.get, captions.tokens, repeat(-1)), np.int64)[captions.numbers]
    words = known.numbered.numbers[ranges(known.starts[references], lengths)]
    masks = _masks(own, captions.lengths, words, np.add.reduceat(lengths, firsts), len(known.vocabulary))
    hits = np.flatnonzero(masks != 0)
    common = _common_lengths(masks[hits], np.diff(np.searchsorted(hits, lengths.cumsum()), prepend=0))
    precisions = np.maximum.reduceat(common, firsts) / np.maximum(captions.lengths, 1)
    return np.column_stack([precisions, np.maximum.reduceat(common / np.maximum(lengths, 1), firsts)])


def _masks(own: Ints, lengths: Ints, words: Ints, counts: Ints, vocabulary: int) -> Bits:
    """For each of the references' `words`, its places in its caption, from a table of a few captions at a time."""
    together = max(TABLE_CELLS // (vocabulary + 1), 1)
    rows = np.arange(len(lengths)) % together * (vocabulary + 1) + 1  # the first cell takes unknown words
    cells, wanted = own + rows.repeat(lengths), words + rows.repeat(counts)
    bits = np.uint64(1) << ranges(0 * lengths, lengths).astype(np.uint64)
    ours, theirs = (each.cumsum()[together - 1 :: together] for each in (lengths, counts))
    table, found = np.zeros(together * (vocabulary + 1), np.uint64), []
    for some, values, asked in zip(np.split(cells, ours), np.split(bits, ours), np.split(wanted, theirs), strict=True):
        np.add.at(table, some, values)
        found.append(table.take(asked))
        table[some] = 0
    return np.concatenate(found)


def _common_lengths(masks: Bits, counts: Ints) -> Ints:
    """Each pair has `counts` masks: for each word of the reference that the caption has, its places in the caption."""
    unmatched, starts = np.full(len(counts), ~np.uint64(0)), counts.cumsum() - counts
    pairs = np.arange(len(counts))
    for step in range(counts.max(initial=0)):
        pairs = pairs[counts[pairs] > step]
        before = unmatched[pairs]
        matched = before & masks[starts[pairs] + step]
        unmatched[pairs] = (before + matched) | (before - matched)
    return np.asarray(np.unpackbits((~unmatched).view(np.uint8)).reshape(-1, WORD_BITS).sum(axis=1), np.int64)


class RougeL(ReferenceMetric):
    """The longest sequence of words that the caption shares with a reference, as an F-score."""

    name = "rouge_l"
    default = True

    def measure(self, examples: Sequence[Example]) -> Floats:
        precision, recall = self._bests(examples).T
        product, weighted = (1 + BETA**2) * precision * recall, recall + BETA**2 * precision
        return np.asarray(np.divide(product, weighted, out=np.zeros(len(examples)), where=precision > 0))

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, float]]]:
        return [[{"precision": precision, "recall": recall}] for precision, recall in self._bests(examples).tolist()]

    def _bests(self, examples: Sequence[Example]) -> Floats:
        captions, wanted = caption_tokens(examples, self.tokenizer), [each.references or () for each in examples]
        known, images = self.references.covering(wanted)
        is_together = np.array([len(x) <= WORD_BITS for x in captions], bool) & (len(examples) >= FEWEST_TOGETHER)
        found = np.zeros((len(examples), 2))
        if (short := np.flatnonzero(is_together)).size:
            found[short] = _best_of_many(numbered([captions[each] for each in short.tolist()]), known, images[short])
        for each in np.flatnonzero(~is_together).tolist():
            found[each] = best_precision_and_recall(captions[each], known[wanted[each]])
        return found
