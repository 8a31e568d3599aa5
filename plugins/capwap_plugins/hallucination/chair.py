"""CHAIR (Rohrbach et al. 2018), and the recall that keeps it honest."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from capwap_eval import Corpus, Example, Metric, Rows, shared
from capwap_eval.toolkit import user_path, warn
from capwap_plugins._tokens import caption_words
from capwap_plugins.hallucination.careful import HYPHENS, CarefulFinder
from capwap_plugins.hallucination.mentions import CONTEXTUAL, ORIGINAL, MentionFinder
from capwap_plugins.hallucination.vocabulary import built_in, load_vocabulary

_warned: weakref.WeakSet[MentionFinder] = weakref.WeakSet()


@dataclass(frozen=True)
class Objects:
    mentions: Sequence[tuple[str, str]]  # the caption's words for each, and the object
    truth: frozenset[str]

    @property
    def hallucinated(self) -> list[tuple[str, str]]:
        return [(words, name) for words, name in self.mentions if name not in self.truth]

    @property
    def recalled(self) -> frozenset[str]:
        return self.truth.intersection(name for _, name in self.mentions)


@shared
def finder_for(corpus: Corpus, synonyms: Path | None, careful: bool) -> MentionFinder:
    vocabulary, rules = (load_vocabulary(synonyms), ORIGINAL) if synonyms else (built_in(), CONTEXTUAL)
    return (CarefulFinder if careful else MentionFinder)(vocabulary, rules, set(chain.from_iterable(corpus.objects)))


@shared
def objects_in(examples: Sequence[Example], finder: MentionFinder) -> list[Objects]:
    found = []
    _check_hyphens(examples, finder)
    for example in examples:
        labels = [finder.vocabulary.object_of(label) for label in example.objects or ()]
        more = finder.vocabulary.additions(labels)  # only where labels come with a reward's batch
        named = (name for text in example.references or () for _, name in finder.mentions(text, more))
        found.append(Objects(finder.mentions(example.caption, more), frozenset(filter(None, [*labels, *named]))))
    return found


def _check_hyphens(examples: Sequence[Example], finder: MentionFinder) -> None:
    """The default keeps the released numbers, in which a typographic hyphen parts "teddy-bear" and leaves a bear."""
    for text in () if finder in _warned else (each.caption for each in examples if not each.caption.isascii()):
        plain = HYPHENS.sub("-", text)
        if plain != text and finder.mentions(plain, {}) != finder.mentions(text, {}):
            _warned.add(finder)
            warn(f"CHAIR misreads a typographic hyphen in {text[:80]!r}. Add the option careful=true, which reads it.")
            return


class ObjectMetric(Metric):
    """An image holds its labelled objects, and those that its references name."""

    needs = ("objects|references",)
    bounds = (0, 1)
    default = "objects"
    english_only = True
    added_options = ("careful",)

    def __init__(self, synonyms: Path | None = None, careful: bool = False) -> None:
        self.careful = careful
        self.synonyms = None if synonyms is None else user_path(synonyms)

    def prepare(self, corpus: Corpus) -> None:
        self.finder = finder_for(corpus, self.synonyms, self.careful)

    def provenance(self) -> dict[str, Any]:
        return {"vocabulary": self.finder.vocabulary.digest}


class Chair(ObjectMetric):
    """A caption that says less hallucinates less, so each row carries the recall and the length to show beside it."""

    direction = "lower"

    def share(self, objects: Objects) -> tuple[int, int]:
        raise NotImplementedError

    def measure(self, examples: Sequence[Example]) -> list[tuple[int, ...]]:
        pairs = zip(objects_in(examples, self.finder), caption_words(examples, "ptb"), strict=True)
        return [(*self.share(each), len(each.recalled), len(each.truth), len(tokens), 1) for each, tokens in pairs]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        pairs = zip(examples, objects_in(examples, self.finder), strict=True)
        return [self._invented(example, objects) if objects.hallucinated else [] for example, objects in pairs]

    def _invented(self, example: Example, objects: Objects) -> list[dict[str, Any]]:
        vocabulary = self.finder.vocabulary
        more = vocabulary.additions(map(vocabulary.object_of, example.objects or ()))
        return [
            {"word": words, "object": name, "start": start, "end": end, "supported": False}
            for (words, name), (start, end) in zip(
                objects.mentions, self.finder.places(example.caption, more), strict=True
            )
            if name not in objects.truth
        ]

    def note(self, rows: Rows) -> str:
        recalled, objects, words, captions = rows.sum(axis=0)[2:]
        return (
            f"Read CHAIR with object_recall ({100 * recalled / (objects or 1):.2f}) "
            f"and length ({words / captions:.2f}): a caption that says less hallucinates less."
        )


class ChairSentences(Chair):
    """The share of captions that name an object which is not in the image."""

    name = "chair_s"

    def share(self, objects: Objects) -> tuple[int, int]:
        return int(bool(objects.hallucinated)), 1


class ChairInstances(Chair):
    """The share of all mentions of objects that name one which is not in the image."""

    name = "chair_i"

    def share(self, objects: Objects) -> tuple[int, int]:
        return len(objects.hallucinated), len(objects.mentions)


class ObjectRecall(ObjectMetric):
    """The share of the images' objects that the captions name."""

    name = "object_recall"

    def measure(self, examples: Sequence[Example]) -> list[tuple[int, int]]:
        return [(len(each.recalled), len(each.truth)) for each in objects_in(examples, self.finder)]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        found = objects_in(examples, self.finder)
        return [[{"object": name, "named": name in each.recalled} for name in sorted(each.truth)] for each in found]
