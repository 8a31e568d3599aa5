"""A question's type, from its wording."""

import re

_TYPES = {
    "colour": r"(?:what|which)(?:'s| is| are)?(?: the)? colou?rs?",
    "what kind": r"(?:what|which) (?:kind|type|sort)s?",
    "how many": r"how many",
    "who": r"who|whose|whom",
    **{word: word for word in ("what", "where", "when", "why", "which", "how")},
}
_PATTERN = re.compile(rf"\b(?:{'|'.join(f'({pattern})' for pattern in _TYPES.values())})\b", re.IGNORECASE)
_OPENS_WITH_A_VERB = re.compile(r"\W*(?:is|are|was|were|does|do|did|has|have)\b", re.IGNORECASE)


def question_type(question: str) -> str:
    """By its first question word. In "Is the man who sits old or young?", that word asks nothing."""
    match = None if _OPENS_WITH_A_VERB.match(question) else _PATTERN.search(question)
    return list(_TYPES)[match.lastindex - 1] if match and match.lastindex else "other"
