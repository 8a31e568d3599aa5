"""A caption's sentences, headings and list items, each with its place."""

import re
from collections.abc import Iterator

_ABBREVIATIONS = "".join(rf"(?<!\b{each}\.)" for each in ("mr", "mrs", "ms", "dr", "st", "mt", "vs", "[a-z]"))
# Line breaks are gone by now, so a heading or a list item is known by its mark.
_MARK = r"(?:#+|[*\u2022]|-(?= [A-Z*\"])|(?<![^.:*] )[0-9]{1,2}[.)](?= [A-Z*])) "
_BETWEEN = re.compile(
    rf"(?:^| ){_MARK}|(?i:{_ABBREVIATIONS})(?<=[.!?])(?<!\*[0-9]\.)[\"')\u201d*]{{0,3}} (?:{_MARK})?|(?:\*\*:|:\*\*) ?"
)
_LETTER = re.compile(r"[^\W\d_]")


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for end, following in [*(each.span() for each in _BETWEEN.finditer(text)), (len(text), 0)]:
        if _LETTER.search(text, start, end):
            yield start, end
        start = following
