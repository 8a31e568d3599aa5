"""Multiple choice for a reader that can only read: it answers without the options, and the nearest one is taken."""

from collections.abc import Sequence

from capwap_eval._base.text import normalise_answer
from capwap_eval._models.reader.protocol import Answer, MultipleChoice


def matched(question: MultipleChoice, answer: Answer) -> list[float]:
    """By the share of words in common. An answer that is unsure, or fits no option or several, is "cannot tell"."""
    _, options, _, may_decline = question
    words = set(normalise_answer(answer.text))
    shares = [len(words & own) / (len(words | own) or 1) for own in (set(normalise_answer(each)) for each in options)]
    if not _has_one_best(shares) or (may_decline and answer.log_odds < 0):
        return [0.0] * len(options) + [float(may_decline)]
    return [each / sum(shares) for each in shares] + [0.0]


def _has_one_best(shares: Sequence[float]) -> bool:
    return max(shares) > 0 and shares.count(max(shares)) == 1
