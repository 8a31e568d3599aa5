"""SPICE's idea on spaCy's parser: other numbers than the original's, fast enough to train on."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from capwap_eval import Corpus, Example, shared
from capwap_eval.toolkit import progress, tokenize
from capwap_plugins._programs.nltk_data import NltkData
from capwap_plugins.scene_graphs.matching import Graph, agreement, wordnet_in
from capwap_plugins.scene_graphs.parser import SpacyModel, parse
from capwap_plugins.scene_graphs.scoring import Agreement, SceneGraphMetric, sentences_of
from capwap_plugins.scene_graphs.tuples import Statement, statements_of

KEPT_REFERENCES = 700_000


class Reading:
    """Parses texts for one run, and remembers the references, which a reward meets again."""

    def __init__(self) -> None:
        self._model: Path = SpacyModel().find()
        self._data = NltkData().find()
        self._kept: dict[str, list[Statement]] = {}

    def statements(self, texts: Iterable[str]) -> dict[str, list[Statement]]:
        found = {text: self._kept.get(text, []) for text in texts}
        pending = [(text, each) for text in found if text not in self._kept for each in sentences_of(text, tokenize)]
        with progress(len(pending), "Parsing", "sentence") as bar:
            for (text, _), words in zip(pending, parse([each for _, each in pending], self._model), strict=True):
                found[text] += statements_of(words)
                bar.update()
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
        for texts, group in by_references.items():
            # Sorted, because of two statements that say the same the first is kept.
            truth = Graph(sorted(chain.from_iterable(found[text] for text in texts)), wordnet)
            results.update({each: agreement(Graph(found[each.caption], wordnet), truth) for each in group})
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
