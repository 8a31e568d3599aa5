"""How likely a small causal language model finds a caption."""

import functools
import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from more_itertools import sliced

from capwap_eval import Corpus, Example, InputError, shared
from capwap_eval.toolkit import Model, load_model
from capwap_plugins._batches import ModelMetric, TextCache, cached_step, run_by_length
from capwap_plugins._tokens import as_prose, while_option_is

DEFAULT_MODEL = "distilbert/distilgpt2"
WINDOW = 256
KEPT_TOKENS = 200_000
REPEAT = 3
"""A token that ends a run of this many which the caption has had before is left out: a model finds loops likely."""
ORDINARY, GIBBERISH = 5.0, 10.0
"""Nats a token: what most human captions stay within under the default model, and nearly that of random tokens."""

ScoredTokens = list[tuple[int, float]]  # the tokens of a text that count, each with its log-probability


@shared
def scorer_for(corpus: Corpus, model: Model) -> TextCache[ScoredTokens]:
    """It remembers its latest texts, since a set of ratings has one caption with many images."""
    return TextCache(functools.partial(_score, model), KEPT_TOKENS, len)


@shared
def token_log_probabilities(examples: Sequence[Example], scorer: TextCache[ScoredTokens]) -> list[ScoredTokens]:
    texts = ["" if example.is_empty else as_prose(example.caption) for example in examples]
    return list(map(scorer(texts).__getitem__, texts))


def _score(model: Model, texts: list[str]) -> Iterator[ScoredTokens]:
    def forward(ids: Any) -> Any:
        logits = model.network(ids[:, :-1], use_cache=False).logits
        return (logits.gather(2, ids[:, 1:, None])[..., 0] - logits.logsumexp(2)).tolist()

    # So that "<|endoftext|>" in a caption stays text.
    encoded = model.tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"]
    size = min(WINDOW, getattr(model.network.config, "max_position_embeddings", WINDOW + 1) - 1)
    first = _first_token(model)
    windows = [[(first, *piece) for piece in sliced(ids, size)] for ids in encoded]
    scores = cached_step(
        "log-probabilities 1",
        model,
        chain.from_iterable(windows),
        lambda x: run_by_length(model, x, forward, "Fluency"),
    )
    for ids, own in zip(encoded, windows, strict=True):
        yield list(_without_repeats(ids, [score for window in own for score in scores[window]]))


def _first_token(model: Model) -> int | None:
    start: int | None = model.tokenizer.bos_token_id
    return model.tokenizer.eos_token_id if start is None else start


@functools.lru_cache(maxsize=1)
def _is_causal(model: Model) -> bool:
    """transformers also loads BERT and its kin as causal models, though they see the word that they are to predict."""
    import torch

    with torch.inference_mode():
        one, other = model.network(torch.tensor([[1, 2], [1, 3]], device=model.network.device)).logits[:, 0]
    return bool((one - other).abs().max() <= 1e-5 * one.abs().max())


def _without_repeats(ids: Sequence[int], scores: Sequence[float]) -> Iterator[tuple[int, float]]:
    seen = set()
    for end, pair in enumerate(zip(ids, scores, strict=True), start=1):
        run = tuple(ids[max(end - REPEAT, 0) : end])
        if run not in seen:
            seen.add(run)
            yield pair


class Fluency(ModelMetric):
    """The geometric mean of the probabilities of a caption's tokens under a language model: one over its perplexity."""

    name = "fluency"
    english_only = while_option_is("model_name", DEFAULT_MODEL)

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.model_name = model

    def prepare(self, corpus: Corpus) -> None:
        self.model = load_model(self.model_name, "AutoModelForCausalLM", corpus.device, corpus.precision)
        if _first_token(self.model) is None or not _is_causal(self.model):
            raise InputError(
                f"The model {self.model_name} is not a causal language model with a token that starts a text. "
                "Name one such as openai-community/gpt2."
            )
        self.scorer = scorer_for(corpus, self.model)

    def measure(self, examples: Sequence[Example]) -> list[float]:
        return [
            math.exp(math.fsum(score for _, score in tokens) / len(tokens)) if tokens else 0.0
            for tokens in token_log_probabilities(examples, self.scorer)
        ]

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        """The least likely token."""
        decode = self.model.tokenizer.decode
        found = token_log_probabilities(examples, self.scorer)
        least = (sorted(tokens, key=lambda pair: pair[1])[:1] for tokens in found)
        return [
            [{"token": decode([token]).strip(), "probability": math.exp(score)} for token, score in each]
            for each in least
        ]


class Disfluency(Fluency):
    """How far a caption's perplexity is above an ordinary caption's. It pays nothing for blandness."""

    name = "disfluency"
    direction = "lower"

    def measure(self, examples: Sequence[Example]) -> list[float]:
        surprises = (-math.log(each) if each else math.inf for each in super().measure(examples))
        return [min(max((each - ORDINARY) / (GIBBERISH - ORDINARY), 0.0), 1.0) for each in surprises]
