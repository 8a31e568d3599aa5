"""SPICE's idea on spaCy's parser: other numbers than the original's, fast enough to train on."""

import functools
import json
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from capwap_eval import Corpus, Example, shared
from capwap_eval.toolkit import tokenize
from capwap_plugins._programs.nltk_data import NltkData
from capwap_plugins._programs.process import Program
from capwap_plugins.scene_graphs.matching import Graph, agreement, wordnet_in
from capwap_plugins.scene_graphs.parser import BATCH_SIZE, SpacyModel
from capwap_plugins.scene_graphs.scoring import Agreement, SceneGraphMetric, sentences_of
from capwap_plugins.scene_graphs.tuples import Statement

KEPT_REFERENCES = 700_000

PROGRAM = Program("spaCy", lambda: [sys.executable, "-P", "-m", f"{__package__}.worker", str(SpacyModel().find())])


class Reading:
    """Parses texts for one run, and remembers the references, which a reward meets again."""

    def __init__(self) -> None:
        SpacyModel().find()
        self._data = NltkData().find()
        self._kept: dict[str, list[Statement]] = {}

    def statements(self, texts: Iterable[str]) -> dict[str, list[Statement]]:
        found = {text: self._kept.get(text, []) for text in texts}
        pending = [(text, each) for text in found if text not in self._kept for each in sentences_of(text, tokenize)]
        batches = [pending[start : start + BATCH_SIZE] for start in range(0, len(pending), BATCH_SIZE)]
        lines = [json.dumps([tokens for _, tokens in batch]) for batch in batches]
        answers = PROGRAM.ask_each(lines, json.loads, "batch") if lines else []
        for (text, _), statements in zip(pending, chain.from_iterable(answers), strict=True):
            found[text] += map(tuple, statements)
        return found

    def agreements(self, examples: Sequence[Example]) -> list[Agreement]:
        by_references: dict[tuple[str, ...], list[Example]] = {}
        for example in examples:
            by_references.setdefault(example.references or (), []).append(example)
        references = list(chain.from_iterable(by_references))
        found = self.statements([*references, *(example.caption for example in examples)])
        if len(self._kept) < KEPT_REFERENCES:
            self._kept.update((text, found[text]) for text in references)
        wordnet, results = wordnet_in(self._data), {}
        graph_of = functools.lru_cache(maxsize=10_000)(lambda text: Graph(found[text], wordnet))
        for texts, group in by_references.items():
            # Sorted, because of two statements that say the same the first is kept.
            truth = Graph(sorted(chain.from_iterable(found[text] for text in texts)), wordnet)
            results.update({each: agreement(graph_of(each.caption), truth) for each in group})
        return [results[example] for example in examples]


@shared
def reading_for(corpus: Corpus) -> Reading:
    return Reading()


@shared
def fast_agreements(examples: Sequence[Example], reading: Reading) -> list[Agreement]:
    return reading.agreements(examples)


class SpiceFast(SceneGraphMetric):
    """SPICE's F-score on tuples from spaCy's parser, without Java. Its numbers are its own."""

    name = "spice_fast"

    def prepare(self, corpus: Corpus) -> None:
        self.reading = reading_for(corpus)

    def agreements(self, examples: Sequence[Example]) -> list[Agreement]:
        return fast_agreements(examples, self.reading)

    def provenance(self) -> dict[str, Any]:
        return {"model": SpacyModel.model, "wordnet": "3.0"}
