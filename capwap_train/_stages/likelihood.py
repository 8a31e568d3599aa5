"""Maximum likelihood: equation 2 of the CapWAP paper."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from capwap_train._captioner.captioner import Captioner, Targets
from capwap_train._captioner.vocabulary import SPECIALS
from capwap_train._loop.logs import Meters
from capwap_train._loop.task import Step, Task
from capwap_train._recipe.schema import Likelihood
from capwap_train._stages.inputs import DevScore, Inputs
from capwap_train._stages.stage import Stage

Captions = Mapping[str, Sequence[str]]


class CaptionedImages:
    """Batches of images, each with some of its captions. On average, a `share` of a batch comes from the `others`."""

    def __init__(
        self,
        inputs: Inputs,
        captions: Captions,
        size: int,
        per_image: int,
        others: Captions | None = None,
        share: float = 0.0,
    ) -> None:
        self.inputs, self.captions, self.images = inputs, captions, sorted(captions)
        self.size, self.per_image = size, per_image
        self._others, self._share = sorted((others or {}).items()), share

    def draw(self, step: Step, captioner: Captioner) -> Targets:
        return self.targets(step.draw(self.images, self.size, "captions"), captioner)

    def targets(self, drawn: Sequence[tuple[str, np.random.Generator]], captioner: Captioner) -> Targets:
        keys, tokens = [], []
        for own, rng in drawn:
            is_other = self._share and rng.random() < self._share
            key, texts = self._others[rng.integers(len(self._others))] if is_other else (own, self.captions[own])
            keys.append(key)
            tokens.append([captioner.tokens_of(texts[each]) for each in rng.permutation(len(texts))[: self.per_image]])
        return captioner.targets(self.inputs.prompts(keys), tokens)


def cross_entropy(captioner: Captioner, targets: Targets, meters: Meters, smoothing: float = 0.0) -> Tensor:
    """Summed over the words of a caption, averaged over a prompt's captions, and summed over the prompts."""
    log_probabilities = captioner.log_probabilities(targets)
    losses = -targets.gather(log_probabilities)
    meters.add("cross_entropy", float(losses.detach().sum()), len(losses))
    if smoothing:
        is_word = (torch.arange(log_probabilities.shape[1], device=losses.device) >= len(SPECIALS)).float()
        with torch.autocast(losses.device.type, enabled=False):
            losses = (1 - smoothing) * losses - smoothing * (log_probabilities @ is_word) / is_word.sum()
    return targets.sum_over_prompts(targets.sum_by_caption(losses))


class LikelihoodTask(Task):
    def __init__(
        self, captioner: Captioner, inputs: Inputs, captions: Captions, settings: Likelihood, generic_share: float = 0.0
    ) -> None:
        super().__init__(captioner)
        self.settings, sizes = settings, (settings.batch_size, settings.captions_per_image)
        generic = inputs.table("captions", "syn.generic_share") if generic_share else None
        self.data = CaptionedImages(inputs, captions, *sizes, generic, generic_share)

    def batch(self, step: Step) -> Targets:
        return self.data.draw(step, self.captioner)

    def forward(self, batch: Targets) -> Tensor:
        loss = cross_entropy(self.captioner, batch, self.meters, self.settings.label_smoothing)
        return loss / self.settings.batch_size


class MleStage(Stage):
    name = "mle"

    def check(self) -> None:
        self.captions = self.inputs.table("captions", "the stage mle")
        self.dev = DevScore(self.inputs, self.recipe.mle.select, "mle.select")

    def run(self, start: Captioner) -> None:
        task = LikelihoodTask(start, self.inputs, self.captions, self.recipe.mle)
        self.train(task, self.dev, evaluate_first=self.recipe.start is not None)
