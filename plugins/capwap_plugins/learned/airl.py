"""The reward that the rAIRL paper learns from human captions."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from more_itertools import sliced

from capwap_eval import Corpus, Example, Metric, shared
from capwap_eval.toolkit import cached_results, require, user_path
from capwap_plugins._batches import with_progress

FLOORS = {"sum": -1000.0, "mean": -20.0}
"""What an empty caption gets. With no floor, saying nothing would beat a long caption."""
BATCH_SIZE = 1024


@shared
def word_rewards(examples: Sequence[Example], metric: "Airl") -> list[list[tuple[str, float]]]:
    """Stored features are the costly part already, so only what is computed from pictures is kept on disk."""
    if metric.features is not None:
        return list(_computed(examples, metric))
    items = [(each.picture.digest() if each.picture else "", each.caption) for each in examples]
    owners = dict(zip(items, examples, strict=True))

    def compute(new: list[tuple[str, str]]) -> Iterator[tuple[tuple[str, str], Any]]:
        return zip(new, _computed([owners[each] for each in new], metric), strict=True)

    found = cached_results(["word rewards 1", metric.provenance(), metric.model, metric.device], items, compute)
    return [list(map(tuple, found[each])) for each in items]


def _computed(examples: Sequence[Example], metric: "Airl") -> Iterator[list[tuple[str, float]]]:
    reward = metric.reward
    for batch in with_progress(sliced(examples, BATCH_SIZE), len(examples), "Learned reward"):
        if metric.features is None:
            images = [reward.encoded(image, metric.model) for each in batch if (image := each.image)]
        else:
            images = [reward.stored(metric.features, each.image_id) for each in batch]
        yield from reward(images, [each.caption for each in batch])


class Airl(Metric):
    """The sum of the word rewards that a checkpoint of `capwap-train` has learned from human captions."""

    name = "airl"
    needs: tuple[str, ...] = ("image",)
    bounds = (FLOORS["sum"], math.inf)
    scale = 1

    def __init__(
        self,
        checkpoint: Path,
        pool: Literal["sum", "mean"] = "sum",
        features: Path | None = None,
        model: str | None = None,
    ) -> None:
        self.checkpoint, self.pool, self.folder, self.model = checkpoint, pool, features, model
        self.needs, self.bounds = () if features else ("image",), (FLOORS[pool], math.inf)

    def prepare(self, corpus: Corpus) -> None:
        for package in ("accelerate", "torch", "capwap_train"):  # the first one's extra brings the others
            require(package, "The metric airl")
        from capwap_train._learned.reward import load_reward

        self.reward, self.device = load_reward(user_path(self.checkpoint), corpus.device), corpus.device
        self.features = self.reward.features(user_path(self.folder)) if self.folder else None

    def measure(self, examples: Sequence[Example]) -> list[float]:
        floor, values = self.bounds[0], []
        for example, words in zip(examples, word_rewards(examples, self), strict=True):
            total = -math.inf if example.is_empty else math.fsum(value for _, value in words)
            values.append(max(total / max(len(words), 1) if self.pool == "mean" else total, floor))
        return values

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        found = word_rewards(examples, self)
        return [[{"word": word, "reward": value} for word, value in each if self.reward.by_word] for each in found]

    def provenance(self) -> dict[str, Any]:
        return {"weights": self.reward.digest, "image_features": dict(self.reward.captioner.feature_source)}
