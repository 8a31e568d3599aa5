"""The words of a long caption that add nothing."""

from collections.abc import Iterator, Sequence
from typing import Any

from capwap_eval import Example
from capwap_plugins.detailed.passages import WORD, Passage, PassageMetric, echoes, passages_in

HALF = 50  # the number of idle words that cost a half


class IdleWords(PassageMetric):
    direction = "lower"

    def spans(self, caption: str, passage: Passage) -> Iterator[tuple[int, int]]:
        raise NotImplementedError

    def measure(self, examples: Sequence[Example]) -> list[float]:
        """A share of the caption would fall as other words were added, and so would pay for length."""
        counts = (sum(each["words"] for each in found) for found in self.evidence(examples))
        return [each / (HALF + each) for each in counts]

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
    """How many words are in a loop, or in a sentence that an earlier one has said, on a scale where 50 make a half."""

    name = "repeats"

    def spans(self, caption: str, passage: Passage) -> Iterator[tuple[int, int]]:
        if passage.kind == "repeat":
            yield passage.start, passage.end
        elif passage.kind == "statement":
            yield from (each.span() for each in echoes(caption, passage))


class Filler(IdleWords):
    """How many words guess, speak of mood, address a judge or claim nothing, on the scale of `repeats`."""

    name = "filler"

    def spans(self, caption: str, passage: Passage) -> Iterator[tuple[int, int]]:
        if passage.kind == "filler":
            yield passage.start, passage.end
