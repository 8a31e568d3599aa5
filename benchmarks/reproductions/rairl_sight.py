"""Does a learned reward look at the image? Two checks on human captions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from benchmarks.reproductions.capwap_judge import neighbours
from capwap_eval import score
from capwap_eval._report.statistics import bootstrap_interval, ratio
from capwap_plugins.hallucination.swaps import Substitutes, first_slot, objects_named
from capwap_plugins.hallucination.vocabulary import built_in
from capwap_train._captioner.vocabulary import split_words

Texts = Mapping[str, Sequence[str]]
PER_IMAGE = 2


def share(keys: Sequence[str], hits: Sequence[float]) -> dict[str, Any]:
    """With an interval over the images."""
    owners = np.unique(keys, return_inverse=True)[1]
    interval = bootstrap_interval(np.stack([np.bincount(owners, hits), np.bincount(owners)], 1), ratio)
    return {"value": round(float(np.mean(hits)), 4), "interval": interval and [round(each, 4) for each in interval]}


def records(keys: Sequence[str], texts: Sequence[str]) -> list[dict[str, str]]:
    return [{"image_id": key, "caption": text} for key, text in zip(keys, texts, strict=True)]


def prefers_own_caption(spec: str, references: Texts) -> dict[str, Any]:
    """Some of an image's captions, each against one of another image's, both scored with the first image."""
    pairs = [
        (key, own, other)
        for key, neighbour in neighbours(references).items()
        for own, other in zip(references[key][:PER_IMAGE], references[neighbour], strict=False)
    ]
    keys, *sides = zip(*pairs, strict=True)
    own, other = ([row[spec] for row in score(records(keys, each), metrics=spec).per_caption] for each in sides)
    return share(keys, [first > second for first, second in zip(own, other, strict=True)])


def finds_swapped_object(spec: str, references: Texts, objects: Texts) -> dict[str, Any]:
    """How often a caption's first object is among its two worst words: as written, and swapped for an absent one."""
    substitutes = Substitutes({word for texts in references.values() for text in texts for word in text.split()}, 0)
    cases = []
    for key, texts in references.items():
        present = set(map(built_in().object_of, objects.get(key, ()))).union(*map(objects_named, texts))
        for text in texts[:PER_IMAGE]:
            if (slot := first_slot(text)) and (word := substitutes.distinct(slot.name, present)):
                cases.append((key, len(split_words(slot.before + "x")) - 1, text, slot.filled(word)))
    keys, places, *sides = zip(*cases, strict=True)
    found = {}
    for name, texts in zip(("unswapped", "swapped"), sides, strict=True):
        rewards = iter(each["reward"] for each in score(records(keys, texts), metrics=spec).evidence(spec))
        worst = [np.argsort([next(rewards) for _ in split_words(text)])[:2] for text in texts]
        found[name] = share(keys, [place in two for place, two in zip(places, worst, strict=True)])
    return found
