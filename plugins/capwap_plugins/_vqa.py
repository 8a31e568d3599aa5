"""How VQA compares an answer with people's (Antol et al. 2015)."""

import functools
import re
from collections.abc import Sequence

from capwap_eval import QAPair

UNANSWERABLE = "unanswerable"
ANNOTATORS, ENOUGH = 10, 3

_NUMBERS = "zero one two three four five six seven eight nine ten".split()
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBERS)} | {"none": "0"}
_DROPPED = re.compile(r"['\u2019]|\.(?!\d)|(?<=\d),(?=\d)")  # as in "don't", "U.S." and "1,000"
_BETWEEN = re.compile(r"[;/\[\]\"{}()=+\\_\-><@`,?!\s]+")
_NO_ANSWER = (UNANSWERABLE, "unsuitable", "unsuitable image")  # VizWiz has all three
_COUNTING = re.compile(r"(?i)\bhow many\b")


@functools.lru_cache(maxsize=2**16)
def normalised(answer: str) -> str:
    words = _BETWEEN.split(_DROPPED.sub("", answer.lower()))
    text = " ".join(_DIGITS.get(word, word) for word in words if word not in ("", "a", "an", "the"))
    return UNANSWERABLE if text in _NO_ANSWER else text


def answer_given(text: str, pair: QAPair) -> str:
    """A reader that copies "two women" has said how many there are."""
    words = normalised(text)
    numbers = [word for word in words.split() if word.isdecimal()]
    if len(numbers) == 1 and _COUNTING.search(pair.question) and words not in map(normalised, pair.answers):
        return numbers[0]
    return words if words == UNANSWERABLE else text


def vqa_accuracy(answer: str, golds: Sequence[str]) -> float:
    """With ten answers, three that agree earn 1, averaged over leaving each out. With any other number, one does."""
    matches = [normalised(each) == normalised(answer) != "" for each in golds]
    if len(golds) != ANNOTATORS:
        return float(any(matches))
    return sum(min(sum(matches) - own, ENOUGH) for own in matches) / ENOUGH / ANNOTATORS
