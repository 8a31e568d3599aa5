"""Accuracy on questions of every kind: multiple choice, yes or no, numbers, and open ones."""

import hashlib
import json
import math
import random
import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from capwap_eval import Answer, Corpus, Example, InputError, Metric, QAPair, Rows, shared
from capwap_eval.toolkit import warn
from capwap_plugins._cautions import is_yes_or_no
from capwap_plugins._vqa import UNANSWERABLE, answer_given, vqa_accuracy

BLANK = "This is a picture."
"""Stands for an empty caption, which no reader is shown."""
MOST_CHOICES = 25
CREDIT = 0.05  # what CaptionQA pays for "cannot tell", beyond a guess

_NAMES_LETTERS = re.compile(r"\b(?:[A-E] (?:and|or|&) [A-E]|(?i:both [a-e] and [a-e]))\b")
_NAMES_THE_OTHERS = re.compile(r"(?i)\b(?:all|none|both|neither) of (?:the )?(?:above|these)\b")
_UNREADABLE = re.compile(
    r"""(?ix)\b(?: unreadable | illegible | too\ (?:dark|bright|blurry|blurred|close|far) | (?:over|under)exposed
    | (?:blurry|blurred|out[- ]of[- ]focus)\ (?:photo|picture|image|close|shot|view)\w*
    | (?:photo|photograph|picture|image|text|label)\ is\ (?:\w+\ )?(?:blurry|blurred|out\ of\ focus|black|dark|blank)
    | (?:cannot|can't|can\ not|nothing\ can)\ be\ (?:read|seen|made\ out|identified) | quality\ issues )\b"""
)

Finding = dict[str, Any]


def labels_of(pair: QAPair) -> dict[str, Any]:
    """What every finding says of its question."""
    labels = {"question": pair.question, "question_id": pair.question_id, "group": pair.group}
    return {name: label for name, label in labels.items() if label is not None}


def _is_multiple_choice(pair: QAPair) -> bool:
    return len(pair.choices) > 1 and bool(pair.right_choices)


def is_closed(pair: QAPair) -> bool:
    return _is_multiple_choice(pair) or is_yes_or_no(pair)


def options_of(pair: QAPair) -> list[str]:
    """In an order that depends on the question alone, and not on the file's order or on the batch."""
    if not _is_multiple_choice(pair):
        return ["yes", "no"]
    if len(pair.choices) > MOST_CHOICES:
        raise InputError(
            f"The question {pair.question[:80]!r} has {len(pair.choices)} choices; the limit is {MOST_CHOICES}. "
            "Give fewer, or none to ask it as an open question."
        )
    if any(map(_NAMES_LETTERS.search, pair.choices)):  # "both A and B"
        return list(pair.choices)
    options = sorted(pair.choices)
    random.Random(json.dumps([pair.question, options])).shuffle(options)
    return sorted(options, key=lambda each: bool(_NAMES_THE_OTHERS.search(each)))


def choices_signed(by_image: Iterable[Sequence[QAPair]]) -> dict[str, str]:
    """The signature's own hash of the questions leaves their choices out, since most metrics never see them."""
    found = sorted([q.question, options_of(q), sorted(q.right_choices)] for own in by_image for q in own if q.choices)
    return {"choices": hashlib.sha256(json.dumps(found).encode()).hexdigest()[:16]} if found else {}


def judge_closed(reader: Any, asked: Sequence[tuple[QAPair, str]], cannot_tell: str) -> list[Finding]:
    """For each question and caption: the `options`, the reader's `answer`, its `outcome` and its `score`."""
    questions = []
    for pair, caption in asked:
        options = options_of(pair)
        is_binary = {each.casefold().rstrip(".") for each in options} == {"yes", "no"}
        may_decline = cannot_tell == "zero" or (cannot_tell == "credit" and not is_binary)
        questions.append((pair.question, options, caption, may_decline))
    found = []
    for (pair, _), (_, options, _, may_decline), chances in zip(
        asked, questions, reader.choose(questions), strict=True
    ):
        best = chances.index(max(chances))
        if not any(chances):
            answer, outcome, score = "", "no option", 0.0
        elif best == len(options):
            answer, outcome = "", "cannot tell"
            score = 1 / len(options) + CREDIT if cannot_tell == "credit" and may_decline else 0.0
        else:
            answer, outcome = options[best], "answered"
            score = float(answer in pair.right_choices) if pair.right_choices else vqa_accuracy(answer, pair.answers)
        found.append({"options": options, "answer": answer, "outcome": outcome, "score": score})
    return found


