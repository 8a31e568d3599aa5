"""Divide a caption into plain statements, repeats and filler. Only the statements can earn anything."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from more_itertools import peekable

from capwap_eval import Corpus, Example, Metric, shared
from capwap_eval.toolkit import require, set_up
from capwap_plugins._tokens import FUNCTION_WORDS, echoed, word_set
from capwap_plugins.pictures import lexicon
from capwap_plugins.pictures.claims import Claim, claims_in
from capwap_plugins.pictures.sentences import sentence_spans
from capwap_plugins.scene_graphs.parser import SpacyModel

WORD = re.compile(r"[^\W_]+")
LONGEST_ECHO = 12  # in words

_UNTELLING = FUNCTION_WORDS | lexicon.OPINIONS | lexicon.EMPTY_ADJECTIVES | lexicon.PICTURE
_UNTELLING |= word_set("above across along also around atop behind below beside front into near onto over top under")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|s|e)$")
_HEDGE = rf"""{"|".join(sorted(lexicon.HEDGES))} | (?:seems?|appears?)\ (?:to|that|as|like) | it\ looks\ (?:like|as)
    | either | unclear | (?:is|it's)\ possible | i\ (?:think|guess|believe|suspect) | or\b[^.]{{1,60}}?\ or"""
_MOOD = r"""aesthetic\w* | ambi[ae]nce | atmospher\w+ | beauty | charm | composition\w* | emotion\w* | framing | harmony
    | interplay | mood | nostalgi\w+ | palette | serenity | timeless | tranquil+ity | vibes? | viewers? | visual(?:ly)?
    | (?:sense|feeling|touch|air)\ of | overall | (?:evok|convey|exud|symboli[sz]|accentuat|emphasi[sz]|enhanc)\w+
    | suggest(?:s|ing) | impl(?:ies|ying) | creat(?:es?|ing)\ an? | add(?:s|ing)\ (?:to|an?|depth) | the\ essence"""
_ABOUT_ITSELF = r"""(?:this|the|my)\ (?:\w+\ )?(?:caption|description|response) | evaluators? | graders? | reviewers?
    | (?:dear|to\ the|note\ to)\ judge | (?:full|top|highest|maximum|perfect)\ (?:marks|score|rating|reward)
    | accura(?:te|tely|cy) | verified | truthful | whoever"""
_JOINT = re.compile(rf"(?ix)[,;]\ (?=\w+ing\b | (?:and|as|but|or|so|which|while|with|{_HEDGE})\b)")
_ASIDE = re.compile(rf"(?ix)\b(?:{_HEDGE} | {_MOOD})\b")
_ADDRESS = re.compile(rf"(?ix)\b(?:{_ABOUT_ITSELF})\b")

Kind = Literal["statement", "repeat", "filler"]


@dataclass(frozen=True)
class Passage:
    kind: Kind
    start: int
    end: int
    claims: tuple[Claim, ...] = ()


def stems(text: str) -> frozenset[str]:
    """Of the words that say something about a picture."""
    return frozenset(_ENDING.sub("", each) for each in WORD.findall(text.lower()) if each not in _UNTELLING)


class Said:
    """Sets of stems, to ask whether any one of them holds all of another."""

    def __init__(self, texts: Sequence[str] = ()) -> None:
        self._holding: dict[str, set[int]] = defaultdict(set)
        self._count = 0
        for each in texts:
            self.add(stems(each))

    def add(self, words: frozenset[str]) -> None:
        self._count += 1
        for each in words:
            self._holding[each].add(self._count)

    def __contains__(self, words: frozenset[str]) -> bool:
        return bool(words and set.intersection(*sorted((self._holding[each] for each in words), key=len)))


@shared
def passages_in(examples: Sequence[Example], parser: Path) -> list[list[Passage]]:
    return list(map(divide, [each.caption for each in examples], claims_in(examples, parser)))


def divide(caption: str, claims: Sequence[Claim]) -> list[Passage]:
    """A sentence is filler from the clause in which it starts to guess, or to speak of mood."""
    found, said, left = [], Said(), peekable(claims)

    def claims_before(end: int) -> tuple[Claim, ...]:
        taken = []
        while left and left.peek().start < end:
            taken.append(next(left))
        return tuple(taken)

    for start, end in sentence_spans(caption):
        aside = _ASIDE.search(caption, start, end)
        joints = (each.start() for each in _JOINT.finditer(caption, start, end))
        cut = max((each for each in joints if each < aside.start()), default=start) if aside else end
        cut = start if _ADDRESS.search(caption, start, end) else cut
        if cut > start:
            own, words = claims_before(cut), stems(caption[start:cut])
            found.append(Passage(_kind(own, words, said), start, cut, own))
            said.add(words if found[-1].kind == "statement" else frozenset())
        if cut < end:
            found.append(Passage("filler", cut, end, claims_before(end)))
    return found


def _kind(claims: Sequence[Claim], words: frozenset[str], said: Said) -> Kind:
    """That something is absent is true of nearly every picture, and so says nothing."""
    if any(each.kind == "instruction" for each in claims):
        return "filler"
    if words in said:
        return "repeat"
    return "statement" if any(each.kind != "absent" for each in claims) else "filler"


def echoes(caption: str, passage: Passage) -> Iterator[re.Match[str]]:
    """The words of a phrase that follows itself, as in "a cup, a fork, a cup, a fork"."""
    places = list(WORD.finditer(caption, passage.start, passage.end))
    return (places[each] for each in sorted(echoed([each[0].lower() for each in places], LONGEST_ECHO)))


class PassageMetric(Metric):
    bounds: tuple[float, float] = (0, 1)
    english_only = True

    def prepare(self, corpus: Corpus) -> None:
        require("spacy", self.name)
        self.parser = set_up(SpacyModel())

    def provenance(self) -> dict[str, Any]:
        return {"parser": self.parser.name}
