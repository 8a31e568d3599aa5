"""The words of a long caption that add nothing."""

from collections.abc import Iterator, Sequence
from typing import Any

from capwap_eval import Example
from capwap_plugins.detailed.passages import WORD, Passage, PassageMetric, echoes, passages_in


class IdleWords(PassageMetric):
    direction = "lower"

    def spans(self, caption: str, passage: Passage) -> Iterator[tuple[int, int]]:
        raise NotImplementedError

    def measure(self, examples: Sequence[Example]) -> list[float]:
        return [
            sum(each["words"] for each in found) / total if (total := len(WORD.findall(example.caption))) else 1.0
            for example, found in zip(examples, self.evidence(examples), strict=True)
        ]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        texts = [each.caption for each in examples]
        return [
            [
                {"text": text[start:end], "start": start, "end": end, "words": len(WORD.findall(text, start, end))}
                for passage in own
                for start, end in self.spans(text, passage)
            ]
            for text, own in zip(texts, passages_in(examples, self.parser), strict=True)
        ]


class Repeats(IdleWords):
    """The share of a caption's words that are in a loop, or in a sentence that an earlier one has said already."""

    name = "repeats"

    def spans(self, caption: str, passage: Passage) -> Iterator[tuple[int, int]]:
        if passage.kind == "repeat":
            yield passage.start, passage.end
        elif passage.kind == "statement":
            yield from (each.span() for each in echoes(caption, passage))


class Filler(IdleWords):
    """The share of a caption's words that guess, speak of mood or composition, address a judge or claim nothing."""

    name = "filler"

    def spans(self, caption: str, passage: Passage) -> Iterator[tuple[int, int]]:
        if passage.kind == "filler":
            yield passage.start, passage.end
