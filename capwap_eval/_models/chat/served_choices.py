"""Read the probabilities of a few named replies from what a server wrote."""

import math
import re
import string
from collections.abc import Sequence
from itertools import permutations

from capwap_eval._models.chat.answers import FromText
from capwap_eval._models.chat.served_messages import Candidate, Token

_LEAST_SHARE = 0.5  # of a first word's probability, for the named replies to count when another word was written
_STEM = 3  # letters of a longer reply that stand for it in a token
_MARKS = string.whitespace + "*_`\"'“”([{}]).,:;!▁Ġ"  # the last two are tokenizers' signs for a space
_REASONING_START = re.compile(r"<(think|thinking|reasoning)>|\[THINK\]")
_REASONING_END = re.compile(r"</(think|thinking|reasoning)>|\[/THINK\]")
_OPENING = r"[\s*_`\"'“(\[#]*"
_LEAD_IN = rf"{_OPENING}(?:(?:the )?(?:correct |final )?answer(?: is)?[*:]*{_OPENING})?"
# "No, ..." and "No it is not" are answers. "No idea", "Yes or no?" and "A dog" are not.
_ENDING = r"(?=[*_`\"'”)\]]*(?:[ \t]*(?:$|\n|[.,:;!](?!\d)|[—(<])| - | (?:it|there|the|they|this|that)\b)|[)\]*])"


def probabilities(text: str, tokens: Sequence[Token], replies: Sequence[str]) -> list[float]:
    """A `FromText` if the tokens do not tell."""
    answer = _REASONING_END.split(text)[-1].strip()
    if not answer or _REASONING_START.match(answer):
        return FromText([0.0] * len(replies), text)
    names = [reply.strip(_MARKS).casefold() or reply.strip() for reply in replies]
    written = _written(answer, names)
    if not any(one.startswith(other[:_STEM]) for one, other in permutations(names, 2)):
        words = [token for token in _after_reasoning(tokens) if token.token.strip(_MARKS)]
        named = [token for token in words if written is not None and _stands_for(token, names[written])]
        for token in (named or words)[:1]:
            shares = _shares(token, names)
            if sum(shares) > (0 if named else _LEAST_SHARE):
                return [share / sum(shares) for share in shares]
    return FromText([float(index == written) for index in range(len(names))], text)


def _written(answer: str, names: Sequence[str]) -> int | None:
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    found = re.match(rf"{_LEAD_IN}({longest_first}){_ENDING}", answer.casefold())
    return names.index(found[1]) if found else None


def _after_reasoning(tokens: Sequence[Token]) -> Sequence[Token]:
    ends = [found.end() for found in _REASONING_END.finditer("".join(token.token for token in tokens))]
    start, passed = 0, 0
    while ends and passed < ends[-1]:
        start, passed = start + 1, passed + len(tokens[start].token)
    return tokens[start:]


def _stands_for(candidate: Candidate, name: str) -> bool:
    spelling = candidate.token.strip(_MARKS).casefold()
    return spelling == name or (len(spelling) >= _STEM and name.startswith(spelling))


def _shares(token: Token, names: Sequence[str]) -> list[float]:
    """Summed over spellings. They are all 0 if the server gave no alternatives."""
    candidates = token.top_logprobs or []
    if all(each.token != token.token for each in candidates):
        candidates = [*candidates, token]
    # A log-probability is never above 0, but for rounding. This also leaves out NaN.
    chances = [
        (each, math.exp(each.logprob)) for each in candidates if each.logprob is not None and each.logprob < 1e-3
    ]
    return [sum(chance for each, chance in chances if len(chances) > 1 and _stands_for(each, name)) for name in names]
