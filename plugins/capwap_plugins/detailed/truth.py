"""How much true and false detail a caption has, by whichever of its picture, references and questions are given."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capwap_eval import Corpus, Example, shared
from capwap_eval.toolkit import ChatModel
from capwap_plugins.detailed.passages import Passage, PassageMetric, Said, passages_in, stems
from capwap_plugins.hallucination.chair import finder_for, objects_in
from capwap_plugins.hallucination.mentions import MentionFinder
from capwap_plugins.pictures.claims import Claim
from capwap_plugins.pictures.faithfulness import PROMPT_VERSION, judged_claims

# These are added to the judge's log-odds. They were chosen on the dev split of benchmarks/agreement/long_audit.py.
JUDGED = 0.5  # a small judge doubts much that people write
NO_PICTURE = -0.02  # in the judge's place, so that what nothing bears out is not free
CONFIRMED = 2.0  # one reference, label, or question with its answer has all the claim's words
MENTIONED = 1.0  # they have all its words between them
UNLABELLED, UNNAMED = -3.0, -1.5  # it names an object that the image's labels lack; or that its references do
HALF = 20  # the number of sure claims that earn a half

_DENIALS = {"no", "none", "nothing", "0", "zero", "unanswerable"}


@dataclass(frozen=True)
class Weighed:
    claim: Claim
    probability: float
    true: float
    false: float


def _known(example: Example) -> Said:
    """A question tells of the picture too, unless its answer takes that back."""
    answered = [(pair.question, each) for pair in example.qa_pairs or () for each in pair.right_choices or pair.answers]
    asked = [f"{question} {answer}" for question, answer in set(answered) if answer.lower() not in _DENIALS]
    return Said([*(example.references or ()), *(example.objects or ()), *asked])


def _counted_once(passages: Sequence[Passage], probability_of: Callable[[Claim], float]) -> Iterator[Weighed]:
    """A word is paid for or charged in the shortest claim that first has it, and not again in its relations."""
    paid: set[str] = set()
    charged: dict[str, float] = {}
    for passage in passages:
        for claim in sorted(passage.claims, key=lambda each: len(stems(each.content))):
            words, probability = stems(claim.content), probability_of(claim)
            is_stated = passage.kind == "statement" and claim.kind != "absent"
            true, false = max(2 * probability - 1, 0) * (is_stated and not words <= paid), max(1 - 2 * probability, 0)
            yield Weighed(claim, probability, true, max(false - max([0, *(charged.get(x, 0) for x in words)]), 0))
            paid |= words if is_stated else set()
            charged.update(dict.fromkeys(words - charged.keys(), false))


def _probabilities(
    finder: MentionFinder, example: Example, judged: dict[Claim, float] | None, objects: frozenset[str]
) -> Callable[[Claim], float]:
    known = _known(example)
    doubt = UNLABELLED if example.objects is not None else UNNAMED if example.references else 0

    def probability(claim: Claim) -> float:
        words = stems(claim.content)
        is_mentioned = words and all(frozenset([each]) in known for each in words)
        is_doubted = any(name not in objects for _, name in finder.mentions(claim.content, {}))
        shift = CONFIRMED if words in known else MENTIONED if is_mentioned else doubt * is_doubted
        chance, start = (0.5, NO_PICTURE) if judged is None else (judged[claim], JUDGED)
        yes = chance * math.exp(start + (-shift if claim.kind == "absent" else shift))
        return 0.0 if claim.kind == "instruction" else yes / (yes + 1 - chance)

    return probability


@shared
def weighed_claims(
    examples: Sequence[Example], judge: ChatModel, parser: Path, finder: MentionFinder
) -> list[list[Weighed]]:
    seen = [each for each in examples if each.picture]
    judged = dict(zip(seen, map(dict, judged_claims(seen, judge, parser)), strict=True))
    found = zip(examples, passages_in(examples, parser), objects_in(examples, finder), strict=True)
    return [
        list(_counted_once(own, _probabilities(finder, each, judged.get(each), objects.truth)))
        for each, own, objects in found
    ]


class ClaimMetric(PassageMetric):
    needs_any = ("image", "references", "qa_pairs", "objects")

    def __init__(self, judge: str | None = None) -> None:
        self.judge_name = judge

    def prepare(self, corpus: Corpus) -> None:
        super().prepare(corpus)
        self.judge, self.finder = corpus.chat_model(self.judge_name), finder_for(corpus, None, True)
        self._has_pictures = corpus.has_pictures
        if corpus.has_pictures:  # or else it may never be needed, and is not fetched
            self.judge.check_sees_pictures()

    def provenance(self) -> dict[str, Any]:
        return super().provenance() | ({**self.judge.signature, "prompt": PROMPT_VERSION} if self._has_pictures else {})

    def weighed(self, examples: Sequence[Example]) -> list[list[Weighed]]:
        return weighed_claims(examples, self.judge, self.parser, self.finder)


class DetailMetric(ClaimMetric):
    """Both have one denominator, so that at any one precision, a caption with more claims earns more."""

    side: str

    def measure(self, examples: Sequence[Example]) -> list[float]:
        return [
            math.fsum(getattr(each, self.side) for each in own) / (HALF + math.fsum(x.true + x.false for x in own))
            for own in self.weighed(examples)
        ]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        return [
            [
                {"claim": each.claim.text, "start": each.claim.start, "end": each.claim.end}
                | {"probability": each.probability, "supported": each.probability > 0.5, "weight": weight}
                for each in sorted(own, key=lambda each: each.claim.start)
                if (weight := getattr(each, self.side))
            ]
            for own in self.weighed(examples)
        ]


class TrueDetail(DetailMetric):
    """How many different, plainly stated claims of a caption are borne out, on a scale on which twenty make a half."""

    name, side = "true_detail", "true"


class FalseDetail(DetailMetric):
    """How many claims of a caption are found false, hedged or not, on the scale of `true_detail`."""

    name, side = "false_detail", "false"
    direction = "lower"
