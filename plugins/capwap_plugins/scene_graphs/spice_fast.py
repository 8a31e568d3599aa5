"""SPICE's idea on spaCy's parser: other numbers than the original's, fast enough to train on."""

import functools
import json
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from more_itertools import map_reduce, sliced

from capwap_eval import Corpus, Example, shared
from capwap_eval.toolkit import tokenize
from capwap_plugins._programs.nltk_data import NltkData
from capwap_plugins._programs.process import Program
from capwap_plugins.scene_graphs.matching import Graph, match_graphs, wordnet_in
from capwap_plugins.scene_graphs.parser import BATCH_SIZE, SpacyModel
from capwap_plugins.scene_graphs.scoring import GraphMatch, SceneGraphMetric, sentences_of
from capwap_plugins.scene_graphs.tuples import Statement

KEPT_REFERENCES = 700_000

PROGRAM = Program("spaCy", lambda: [sys.executable, "-P", "-m", f"{__package__}.worker", str(SpacyModel().find())])


class TupleExtractor:
    """Parses texts for one run, and remembers the references, which a reward meets again."""

    def __init__(self) -> None:
        SpacyModel().find()
        self._data = NltkData().find()
        self._kept: dict[str, list[Statement]] = {}

    def statements(self, texts: Iterable[str]) -> dict[str, list[Statement]]:
        found = {text: self._kept.get(text, []) for text in texts}
        pending = [(text, each) for text in found if text not in self._kept for each in sentences_of(text, tokenize)]
        lines = [json.dumps([tokens for _, tokens in batch]) for batch in sliced(pending, BATCH_SIZE)]
        answers = PROGRAM.ask_each(lines, json.loads, "batch") if lines else []
        for (text, _), statements in zip(pending, chain.from_iterable(answers), strict=True):
            found[text] += map(tuple, statements)
        return found

    def matches(self, examples: Sequence[Example]) -> list[GraphMatch]:
        by_references = map_reduce(examples, lambda example: example.references or ())
        references = list(chain.from_iterable(by_references))
        found = self.statements([*references, *(example.caption for example in examples)])
        if len(self._kept) < KEPT_REFERENCES:
            self._kept.update((text, found[text]) for text in references)
        wordnet, results = wordnet_in(self._data), {}
        graph_of = functools.lru_cache(maxsize=10_000)(lambda text: Graph(found[text], wordnet))
        for texts, group in by_references.items():
            # Sorted, because of two statements that say the same the first is kept.
            truth = Graph(sorted(chain.from_iterable(found[text] for text in texts)), wordnet)
            results.update({each: match_graphs(graph_of(each.caption), truth) for each in group})
        return [results[example] for example in examples]


@shared
def extractor_for(corpus: Corpus) -> TupleExtractor:
    return TupleExtractor()


@shared
def fast_matches(examples: Sequence[Example], extractor: TupleExtractor) -> list[GraphMatch]:
    return extractor.matches(examples)


class SpiceFast(SceneGraphMetric):
    """SPICE's F-score on tuples from spaCy's parser, without Java. Its numbers are its own."""

    name = "spice_fast"

    def prepare(self, corpus: Corpus) -> None:
        self.extractor = extractor_for(corpus)

    def matches(self, examples: Sequence[Example]) -> list[GraphMatch]:
        return fast_matches(examples, self.extractor)

    def provenance(self) -> dict[str, Any]:
        return {"model": SpacyModel.model, "wordnet": "3.0"}
