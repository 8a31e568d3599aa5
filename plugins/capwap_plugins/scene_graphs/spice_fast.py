"""SPICE's idea on spaCy's parser: other numbers than the original's, fast enough to train on."""

import functools
import json
import sys
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

from more_itertools import map_reduce, sliced

from capwap_eval import Corpus, Example, shared
from capwap_eval.toolkit import tokenize
from capwap_plugins._programs.nltk_data import NltkData
from capwap_plugins._programs.process import Program
from capwap_plugins.scene_graphs.parser import BATCH_SIZE, SpacyModel
from capwap_plugins.scene_graphs.scoring import GraphMatch, SceneGraphMetric, sentences_of
from capwap_plugins.scene_graphs.tuples import ANYTHING, COLOURS, NUMBERS, SIZES, Statement

Meaning: TypeAlias = frozenset[Hashable]  # two words are the same if their meanings overlap

KEPT_REFERENCES = 700_000
SENSES = 3  # Of each word, the commonest. Rare senses make false synonyms: a dog is also a sausage.

_ATTRIBUTE_PARTS = {"colour": COLOURS, "count": frozenset(NUMBERS.values()), "size": SIZES}
_PARTS_OF_SPEECH = {1: ["n"], 2: ["n", "anv"], 3: ["n", "v", "n"]}
_PARTS = ("all", "object", "attribute", "relation", *_ATTRIBUTE_PARTS)

PROGRAM = Program("spaCy", lambda: [sys.executable, "-P", "-m", f"{__package__}.worker", str(SpacyModel().find())])


class WordNet:
    def __init__(self, data: Path) -> None:
        self._senses: dict[str, dict[str, list[int]]] = json.loads((data / "wordnet.json").read_bytes())
        self._meaning = functools.lru_cache(maxsize=100_000)(self._look_up)

    def meanings(self, statement: Statement) -> tuple[Meaning, ...]:
        kinds = ["", "v"] if statement[0] == ANYTHING else _PARTS_OF_SPEECH[len(statement)]
        return tuple(map(self._meaning, statement, kinds))

    def _look_up(self, phrase: str, kinds: str) -> Meaning:
        key = phrase.replace(" ", "_")
        verb, _, preposition = phrase.partition(" ")
        if kinds == "v" and preposition and verb in self._senses["v"]:
            return frozenset([phrase, preposition])  # "sit on", "lie on" and "on" are one relation
        return frozenset(
            [phrase, *((kind, each) for kind in kinds for each in self._senses[kind].get(key, [])[:SENSES])]
        )


wordnet_in = functools.cache(WordNet)


class Graph:
    """Statements, less those that only repeat an earlier one in other words."""

    def __init__(self, statements: Iterable[Statement], wordnet: WordNet) -> None:
        self.statements: list[Statement] = []
        self.meanings: list[tuple[Meaning, ...]] = []
        self._by_subject: dict[Hashable, list[int]] = {}
        self.parts: dict[str, set[int]] = {part: set() for part in _PARTS}
        """The positions of the statements of each part."""
        for statement in dict.fromkeys(statements):
            meanings = wordnet.meanings(statement)
            if not self.like(meanings):
                for sense in meanings[0]:
                    self._by_subject.setdefault((sense, len(meanings)), []).append(len(self.statements))
                for part in _parts_of(statement):
                    self.parts[part].add(len(self.statements))
                self.statements.append(statement)
                self.meanings.append(meanings)

    def like(self, meanings: Sequence[Meaning]) -> set[int]:
        """The positions of its statements that say the same."""
        near = {position for sense in meanings[0] for position in self._by_subject.get((sense, len(meanings)), ())}
        return {each for each in near if not any(map(frozenset.isdisjoint, self.meanings[each], meanings))}


def match_graphs(caption: Graph, references: Graph) -> GraphMatch:
    matches = list(map(references.like, caption.meanings))
    rows: dict[str, tuple[float, ...]] = {}
    for part, wanted in references.parts.items():
        own = [matches[position] & wanted for position in caption.parts[part]]
        if not any(own):
            rows[part] = 0, bool(wanted) or part == "all"
        else:
            precision, recall = sum(map(bool, own)) / len(own), len(set().union(*own)) / len(wanted)
            rows[part] = 2 * precision * recall / (precision + recall), 1
    return GraphMatch(rows, list(zip(caption.statements, map(bool, matches), strict=True)))


def _parts_of(statement: Statement) -> list[str]:
    if statement[0] == ANYTHING:
        return ["all"]
    if len(statement) == 2:
        return ["all", "attribute", *(part for part, words in _ATTRIBUTE_PARTS.items() if statement[1] in words)]
    return ["all", "object" if len(statement) == 1 else "relation"]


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
