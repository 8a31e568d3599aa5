"""Captions that stop mid-phrase, as those of models trained on CIDEr without an end token do."""

from collections.abc import Sequence

from capwap_eval import Example, Metric
from capwap_plugins._tokens import Tokens, caption_tokens, word_set, words_among

_UNFINISHED = word_set(
    """a an the his its their my your our & and or but nor while as because that which who whose is are was were am has
    have had at atop beside during for from into of onto to toward towards under upon with without among amongst
    between against near before after very"""
)
# These may end a phrase ("with a hat on", "shining in"), so they dangle only where nothing before calls for them.
_CALLED_FOR_BY = {
    "on": frozenset({"with", "has", "have", "having", "look", "looks", "looking", "turned", "is", "are", "going"}),
    "in": frozenset({"look", "looks", "looking", "shining", "coming", "comes", "plugged", "tucked", "built"}),
}
_LOOK_BACK = {"on": 6, "in": 1}


def dangling_word(tokens: Tokens) -> str | None:
    """The word on which the caption stops too early, or "" if it has no word."""
    tokens = tokens if tokens[-1:] == ("&",) else words_among(tokens)  # "with a **" stops on "a"
    if not tokens:
        return ""
    last, before = tokens[-1], tokens[:-1]
    if last in _CALLED_FOR_BY:
        return last if _CALLED_FOR_BY[last].isdisjoint(before[-_LOOK_BACK[last] :]) else None
    return last if last in _UNFINISHED else None


class DanglingEndings(Metric):
    """The share of captions that stop mid-phrase, on a word such as "a", "of" or "and"."""

    name = "dangling_endings"
    version = "2"
    english_only = True
    direction = "lower"
    bounds = (0, 1)

    def measure(self, examples: Sequence[Example]) -> list[bool]:
        return list(map(bool, self.evidence(examples)))

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, str]]]:
        words = map(dangling_word, caption_tokens(examples, "ptb"))
        return [[] if word is None else [{"word": word}] for word in words]
