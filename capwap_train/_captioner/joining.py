"""Several batches of captions in one pass. A recurrent network's step takes time however few rows it has."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from capwap_train._captioner.captioner import Targets
from capwap_train._captioner.prompts import Prompts


def in_one_pass(function: Callable[[Targets], Tensor], parts: Sequence[Targets]) -> list[Tensor]:
    """What the function gives for each part. Its result ends in [caption, token], or in [caption, 1]."""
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
