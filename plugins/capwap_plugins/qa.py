"""Question-answering metrics: how many of people's questions can a reader answer from the caption?"""

import functools
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from capwap_eval import Answer, Corpus, Example, Metric, QAPair, Reader, hookimpl, shared
from capwap_eval.toolkit import sentence_form, tokenize
from capwap_plugins._cautions import CONFIDENT, cautions_for
from capwap_plugins.accuracy import Accuracy, labels_of

# Apostrophes, hyphens, and the dash of a range: these stand inside a word, as their ASCII forms do.
_INSIDE_A_WORD = re.compile(r"[\u2018\u2019\u02bc\u00b4\u2032\uff07\u2010\u2011]|(?<=\d)[\u2012\u2013\u2212](?=\d)")
# Between two letters or digits. Thai and the scripts after it may have no spaces between words.
_IN_A_WORD = re.compile(r"(?<=[^\W_\u0e00-\U0010ffff])[^\W_\u0e00-\U0010ffff]")

Words = list[str]
Answered = list[tuple[QAPair, Answer]]


@shared
def reader_answers(examples: Sequence[Example], reader: Reader, answerable_only: bool = False) -> list[Answered]:
    """Each caption's questions with the reader's answers: all, or those that a span of the caption could score on."""
    asked = [answerable_questions(each) if answerable_only else each.qa_pairs or () for each in examples]
    pairs = [(pair.question, each.caption) for each, own in zip(examples, asked, strict=True) for pair in own]
    answers = iter(reader.read(pairs))
    return [[(pair, next(answers)) for pair in own] for own in asked]


def answerable_questions(example: Example) -> list[QAPair]:
    """Those with a gold word in the caption. A span can start or end inside a word only if it is not all letters."""
    text = sentence_form(example.caption).lower()
    if not example.caption.isascii():
        return list(example.qa_pairs or ())
    words = {word.rstrip(".,") for word in text.split()}
    divisible = " ".join(re.sub("[^a-z0-9]", "", word) for word in words if not word.isalpha())
    return [
        pair
        for pair in example.qa_pairs or ()
        if any(word in words or word in divisible for gold in pair.answers for word in pair.words(gold))
    ]


def word_f1(answer: Words, gold: Words) -> float:
    common = (Counter(answer) & Counter(gold)).total()
    return 2 * common / (len(answer) + len(gold)) if common else 0.0


def place_in(caption: str, answer: str) -> dict[str, int]:
    """Where the answer first is. The reader saw the caption in sentence form, so case and spaces may differ."""
    letters, positions = _without_spaces(caption)
    for text in (answer, answer.removesuffix(".")):
        wanted = text.casefold().replace(" ", "")
        at = letters.find(wanted) if wanted else -1
        while at >= 0:
            start, end = positions[at], positions[at + len(wanted) - 1] + 1
            if not (_IN_A_WORD.match(caption, start) or _IN_A_WORD.match(caption, end)):
                return {"start": start, "end": end}
            at = letters.find(wanted, at + 1)
    return {}


@functools.lru_cache(maxsize=1)  # a caption's questions come one after another
def _without_spaces(caption: str) -> tuple[str, list[int]]:
    """Its other characters with their case folded, and where each of those came from."""
    positions = [position for position, letter in enumerate(caption) if letter != " " for _ in letter.casefold()]
    return caption.casefold().replace(" ", ""), positions


class QuestionMetric(Metric):
    """A mean over questions, where each question scores its best match among the gold answers: by default, its F1."""

    needs: tuple[str, ...] = ("qa_pairs",)
    bounds: tuple[float, float] = (0, 1)
    default = True

    words = staticmethod(QAPair.words)

    def prepare(self, corpus: Corpus) -> None:
        self.cautions = cautions_for(corpus)

    def match(self, words: Words, gold: Words) -> float:
        return word_f1(words, gold)

    def measure(self, examples: Sequence[Example]) -> list[tuple[float, int]]:
        self.cautions.check_questions(examples, by_reader="reader" in self.needs)
        return [(math.fsum(each["score"] for each in found), len(found)) for found in self.judged(examples)]

    def judged(self, examples: Sequence[Example]) -> Sequence[Sequence[Mapping[str, Any]]]:
        """The evidence, so that the two cannot disagree. It may lack what a score does not need."""
        return self.evidence(examples)

    def judge(self, pair: QAPair, words: Words) -> dict[str, Any]:
        matches = [self.match(words, self.words(gold)) for gold in pair.answers]
        return {
            **labels_of(pair),
            "best_gold": pair.answers[matches.index(max(matches))],
            "score": max(matches),
        }


