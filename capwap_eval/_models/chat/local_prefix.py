"""The next token after many prompts that start alike. Their picture and context go through the network once."""

import copy
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import takewhile
from typing import Any

from more_itertools import all_equal, constrained_batches, ilen

from capwap_eval._base.errors import SetupError, raise_outside_cause, warn
from capwap_eval._models.chat.local_network import Method, Network
from capwap_eval._models.chat.protocol import Prompt

TREE_TOKENS = 384
KEPT_BYTES = 250e6  # about 35 pictures with the default judge, so that a reward's groups and a run's systems share them
TOLERANCE = {4: 1e-3, 2: 0.1}  # of the spread of the logits, by the bytes in a weight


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
        network.method = network.method or _fastest_that_is_right(network, key, prompts[0])
        if network.method == "whole":
            logits = torch.cat([_whole(network, each) for each in prompts])
        else:
            logits = _after_prefix(network, key, prompts, network.method)
    if logits.isnan().any():
        raise SetupError(f"The model {network.name} gives NaN on {logits.device}. Use another device or model.")
    return logits


def _fastest_that_is_right(network: Network, key: Hashable, prompt: Prompt) -> Method:
    """A recurrent layer heeds no mask, and transformers ignores unknown arguments. So a new network is tried."""
    whole = _whole(network, prompt)[0].float()
    tolerance = TOLERANCE[network.module.dtype.itemsize] * whole.std()
    others = [replace(prompt, text=f" {each} is not asked here, and must change nothing.") for each in "AZ"]
    for method in ("tree", "singly"):
        try:
            if (_after_prefix(network, key, [*others, prompt], method)[-1].float() - whole).std() <= tolerance:
                return method
        except Exception as error:
            raise_outside_cause(f"The chat model {network.name}", error)
    warn(f"{network.name} cannot reuse a picture between prompts here, and so is slow. A server may be much faster.")
    return "whole"


def _whole(network: Network, prompt: Prompt) -> Any:
    return _logits_at(network, [-1], network.inputs([prompt]))


def prefix_and_tails(network: Network, key: Hashable, prompts: Sequence[Prompt]) -> tuple[Prefix, list[list[int]]]:
    tokens = [network.tokens(each) for each in prompts]
    # Other texts show where the context ends, so that the prefix does not vary with the prompts that are asked.
    others = [network.tokens(replace(prompts[0], text=text)) for text in (" A", "\nZ")]
    shared = ilen(takewhile(all_equal, zip(*tokens, *others, strict=False)))
    tails = [each[shared:] for each in tokens]
    prefix = _prefix(network, (key, shared), prompts[0], len(tails[0]))
    for prompt, tail in zip(prompts, tails, strict=True):
        network.check_fits(prefix.length + len(tail), prompt)
    return prefix, tails


def _after_prefix(network: Network, key: Hashable, prompts: Sequence[Prompt], method: Method) -> Any:
    import torch

    prefix, tails = prefix_and_tails(network, key, prompts)
    # A mask of ours would replace the network's sliding window, so a tree must fit inside that.
    window = getattr(network.module.config.get_text_config(), "sliding_window", None) or math.inf
    room = int(min(TREE_TOKENS, window - prefix.length)) if method == "tree" else 0
    batches = constrained_batches(tails, max(room, 1), strict=False)
    return torch.cat([_continued(network, prefix, each) for each in batches])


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
        kept[key] = Prefix(cache, shape[1] - tail, size, deltas)
        while len(kept) > 1 and sum(each.size for each in kept.values()) > KEPT_BYTES:
            kept.popitem(last=False)
    kept.move_to_end(key)
    prefix: Prefix = kept[key]
    return prefix


def _continued(network: Network, prefix: Prefix, tails: Sequence[list[int]]) -> Any:
    """The tails go in one row, as a tree: those that start alike share tokens, and a token sees only its ancestors."""
    import torch

    nodes: dict[tuple[int, int], int] = {}  # by parent and token
    ends = [reduce(lambda parent, token: nodes.setdefault((parent, token), len(nodes)), each, -1) for each in tails]
    device, dtype = network.module.device, network.module.dtype
    inputs = {"input_ids": torch.tensor([[token for _, token in nodes]], device=device)}
    if prefix.rope_deltas is not None:
        network.module.base_model.rope_deltas = prefix.rope_deltas
    if len(tails) > 1:
        sees = torch.eye(len(nodes), dtype=torch.bool)
        for (parent, _), node in nodes.items():
            if parent >= 0:
                sees[node] |= sees[parent]
        offset = prefix.length + (0 if prefix.rope_deltas is None else int(prefix.rope_deltas))
        inputs["position_ids"] = (offset - 1 + sees.sum(1))[None].to(device)
        hidden = torch.zeros(sees.shape, dtype=dtype).masked_fill(~sees, torch.finfo(dtype).min)
        inputs["attention_mask"] = torch.nn.functional.pad(hidden, (prefix.length, 0))[None, None].to(device)
    return _logits_at(network, ends, inputs, copy.deepcopy(prefix.cache))


def _logits_at(network: Network, places: list[int], inputs: dict[str, Any], cache: Any = None) -> Any:
    """Of a few places in one row. The others would cost a seventh of the time, and much memory."""
    module = network.module
    options = {"use_cache": False} if cache is None else {"use_cache": True, network.cache_name: cache}
    with module.get_output_embeddings().register_forward_pre_hook(lambda _, states: states[0][:, places]):
        return module(**inputs, **options).logits[0]
