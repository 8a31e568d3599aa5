"""What an answer earns beyond guessing, and the preset that is built on it."""

import hashlib
import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from capwap_eval import Corpus, Example, Metric, QAPair, hookimpl
from capwap_eval.toolkit import warn
from capwap_plugins.accuracy import BLANK, choices_signed, is_closed, judge_closed
from capwap_plugins.qa import word_f1

OPENING_WORDS = 2
FEWEST_ALIKE = 10
MOST_ALIKE = 200

Opening = tuple[str, ...]
Golds = list[list[str]]


def _openings(pair: QAPair) -> list[Opening]:
    """From the most telling, such as ("what", "color"), to the one that all questions share."""
    words = pair.words(pair.question)
    return list(dict.fromkeys(tuple(words[:count]) for count in range(OPENING_WORDS, -1, -1)))


def _identity(pair: QAPair) -> bytes:
    return hashlib.sha256(repr((pair.question, sorted(pair.answers))).encode()).digest()


class GuessingBaseline:
    """What an answer earns on other images' questions that begin in the same way."""

    def __init__(self, by_image: Iterable[Sequence[QAPair]]) -> None:
        found: dict[Opening, list[tuple[bytes, QAPair]]] = defaultdict(list)
        seen: Counter[bytes] = Counter()
        for pair in (pair for pairs in by_image for pair in pairs):
            seen[identity := _identity(pair)] += 1
            # A sample by hash does not depend on the order of the images. The count keeps repeats apart in it.
            rank = hashlib.sha256(identity + str(seen[identity]).encode()).digest()
            for opening in _openings(pair):
                found[opening].append((rank, pair))
                if len(found[opening]) > 2 * MOST_ALIKE:  # so that a stream's questions are not all held
                    found[opening] = heapq.nsmallest(MOST_ALIKE, found[opening])
        self.questions = seen.total()
        self._alike: dict[Opening, list[tuple[bytes, Golds]]] = {
            opening: [
                (_identity(pair), list(map(pair.words, pair.answers))) for _, pair in heapq.nsmallest(MOST_ALIKE, each)
            ]
            for opening, each in found.items()
        }

    def expected_f1(self, answer: list[str], pair: QAPair, own: Sequence[QAPair]) -> float:
        for opening in _openings(pair):
            others = self._others(opening, own)
            if len(others) >= FEWEST_ALIKE:
                words = set(answer)
                near = (golds for golds in others if not all(map(words.isdisjoint, golds)))
                return math.fsum(max(word_f1(answer, gold) for gold in golds) for golds in near) / len(others)
        return 0.0

    def _others(self, opening: Opening, own: Sequence[QAPair]) -> list[Golds]:
        unmet, others = Counter(map(_identity, own)), []
        for identity, golds in self._alike.get(opening, ()):
            if unmet.get(identity):
                unmet[identity] -= 1
            else:
                others.append(golds)
        return others


class Gain(Metric):
    """What the reader's answer earns, less what guessing would have earned."""

    name = "qa_gain"
    needs: tuple[str, ...] = ("qa_pairs", "reader")
    bounds: tuple[float, float] = (-1, 1)
    english_only = True

    def learn_guessing(self, corpus: Corpus) -> None:
        open_ones = ([pair for pair in own if not is_closed(pair)] for own in corpus.qa_pairs)
        self.reader, self.baseline = corpus.reader, GuessingBaseline(open_ones)
        self._chooser, self._signed = corpus.choice_reader, dict[str, Any]()
        if self.baseline.questions < sum(map(len, corpus.qa_pairs)):
            self._signed = {"choice_reader": dict(self._chooser.signature), **choices_signed(corpus.qa_pairs)}

    def prepare(self, corpus: Corpus) -> None:
        self.learn_guessing(corpus)
        if self.baseline.questions <= FEWEST_ALIKE and (self.baseline.questions or not self._signed):
            warn(
                f"qa_gain learns what guessing earns from other images' questions, and has {self.baseline.questions}: "
                "it is plain F1 here. Give all the questions to score() or reward(), and not a batch at a time."
            )

    def provenance(self) -> dict[str, Any]:
        return self._signed

    def measure(self, examples: Sequence[Example]) -> list[tuple[float, int]]:
        return [(math.fsum(each["score"] for each in own), len(own)) for own in self.evidence(examples)]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        asked = [(pair, each.caption) for each in examples for pair in each.qa_pairs or ()]
        chosen = iter(self._chosen([each for each in asked if is_closed(each[0])]))
        read = iter(self.reader.read([(pair.question, caption) for pair, caption in asked if not is_closed(pair)]))
        return [
            [next(chosen) if is_closed(pair) else self._judge(pair, next(read).text, own) for pair in own]
            for own in (each.qa_pairs or () for each in examples)
        ]

    def _chosen(self, asked: Sequence[tuple[QAPair, str]]) -> list[dict[str, Any]]:
        """Guessing is what the reader picks with no caption, when it must. "Cannot tell" neither gains nor loses."""
        if not asked:
            return []
        guesses = judge_closed(self._chooser, [(pair, BLANK) for pair, _ in asked], "off")
        found = []
        for (pair, _), own, guess in zip(asked, judge_closed(self._chooser, asked, "zero"), guesses, strict=True):
            gain = own["score"] - guess["score"] if own["answer"] else 0.0
            told = {"question": pair.question, "answer": own["answer"], "f1": own["score"]}
            found.append(told | {"by_guessing": guess["score"], "score": gain})
        return found

    def _judge(self, pair: QAPair, answer: str, own: Sequence[QAPair]) -> dict[str, Any]:
        words = pair.words(answer)
        f1 = max(word_f1(words, pair.words(gold)) for gold in pair.answers)
        guess = self.baseline.expected_f1(words, pair, own)
        return {"question": pair.question, "answer": answer, "f1": f1, "by_guessing": guess, "score": f1 - guess}


@hookimpl
def capwap_metrics() -> list[type[Metric]]:
    return [Gain]


@hookimpl
def capwap_presets() -> dict[str, dict[str, float]]:
    # qa_gain alone pays next to nothing for a count or a colour, though the image decides that one will be asked for.
    content = {"qa_f1": 0.5, "qa_gain": 0.5, "alignment_recall": 1.0}
    truth = {"alignment_precision": 0.25, "chair_s": 0.15}
    length = {"wordiness": 1.0, "brevity": 1.0}
    form = {"disfluency": 0.75, "dangling_endings": 0.5, "wrong_articles": 1.0}
    return {"grounded": content | truth | length | form}