class ReaderMetric(QuestionMetric):
    """Judges the reader's answer. With a threshold, an answer counts only if its log-odds exceed it."""

    needs = ("qa_pairs", "reader")
    english_only = True
    threshold: float | None = None

    def prepare(self, corpus: Corpus) -> None:
        super().prepare(corpus)
        self.reader = corpus.reader

    def measure(self, examples: Sequence[Example]) -> list[tuple[float, int]]:
        if self.threshold is not None:
            self.cautions.check_abstaining(self.name)
        if not getattr(self.reader, "extractive", False):
            return super().measure(examples)
        self.cautions.check_questions(examples, by_reader=True)
        answered = reader_answers(examples, self.reader, answerable_only=True)
        return [
            (math.fsum(self._judge_answer(*each)["score"] for each in found), len(example.qa_pairs or ()))
            for example, found in zip(examples, answered, strict=True)
        ]

    def judged(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        return [[self._judge_answer(*each) for each in found] for found in reader_answers(examples, self.reader)]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        pairs = zip(examples, self.judged(examples), strict=True)
        return [[each | place_in(example.caption, each["answer"]) for each in found] for example, found in pairs]

    def _judge_answer(self, pair: QAPair, answer: Answer) -> dict[str, Any]:
        finding = self.judge(pair, pair.words(answer.text)) | {"answer": answer.text, "log_odds": answer.log_odds}
        if self.threshold is not None and answer.log_odds <= self.threshold:
            finding["score"] = 0.0
        return finding


class ExactMatch(ReaderMetric):
    """The share of questions whose answer from the reader equals a gold answer."""

    name = "qa_em"

    def match(self, words: Words, gold: Words) -> float:
        return float(words == gold)


class F1(ReaderMetric):
    """The word overlap (SQuAD F1) of the reader's answer with the best gold answer."""

    name = "qa_f1"

    def __init__(self, no_answer_threshold: float | None = None) -> None:
        self.threshold = no_answer_threshold


class Supported(F1):
    """F1 where the reader is confident (log-odds above 2), and 0 elsewhere."""

    name = "qa_supported"

    def __init__(self) -> None:
        super().__init__(no_answer_threshold=CONFIDENT)


class AnswerPresent(QuestionMetric):
    """The share of questions with a gold answer in the caption, word for word. It needs no model."""

    name = "answer_present"
    version = "2"

    @staticmethod
    def words(text: str) -> Words:
        """SQuAD's, which knows only ASCII punctuation; then without the rest, and Chinese and its like by character."""
        if text.isascii():
            return QAPair.words(text)
        words = QAPair.words(_INSIDE_A_WORD.sub("", text))
        return [piece for word in words for piece in ([word] if word.isascii() else tokenize(word, "zh"))]

    def match(self, words: Words, gold: Words) -> float:
        return float(bool(gold) and f" {' '.join(gold)} " in f" {' '.join(words)} ")

    def judged(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        captions = (self.words(example.caption) for example in examples)
        return [
            [self.judge(pair, words) for pair in example.qa_pairs or ()]
            for example, words in zip(examples, captions, strict=True)
        ]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        return [
            [each | place_in(example.caption, each["best_gold"]) if each["score"] else each for each in found]
            for example, found in zip(examples, self.judged(examples), strict=True)
        ]


@hookimpl
def capwap_metrics() -> list[type[Metric]]:
    return [ExactMatch, F1, Supported, AnswerPresent, Accuracy]


@hookimpl
def capwap_presets() -> dict[str, list[str]]:
    return {"capwap": ["qa_em", "qa_f1", "qa_supported", "answer_present"]}
