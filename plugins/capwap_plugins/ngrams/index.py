"""The n-grams of many images' references, counted once, and the n-grams that captions share with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, repeat

import numpy as np

from capwap_eval import Corpus, Example, shared
from capwap_plugins._tokens import (
    Numbered,
    References,
    ReferenceTokens,
    Tokenizer,
    caption_tokens,
    numbered,
    reference_tokens,
)
from capwap_plugins.ngrams.counts import Counts, Ints, count_ngrams, ranges, run_bounds, run_starts
from capwap_plugins.ngrams.lookup import Lookup


class ReferenceIndex:
    def __init__(self, images: Sequence[References], tokens: ReferenceTokens, with_end: bool) -> None:
        """`tokens` has just these images. One that is listed twice counts twice, as a repeated row does in CIDEr."""
        self.tokens, self.with_end, whole = tokens, with_end, tokens.numbered
        self.numbers, self.sizes, self.firsts = tokens.images, tokens.sizes, tokens.firsts
        if len(images) > len(tokens.images):
            own = tokens.covering(images)[1]
            references = ranges(tokens.firsts[own], tokens.sizes[own])
            lengths = whole.lengths[references]
            whole = Numbered(whole.tokens, whole.numbers[ranges(tokens.starts[references], lengths)], lengths)
            self.numbers, self.sizes = dict(zip(images, count())), tokens.sizes[own]
            self.firsts = self.sizes.cumsum() - self.sizes
        self.counts = count_ngrams(whole, with_end)
        owners = np.repeat(np.arange(len(images)), self.sizes)
        # For each order: every (n-gram, image) as one sorted number, and where its entries begin.
        self.keys: list[Ints] = []
        self.bounds: list[Ints] = []
        for entries in self.counts.orders:
            keys = entries.ngram * len(images) + owners[entries.sentence]
            self.bounds.append(run_bounds(run_starts(keys)))
            self.keys.append(keys[self.bounds[-1][:-1]])
        self.lookups = list(map(Lookup, self.keys))


def index_of(images: Sequence[References], tokenizer: Tokenizer, with_end: bool) -> ReferenceIndex:
    return ReferenceIndex(images, ReferenceTokens(images, tokenizer), with_end)


@shared
def reference_index(corpus: Corpus, tokenizer: Tokenizer, with_end: bool) -> ReferenceIndex:
    """A streamed set has none, and each batch counts its own references."""
    return ReferenceIndex([] if corpus.scratch else corpus.references, reference_tokens(corpus, tokenizer), with_end)


@dataclass(frozen=True)
class Matches:
    """Of one order: the captions' entries that some reference of their image has too."""

    own: Ints
    sizes: Ints  # for each of those, the number of such references
    theirs: Ints  # the references' entries, `sizes` at a time


@dataclass(frozen=True, eq=False)
class Overlap:
    captions: Counts
    index: ReferenceIndex
    images: Ints  # each caption's image, as the index numbers it
    numbers: Sequence[Ints]  # for each order, the index's number for each n-gram of the captions, or -1
    matches: Sequence[Matches]


def overlap_of(examples: Sequence[Example], index: ReferenceIndex) -> Overlap:
    """BLEU and CIDEr of one run ask for the same examples, and get the one result."""
    overlaps, positions = zip(*_place_in_batch(examples, index), strict=True)
    is_whole = len(set(overlaps)) == 1 and positions == tuple(range(len(overlaps[0].images)))
    overlap: Overlap = overlaps[0] if is_whole else _overlap(examples, index)
    return overlap


@shared
def _place_in_batch(examples: Sequence[Example], index: ReferenceIndex) -> list[tuple[Overlap, int]]:
    return list(zip(repeat(_overlap(examples, index)), range(len(examples))))


def _overlap(examples: Sequence[Example], index: ReferenceIndex) -> Overlap:
    wanted = [example.references or () for example in examples]
    images = np.fromiter(map(index.numbers.get, wanted, repeat(-1)), np.int64, len(wanted))
    if (images < 0).any():  # references that came with a reward's batch
        return _overlap(examples, index_of(list(dict.fromkeys(wanted)), index.tokens.tokenizer, index.with_end))
    captions = count_ngrams(numbered(caption_tokens(examples, index.tokens.tokenizer)), index.with_end)
    numbers = index.counts.trie.numbers_of(captions.trie)
    matches = []
    for entries, known, find, bounds in zip(captions.orders, numbers, index.lookups, index.bounds, strict=True):
        ngrams = known[entries.ngram]
        own = np.flatnonzero(ngrams >= 0)
        found = find(ngrams[own] * len(index.sizes) + images[entries.sentence[own]])
        hits = np.flatnonzero(found >= 0)
        found = found[hits]
        firsts = bounds[found]
        sizes = bounds[1:][found] - firsts
        matches.append(Matches(own[hits], sizes, ranges(firsts, sizes)))
    return Overlap(captions, index, images, numbers, matches)
