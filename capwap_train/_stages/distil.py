"""Best-of-N distillation: the captioner learns, by likelihood, those of its own beams that a reward prefers."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from more_itertools import map_reduce, split_into

from capwap_train._captioner.captioner import Captioner
from capwap_train._stages.inputs import DevScore
from capwap_train._stages.likelihood import LikelihoodTask
from capwap_train._stages.rewarding import StageReward
from capwap_train._stages.stage import Stage


class DistilStage(Stage):
    name = "distil"

    def check(self) -> None:
        self.reward = StageReward(self.inputs, self.recipe.distil, self.name)
        self.dev = DevScore(self.inputs, self.recipe.distil.select, "distil.select")

    def depends_on(self) -> dict[str, Any]:
        return self.reward.digests()

    def run(self, start: Captioner) -> None:
        start.network.to(self.dist.device)
        choose = functools.partial(self._best_beams, start)
        kept = self.dist.map(choose, self.reward.images, self.folder / "chunks", "Choosing captions by their reward")
        self.write_records("captions.jsonl", kept)
        captions = map_reduce(kept, lambda record: record["image_id"], lambda record: record["caption"])
        self.train(LikelihoodTask(start, self.inputs, captions, self.recipe.distil), self.dev)

    def _best_beams(self, captioner: Captioner, images: Sequence[str]) -> list[dict[str, Any]]:
        """Among equal rewards, the likelier caption comes first."""
        settings = self.recipe.distil
        with self.dist.accelerator.autocast():
            groups = list(captioner.search(self.inputs.prompts(images), settings.beams, settings.beams))
        ids = [image for image, group in zip(images, groups, strict=True) for _ in group]
        texts = [captioner.vocabulary.decode(tokens) for group in groups for tokens in group]
        rewards = np.sum(list(self.reward.parts(texts, ids).values()), axis=0)
        return [
            {"image_id": ids[row], "caption": texts[row], "reward": round(float(rewards[row]), 4)}
            for rows in split_into(range(len(ids)), map(len, groups))
            for row in sorted(rows, key=lambda row: -rewards[row])[: settings.keep]
        ]
