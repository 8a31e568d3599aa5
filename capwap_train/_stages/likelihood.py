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


class CaptionedImages:
    """Batches of images, each with some of its captions."""

    def __init__(self, inputs: Inputs, captions: Mapping[str, Sequence[str]], size: int, per_image: int) -> None:
        self.inputs, self.captions, self.images = inputs, captions, sorted(captions)
        self.size, self.per_image = size, per_image

    def draw(self, step: Step, captioner: Captioner) -> Targets:
        return self.targets(step.draw(self.images, self.size, "captions"), captioner)

    def targets(self, drawn: Sequence[tuple[str, np.random.Generator]], captioner: Captioner) -> Targets:
        tokens = [
            [captioner.tokens_of(self.captions[key][index]) for index in chosen[: self.per_image]]
            for key, chosen in ((key, rng.permutation(len(self.captions[key]))) for key, rng in drawn)
        ]
        return captioner.targets(self.inputs.prompts(key for key, _ in drawn), tokens)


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
        self, captioner: Captioner, inputs: Inputs, captions: Mapping[str, Sequence[str]], settings: Likelihood
    ) -> None:
        super().__init__(captioner)
        self.settings = settings
        self.data = CaptionedImages(inputs, captions, settings.batch_size, settings.captions_per_image)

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
