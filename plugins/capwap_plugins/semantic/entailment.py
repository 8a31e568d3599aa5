"""Judge each claim of a caption against the sentences of its references, with a natural-language-inference model."""

import heapq
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np
from more_itertools import sliced

from capwap_eval import Corpus, Example, InputError, shared
from capwap_eval.toolkit import Model, load_model
from capwap_plugins._batches import ModelMetric, cached_step, in_chunks, run_by_length, window_of
from capwap_plugins._tokens import FUNCTION_WORDS, as_prose, while_option_is

DEFAULT_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
TEMPERATURE = 2.0
"""Divides the log-odds of a contradiction, which are so extreme that most would round to never or always."""
WINDOW = 256
CLOSEST = 2
MOST_JOINED = 3
LEAST_COVERED = 2 / 3
STEM = 4
LONG_SENTENCE = 20
LONGEST_CLAIM = 60
SHORTEST_CLAUSE = 4

_ABBREVIATIONS = "".join(rf"(?<!\b{each}\.)" for each in ("mr", "mrs", "ms", "dr", "st", "mt", "vs", "[a-z]"))
# Line breaks are gone by now, so a heading or a bullet is known by its mark.
_MARK = r"(?:#+|[-*\u2022](?= [A-Z*])|[0-9]{1,2}[.)](?= \*\*)) "
_BETWEEN_SENTENCES = re.compile(rf"(?i:{_ABBREVIATIONS})(?<=[.!?])[\"')\u201d]* (?:{_MARK})?|(?:^| ){_MARK}")
_BETWEEN_CLAUSES = re.compile(r"(; |, (?:and|but|while|whereas) )")
_EMPHASIS = re.compile(r"\*+|`+|__+")
_LETTER = re.compile(r"[^\W\d_]")

Stems = frozenset[str]
Premises = Callable[[Stems, Mapping[str, Stems]], list[tuple[str, ...]]]
"""From a claim's stems, and those of each sentence of the references, to the premises to try."""


def claims_of(text: str) -> list[str]:
    sentences = (_EMPHASIS.sub("", each).strip() for each in _BETWEEN_SENTENCES.split(text))
    clauses = (clause.split() for each in sentences if _LETTER.search(each) for clause in _clauses(each))
    return [" ".join(words) for clause in clauses for words in sliced(clause, LONGEST_CLAIM)] or [text]


def _clauses(sentence: str) -> Iterator[str]:
    """A short part, such as the end of a list, stays with the part before it."""
    first, *rest = _BETWEEN_CLAUSES.split(sentence) if sentence.count(" ") >= LONG_SENTENCE else [sentence]
    held = first
    for joint, part in zip(rest[::2], rest[1::2], strict=True):
        if min(held.count(" "), part.count(" ")) + 1 < SHORTEST_CLAUSE:
            held += joint + part
        else:
            yield held
            held = part
    yield held


@dataclass(frozen=True, slots=True)
class Prediction:
    premise: tuple[str, ...]
    entailment: float
    contradiction: float


def infer(cases: Sequence[tuple[tuple[str, ...], str]], model: Model) -> list[Prediction]:
    """A case is the sentences of a premise, and a claim."""
    if not cases:
        return []
    encoded = model.tokenizer(
        [" ".join(map(as_prose, premise)) for premise, _ in cases],
        [as_prose(claim) for _, claim in cases],
        truncation=True,
        max_length=window_of(model, WINDOW),
        split_special_tokens=True,
        return_token_type_ids=True,
    )
    columns = zip(encoded["input_ids"], encoded["token_type_ids"], strict=True)
    texts = [tuple(zip(*each, strict=True)) for each in columns]
    uses_types = getattr(model.network.config, "type_vocab_size", 0) > 1

    def forward(batch: Any) -> Any:
        types = {"token_type_ids": batch[..., 1]} if uses_types else {}
        return model.network(batch[..., 0], **types).logits.tolist()

    with _first_token_only_at_the_top(model.network):
        found = cached_step("logits 1", model, texts, lambda new: run_by_length(model, new, forward))
    logits = np.array([found[text] for text in texts], np.float64)
    entails, contradicts = label_indices(model)
    entailed = np.exp(logits[:, entails] - np.logaddexp.reduce(logits, axis=1))
    against = logits[:, contradicts] - np.logaddexp.reduce(np.delete(logits, contradicts, axis=1), axis=1)
    contradicted = np.exp(-np.logaddexp(0, -against / TEMPERATURE))
    return list(map(Prediction, (premise for premise, _ in cases), entailed.tolist(), contradicted.tolist()))


