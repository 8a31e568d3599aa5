"""Judge each claim of a caption against the sentences of its references."""

import heapq
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from statistics import fmean
from typing import Any

from capwap_eval import Corpus, Example, shared
from capwap_eval.toolkit import Model, load_model
from capwap_plugins._batches import ModelMetric, in_chunks
from capwap_plugins._tokens import FUNCTION_WORDS
from capwap_plugins.semantic.claims import claims_of
from capwap_plugins.semantic.inference import DEFAULT_MODEL, Prediction, infer, label_indices

CLOSEST = 2
MOST_JOINED = 3
LEAST_COVERED = 2 / 3
STEM = 4

Stems = frozenset[str]
Premises = Callable[[Stems, Mapping[str, Stems]], list[tuple[str, ...]]]
"""From a claim's stems, and those of each sentence of the references, to the premises to try."""


def _closest(claim: Stems, sentences: Mapping[str, Stems]) -> list[tuple[str, ...]]:
    """One at a time: the model is trained on single sentences, and misses contradictions among several."""

    def overlap(sentence: str) -> float:
        return len(claim & sentences[sentence]) / (len(claim | sentences[sentence]) or 1)

    return [(each,) for each in heapq.nlargest(CLOSEST, sentences, key=overlap)]


def _joined(claim: Stems, sentences: Mapping[str, Stems]) -> list[tuple[str, ...]]:
    """For a claim that puts together what several sentences say: those that have most of its words between them."""
    chosen, left = [], set(claim)
    for _ in range(MOST_JOINED):
        best = max(sentences, key=lambda each: len(left & sentences[each]))
        if left & sentences[best]:
            chosen.append(best)
            left -= sentences[best]
    return [tuple(chosen)] if len(chosen) > 1 and len(claim - left) >= LEAST_COVERED * len(claim) else []


@shared
def predictions(
    examples: Sequence[Example], model: Model, premises: Premises
) -> list[list[tuple[str, list[Prediction]]]]:
    """For each caption, each claim with a prediction for each of its premises."""
    found = []
    for chunk in in_chunks(examples, "Judging claims"):
        cases = [[] if each.is_empty else _cases(each, premises) for each in chunk]
        judged = iter(infer([(each, claim) for own in cases for claim, tried in own for each in tried], model))
        found += [[(claim, list(islice(judged, len(tried)))) for claim, tried in own] for own in cases]
    return found


def _cases(example: Example, premises: Premises) -> list[tuple[str, list[tuple[str, ...]]]]:
    sentences = sorted({each for text in example.references or () for each in claims_of(text)})
    stems = dict(zip(sentences, map(_stems, sentences), strict=True))
    return [(claim, premises(_stems(claim), stems)) for claim in claims_of(example.caption)]


def _stems(text: str) -> Stems:
    return frozenset(word[:STEM] for word in re.findall(r"\w+", text.lower()) if word not in FUNCTION_WORDS)


class ClaimMetric(ModelMetric):
    """A mean over a caption's claims, whose evidence has each one's `probability`."""

    needs = ("references",)

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.model_name = model

    def prepare(self, corpus: Corpus) -> None:
        self.model = load_model(self.model_name, "AutoModelForSequenceClassification", corpus.device)
        label_indices(self.model)  # refuses another kind of model before any work

    def measure(self, examples: Sequence[Example]) -> list[float]:
        worst = float(self.direction == "lower")
        return [fmean([each["probability"] for each in found] or [worst]) for found in self.evidence(examples)]


class Entailment(ClaimMetric):
    """The mean, over a caption's claims, of the probability that the references support the claim."""

    name = "entailment"

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        singly, jointly = (predictions(examples, self.model, each) for each in (_closest, _joined))
        return [
            [_support(claim, single + joint) for (claim, single), (_, joint) in zip(*own, strict=True)]
            for own in zip(singly, jointly, strict=True)
        ]


def _support(claim: str, found: Sequence[Prediction]) -> dict[str, Any]:
    best = max(found, key=lambda each: each.entailment)
    finding = {"claim": claim, "supported": best.entailment > 0.5, "probability": best.entailment}
    return finding | {"references": list(best.premise)}


class Contradiction(ClaimMetric):
    """The mean, over a caption's claims, of the probability that the closest references contradict the claim."""

    name = "contradiction"
    direction = "lower"

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        return [
            [{"claim": claim, "probability": fmean(each.contradiction for each in found)} for claim, found in own]
            for own in predictions(examples, self.model, _closest)
        ]
