"""Compare a caption with its references in a sentence encoder's space: as wholes, and word by word."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
from more_itertools import sliced

from capwap_eval import Corpus, Example, shared
from capwap_eval.toolkit import Model, load_model
from capwap_plugins._batches import ModelMetric, TextCache, cached_step, in_chunks, run_by_length, window_of
from capwap_plugins._tokens import FUNCTION_WORDS, as_prose, while_option_is

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L12-v2"
WINDOW = 128
"""What sentence-transformers gives the default model. A longer text is read in several windows, and never cut."""
KEPT_VECTORS = 100_000
ROWS_AT_ONCE = 512

Vectors = npt.NDArray[np.float32]
Finding = list[Any]  # a value and its evidence
Texts = tuple[str, ...]  # a caption, and then its references


@dataclass(frozen=True, slots=True)
class Embedding:
    sentence: Vectors  # the direction of the mean of all its tokens
    words: list[str]  # for each token of a content word, that word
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
    states = dict(run_by_length(model, windows, lambda ids: model.network(ids)[0].cpu().numpy()))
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


@shared
def encoder_for(corpus: Corpus, model: Model) -> TextCache[Embedding]:
    """It remembers its latest texts, since references come back with each caption of their image."""
    return TextCache(functools.partial(embed, model), KEPT_VECTORS, lambda each: len(each.words))


@shared
def similarities(examples: Sequence[Example], model: Model, encoder: TextCache[Embedding]) -> list[dict[str, Finding]]:
    """For each caption, its similarity, precision and recall. An empty one has none.

    These are kept on disk, and not the vectors, which would take a hundred times the room.
    """
    texts = {each: (each.caption, *sorted(each.references or ())) for each in examples if not each.is_empty}
    owners = dict(zip(texts.values(), texts, strict=True))

    def compute(new: list[Texts]) -> Iterator[tuple[Texts, dict[str, Finding]]]:
        for chunk in in_chunks([owners[each] for each in new], "Embedding"):
            known = encoder(text for each in chunk for text in texts[each])
            for own in map(texts.__getitem__, chunk):
                yield own, _compare(known[own[0]], [(text, known[text]) for text in own[1:]])

    found = cached_step("similarities 1", model, owners, compute)
    return [found[texts[each]] if each in texts else {} for each in examples]


def _compare(caption: Embedding, named: Sequence[tuple[str, Embedding]]) -> dict[str, Finding]:
    texts, references = zip(*named, strict=True)
    sentences = np.array([each.sentence for each in references])
    cosines = sentences @ caption.sentence
    closest = {"reference": texts[int(cosines.argmax())], "cosine": float(cosines.max())}
    own = np.max([_best_matches(caption, each) for each in references], axis=0)
    theirs = [(each, _best_matches(each, caption)) for each in references]
    missed = min((_worst(*each) for each in theirs), key=lambda finding: finding["cosine"])
    return {
        "similarity": [float(unit(sentences.mean(0)) @ caption.sentence), closest],
        "precision": [float(own @ caption.weights), _worst(caption, own)],
        "recall": [float(np.mean([matches @ each.weights for each, matches in theirs])), missed],
    }


def _best_matches(text: Embedding, other: Embedding) -> Vectors:
    """Each token's highest cosine with a token of the other text."""
    blocks = sliced(text.directions, ROWS_AT_ONCE)
    return np.concatenate([(block @ other.directions.T).max(axis=1) for block in blocks])


def _worst(text: Embedding, matches: Vectors) -> dict[str, Any]:
    return {"word": text.words[int(matches.argmin())], "cosine": float(matches.min())}


class EncoderMetric(ModelMetric):
    needs = ("references",)
    english_only = while_option_is("model_name", DEFAULT_MODEL)
    part: str

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.model_name = model

    def prepare(self, corpus: Corpus) -> None:
        self.model = load_model(self.model_name, "AutoModel", corpus.device, corpus.precision)
        self.encoder = encoder_for(corpus, self.model)

    def measure(self, examples: Sequence[Example]) -> list[float]:
        found = similarities(examples, self.model, self.encoder)
        return [min(max(each[self.part][0], 0.0), 1.0) if each else 0.0 for each in found]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        return [[each[self.part][1]] if each else [] for each in similarities(examples, self.model, self.encoder)]


class SemanticSimilarity(EncoderMetric):
    """The cosine of a caption's sentence embedding with the mean of its references'."""

    name, part = "semantic_similarity", "similarity"


class AlignmentPrecision(EncoderMetric):
    """How well each content word of a caption is matched, in meaning, by a word of some reference."""

    name, part = "alignment_precision", "precision"


class AlignmentRecall(EncoderMetric):
    """How well each content word of the references is matched, in meaning, by a word of the caption."""

    name, part = "alignment_recall", "recall"
