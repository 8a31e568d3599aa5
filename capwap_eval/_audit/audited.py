"""The rewards under audit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

from more_itertools import chunked

from capwap_eval._base.errors import InputError
from capwap_eval._base.specs import find_key
from capwap_eval._base.text import clean_text
from capwap_eval._core.evaluator import Batch, Evaluator
from capwap_eval._core.reward import Reward, reward_from, summed
from capwap_eval._core.selection import MetricLike, as_items, inputs_of, load_metrics
from capwap_eval._core.weights import Weights, preset_weights, weighted
from capwap_eval._inputs.captions import Caption, Captions, load_batch
from capwap_eval._inputs.examples import ANNOTATIONS
from capwap_eval._models.reader.loading import ReaderChoice

BATCH_SIZE = 4096

Rewards: TypeAlias = Weights | Reward | Iterable[MetricLike | Reward] | Mapping[str, Weights | Reward]


class Audited:
    """One reward holds all their `metrics`, so that a shared one is measured once."""

    def __init__(self, rewards: Rewards) -> None:
        named = named_rewards(rewards)
        self.names = list(named)
        self._ready = {name: each for name, each in named.items() if isinstance(each, Reward)}
        sums = {name: weighted(each) for name, each in named.items() if name not in self._ready}
        metrics = [metric for chosen, _ in sums.values() for metric in chosen.values()]
        self.metrics, self._factors = weighted(metrics) if metrics else ({}, {})
        self._terms = {
            name: [
                (find_key(next(iter(load_metrics(chosen[key]))), self.metrics), factor)
                for key, factor in factors.items()
            ]
            for name, (chosen, factors) in sums.items()
        }
        self.lacking_pictures = [
            name
            for name, each in self._ready.items()
            if "image" in inputs_of(each._recipe.metrics.values()) - each._recipe.tables.keys()
        ]
        self.sees_pictures = bool(self.lacking_pictures) or "image" in inputs_of(self.metrics.values())

    def prepare(self, loaded: Evaluator, reader: ReaderChoice | None) -> None:
        """`loaded` holds the `metrics`, and inputs that are linked with the honest captions."""
        self._annotations = {name: table for name, table in loaded.tables.items() if name in ANNOTATIONS}
        self._pictures = loaded.tables.get("image")
        self._pooled = reward_from(loaded, self._factors, reader)

    def check(self, honest: Sequence[Caption]) -> None:
        """Raise if an image lacks an input."""
        self._batches([each.text for each in honest], honest)

    def __call__(
        self, captions: Sequence[str], honest: Sequence[Caption], only: str | None = None
    ) -> dict[str, list[float]]:
        """Each caption stands in for an honest one. No reward's `extract` applies: they are captions already."""
        values: dict[str, list[float]] = {name: [] for name in self.names if only in (None, name)}
        sums = {name: terms for name, terms in self._terms.items() if name in values}
        for texts, own in zip(chunked(captions, BATCH_SIZE), chunked(honest, BATCH_SIZE), strict=True):
            pooled, batches = self._batches(texts, own)
            parts = self._pooled._weigh(pooled, chain(*sums.values()))
            for name, terms in sums.items():
                values[name] += summed(parts[term] for term in terms)
            for name in values.keys() & self._ready.keys():
                ready = self._ready[name]
                values[name] += summed(ready._weigh(batches[name], ready._recipe.factors.items()).values())
        return values

    def of_one_image(self, name: str, honest: Caption, captions: Sequence[str]) -> list[float]:
        return self(captions, [honest] * len(captions), name)[name]

    def _batches(self, texts: list[str], honest: Sequence[Caption]) -> tuple[Batch, dict[str, Batch]]:
        """For the pooled metrics, and for each ready reward."""
        items = [replace(each, text=clean_text(text, "caption")) for text, each in zip(texts, honest, strict=True)]
        pooled = self._pooled._join_loaded(Captions("captions", items, None), None, by_key=True)
        # A ready reward's own references would hold the honest caption.
        sent = {name: [list(table.values[each.key]) for each in honest] for name, table in self._annotations.items()}
        batches = {}
        for name, ready in self._ready.items():
            pictures = {"images": list(map(self._picture_of, honest))} if name in self.lacking_pictures else {}
            batches[name] = ready._join_loaded(load_batch(texts, [each.image_id for each in honest]), sent | pictures)
        return pooled, batches

    def _picture_of(self, honest: Caption) -> Any:
        if self._pictures is None:
            return honest.columns.get("image")
        return self._pictures.values[honest.key].content


def named_rewards(rewards: Any) -> dict[str, Any]:
    if isinstance(rewards, Mapping):
        named = {str(name): each for name, each in rewards.items()}
        if any(isinstance(each, int | float) for each in named.values()):
            return {"reward": rewards}
    else:
        named = {}
        for item in as_items(rewards):
            if isinstance(item, Reward):
                named[repr(item)] = item
            else:
                named |= {item: item} if preset_weights(item) else load_metrics(item)
    if not named:
        raise InputError("No reward was named. Name a metric or a preset.")
    return named
