"""Compare two scene graphs, where words that share a WordNet synset are the same."""

import functools
import json
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from capwap_plugins.scene_graphs.scoring import GraphMatch
from capwap_plugins.scene_graphs.tuples import ANYTHING, COLOURS, NUMBERS, SIZES, Statement

Meaning: TypeAlias = frozenset[Hashable]
"""Two words are the same if their meanings overlap."""

SENSES = 3
"""Of each word, the commonest. Rare senses make false synonyms: a dog is also a sausage."""

_ATTRIBUTE_PARTS = {"colour": COLOURS, "count": frozenset(NUMBERS.values()), "size": SIZES}
_PARTS_OF_SPEECH = {1: ["n"], 2: ["n", "anv"], 3: ["n", "v", "n"]}
_PARTS = ("all", "object", "attribute", "relation", *_ATTRIBUTE_PARTS)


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


@functools.cache
def wordnet_in(data: Path) -> WordNet:
    return WordNet(data)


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
