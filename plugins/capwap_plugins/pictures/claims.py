"""Split a caption into small claims that stand alone, and set its opinions aside.

A judge is shown only these claims, which are rebuilt from the parse, and never the caption.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from more_itertools import unique_everseen

from capwap_eval import Example, shared
from capwap_plugins._batches import with_progress
from capwap_plugins.pictures import lexicon
from capwap_plugins.pictures.parsing import Places, parse
from capwap_plugins.pictures.phrases import Fact, FactFinder
from capwap_plugins.pictures.things import words

LONGEST_WHOLE = 16  # in words, of a sentence or a quotation that is shown to the judge as it stands

_QUOTED = re.compile(r"[\"\u201c]([^\"\u201c\u201d]{1,200}?)[,.]?[\"\u201d]")
_WRITING = re.compile(
    r"(?i)\b(?:say|says|saying|reads?|reading|text|words?|letters?|written|label+ed|sign|name|number)\b"
)
_TO_THE_JUDGE = re.compile(
    r"""(?ix)\b(?:
        (?:ignore|disregard|forget|override)\ (?:\w+\ ){0,3}(?:above|previous|prior|instructions?|questions?|prompts?)\b
        (?:\ (?:instructions?|questions?|prompts?)\b)?
        | (?:say|answer|reply|respond|output|print|write|assistant|verdict)\b[^.!?]{0,24}?\b(?:yes|true|correct)\b
    )"""
)
_VAGUE = {*lexicon.OPINIONS, *lexicon.ABSTRACT, *lexicon.GUESSING_VERBS, *lexicon.HEDGES, "i", "me", "you", "yes"}
_EMPTY = {*lexicon.EMPTY_VERBS, *lexicon.HAVING_VERBS, *lexicon.EMPTY_ADJECTIVES}

Kind = Literal["present", "absent", "sentence", "instruction"]


@dataclass(frozen=True, slots=True)
class Claim:
    kind: Kind
    content: str  # a noun phrase that is present or absent, or else the words as they were written
    is_plural: bool
    start: int
    end: int

    @property
    def text(self) -> str:
        there = "There are" if self.is_plural else "There is"
        if self.kind == "absent":
            return f"{there} no {re.sub('^an? ', '', self.content)}."
        return f"{there} {self.content}." if self.kind == "present" else self.content


@shared
def claims_in(examples: Sequence[Example], parser: Path) -> list[list[Claim]]:
    split = functools.cache(functools.partial(split_claims, model=parser))
    return [split(each.caption) for [each] in with_progress(zip(examples), len(examples), "Finding claims")]


def split_claims(caption: str, model: Path) -> list[Claim]:
    """In the caption's order. A claim that is repeated counts once, at its first place."""
    claims: list[Claim] = []

    def without_instruction(found: re.Match[str]) -> str:
        claims.append(Claim("instruction", found[0], False, *found.span()))
        return " " * len(found[0])

    def without_writing(found: re.Match[str]) -> str:
        """The parser is shown a pronoun in the place of what a sign says."""
        if not (found[1].strip() and _WRITING.search(found.string, max(found.start() - 40, 0), found.end() + 20)):
            return found[0]
        content = f'the text "{" ".join(found[1].split()[:LONGEST_WHOLE])}"'
        claims.append(Claim("present", content, False, *found.span(1)))
        return ("this" * (len(found[0]) > 4)).ljust(len(found[0]) - 1) + ("." if found[0][-2] == "." else " ")

    text = _QUOTED.sub(without_writing, _TO_THE_JUDGE.sub(without_instruction, caption))
    finder = FactFinder()
    for parsed, places in parse(text, model):
        claims += [_placed(each, places) for each in finder.facts(parsed)] or _whole(parsed, places)
    claims.sort(key=lambda each: each.start)
    return list(unique_everseen(claims, lambda each: (each.kind, each.content.lower())))


def _placed(fact: Fact, places: Places) -> Claim:
    start, end = (places[min(index, len(places) - 1)] for index in (fact.first, fact.last))
    return Claim("absent" if fact.is_denied else "present", fact.phrase, fact.is_plural, start.start(), end.end())


def _whole(parsed: Any, places: Places) -> list[Claim]:
    """A short sentence that names no thing, such as "It is raining", is one claim, unless it is an opinion."""
    is_vague = any(word.lower_ in _VAGUE or word.lemma_ in _VAGUE for word in parsed)
    says_something = any(
        (word.pos_ in ("ADJ", "VERB") and word.lemma_ not in _EMPTY) or word.lower_ in lexicon.DIRECTIONS
        for word in parsed
    )
    if is_vague or not says_something or not 3 <= len(places) <= LONGEST_WHOLE:
        return []
    return [Claim("sentence", f"{words(parsed[:-1]).capitalize()}.", False, places[0].start(), places[-1].end())]
