"""Ask a vision-language model whether each claim of a caption is true of its picture."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from capwap_eval import Corpus, Example, Metric, Rows, shared
from capwap_eval.toolkit import ChatModel, Prompt, require, set_up
from capwap_plugins.pictures.claims import Claim, claims_in
from capwap_plugins.scene_graphs.parser import SpacyModel

PROMPT_VERSION = "1"
QUESTION = "Answer yes or no. Does the image show"
"""The claim comes last, so that all before it is computed once for a picture."""
REPLIES = ("yes", "no")
THRESHOLD = 0.5

Judged = list[tuple[Claim, float]]


def asked_of(claim: Claim) -> str:
    """What is said to be absent is asked as if it were present, since small judges overlook a "no"."""
    return f" that {claim.content[:-1].lower()}?" if claim.kind == "sentence" else f" {claim.content}?"


@shared
def judged_claims(examples: Sequence[Example], judge: ChatModel, parser: Path) -> list[Judged]:
    """Words that are addressed to the judge never reach it, and count as a false claim."""
    claims = claims_in(examples, parser)
    prompts = [
        Prompt(asked_of(claim), example.picture, QUESTION)
        for example, own in zip(examples, claims, strict=True)
        for claim in own
        if claim.kind != "instruction"
    ]
    answers = iter(judge.choose(prompts, REPLIES))
    return [
        [(claim, 0.0 if claim.kind == "instruction" else next(answers)[claim.kind == "absent"]) for claim in own]
        for own in claims
    ]


class JudgedMetric(Metric):
    needs = ("image",)
    default = "alone"
    english_only = True

    def __init__(self, judge: str | None = None) -> None:
        self.judge_name = judge

    def prepare(self, corpus: Corpus) -> None:
        require("spacy", self.name)
        self.judge = corpus.chat_model(self.judge_name)
        self.judge.check_sees_pictures()
        self.parser = set_up(SpacyModel())

    def provenance(self) -> dict[str, Any]:
        return {**self.judge.signature, "prompt": PROMPT_VERSION, "parser": self.parser.name}

    def judged(self, examples: Sequence[Example]) -> list[Judged]:
        return judged_claims(examples, self.judge, self.parser)


def _supported(judged: Judged) -> int:
    return sum(probability > THRESHOLD for _, probability in judged)


class Faithfulness(JudgedMetric):
    """The mean probability that a caption's claims are true of its picture, or 0 if it claims nothing."""

    name = "faithfulness"
    bounds = (0, 1)

    def measure(self, examples: Sequence[Example]) -> list[tuple[float, ...]]:
        """A caption that says less is wrong less, so each row carries the counts to show beside it."""
        return [
            (fmean([probability for _, probability in own] or [0]), 1, _supported(own), len(own), not own)
            for own in self.judged(examples)
        ]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        return [
            [
                {"claim": each.text, "start": each.start, "end": each.end, "probability": p, "supported": p > THRESHOLD}
                for each, p in own
            ]
            for own in self.judged(examples)
        ]

    def note(self, rows: Rows) -> str:
        captions, supported, claims, silent = rows.sum(axis=0)[1:]
        return (
            f"Read faithfulness with supported_claims ({supported / captions:.2f} of a caption's "
            f"{claims / captions:.2f} claims): a caption that says less is wrong less."
        ) + (f" {silent / captions:.1%} of the captions claim nothing, and score 0." if silent else "")


class SupportedClaims(JudgedMetric):
    """The number of a caption's different claims that the judge finds true of its picture."""

    name = "supported_claims"
    bounds = (0, float("inf"))
    scale = 1

    def measure(self, examples: Sequence[Example]) -> list[int]:
        return list(map(_supported, self.judged(examples)))
