"""How well a caption fits its picture, sentence by sentence, in the space of a SigLIP or CLIP model."""

import hashlib
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from more_itertools import divide, unique_everseen

from capwap_eval import Corpus, Example, shared
from capwap_plugins._batches import ModelMetric, in_chunks
from capwap_plugins._tokens import as_prose, while_option_is
from capwap_plugins.pictures.embeddings import DualEncoder, Vector
from capwap_plugins.pictures.sentences import sentence_spans

DEFAULT_MODEL = "google/siglip-base-patch16-224"
CENTRES = Path(__file__).with_name("centres.json")
CENTRING = 0.4  # the share of the mean picture and the mean text that is taken away
RANGES = {"centred": (-0.2, 0.4), "siglip": (-0.15, 0.25), "clip": (0.0, 0.4)}
"""The cosines that count as 0 and as 1. A steeper scale would hide how wrong a wrong caption is."""


@dataclass(frozen=True)
class Passage:
    text: str
    start: int
    end: int


class Scale:
    """From two embeddings to a match. Centring keeps a text that suits every picture from scoring well on each."""

    def __init__(self, encoder: DualEncoder) -> None:
        known = json.loads(CENTRES.read_text(encoding="utf-8"))
        self.is_centred = encoder.fingerprint == known["fingerprint"]
        self._centres = CENTRING * np.array([known["picture"], known["text"]]) if self.is_centred else np.zeros((2, 1))
        self._low, self._high = RANGES["centred" if self.is_centred else "siglip" if encoder.is_siglip else "clip"]

    def __call__(self, picture: Vector, text: Vector) -> float:
        one, other = picture - self._centres[0], text - self._centres[1]
        cosine = float(one @ other) / math.sqrt(float(one @ one) * float(other @ other))
        return min(max((cosine - self._low) / (self._high - self._low), 0.0), 1.0)


def passages(caption: str, encoder: DualEncoder) -> list[Passage]:
    """The different sentences. One that is too long for the model is read in parts."""
    found = (each for span in sentence_spans(caption) for each in _fitting(caption, *span, encoder))
    return list(unique_everseen(found, lambda each: each.text))


def _fitting(caption: str, start: int, end: int, encoder: DualEncoder) -> Iterator[Passage]:
    text = as_prose(caption[start:end].replace("*", ""))
    parts = math.ceil(encoder.lengths([text])[0] / encoder.window)
    if parts == 1 or end - start == 1:
        yield Passage(text, start, end)
        return
    words = [each.span() for each in re.compile(r"\S+").finditer(caption, start, end)]
    units = words if len(words) > 1 else [(each, each + 1) for each in range(start, end)]
    for part in map(list, divide(min(parts, len(units)), units)):
        yield from _fitting(caption, part[0][0], part[-1][1], encoder)


@shared
def matched_passages(
    examples: Sequence[Example], encoder: DualEncoder, scale: Scale
) -> list[list[tuple[Passage, float]]]:
    found = []
    for chunk in in_chunks(examples, "Matching pictures"):
        read = {text: passages(text, encoder) for text in {each.caption for each in chunk}}
        texts = encoder.texts(each.text for own in read.values() for each in own)
        found += [
            [(each, scale(picture, texts[each.text])) for each in read[example.caption]]
            for example, picture in zip(chunk, encoder.pictures(chunk), strict=True)
        ]
    return found


class ImageMatch(ModelMetric):
    """How well a caption's sentences fit its picture, according to a SigLIP or CLIP model."""

    name = "image_match"
    needs = ("image",)
    default = "alone"
    english_only = while_option_is("model_name", DEFAULT_MODEL)

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.model_name = model

    def prepare(self, corpus: Corpus) -> None:
        self._encoder = DualEncoder(self.model_name, corpus.device, DEFAULT_MODEL, corpus.precision)
        self._scale, self.model = Scale(self._encoder), self._encoder.model

    def provenance(self) -> dict[str, str]:
        centres = {"centres": hashlib.sha256(CENTRES.read_bytes()).hexdigest()[:12]} if self._scale.is_centred else {}
        return {**self.model.signature, **centres}

    def measure(self, examples: Sequence[Example]) -> list[float]:
        """A sentence counts by its length, so that a heading weighs little."""
        return [
            fmean([match for _, match in own], [len(each.text) for each, _ in own]) if own else 0.0
            for own in matched_passages(examples, self._encoder, self._scale)
        ]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        """It has no `start` and `end`, since a page would then mark every sentence."""
        return [
            [{"sentence": example.caption[each.start : each.end], "match": match} for each, match in own]
            for example, own in zip(examples, matched_passages(examples, self._encoder, self._scale), strict=True)
        ]
