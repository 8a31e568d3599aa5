"""The cleaning that every text gets, so that no metric sees a line break or a separator."""

import re
import string
import unicodedata
from collections.abc import Sequence
from typing import Any

from capwap_eval._base.errors import InputError, show

MAX_TEXT_LENGTH = 100_000
NUMBER_WORDS = {str(n): word for n, word in enumerate("zero one two three four five six seven eight nine ten".split())}

# Terminal colour codes, control characters, and "|||", which separates the fields of METEOR's line protocol.
SEPARATORS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f-\x9f]|\|{3,}")
INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_WORD_CHARACTER = re.compile(r"[^\W_]")
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
_SPACE_BEFORE_MARK = re.compile(r" (?=[,.;:!?])")
_CLOSED = re.compile("[.!?][\"')\\]*\u201d\u2019]*\\Z")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def clean_text(value: Any, what: str) -> str:
    """Check a text, and return it on one line with single spaces, in composed Unicode."""
    if not isinstance(value, str):
        raise InputError(f'the {what} is {show(value)}, not text. Give a string ("" if it is empty).')
    if len(value) > MAX_TEXT_LENGTH:
        raise InputError(f"the {what} has {len(value):,} characters; the limit is {MAX_TEXT_LENGTH:,}. Shorten it.")
    if not value.isascii():
        if not is_unicode(value):
            raise InputError(f"the {what} {show(value)} has a lone surrogate, half of a character. Remove it.")
        value = unicodedata.normalize("NFC", INVISIBLE.sub("", value))
    if not value.isprintable() or "|||" in value:
        value = SEPARATORS.sub(" ", value)
    elif "  " not in value:
        return str.strip(value)
    return " ".join(value.split())


def are_clean(texts: Sequence[str]) -> bool:
    """A quick test of many at once, which most pass: `clean_text` would return each as it is, and none is empty."""
    joined = f" {' '.join(texts)} "
    is_plain = joined.isascii() and joined.isprintable() and "  " not in joined and "|" not in joined
    return is_plain and (len(joined) < MAX_TEXT_LENGTH or max(map(len, texts)) < MAX_TEXT_LENGTH)


def is_unicode(text: str) -> bool:
    return text.isascii() or not _SURROGATE.search(text)


def has_words(text: str) -> bool:
    return text[:1].isalnum() or _WORD_CHARACTER.search(text) is not None


def sentence_form(text: str, closing: str = ".") -> str:
    """Give the `text` single spaces, none before punctuation, a capital first letter and a `closing` mark.

    Models trained on edited prose lose confidence on raw text, which would rank systems by their typography.

    >>> sentence_form("a dog , asleep")
    'A dog, asleep.'
    """
    text = _SPACE_BEFORE_MARK.sub("", " ".join(text.split()))
    return text[:1].upper() + text[1:] + ("" if _CLOSED.search(text[-20:]) else closing)


def normalise_answer(text: str) -> list[str]:
    """SQuAD's rule: lower case, then no ASCII punctuation, then no articles."""
    return _ARTICLE.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()
