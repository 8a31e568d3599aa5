"""The next token after many prompts that start alike. Their picture and context go through the network once."""

import copy
import inspect
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from more_itertools import all_equal, ilen

from capwap_eval._base.errors import SetupError, raise_outside_cause, warn
from capwap_eval._models.chat.local_network import Network
from capwap_eval._models.chat.protocol import Prompt

BATCH_TOKENS = 256
BATCH_BYTES = 150e6  # each row of a batch has its own copy of the prefix's keys and values
KEPT_BYTES = 400e6  # about 50 pictures with the default judge, so that a reward's groups and a run's systems share them
TOLERANCE = 0.02


@dataclass(frozen=True)
class Prefix:
    cache: Any
    length: int
    size: int
    rope_deltas: Any  # Qwen's networks keep on themselves the offset of the positions after a picture


def next_token_logits(network: Network, key: Hashable, prompts: Sequence[Prompt]) -> Any:
    """A row for each of the prompts, whose picture and context are the same, and are known by the `key`."""
    import torch

    with network.running():
        if network.shares_prefix is None:
            network.shares_prefix = _gives_the_same(network, key, prompts[0])
        if network.shares_prefix:
            logits = _after_prefix(network, key, prompts)
        else:
            logits = torch.cat([_whole(network, each) for each in prompts])
    if logits.isnan().any():
        raise SetupError(f"The model {network.name} gives NaN on {logits.device}. Use another device or model.")
    return logits


def _gives_the_same(network: Network, key: Hashable, prompt: Prompt) -> bool:
    """transformers ignores an argument that a network lacks, so an untested architecture is tried both ways."""
    whole = _whole(network, prompt)[0].float()
    try:
        padded = _after_prefix(network, key, [prompt, replace(prompt, text=f"{prompt.text} And why?")])[0].float()
        tolerance = TOLERANCE * (1 if network.module.dtype.itemsize == 4 else 10)
        if (padded - whole).std() <= tolerance * whole.std():
            return True
    except Exception as error:
        raise_outside_cause(f"The chat model {network.name}", error)
    warn(f"{network.name} cannot reuse a picture between prompts here, and so is slow. A server may be much faster.")
    return False


def _whole(network: Network, prompt: Prompt) -> Any:
    inputs = network.inputs([prompt])
    return _logits_at(network, [inputs["input_ids"].shape[1] - 1], inputs)


def _after_prefix(network: Network, key: Hashable, prompts: Sequence[Prompt]) -> Any:
    import torch

    tokens = [network.tokens(each) for each in prompts]
    # Two other texts show where the context ends, so that the prefix does not vary with the prompts that are asked.
    others = [network.tokens(replace(prompts[0], text=text)) for text in ("A", "Z")]
    shared = ilen(takewhile(all_equal, zip(*tokens, *others, strict=False)))
    tails = [each[shared:] for each in tokens]
    prefix = _prefix(network, (key, shared), prompts[0], len(tails[0]))
    order = sorted(range(len(tails)), key=lambda index: -len(tails[index]))
    network.check_fits(prefix.length + len(tails[order[0]]), prompts[order[0]])
    rows: dict[int, Any] = {}
    while len(rows) < len(order):
        longest = len(tails[order[len(rows)]])
        count = max(1, int(min(BATCH_TOKENS // longest, BATCH_BYTES // prefix.size)))
        batch = order[len(rows) : len(rows) + count]
        rows.update(zip(batch, _continued(network, prefix, [tails[each] for each in batch]), strict=True))
    return torch.stack([rows[index] for index in range(len(tails))])


def _prefix(network: Network, key: Hashable, prompt: Prompt, tail: int) -> Prefix:
    from transformers import DynamicCache

    kept = network.prefixes
    if key not in kept:
        inputs = network.inputs([prompt])
        shape = inputs["input_ids"].shape
        head = {name: each[:, :-tail] if getattr(each, "shape", ()) == shape else each for name, each in inputs.items()}
        cache = DynamicCache(config=network.module.config)
        _logits_at(network, [0], head, cache)
        size = sum(2 * layer.keys.nbytes for layer in cache.layers if getattr(layer, "keys", None) is not None)
        deltas = getattr(network.module.base_model, "rope_deltas", None)
        kept[key] = Prefix(cache, shape[1] - tail, max(size, 1), deltas)
        while len(kept) > 1 and sum(each.size for each in kept.values()) > KEPT_BYTES:
            kept.popitem(last=False)
    kept.move_to_end(key)
    prefix: Prefix = kept[key]
    return prefix


def _continued(network: Network, prefix: Prefix, tails: Sequence[list[int]]) -> Any:
    """Padded on the right, which needs no mask, since no token sees those after it."""
    import torch

    longest, device = len(tails[0]), network.module.device
    tokens = torch.tensor([each + each[-1:] * (longest - len(each)) for each in tails], device=device)
    cache = copy.deepcopy(prefix.cache)
    cache.reorder_cache(torch.zeros(len(tails), dtype=torch.long, device=device))
    if prefix.rope_deltas is not None:
        network.module.base_model.rope_deltas = prefix.rope_deltas
    return _logits_at(network, [len(each) - 1 for each in tails], {"input_ids": tokens}, cache)


def _logits_at(network: Network, places: Sequence[int], inputs: dict[str, Any], cache: Any = None) -> Any:
    """Of one place in each row. The others would cost a seventh of the time, and much memory."""
    module = network.module
    # transformers is renaming this argument.
    name = "cache" if "cache" in inspect.signature(module.forward).parameters else "past_key_values"
    options = {"use_cache": False} if cache is None else {"use_cache": True, name: cache}

    def only_those(_: Any, states: tuple[Any, ...]) -> Any:
        return states[0][list(range(len(places))), list(places)][:, None]

    with module.get_output_embeddings().register_forward_pre_hook(only_those):
        return module(**inputs, **options).logits[:, 0]
