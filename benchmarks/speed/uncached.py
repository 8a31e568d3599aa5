"""Decoding without a cache: each step runs the training-time forward pass over the prompt and all words so far."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from capwap_train._captioner.network import Prompts
from capwap_train._captioner.vocabulary import END


@dataclass(frozen=True)
class SoFar:
    prompts: Prompts
    words: Tensor | None

    def select(self, kept: Tensor) -> "SoFar":
        assert self.words is not None
        return SoFar(Prompts(**{name: each[kept] for name, each in vars(self.prompts).items()}), self.words[kept])

    def reorder(self, parents: Tensor) -> "SoFar":
        assert self.words is not None
        return SoFar(self.prompts, self.words[torch.arange(len(parents))[:, None], parents])


class Uncached:
    """It is spared what it can be without a cache: beams share their prompt, and only the last word gets logits."""

    def __init__(self, network: Any) -> None:
        self.network = network

    def encode(self, prompts: Prompts) -> SoFar:
        return SoFar(prompts, None)

    def step(self, state: SoFar, tokens: Tensor) -> tuple[Tensor, SoFar]:
        count, captions = tokens.shape
        words = tokens[..., None][..., :0] if state.words is None else torch.cat([state.words, tokens[..., None]], 2)
        targets = torch.cat([words.clamp(min=END), torch.full_like(tokens[..., None], END)], 2).flatten(0, 1)
        states = self.network.read(state.prompts, targets, torch.arange(count).repeat_interleave(captions))
        last = states.unflatten(0, (count, captions, -1))[:, :, -1]
        return self.network.logits(last), SoFar(state.prompts, words)
