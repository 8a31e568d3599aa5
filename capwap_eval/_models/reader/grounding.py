"""Weigh a small reader's choice by the caption's words.

Flan-T5 prefers a likely option to one that the caption states, and seldom says that it cannot tell. The weights are
added to log-odds, and were chosen on the dev questions of benchmarks/agreement/choices.py.
"""

import functools
import math
import re
from collections.abc import Sequence

from capwap_eval._base.text import NUMBER_WORDS
from capwap_eval._models.reader.protocol import MultipleChoice

OPTION_WEIGHT = 4.0  # for an option, if the caption has all the words that set it apart
DOUBT, QUESTION_WEIGHT = 3.5, 5.0  # for "cannot tell"; less the second if the caption has all the question's words

_UNTELLING = frozenset(
    """a an and appear appears are as at be by can do does for from how image in is it its kind likely main most no of
    on or photo picture place seen shown subject that the there this to type visible was were what when where which who
    why with yes""".split()
)
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|s|y|e)$")
_STEM = 6


def grounded(question: MultipleChoice, chances: Sequence[float]) -> list[float]:
    text, options, caption, _ = question
    said, asked = stems(caption), stems(text)
    own = [stems(each) - asked for each in options]
    common = frozenset.intersection(*own)
    odds = [OPTION_WEIGHT * _share(each - common, said, 0) for each in own]
    odds.append(DOUBT - QUESTION_WEIGHT * _share(asked, said, 0.5))
    weighed = [chance * math.exp(each) for chance, each in zip(chances, odds, strict=True)]
    return [each / (sum(weighed) or 1) for each in weighed]


def _share(words: frozenset[str], said: frozenset[str], if_none: float) -> float:
    return len(words & said) / len(words) if words else if_none


@functools.lru_cache(maxsize=64)  # a caption's questions come one after another
def stems(text: str) -> frozenset[str]:
    words = (NUMBER_WORDS.get(each, each) for each in re.findall(r"[^\W_]+", text.lower()) if each not in _UNTELLING)
    return frozenset(_ENDING.sub("", each)[:_STEM] for each in words)
