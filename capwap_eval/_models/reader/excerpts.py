"""The clauses of a long caption that bear on a question. A small reader does as well on those, in far less time."""

import functools
import math
import re
from collections import Counter
from collections.abc import Sequence

from more_itertools import sliced

from capwap_eval._models.reader.grounding import stems

# In words. These were chosen on the dev questions of benchmarks/agreement/choices.py.
LEAST, MOST, LONG_SENTENCE = 22, 38, 18
NEIGHBOUR = 0.25  # a clause's share of the relevance of the one beside it, which may hold its subject


def excerpt(caption: str, question: str, options: Sequence[str]) -> str:
    """A short caption is its own. A word counts for more, the fewer of the caption's clauses have it."""
    if len(caption.split()) <= MOST:
        return caption
    clauses, rarity = _clauses(caption)
    asked = stems(" ".join([question, *options]))
    own = [math.fsum(rarity[each] for each in words & asked) for _, words in clauses]
    beside = zip([0, *own], own, [*own[1:], 0], strict=False)
    relevance = [each + NEIGHBOUR * max(before, after) for before, each, after in beside]
    kept, length = [], 0
    for place in sorted(range(len(clauses)), key=lambda place: -relevance[place]):
        if length >= LEAST or (length := length + len(clauses[place][0].split())) > MOST:
            break
        kept.append(place)
    return " ".join(clauses[place][0] for place in sorted(kept))


@functools.lru_cache(maxsize=16)  # a caption's questions come one after another
def _clauses(caption: str) -> tuple[list[tuple[str, frozenset[str]]], dict[str, float]]:
    texts = [
        " ".join(part)
        for sentence in re.split(r'(?<=[.!?])["\u201d]?\s+', caption)
        for clause in (re.split(r"(?<=[,;:]) ", sentence) if len(sentence.split()) > LONG_SENTENCE else [sentence])
        for part in sliced(clause.split(), MOST)
    ]
    clauses = [(each, stems(each)) for each in texts]
    counts = Counter(word for _, words in clauses for word in words)
    return clauses, {word: math.log(1 + len(clauses) / count) for word, count in counts.items()}
