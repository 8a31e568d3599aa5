"""The reward of a stage: metrics of the registry, and what the run's stage `matching` has learned."""

import functools
from collections.abc import Sequence
from pathlib import Path

from capwap_eval._base.errors import InputError
from capwap_train._learned.reward import LearnedReward, load_reward
from capwap_train._recipe.schema import Rewarded
from capwap_train._stages.inputs import Inputs


class StageReward:
    """`images` are the training images that it covers. `table` names the recipe's table that has the `settings`."""

    def __init__(self, inputs: Inputs, settings: Rewarded, table: str) -> None:
        self._inputs, self._weight = inputs, settings.matching_weight
        if self._weight and "matching" not in inputs.recipe.stages:
            raise InputError(f'{inputs.label}: {table}.matching_weight needs its reward. Add "matching" to stages.')
        if self._weight and not settings.reward:
            self.images, self._metrics = sorted(inputs.table("captions", "the stage matching")), None
        else:
            self.images, self._metrics = inputs.reward(settings.reward, f"{table}.reward")

    @functools.cached_property
    def _learned(self) -> LearnedReward:
        """Loaded late, as it does not exist when the stages are checked."""
        return load_reward(Path(self._inputs.recipe.out or "", "matching"), self._inputs.dist.device_name)

    def digests(self) -> dict[str, str]:
        return {"the matching reward": self._learned.digest} if self._weight else {}

    def parts(self, captions: Sequence[str], images: Sequence[str]) -> dict[str, list[float]]:
        """Each weighted part of each caption's reward."""
        parts = self._metrics.parts(captions, images) if self._metrics else {}
        if not self._weight:
            return parts
        by_word = self._learned([self._inputs.features[image] for image in images], captions)
        return parts | {"matching": [self._weight * sum(value for _, value in words) for words in by_word]}
