"""Write after pictures that the network has already read, so that many prompts about one picture cost one reading."""

from collections.abc import Hashable, Sequence
from typing import Any

from capwap_eval._models.chat.local_network import Network
from capwap_eval._models.chat.local_prefix import prefix_and_tails
from capwap_eval._models.chat.protocol import Prompt, Reply


def write_after_prefixes(
    network: Network, keys: Sequence[Hashable], prompts: Sequence[Prompt], max_tokens: int
) -> list[Reply]:
    """Each row is its prefix's keys and values, and then its tail. Both are padded on the left."""
    import torch
    from transformers import DynamicCache

    with network.running():
        split = [prefix_and_tails(network, key, [each]) for key, each in zip(keys, prompts, strict=True)]
        head, tail = max(prefix.length for prefix, _ in split), max(len(own) for _, [own] in split)

        def stacked(layer: int, name: str) -> Any:
            rows = [getattr(prefix.cache.layers[layer], name) for prefix, _ in split]
            return torch.cat([torch.nn.functional.pad(each, (0, 0, head - each.shape[2], 0)) for each in rows])

        cache = DynamicCache(config=network.module.config)
        for layer in range(len(split[0][0].cache.layers)):
            cache.update(stacked(layer, "keys"), stacked(layer, "values"), layer)
        rows = {
            "input_ids": [[network.tokenizer.pad_token_id] * (head + tail - len(own)) + own for _, [own] in split],
            "attention_mask": [_mask(prefix.length, head) + _mask(len(own), tail) for prefix, [own] in split],
        }
        inputs = {name: torch.tensor(each, device=network.module.device) for name, each in rows.items()}
        return network.continue_from(inputs | {network.cache_name: cache}, max_tokens)


def _mask(length: int, width: int) -> list[int]:
    return [0] * (width - length) + [1] * length