def _first_token_only_at_the_top(network: Any) -> AbstractContextManager[Any]:
    """These classifiers read their first token alone, so past its attention the last layer need not see the others."""
    if network.config.model_type not in ("bert", "roberta", "xlm-roberta"):
        return nullcontext()
    after_attention = network.base_model.encoder.layer[-1].attention.output
    hook: AbstractContextManager[Any] = after_attention.register_forward_pre_hook(
        lambda _, states: tuple(each[:, :1] for each in states)
    )
    return hook


def label_indices(model: Model) -> tuple[int, int]:
    found = {name.lower(): int(index) for index, name in model.network.config.id2label.items()}
    if not {"entailment", "contradiction"} <= found.keys():
        raise InputError(
            f"The model {model.signature['model']} has no labels for entailment and contradiction. "
            f"Name an inference model such as {DEFAULT_MODEL}."
        )
    return found["entailment"], found["contradiction"]


def _closest(claim: Stems, sentences: Mapping[str, Stems]) -> list[tuple[str, ...]]:
    """One at a time: the model is trained on single sentences, and misses contradictions among several."""

    def overlap(sentence: str) -> float:
        return len(claim & sentences[sentence]) / (len(claim | sentences[sentence]) or 1)

    return [(each,) for each in heapq.nlargest(CLOSEST, sentences, key=overlap)]


def _joined(claim: Stems, sentences: Mapping[str, Stems]) -> list[tuple[str, ...]]:
    """For a claim that puts together what several sentences say: those that have most of its words between them."""
    chosen, left = [], set(claim)
    for _ in range(MOST_JOINED):
        best = max(sentences, key=lambda each: len(left & sentences[each]))
        if left & sentences[best]:
            chosen.append(best)
            left -= sentences[best]
    return [tuple(chosen)] if len(chosen) > 1 and len(claim - left) >= LEAST_COVERED * len(claim) else []


@shared
def predictions(
    examples: Sequence[Example], model: Model, premises: Premises
) -> list[list[tuple[str, list[Prediction]]]]:
    """For each caption, each claim with a prediction for each of its premises."""
    found = []
    for chunk in in_chunks(examples, "Judging claims"):
        cases = [[] if each.is_empty else _cases(each, premises) for each in chunk]
        judged = iter(infer([(each, claim) for own in cases for claim, tried in own for each in tried], model))
        found += [[(claim, list(islice(judged, len(tried)))) for claim, tried in own] for own in cases]
    return found


def _cases(example: Example, premises: Premises) -> list[tuple[str, list[tuple[str, ...]]]]:
    sentences = sorted({each for text in example.references or () for each in claims_of(text)})
    stems = dict(zip(sentences, map(_stems, sentences), strict=True))
    return [(claim, premises(_stems(claim), stems)) for claim in claims_of(example.caption)]


def _stems(text: str) -> Stems:
    return frozenset(word[:STEM] for word in re.findall(r"\w+", text.lower()) if word not in FUNCTION_WORDS)


class ClaimMetric(ModelMetric):
    """A mean over a caption's claims, whose evidence has each one's `probability`."""

    needs = ("references",)
    english_only = while_option_is("model_name", DEFAULT_MODEL)

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.model_name = model

    def prepare(self, corpus: Corpus) -> None:
        self.model = load_model(self.model_name, "AutoModelForSequenceClassification", corpus.device, corpus.precision)
        label_indices(self.model)  # refuses another kind of model before any work

    def measure(self, examples: Sequence[Example]) -> list[float]:
        worst = float(self.direction == "lower")
        return [fmean([each["probability"] for each in found] or [worst]) for found in self.evidence(examples)]


class Entailment(ClaimMetric):
    """The mean, over a caption's claims, of the probability that the references support the claim."""

    name = "entailment"

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        singly, jointly = (predictions(examples, self.model, each) for each in (_closest, _joined))
        return [
            [_support(claim, single + joint) for (claim, single), (_, joint) in zip(*own, strict=True)]
            for own in zip(singly, jointly, strict=True)
        ]


def _support(claim: str, found: Sequence[Prediction]) -> dict[str, Any]:
    best = max(found, key=lambda each: each.entailment)
    finding = {"claim": claim, "supported": best.entailment > 0.5, "probability": best.entailment}
    return finding | {"references": list(best.premise)}


class Contradiction(ClaimMetric):
    """The mean, over a caption's claims, of the probability that the closest references contradict the claim."""

    name = "contradiction"
    direction = "lower"

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        return [
            [{"claim": claim, "probability": fmean(each.contradiction for each in found)} for claim, found in own]
            for own in predictions(examples, self.model, _closest)
        ]
