"""What a long caption's plain statements let a reader answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from capwap_eval import Corpus, Example
from capwap_eval.toolkit import sentence_form
from capwap_plugins.accuracy import BLANK
from capwap_plugins.detailed.passages import PassageMetric, passages_in
from capwap_plugins.grounded import Gain


class UsefulDetail(PassageMetric, Gain):
    """`qa_gain` from a caption's plain statements alone, so that a guess earns nothing. With no question it is 0."""

    name = "useful_detail"
    needs = ("reader",)
    optional = ("qa_pairs",)
    bounds = (-1, 1)

    def prepare(self, corpus: Corpus) -> None:
        super().prepare(corpus)
        self.learn_guessing(corpus)

    def provenance(self) -> dict[str, Any]:
        return super().provenance() | Gain.provenance(self)

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        texts = [
            " ".join(sentence_form(example.caption[x.start : x.end]) for x in own if x.kind == "statement") or BLANK
            for example, own in zip(examples, passages_in(examples, self.parser), strict=True)
        ]
        found = super().evidence([replace(each, caption=text) for each, text in zip(examples, texts, strict=True)])
        return [
            [x | {"score": 0.0} for x in own] if text == BLANK else own for text, own in zip(texts, found, strict=True)
        ]
