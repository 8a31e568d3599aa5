"""Ask a natural-language-inference model whether a premise supports a claim, or contradicts it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from capwap_eval import InputError
from capwap_eval.toolkit import Model
from capwap_plugins._batches import run_by_length, window_of
from capwap_plugins._tokens import as_prose

DEFAULT_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
TEMPERATURE = 2.0
"""Divides the log-odds of a contradiction, which are so extreme that most would round to never or always."""
WINDOW = 256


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
        return model.network(batch[..., 0], **types).logits.cpu().numpy()

    with _first_token_only_at_the_top(model.network):
        found = run_by_length(model, texts, forward)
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