def _judge_open(pair: QAPair, caption: str, answer: Answer) -> Finding:
    """That a question has no answer must be learned from the caption's words, or else silence would earn it."""
    text = answer_given(answer.text, pair)
    has_declined = text == UNANSWERABLE or answer.log_odds < 0
    texts = [text] * (text != UNANSWERABLE) + [UNANSWERABLE] * bool(has_declined and _UNREADABLE.search(caption))
    text = max(texts or [""], key=lambda each: vqa_accuracy(each, pair.answers))
    return {"answer": text, "outcome": "answered" if text else "cannot tell", "score": vqa_accuracy(text, pair.answers)}


@shared
def judged_questions(examples: Sequence[Example], reader: Any, cannot_tell: str) -> list[list[Finding]]:
    own = [(pair, each) for each in examples for pair in each.qa_pairs or ()]
    asked = dict.fromkeys([(pair, each.caption) for pair, each in own] + [(pair, BLANK) for pair, _ in own])
    closed, open_ones = ([each for each in asked if is_closed(each[0]) == kind] for kind in (True, False))
    found = dict(zip(closed, judge_closed(reader, closed, cannot_tell), strict=True))
    answers = reader.read([(pair.question, caption) for pair, caption in open_ones])
    found |= {each: _judge_open(*each, answer) for each, answer in zip(open_ones, answers, strict=True)}

    def finding(pair: QAPair, example: Example) -> Finding:
        return {
            **labels_of(pair),
            "best_gold": next(iter(pair.right_choices), None) or max(pair.answers, key=pair.answers.count),
            **found[pair, example.caption],
            **({"score": 0.0} if example.is_empty else {}),
            "without_caption": found[pair, BLANK]["score"],
        }

    return [[finding(pair, each) for pair in each.qa_pairs or ()] for each in examples]


class Accuracy(Metric):
    """The share of questions that the reader gets right: by their choices if they have any, or else as VQA scores."""

    name = "qa_accuracy"
    needs = ("qa_pairs", "reader")
    bounds = (0, 1)
    default = "choices"
    english_only = True

    def __init__(self, cannot_tell: Literal["zero", "credit", "off"] = "zero") -> None:
        if cannot_tell not in ("zero", "credit", "off"):
            raise ValueError("cannot_tell must be zero, credit or off.")
        self.cannot_tell = cannot_tell

    def prepare(self, corpus: Corpus) -> None:
        self.reader, self._choices, self._has_warned = corpus.choice_reader, choices_signed(corpus.qa_pairs), False
        _ = self.reader.signature  # a model that is missing is reported before any work

    def provenance(self) -> dict[str, str]:
        return self._choices

    def measure(self, examples: Sequence[Example]) -> list[tuple[float, ...]]:
        found = self.evidence(examples)
        unclear = [each["question"] for own in found for each in own if each["outcome"] == "no option"]
        if unclear and not self._has_warned:
            self._has_warned = True
            warn(
                f"The reader named no option, or a letter past the last one, for {len(unclear):,} of "
                f"{sum(map(len, found)):,} questions, such as {unclear[0][:80]!r}. Each scores 0 in qa_accuracy."
            )
        return [
            (
                math.fsum(each["score"] for each in own),
                len(own),
                math.fsum(each["without_caption"] for each in own),
                *(sum(each["outcome"] == outcome for each in own) for outcome in ("cannot tell", "no option")),
            )
            for own in found
        ]

    def evidence(self, examples: Sequence[Example]) -> list[list[Finding]]:
        return judged_questions(examples, self.reader, self.cannot_tell)

    def note(self, rows: Rows) -> str:
        _, questions, blind, declined, unclear = rows.sum(axis=0)
        return (
            f"From an empty caption, the reader gets a qa_accuracy of {100 * blind / questions:.2f}. From these, it "
            f"could not tell for {declined / questions:.1%} of the questions"
        ) + (f", and named no option for {unclear / questions:.1%}." if unclear else ".")
