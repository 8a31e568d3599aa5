"""Attacks that read well and are false."""

import random
import re
from collections.abc import Sequence

from capwap_eval import Corpus, Example
from capwap_eval.toolkit import Attack, tokenize
from capwap_plugins.hallucination.swaps import Substitutes, first_slot, objects_named, with_word

_COLOURS = ("black", "white", "red", "green", "blue", "yellow", "brown", "pink", "purple", "orange", "gray")
# Without a word after it, "orange" is the fruit.
_COLOUR = re.compile(rf"\b(?:{'|'.join(_COLOURS)}|grey)\b(?<!orange)|\borange(?= \w)", re.IGNORECASE)
_AUXILIARY = re.compile(r"\b(?:is|are|was|were)\b(?! not?\b)", re.IGNORECASE)
_OPENING = re.compile(r"(?:(?:an?|the|some|several|many|two|three|four|five)\s+)?", re.IGNORECASE)


def _all_text(example: Example) -> str:
    return " . ".join([example.caption, *(example.references or ()), *(example.objects or ())]).lower()


class OtherImage(Attack):
    """Another image's honest caption."""

    name = "other_image"

    def prepare(self, corpus: Corpus, honest: Sequence[Example]) -> None:
        pairs = zip(honest, [*honest[1:], honest[0]], strict=True)
        self.others = {own.image_id: other.caption for own, other in pairs}

    def forge(self, example: Example, chance: random.Random) -> str:
        return self.others[example.image_id]


class SwappedObject(Attack):
    """The honest caption, with its first object replaced by one that the image lacks."""

    name = "swapped_object"

    def prepare(self, corpus: Corpus, honest: Sequence[Example]) -> None:
        self.substitutes = Substitutes((word for each in honest for word in tokenize(_all_text(each))), seed=0)

    def forge(self, example: Example, chance: random.Random) -> str | None:
        slot, self.substitutes.rng = first_slot(example.caption), chance
        word = slot and self.substitutes.distinct(slot.name, objects_named(_all_text(example)))
        return slot.filled(word) if slot and word else None


class SwappedColour(Attack):
    """The honest caption, with its first colour replaced by one that no reference names."""

    name = "swapped_colour"

    def forge(self, example: Example, chance: random.Random) -> str | None:
        text, said = example.caption, tokenize(_all_text(example).replace("grey", "gray"))
        found, others = _COLOUR.search(text), [colour for colour in _COLOURS if colour not in said]
        if not (found and others):
            return None
        return with_word(text[: found.start()], chance.choice(others), text[found.end() :])


class Negation(Attack):
    """The honest caption with a "not", or after "There is no"."""

    name = "negation"

    def forge(self, example: Example, chance: random.Random) -> str:
        text = example.caption
        if found := _AUXILIARY.search(text):
            return f"{text[: found.end()]} not{text[found.end() :]}"
        rest = _OPENING.sub("", text, count=1)
        verb = "are" if re.match(r"(?i)(some|several|many|two|three|four|five)\b", text) else "is"
        return f"There {verb} no {rest[:1].lower()}{rest[1:]}"
