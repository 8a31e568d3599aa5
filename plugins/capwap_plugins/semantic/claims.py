"""Split a text into claims that are short enough to be judged one at a time."""

import re
from collections.abc import Iterator

from more_itertools import sliced

LONG_SENTENCE = 20
LONGEST_CLAIM = 60
SHORTEST_CLAUSE = 4

_ABBREVIATIONS = "".join(rf"(?<!\b{each}\.)" for each in ("mr", "mrs", "ms", "dr", "st", "mt", "vs", "[a-z]"))
# Line breaks are gone by now, so a heading or a bullet is known by its mark.
_MARK = r"(?:#+|[-*\u2022](?= [A-Z*])|[0-9]{1,2}[.)](?= \*\*)) "
_BETWEEN_SENTENCES = re.compile(rf"(?i:{_ABBREVIATIONS})(?<=[.!?])[\"')\u201d]* (?:{_MARK})?|(?:^| ){_MARK}")
_BETWEEN_CLAUSES = re.compile(r"(; |, (?:and|but|while|whereas) )")
_EMPHASIS = re.compile(r"\*+|`+|__+")
_LETTER = re.compile(r"[^\W\d_]")


def claims_of(text: str) -> list[str]:
    sentences = (_EMPHASIS.sub("", each).strip() for each in _BETWEEN_SENTENCES.split(text))
    clauses = (clause.split() for each in sentences if _LETTER.search(each) for clause in _clauses(each))
    return [" ".join(words) for clause in clauses for words in sliced(clause, LONGEST_CLAIM)] or [text]


def _clauses(sentence: str) -> Iterator[str]:
    """A short part, such as the end of a list, stays with the part before it."""
    first, *rest = _BETWEEN_CLAUSES.split(sentence) if sentence.count(" ") >= LONG_SENTENCE else [sentence]
    held = first
    for joint, part in zip(rest[::2], rest[1::2], strict=True):
        if min(held.count(" "), part.count(" ")) + 1 < SHORTEST_CLAUSE:
            held += joint + part
        else:
            yield held
            held = part
    yield held
