"""BLEU (Papineni et al. 2002), with the constants and the closest reference length of pycocoevalcap."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from capwap_eval import Corpus, Example, Rows, shared
from capwap_plugins._tokens import ReferenceMetric, Tokenizer
from capwap_plugins.ngrams.counts import ORDERS, Ints, ranges
from capwap_plugins.ngrams.index import Overlap, ReferenceIndex, overlap_of, reference_index

# They keep a miss from being exactly 0. That orders captions which would tie, and published correlations rely on it.
TINY, SMALL = 1e-15, 1e-9


@shared
def bleu_rows(examples: Sequence[Example], index: ReferenceIndex) -> list[bytes]:
    """The caption's length and the closest reference's; then, for each order, its matched n-grams and all of them."""
    overlap = overlap_of(examples, index)
    lengths = overlap.captions.lengths
    columns = [lengths, _closest_lengths(overlap)]
    for order, matches in enumerate(overlap.matches):
        own, theirs = overlap.captions.orders[order], overlap.index.counts.orders[order]
        most = np.maximum.reduceat(theirs.count[matches.theirs], np.cumsum(matches.sizes) - matches.sizes)
        clipped = np.minimum(own.count[matches.own], most)
        columns += [np.bincount(own.sentence[matches.own], clipped, len(lengths)), np.maximum(lengths - order, 0)]
    rows = np.ascontiguousarray(np.column_stack(columns), np.int64)
    return list(rows.view(f"V{rows[0].nbytes}").ravel().tolist())  # bytes are joined again far faster than arrays


def _closest_lengths(overlap: Overlap) -> Ints:
    index = overlap.index
    sizes = index.sizes[overlap.images]
    lengths = index.counts.lengths[ranges(index.firsts[overlap.images], sizes)]
    gaps = np.abs(lengths - np.repeat(overlap.captions.lengths, sizes))
    ranked = (gaps << 32) | lengths  # a tie goes to the shorter
    return np.minimum.reduceat(ranked, np.cumsum(sizes) - sizes) & 0xFFFFFFFF


class Bleu(ReferenceMetric):
    order = ORDERS
    default = True

    def __init__(self, smooth: bool = False, tokenizer: Tokenizer = "ptb") -> None:
        super().__init__(tokenizer)
        self.smooth = smooth

    def prepare(self, corpus: Corpus) -> None:
        self.index = reference_index(corpus, self.tokenizer, False)

    def measure(self, examples: Sequence[Example]) -> Rows:
        return np.frombuffer(b"".join(bleu_rows(examples, self.index)), np.int64).reshape(len(examples), -1)[
            :, : 2 + 2 * self.order
        ]

    def value(self, rows: Rows) -> float:
        return self.caption_values(rows.sum(axis=0, keepdims=True))[0]

    def caption_values(self, rows: Rows) -> list[float]:
        added = (np.arange(self.order) > 0) * self.smooth  # Lin and Och 2004: one more of each, above unigrams
        precisions = (rows[:, 2::2] + added + TINY) / (rows[:, 3::2] + added + SMALL)
        ratio = (rows[:, 0] + TINY) / (rows[:, 1] + SMALL)
        scores = precisions.prod(axis=1) ** (1 / self.order) * np.exp(np.minimum(1 - 1 / ratio, 0))
        return list(scores.tolist())

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        return [
            [{"matched": row[2::2], "ngrams": row[3::2], "reference_length": row[1]}]
            for row in self.measure(examples).tolist()
        ]


class Bleu1(Bleu):
    """The share of the caption's words that a reference has, with a penalty for brevity."""

    name, order = "bleu_1", 1


class Bleu2(Bleu):
    """BLEU over n-grams of up to two words."""

    name, order = "bleu_2", 2


class Bleu3(Bleu):
    """BLEU over n-grams of up to three words."""

    name, order = "bleu_3", 3


class Bleu4(Bleu):
    """BLEU over n-grams of up to four words."""

    name, order = "bleu_4", 4
