"""Replace the first object that a caption names, as section 5.2 of the rAIRL paper does."""

import functools
import random
import re
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass

from capwap_plugins.hallucination.mentions import CONTEXTUAL, MentionFinder
from capwap_plugins.hallucination.vocabulary import built_in, forms_of

_ARTICLE = re.compile(r"\b(a)n?(\s+)\Z", re.IGNORECASE)


@dataclass(frozen=True)
class Name:
    word: str
    object: str
    is_plural: bool


@dataclass(frozen=True)
class Slot:
    """A caption, split round a one-word name of an object."""

    before: str
    name: Name
    after: str

    def filled(self, word: str) -> str:
        return with_word(self.before, word, self.after)


def with_word(before: str, word: str, after: str) -> str:
    """An article before the word is made to fit it."""
    return _ARTICLE.sub(r"\1n\2" if word[0] in "aeiou" else r"\1\2", before) + word + after


@functools.cache
def names() -> dict[str, Name]:
    """The one-word names of COCO's objects."""
    phrases = [phrase for phrase in built_in().objects if len(phrase) == 1]
    plurals = {form for phrase in phrases for form in forms_of(phrase) if form != phrase}
    return {each[0]: Name(each[0], built_in().objects[each], each in plurals) for each in phrases}


@functools.cache
def _finder() -> MentionFinder:
    return MentionFinder(built_in(), CONTEXTUAL, ())


def objects_named(text: str) -> set[str]:
    return {name for _, name in _finder().mentions(text, {})}


def first_slot(caption: str) -> Slot | None:
    for word, _ in _finder().mentions(caption, {}):
        if word in names() and (found := re.search(rf"(?<![\w-]){word}(?![\w-])", caption, re.IGNORECASE)):
            return Slot(caption[: found.start()], names()[word], caption[found.end() :])
    return None


class Substitutes:
    """Draws from some words those that name an object, in the same number as the word that they replace."""

    def __init__(self, words: Iterable[str], seed: int) -> None:
        self.rng = random.Random(seed)
        self._words: dict[bool, dict[str, list[str]]] = {True: defaultdict(list), False: defaultdict(list)}
        for name in (names()[word] for word in sorted(set(words) & names().keys())):
            self._words[name.is_plural][name.object].append(name.word)

    def similar(self, name: Name) -> str | None:
        others = [word for word in self._words[name.is_plural].get(name.object, ()) if word != name.word]
        return self.rng.choice(others) if others else None

    def distinct(self, name: Name, barred: Container[str] = ()) -> str | None:
        """Each other object is as likely, however many names it has."""
        found = self._words[name.is_plural]
        others = [words for each, words in found.items() if each != name.object and each not in barred]
        return self.rng.choice(self.rng.choice(others)) if others else None
