"""Move the places of findings from the caption that a metric saw to the caption as it was written.

Both texts are reduced to the letters that cleaning leaves alone, and one is then looked for in the other.
"""

import functools
import html
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

from capwap_eval._base.alignment import align
from capwap_eval._base.text import INVISIBLE, SEPARATORS
from capwap_eval._inputs import extraction

Place = tuple[int, int]

_MOST_TRIES = 20  # at finding the caption as whole words
_ENTITY = re.compile(r"&#?\w{1,30};")
_ACCENT = "\u0301"  # pads an entity to its length, and is taken as part of its letter
_MARKUP = re.compile(r"[*_`~#>|+\[\]\\-]")
_NOT_PROSE = re.compile(r"\]\([^()\n]{0,500}\)|^[ >]{0,20}(?:\d{1,9}[.)] |```.*)", re.MULTILINE)  # Markdown's


def place_of(finding: Mapping[str, Any], text: str) -> Place | None:
    """Its `start` and `end`, if they are a slice of the text."""
    start, end = finding.get("start"), finding.get("end")
    return (start, end) if type(start) is int and type(end) is int and 0 <= start <= end <= len(text) else None


def as_written(findings: Sequence[Mapping[str, Any]], text: str, written: str) -> Sequence[Mapping[str, Any]]:
    """The findings with their places moved. One whose words `extract` rewrote loses its place."""
    if text == written:
        return findings
    moved = []
    for finding, place in zip(findings, places_as_written(findings, text, written), strict=True):
        if place:
            finding = {**finding, "start": place[0], "end": place[1]}
        elif place_of(finding, text):
            finding = {name: value for name, value in finding.items() if name not in ("start", "end")}
        moved.append(finding)
    return moved


def places_as_written(findings: Sequence[Mapping[str, Any]], text: str, written: str) -> list[Place | None]:
    places = [place_of(finding, text) for finding in findings]
    if text == written or not any(places):
        return places
    seen, source, indices = _lined_up(text, written)
    lost = [0, *accumulate(index is None for index in indices)]

    def move(start: int, end: int) -> Place | None:
        first, after = bisect_left(seen.starts, start), bisect_left(seen.starts, end)
        if first == after:  # it holds no letter, and becomes a point
            before = indices[first - 1] if first else None
            return (0, 0) if before is None else (source.ends[before], source.ends[before])
        low, high = indices[first], indices[after - 1]
        if low is None or high is None or 4 * (lost[after] - lost[first]) > after - first:
            return None
        return source.starts[low], source.ends[high]

    return [place and move(*place) for place in places]


class _Letters:
    """A text without its spaces and accents, and where each character that is left starts and ends."""

    def __init__(self, text: str, fold_case: bool = False) -> None:
        letters = []
        self.starts: list[int] = []
        self.ends: list[int] = []
        for position, character in enumerate(_blank(SEPARATORS, text)):
            own = _letters_of(character, fold_case)
            if own is None and self.ends and not text[position - 1].isspace():
                self.ends[-1] = position + 1
            for letter in own or ():
                letters.append(letter)
                self.starts.append(position)
                self.ends.append(position + 1)
        self.text = "".join(letters)


@functools.lru_cache(maxsize=2**14)
def _letters_of(character: str, fold_case: bool) -> str | None:
    """None for an accent, which belongs to the letter before it."""
    if character.isspace() or INVISIBLE.match(character):
        return ""
    parts = unicodedata.normalize("NFD", character.casefold() if fold_case else character)
    return "".join(part for part in parts if not unicodedata.combining(part)) or None


def _lined_up(text: str, written: str) -> tuple[_Letters, _Letters, Sequence[int | None]]:
    """The letters of both, and the index of each of the first among the second. The last of equal passages is taken."""
    seen, reply = _Letters(text), _reply_in(written)
    for searched in dict.fromkeys((reply, written)):
        source = _Letters(searched)
        if (start := _last_passage(seen.text, source, searched)) is not None:
            return seen, source, range(start, start + len(seen.text))
    # Markdown was dropped, or a function changed the text.
    seen, source = (_Letters(_without_markup(each), fold_case=True) for each in (text, _blank(_NOT_PROSE, reply)))
    backwards = align(seen.text[::-1], source.text[::-1])
    found = [None if index is None else len(source.text) - 1 - index for index in reversed(backwards)]
    # Any two texts share letters, so these count only in runs.
    in_runs = sum(a is not None and b == a + 1 for a, b in pairwise(found))
    return seen, source, found if 3 * in_runs >= 2 * (len(found) - 1) else [None] * len(found)


def _last_passage(letters: str, source: _Letters, text: str) -> int | None:
    """One that cuts no word in two, if there is one. `find` takes linear time, and `rfind` does not."""
    backwards, wanted, starts = source.text[::-1], letters[::-1], list[int]()
    at = backwards.find(wanted) if letters else -1
    while at >= 0 and len(starts) < _MOST_TRIES:
        starts.append(len(backwards) - at - len(letters))
        start, end = source.starts[starts[-1]], source.ends[starts[-1] + len(letters) - 1]
        if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
            return starts[-1]
        at = backwards.find(wanted, at + 1)
    return starts[0] if starts else None


def _without_markup(text: str) -> str:
    return _blank(_MARKUP, _ENTITY.sub(lambda entity: html.unescape(entity[0]).ljust(len(entity[0]), _ACCENT), text))


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: " " * len(match[0]), text)


def _reply_in(output: str) -> str:
    """What `without_scaffolding` keeps, each character in its place, with spaces for the rest."""
    start, end = _end_of_last(extraction._REPLY, output), len(output)
    if start and (turn := extraction._NEXT_TURN.search(output, start)):
        end = turn.start()
    elif not start and extraction._TRANSCRIPT.match(output):
        start = _end_of_last(extraction._PLAIN_REPLY, output)
    reply = _only(output, _outside_reasoning(output, start, end))
    parts = (
        part for part in _between(extraction._END, reply) if extraction.without_tokens(reply[slice(*part)]).strip()
    )
    return _blank(extraction._TOKEN, _only(reply, [next(parts, (0, 0))]))


def _outside_reasoning(text: str, start: int, end: int) -> list[Place]:
    kept: list[Place] = []
    is_inside = False
    for mark in extraction._REASONING.finditer(text, start, end):
        if not is_inside and mark[1]:
            kept.append((start, mark.start()))
        elif not is_inside:
            kept.clear()
        start, is_inside = mark.end(), bool(mark[1])
    return kept if is_inside else [*kept, (start, end)]


def _end_of_last(pattern: re.Pattern[str], text: str) -> int:
    return max((match.end() for match in pattern.finditer(text)), default=0)


def _between(pattern: re.Pattern[str], text: str) -> Iterator[Place]:
    edges = [0, *(edge for match in pattern.finditer(text) for edge in match.span()), len(text)]
    return zip(edges[::2], edges[1::2], strict=True)


def _only(text: str, kept: Sequence[Place]) -> str:
    ends = [0, *(end for _, end in kept)]
    return "".join(" " * (start - before) + text[start:end] for before, (start, end) in zip(ends, kept, strict=False))
