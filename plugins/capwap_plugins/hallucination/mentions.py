"""Find the objects that a text names."""

from collections import ChainMap
from collections.abc import Iterable, Mapping

from capwap_plugins.hallucination.context import Mention, Rules
from capwap_plugins.hallucination.vocabulary import LONGEST_NAME, WORD, Phrase, Vocabulary


class MentionFinder:
    """Takes the longest name at each place. A label outranks a rule, so a user's "coffee table" is an object."""

    def __init__(self, vocabulary: Vocabulary, rules: Rules, labels: Iterable[str]) -> None:
        self.rules = rules
        self.vocabulary = Vocabulary({**vocabulary.objects, **vocabulary.additions(labels)})
        self._names: dict[Phrase, str | None] = {**dict.fromkeys(rules.other_things), **self.vocabulary.objects}
        self._longest = _longest_by_first_word(self._names)

    def mentions(self, text: str, more: Mapping[Phrase, str]) -> list[tuple[str, str]]:
        """Each mention's words and object, repeats included. `more` adds names for this text alone."""
        words = WORD.findall(text.lower())
        names: Mapping[Phrase, str | None] = ChainMap(dict(more), self._names) if more else self._names
        found, start = [], 0
        while start < len(words):
            end = start + 1
            first = words[start].partition("-")[0]
            for length in range(LONGEST_NAME if more else self._longest.get(first, 0), 0, -1):
                # "teddy-bear" is a teddy bear, but "bear-shaped" is no bear.
                phrase = tuple("-".join(words[start : start + length]).split("-"))
                if start + length <= len(words) and phrase in names:
                    end = start + length
                    if name := names[phrase]:
                        found.append(Mention(name, start, end))
                    break
            start = end
        return [
            (" ".join(words[each.start : each.end]), each.object)
            for index, each in enumerate(found, start=1)
            if self.rules.is_meant(words, each, found[index : index + 2])
        ]


def _longest_by_first_word(phrases: Iterable[Phrase]) -> dict[str, int]:
    return {phrase[0]: min(len(phrase), LONGEST_NAME) for phrase in sorted(phrases, key=len)}
