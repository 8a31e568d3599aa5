"""An example plugin, with a metric written as a function and one written as a class."""

import re
from collections.abc import Sequence

from capwap_eval import Corpus, Example, Metric, hookimpl, metric, shared

COLOURS = {"black", "blue", "brown", "green", "grey", "orange", "pink", "purple", "red", "white", "yellow"}


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


@metric("names_colours", bounds=(0, 1), version="1", english_only=True)
def names_colours(caption: str, at_least: int = 1) -> float:
    """The share of captions that name a colour."""
    return float(len(COLOURS.intersection(words_of(caption))) >= at_least)


@shared
def caption_words(examples: Sequence[Example]) -> list[list[str]]:
    return [words_of(example.caption) for example in examples]


@metric
class UnseenWords(Metric):
    """The share of words that no reference of any image uses."""

    name = "unseen_words"
    needs = ("references",)
    direction = "lower"
    bounds = (0, 1)

    def prepare(self, corpus: Corpus) -> None:
        self.vocabulary = {word for texts in corpus.references for text in texts for word in words_of(text)}

    def measure(self, examples: Sequence[Example]) -> list[tuple[int, int]]:
        # The default value() is the sum of the first column over the sum of the second.
        return [(sum(word not in self.vocabulary for word in words), len(words)) for words in caption_words(examples)]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, object]]]:
        # With a start and an end, the inspector marks a finding in the caption.
        return [
            [
                {"word": word[0].lower(), "start": word.start(), "end": word.end()}
                for word in re.finditer(r"\w+", example.caption)
                if word[0].lower() not in self.vocabulary
            ]
            for example in examples
        ]


@hookimpl
def capwap_presets() -> dict[str, list[str]]:
    return {"template": ["names_colours", "unseen_words"]}
