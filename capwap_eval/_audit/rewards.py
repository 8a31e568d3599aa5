"""What is audited: metrics, presets, weighted sums and ready-made rewards, each under a name."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, TypeAlias

from more_itertools import chunked

from capwap_eval._base.errors import InputError
from capwap_eval._base.specs import find_key
from capwap_eval._core import selection
from capwap_eval._core.reward import Reward, reward, summed
from capwap_eval._core.selection import MetricLike, Weights, load_metrics
from capwap_eval._inputs.examples import ANNOTATIONS, Example

BATCH_SIZE = 4096

Rewards: TypeAlias = Weights | Reward | Iterable[MetricLike | Reward] | Mapping[str, Weights | Reward]


class Audited:
    """The rewards under audit. One reward holds all their metrics, so that a shared one is measured once."""

    def __init__(self, rewards: Rewards | None, inputs: Mapping[str, Any]) -> None:
        named = named_rewards(list(selection.default_metrics(inputs)) if rewards is None else rewards)
        self.names = list(named)
        self._ready = {name: each for name, each in named.items() if isinstance(each, Reward)}
        sums = {name: selection.weighted(each) for name, each in named.items() if name not in self._ready}
        metrics = [metric for chosen, _ in sums.values() for metric in chosen.values()]
        self._pooled = reward(metrics, **inputs) if metrics else None
        keys = load_metrics(metrics) if metrics else {}
        self._terms = {
            name: [(find_key(next(iter(load_metrics(chosen[key]))), keys), factor) for key, factor in factors.items()]
            for name, (chosen, factors) in sums.items()
        }

    def __call__(self, captions: Sequence[str], images: Sequence[Example]) -> dict[str, list[float]]:
        values: dict[str, list[float]] = {name: [] for name in self.names}
        for texts, own in zip(chunked(captions, BATCH_SIZE), chunked(images, BATCH_SIZE), strict=True):
            ids = [each.image_id for each in own]
            if self._pooled:
                parts = self._pooled._weigh(self._pooled._join(texts, ids), chain(*self._terms.values()))
                for name, terms in self._terms.items():
                    values[name] += summed(parts[term] for term in terms)
            # Its own references would hold the honest caption.
            sent = {name: [getattr(each, name) for each in own] for name in ANNOTATIONS if getattr(own[0], name)}
            for name, ready in self._ready.items():
                values[name] += ready(texts, ids, **sent)
        return values


def named_rewards(rewards: Any) -> dict[str, Any]:
    if isinstance(rewards, Mapping):
        named = {str(name): each for name, each in rewards.items()}
        if any(isinstance(each, int | float) for each in named.values()):
            return {"reward": rewards}
    else:
        named = {}
        for item in selection.as_items(rewards):
            if isinstance(item, Reward):
                named[repr(item)] = item
            else:
                named |= {item: item} if selection.preset_weights(item) else load_metrics(item)
    if not named:
        raise InputError("No reward was named. Name a metric or a preset.")
    return named
