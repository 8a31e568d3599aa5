"""Compare two scene graphs, where words that share a WordNet synset are the same."""

import functools
import json
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from capwap_plugins.scene_graphs.scoring import Agreement
from capwap_plugins.scene_graphs.tuples import NUMBERS, Statement

Meaning: TypeAlias = frozenset[Hashable]
"""Two words are the same if their meanings overlap."""

SENSES = 2
"""Of each word, the commonest. Rare senses make false synonyms: a dog is also a sausage."""

COLOURS = frozenset(
    """beige black blue brown cream dark gold golden gray green grey light maroon orange pink purple red silver tan
    violet white yellow""".split()  # noqa: SIM905
)
SIZES = frozenset(
    """baby big broad enormous fat giant gigantic huge large little long massive mini miniature narrow oversized short
    skinny slim small tall thick thin tiny vast wide""".split()  # noqa: SIM905
)
_ATTRIBUTE_PARTS = {**dict.fromkeys(COLOURS, "colour"), **dict.fromkeys(SIZES, "size")}
_ATTRIBUTE_PARTS |= dict.fromkeys(NUMBERS.values(), "count")
_PARTS = ("all", "object", "attribute", "relation", "colour", "count", "size")


class WordNet:
    def __init__(self, data: Path) -> None:
        self._senses: dict[str, dict[str, list[int]]] = json.loads((data / "wordnet.json").read_bytes())
        self._meaning = functools.lru_cache(maxsize=100_000)(self._look_up)

    def meanings(self, statement: Statement) -> tuple[Meaning, ...]:
        kinds = {1: ["n"], 2: ["n", "anv"], 3: ["n", "v", "n"]}[len(statement)]
        return tuple(map(self._meaning, statement, kinds))

    def _look_up(self, phrase: str, kinds: str) -> Meaning:
        key = phrase.replace(" ", "_")
        verb, _, preposition = phrase.partition(" ")
        if kinds == "v" and preposition and verb in self._senses["v"]:
            return frozenset([phrase, preposition])  # "sit on", "lie on" and "on" say where alike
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
        for statement in dict.fromkeys(statements):
            meanings = wordnet.meanings(statement)
            if not self.like(meanings):
                for sense in meanings[0]:
                    self._by_subject.setdefault(sense, []).append(len(self.statements))
                self.statements.append(statement)
                self.meanings.append(meanings)
        self.parts = list(map(_parts_of, self.statements))

    def like(self, meanings: Sequence[Meaning]) -> set[int]:
        """The positions of its statements that say the same."""
        return {
            position
            for sense in meanings[0]
            for position in self._by_subject.get(sense, ())
            if len(self.meanings[position]) == len(meanings)
            and not any(map(frozenset.isdisjoint, self.meanings[position], meanings))
        }


def agreement(caption: Graph, references: Graph) -> Agreement:
    matches = list(map(references.like, caption.meanings))
    rows: dict[str, tuple[float, ...]] = {}
    for part in _PARTS:
        wanted = {position for position, parts in enumerate(references.parts) if part in parts}
        own = [found & wanted for found, parts in zip(matches, caption.parts, strict=True) if part in parts]
        if not any(own):
            rows[part] = 0, bool(wanted) or part == "all"
        else:
            precision, recall = sum(map(bool, own)) / len(own), len(set().union(*own)) / len(wanted)
            rows[part] = 2 * precision * recall / (precision + recall), 1
    return Agreement(rows, list(zip(caption.statements, map(bool, matches), strict=True)))


def _parts_of(statement: Statement) -> tuple[str | None, ...]:
    if len(statement) == 2:
        return "all", "attribute", _ATTRIBUTE_PARTS.get(statement[1])
    return "all", "object" if len(statement) == 1 else "relation"
