"""The wrong one of "a" and "an". A policy picks its article before its noun, so a reward that moves nouns breaks it."""

import re
from collections.abc import Sequence
from itertools import pairwise

from capwap_eval import Example, Metric
from capwap_plugins._tokens import FUNCTION_WORDS, Tokens, caption_tokens

_VOWEL_SAID_AS_CONSONANT = re.compile(r"eu|ewe|onc?e\b|ouija|uni(?![dmn])|unanim|u[bfgklrstv][aeiou]|ukr")
_SILENT_H = re.compile(r"hour|hono|honest|heir")
_SAID_EITHER_WAY = re.compile(
    r"""
    herb | histor | homage | hors\b # as speakers differ
    | .\b | [^aeiouy]+\b | x        # letters: "an x-ray", "an lcd"
    | (?:suv|led|sos|u..?|usps)\b   # letters that look like a word
    | f(?![aeijlnoruy]) | h(?![aeiouy]) | [lmnr](?![aehiouy])  # a start that no word has: "an fbi agent"
    """,
    re.VERBOSE,
)


def article_for(word: str) -> str | None:
    """None where the spelling does not tell."""
    if not re.match(r"[a-z]+(?!\w)", word) or _SAID_EITHER_WAY.match(word):
        return None
    starts_with_vowel = word[0] in "aeiou" and not _VOWEL_SAID_AS_CONSONANT.match(word)
    return "an" if starts_with_vowel or _SILENT_H.match(word) else "a"


def wrong_articles(tokens: Tokens) -> list[dict[str, str]]:
    # Before a function word, "a" is the letter: "vitamin a is good".
    pairs = ((first, word) for first, word in pairwise(tokens) if first in ("a", "an") and word not in FUNCTION_WORDS)
    return [{"words": f"{first} {word}"} for first, word in pairs if article_for(word) not in (first, None)]


def _without_markup(tokens: Tokens) -> Tokens:
    """Emphasis does not mend "a **elephant**". Other marks stay, since they are read aloud: "a & e", "an @ sign"."""
    return [token for token in tokens if token.strip("*_")]


class WrongArticles(Metric):
    """The share of captions with "a" before a vowel sound, or "an" before a consonant."""

    name = "wrong_articles"
    version = "2"
    english_only = True
    direction = "lower"
    bounds = (0, 1)

    def measure(self, examples: Sequence[Example]) -> list[bool]:
        return [each.is_empty or bool(found) for each, found in zip(examples, self.evidence(examples), strict=True)]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, str]]]:
        return list(map(wrong_articles, map(_without_markup, caption_tokens(examples, "ptb"))))
