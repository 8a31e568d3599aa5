"""ROUGE-L (Lin 2004), as pycocoevalcap computes it."""

from collections.abc import Sequence
from itertools import starmap

from capwap_eval import Example
from capwap_plugins._tokens import ReferenceMetric, Tokens

BETA = 1.2


def best_precision_and_recall(caption: Tokens, references: Sequence[Tokens]) -> tuple[float, float]:
    """Each from the reference that suits it best, by the bit-parallel longest common subsequence of Hyyrö (2004)."""
    places, bit = dict.fromkeys(caption, 0), 1
    for word in caption:
        places[word] |= bit
        bit += bit
    every, place_of = bit - 1, places.get
    longest, recall = 0, 0.0
    for reference in references:
        unmatched = every
        for mask in filter(None, map(place_of, reference)):
            matched = unmatched & mask
            unmatched = (unmatched + matched) | (unmatched - matched)
        if common := (every & ~unmatched).bit_count():
            if common > longest:
                longest = common
            if common > recall * len(reference):
                recall = common / len(reference)
    return longest / (len(caption) or 1), recall


class RougeL(ReferenceMetric):
    """The longest sequence of words that the caption shares with a reference, as an F-score."""

    name = "rouge_l"
    default = True

    def measure(self, examples: Sequence[Example]) -> list[float]:
        return [
            (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision) if precision else 0.0
            for precision, recall in starmap(best_precision_and_recall, self.token_pairs(examples))
        ]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, float]]]:
        bests = starmap(best_precision_and_recall, self.token_pairs(examples))
        return [[{"precision": precision, "recall": recall}] for precision, recall in bests]
