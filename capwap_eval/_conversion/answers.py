"""Which answers a caption could support, and so which questions are kept."""

import functools
from collections import Counter
from collections.abc import Iterable

from capwap_eval._base.text import has_words, normalise_answer

_REFUSED = {"yes": "yes_no", "no": "yes_no", **dict.fromkeys(("none", "unanswerable", "unsuitable"), "unanswerable")}


def usable_answers(answers: Iterable[str]) -> tuple[list[str], str | None]:
    """The distinct answers that pass; and unless they are the majority, the commonest fault of the rest."""
    distinct: dict[str, str] = {}
    for answer in answers:
        distinct.setdefault(answer.casefold(), answer)
    faults = {answer: _fault(answer) for answer in distinct.values()}
    passed = [answer for answer, fault in faults.items() if fault is None]
    if 2 * len(passed) > len(distinct):
        return passed, None
    return passed, Counter(filter(None, faults.values())).most_common(1)[0][0] if distinct else "no_answer"


@functools.lru_cache(maxsize=2**16)
def _fault(answer: str) -> str | None:
    words = " ".join(normalise_answer(answer))
    if any(map(str.isdigit, answer)):
        return "digits"
    return _REFUSED.get(words) if has_words(words) else "no_words"
