"""What the two scene-graph metrics share: their parts, their pooling, and how a long text is cut up."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from more_itertools import sliced

from capwap_eval import Example, Metric
from capwap_plugins._tokens import Tokens

Part: TypeAlias = Literal["all", "object", "attribute", "relation", "colour", "color", "count", "size"]

LONGEST_SENTENCE = 60
"""In tokens; the longest COCO caption has 50. A parser's time and memory grow much faster than its sentence."""

_SENTENCE_END = re.compile(r"(?<=[.!?:]) | [-*\u2022] ")


@dataclass(frozen=True)
class GraphMatch:
    """How a caption's tuples compare with those of its references."""

    rows: Mapping[str, tuple[float, ...]]
    """For each part, its F-score and 1; or 0 and 0 where the references have no tuple of it. Counts may follow."""
    tuples: Sequence[tuple[Sequence[str], bool]]  # each of the caption's, and whether the references have it


def sentences_of(text: str, split: Callable[[str], list[str]]) -> list[Tokens]:
    """A caption is one sentence, as it is for pycocoevalcap, unless it is too long for that."""
    tokens = split(text)
    sentences = [tokens] if len(tokens) <= LONGEST_SENTENCE else list(map(split, _SENTENCE_END.split(text)))
    return [piece for each in sentences for piece in sliced(each, LONGEST_SENTENCE)]


class SceneGraphMetric(Metric):
    """A mean over the captions whose references have a tuple of the chosen part."""

    needs = ("references",)
    bounds = (0, 1)
    english_only = True

    def __init__(self, part: Part = "all") -> None:
        self.part = "colour" if part == "color" else part

    def matches(self, examples: Sequence[Example]) -> Sequence[GraphMatch]:
        raise NotImplementedError

    def measure(self, examples: Sequence[Example]) -> list[tuple[float, ...]]:
        return [each.rows[self.part] for each in self.matches(examples)]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        return [
            [{"tuple": list(words), "matched": matched} for words, matched in each.tuples]
            for each in self.matches(examples)
        ]
