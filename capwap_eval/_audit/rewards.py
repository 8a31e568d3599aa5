"""What is audited: metrics, presets, weighted sums and ready-made rewards, each under a name."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from capwap_eval._base.errors import InputError
from capwap_eval._base.specs import find_key
from capwap_eval._base.text import has_words
from capwap_eval._core.contract import Metric
from capwap_eval._core.reward import Reward, reward
from capwap_eval._core.selection import load_metrics, select_defaults
from capwap_eval._core.weights import as_items, preset_weights, weighted, worst_value
from capwap_eval._inputs.examples import ANNOTATIONS, Example

AT_ONCE = 4096


@dataclass(frozen=True)
class _Term:
    metric: Metric
    factor: float

    def shares(self, parts: Mapping[str, Sequence[float]], captions: Sequence[str]) -> list[float]:
        """From the parts of a reward in which every metric has the weight 1."""
        sign, worst = -1 if self.metric.direction == "lower" else 1, worst_value(self.metric, self.factor)
        pairs = zip(parts[find_key(next(iter(load_metrics(self.metric))), parts)], captions, strict=True)
        return [self.factor * (sign * part if worst is None or has_words(text) else worst) for part, text in pairs]


class Audited:
    """One reward computes every metric, so that those which several sums share are measured once."""

    def __init__(self, rewards: Any, inputs: Mapping[str, Any]) -> None:
        given = {"image" if name == "images" else name for name, value in inputs.items() if value is not None}
        named = named_rewards(list(select_defaults(given | {"caption", "reader"})) if rewards is None else rewards)
        self.names = list(named)
        self._ready = {name: each for name, each in named.items() if isinstance(each, Reward)}
        sums = {name: weighted(each) for name, each in named.items() if name not in self._ready}
        metrics = [metric for chosen, _ in sums.values() for metric in chosen.values()]
        self._pooled = reward(metrics, **inputs) if metrics else None
        self._terms = {
            name: [_Term(chosen[key], factor) for key, factor in factors.items()]
            for name, (chosen, factors) in sums.items()
        }

    def __call__(self, captions: Sequence[str], images: Sequence[Example]) -> dict[str, list[float]]:
        values: dict[str, list[float]] = {name: [] for name in self.names}
        for start in range(0, len(captions), AT_ONCE):
            texts, own = list(captions[start : start + AT_ONCE]), images[start : start + AT_ONCE]
            ids = [each.image_id for each in own]
            parts = self._pooled.parts(texts, ids) if self._pooled else {}
            for name, terms in self._terms.items():
                shares = [term.shares(parts, texts) for term in terms]
                values[name] += map(math.fsum, zip(*shares, strict=True))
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
        for item in as_items(rewards):
            if isinstance(item, Reward):
                named[repr(item)] = item
            else:
                named |= {item: item} if preset_weights(item) else load_metrics(item)
    if not named:
        raise InputError("No reward was named. Name a metric or a preset.")
    return named
