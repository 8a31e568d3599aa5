"""CIDEr-D (Vedantam et al. 2015), which papers and pycocoevalcap call CIDEr."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from capwap_eval import Corpus, Example, InputError
from capwap_eval.toolkit import user_path, warn
from capwap_plugins._tokens import ReferenceMetric, Tokenizer, while_option_is
from capwap_plugins.ngrams.counts import Counts, Floats
from capwap_plugins.ngrams.idf import IdfTable, coco_table, load_idf
from capwap_plugins.ngrams.index import ReferenceIndex, overlap_of, reference_index
from capwap_plugins.ngrams.streamed_idf import StreamedIdf

SIGMA = 6.0
FEW_IMAGES = 100


class Cider(ReferenceMetric):
    """CIDEr-D: agreement with the references on n-grams, where rare ones weigh more."""

    name = "cider"
    bounds = (0, 10)
    default = True
    english_only = while_option_is("idf", "coco", by_default=False)

    def __init__(self, idf: str | Path = "corpus", eos: bool = False, tokenizer: Tokenizer = "ptb") -> None:
        super().__init__(tokenizer)
        self.idf, self.eos = idf, eos

    def prepare(self, corpus: Corpus) -> None:
        self.index = reference_index(corpus, self.tokenizer, self.eos)
        if self.idf == "corpus":
            self.table = _corpus_table(self.index, corpus)
        else:
            self.table = coco_table() if self.idf == "coco" else load_idf(user_path(self.idf))
            self._check_tokenizer(self.table)
        self.reference_scales = self._scales_of(self.index)

    def measure(self, examples: Sequence[Example]) -> Floats:
        scores: Floats = self._by_order(examples).mean(axis=1)
        return scores

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        return [[{"by_order": row}] for row in self._by_order(examples).tolist()]

    def provenance(self) -> dict[str, Any]:
        if self.idf == "corpus" or not isinstance(self.table, IdfTable):
            return {}
        return {"idf_images": self.table.images, "idf_hash": self.table.digest}

    def _check_tokenizer(self, table: IdfTable) -> None:
        """Under another tokenizer, the table lacks the captions' n-grams, and they would all weigh the most."""
        counted, used = table.tokenizer, self.tokenizer
        if counted == used or (counted is None and used in ("ptb", "none")):  # the two that an unmarked table can have
            return
        problem = f"The IDF table {self.idf} was counted with the tokenizer {counted or 'ptb or none'}, not {used}."
        fix = f"Use idf=corpus, or write a table with save_idf(references, PATH, tokenizer={used!r})."
        if "none" not in (counted, used):
            raise InputError(f"{problem} {fix}")
        warn(f"{problem} Its weights fit only if the text that was split at spaces had the same tokens. {fix}")

    def _by_order(self, examples: Sequence[Example]) -> Floats:
        overlap = overlap_of(examples, self.index)
        captions, references = overlap.captions, overlap.index.counts
        if isinstance(self.table, IdfTable) and self.table.trie is references.trie:
            weights = self.table.weights_at(overlap.numbers)
        else:
            weights = self.table.weights_of(captions.trie)
        caption_scales = _inverse_norms(captions, weights)
        reference_scales = self.reference_scales if overlap.index is self.index else self._scales_of(overlap.index)
        columns = []
        for order, matches in enumerate(overlap.matches):
            own, theirs = captions.orders[order], references.orders[order]
            entries = np.repeat(matches.own, matches.sizes)
            caption, reference = own.sentence[entries], theirs.sentence[matches.theirs]
            count = theirs.count[matches.theirs]
            products = np.minimum(own.count[entries], count) * count * weights[order][own.ngram[entries]] ** 2
            penalties = np.exp((captions.lengths[caption] - references.lengths[reference]) ** 2 / (-2 * SIGMA**2))
            sums = np.bincount(caption, products * penalties * reference_scales[order][reference], len(examples))
            columns.append(sums * caption_scales[order])
        return np.column_stack(columns) * (10 / overlap.index.sizes[overlap.images])[:, None]

    def _scales_of(self, index: ReferenceIndex) -> list[Floats]:
        return _inverse_norms(index.counts, self.table.weights_of(index.counts.trie))


def _inverse_norms(counts: Counts, weights: Sequence[Floats]) -> list[Floats]:
    """For each order, one over the length of each sentence's vector, or 0 where that is 0."""
    squares = [
        np.bincount(entries.sentence, (entries.count * each[entries.ngram]) ** 2, len(counts.lengths))
        for entries, each in zip(counts.orders, weights, strict=True)
    ]
    return [np.divide(1, np.sqrt(each), out=np.zeros(len(each)), where=each > 0) for each in squares]


def _corpus_table(index: ReferenceIndex, corpus: Corpus) -> IdfTable | StreamedIdf:
    advice = "Use cider:idf=coco, whose weights come from the COCO training captions"
    if (tokenizer := index.tokens.tokenizer) in ("intl", "zh"):
        advice = f"Use cider:idf=PATH, with a table of a training set from save_idf(..., tokenizer={tokenizer!r})"
    if not len(corpus.references):
        raise InputError(f"cider weighs n-grams by a whole set of references. {advice}, or pass references=.")
    streamed = corpus.scratch and StreamedIdf(corpus.references, tokenizer, index.with_end, corpus.scratch)
    table, distinct = (streamed, streamed.different) if streamed else (IdfTable.of(index), len(index.numbers))
    if table.is_flat:
        raise InputError(
            f"cider weighs n-grams by how rare they are among the images, so with one image all scores are 0. {advice}."
        )
    if distinct < FEW_IMAGES:
        warn(f"cider weighs n-grams by only {distinct} images here, so it is not comparable with other sets. {advice}.")
    return table
