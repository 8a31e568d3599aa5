"""What a long caption's sound statements let a reader answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from capwap_eval import Corpus, Example
from capwap_eval.toolkit import sentence_form
from capwap_plugins.accuracy import BLANK
from capwap_plugins.detailed.passages import Passage, passages_in
from capwap_plugins.detailed.truth import ClaimMetric, Weighed
from capwap_plugins.grounded import Gain

DOUBT = 0.25  # of a claim. Less than that is only a lack of evidence


class UsefulDetail(ClaimMetric, Gain):
    """`qa_gain` from the plain statements that are not mostly false. With no question it is 0."""

    name = "useful_detail"
    needs = ("reader",)
    bounds = (-1, 1)

    def prepare(self, corpus: Corpus) -> None:
        super().prepare(corpus)
        self.learn_guessing(corpus)

    def provenance(self) -> dict[str, Any]:
        return super().provenance() | Gain.provenance(self)

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        texts = list(map(_sound_part, examples, passages_in(examples, self.parser), self.weighed(examples)))
        shown = [replace(each, caption=text or BLANK) for each, text in zip(examples, texts, strict=True)]
        found = zip(texts, super().evidence(shown), strict=True)
        return [own if text else [each | {"score": 0.0} for each in own] for text, own in found]


def _sound_part(example: Example, passages: Sequence[Passage], claims: Sequence[Weighed]) -> str:
    worth = {each.claim: each.true - each.false for each in claims}
    kept = [each for each in passages if each.kind == "statement" and sum(map(worth.__getitem__, each.claims)) > -DOUBT]
    return " ".join(sentence_form(example.caption[each.start : each.end]) for each in kept)
