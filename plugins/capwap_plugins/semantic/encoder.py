"""A sentence encoder's vectors for whole texts and for their words."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from capwap_eval.toolkit import Model
from capwap_plugins._batches import run_by_length, window_of
from capwap_plugins._tokens import FUNCTION_WORDS, as_prose

WINDOW = 128
"""What sentence-transformers gives the default model. A longer text is read in several windows, and never cut."""

Vectors = npt.NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Embedding:
    sentence: Vectors
    """The direction of the mean of all its tokens."""
    words: list[str]
    """For each token of a content word, that word."""
    directions: Vectors
    weights: Vectors
    """These tokens' lengths, as shares. A mean-pooled encoder makes a token long where it matters to the meaning."""


def unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled


def embed(model: Model, texts: list[str]) -> list[Embedding]:
    prose = list(map(as_prose, texts))
    encoded = model.tokenizer(
        prose,
        truncation=True,
        max_length=window_of(model, WINDOW),
        return_overflowing_tokens=True,
        split_special_tokens=True,
    )
    windows = list(map(tuple, encoded["input_ids"]))
    states = run_by_length(model, windows, lambda ids: model.network(ids)[0].cpu().numpy())
    parts: list[list[tuple[Vectors, list[str]]]] = [[] for _ in texts]
    for owner, window, encoding in zip(encoded["overflow_to_sample_mapping"], windows, encoded.encodings, strict=True):
        parts[owner].append((states[window], _words(encoding, prose[owner])))
    return list(map(_joined, parts))


def _words(encoding: Any, text: str) -> list[str]:
    """The word that each token is a part of; "" for the model's own tokens."""
    spans = (None if index is None else encoding.word_to_chars(index) for index in encoding.word_ids)
    return [text[span[0] : span[1]].strip().lower() if span else "" for span in spans]


def _joined(windows: list[tuple[Vectors, list[str]]]) -> Embedding:
    states, words = np.concatenate([each for each, _ in windows]), [word for _, each in windows for word in each]
    content = [index for index, word in enumerate(words) if word[:1].isalnum() and word not in FUNCTION_WORDS] or [0]
    lengths = np.linalg.norm(states[content], axis=1) + 1e-12
    return Embedding(unit(states.mean(0)), [words[i] for i in content], unit(states[content]), lengths / lengths.sum())
