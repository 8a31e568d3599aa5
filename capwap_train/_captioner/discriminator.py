"""The rAIRL paper's discriminator: the captioner's own network, and one more layer."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from capwap_train._captioner.captioner import Captioner, Prompt, Targets
from capwap_train._captioner.network import Prompts
from capwap_train._captioner.vocabulary import PAD
from capwap_train._recipe.schema import Discrimination


class Discriminator(nn.Module):
    """It starts as a copy of the captioner with a last layer of zeros, so that it first answers 0.5.

    Results have the shape of `targets.tokens`, with 0 for padding; at the level "sentence", a single column.
    """

    def __init__(self, captioner: Captioner, settings: Discrimination) -> None:
        super().__init__()
        self.settings, self._stack = settings, captioner.stack
        self.network = copy.deepcopy(captioner.network)
        # Sentences need no logits, and several processes cannot train a parameter that goes unused.
        self.network.output_bias.requires_grad_(settings.level == "word")
        self.head = nn.Linear(captioner.size.width, 2 if settings.level == "word" else 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def terms(self, targets: Targets) -> Tensor:
        """Three, stacked: each token's log-probability, and the offset and the potential h of the state before it.

        The first two add up to g. With no offset, a state that people never reach could be marked down only by
        making its likely words unlikely, which the captioner would copy.
        """
        states = self.network.read(targets.prompts, targets.tokens, targets.owners)
        likelihood = targets.gather(self.network.logits(states).log_softmax(-1))
        return torch.stack([targets.unpack(each) for each in (likelihood, *self._head(states).T)])

    def shaped(self, likelihood: Tensor, offset: Tensor, h: Tensor) -> Tensor:
        """f of equation 3. A finished caption has no potential."""
        return likelihood + offset + self.settings.gamma * functional.pad(h[:, 1:], (0, 1)) - h

    def without_image(self, targets: Targets) -> Targets:
        return replace(targets, prompts=self._stack([Prompt(None)]), owners=torch.zeros_like(targets.owners))

    def of_sentences(self, targets: Targets) -> Tensor:
        """The log-odds that a person wrote each caption, from the state that has read all of its words."""
        states = self.network.read(targets.prompts, targets.tokens, targets.owners)
        return self._head(states[(targets.tokens != PAD).sum(1).cumsum(0) - 1])

    def rewards(self, targets: Targets) -> Tensor:
        """What it has learned, as an evaluator."""
        if self.settings.level == "sentence":
            return self.of_sentences(targets).sigmoid()
        if not self.settings.relative:
            return self.terms(targets)[:2].sum(0)
        seeing, blind = in_one_pass(self.terms, [targets, self.without_image(targets)])
        return seeing[0] - blind[0]

    def _head(self, states: Tensor) -> Tensor:
        return self.head(self.network.output_norm(states)).float()


def in_one_pass(function: Callable[[Targets], Tensor], parts: Sequence[Targets]) -> list[Tensor]:
    """What the function gives for each part. Its result ends in [caption, token], or in [caption, 1].

    The parts are joined because a recurrent network's step takes time however few rows it has.
    """
    prompts = {name: _stacked([getattr(each.prompts, name) for each in parts]) for name in vars(parts[0].prompts)}
    owners, first = [], 0
    for each in parts:
        owners.append(each.owners + first)
        first += len(each.prompts.vectors)
    whole = function(Targets(Prompts(**prompts), _stacked([each.tokens for each in parts]), torch.cat(owners)))
    results = whole.split([len(each.tokens) for each in parts], -2)
    return [result[..., : each.tokens.shape[1]] for result, each in zip(results, parts, strict=True)]


def _stacked(tensors: Sequence[Tensor]) -> Tensor:
    """The second dimension is filled out with zeros, which are padding in every tensor of a batch."""
    width = max(each.shape[1] for each in tensors)
    fillings = (each.new_zeros(len(each), width - each.shape[1], *each.shape[2:]) for each in tensors)
    with torch.autocast(tensors[0].device.type, enabled=False):  # which refuses to join features in fp16
        return torch.cat([torch.cat(pair, 1) for pair in zip(tensors, fillings, strict=True)])
