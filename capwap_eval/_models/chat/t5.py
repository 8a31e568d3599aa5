"""T5's first token after each of many short prompts, with the same result as transformers gives and less work.

The prompts go through each linear layer side by side, with no padding. The decoder takes one step, so its one query
is carried back through the keys' weights, and no key or value is made for the prompt's tokens.
"""

from collections.abc import Sequence
from typing import Any

import torch
from more_itertools import constrained_batches, flatten
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

ENCODED_TOKENS, DECODED_TOKENS = 512, 4096  # at once


def first_logits(network: Any, prompts: Sequence[Sequence[int]]) -> Tensor:
    """A row for each prompt."""
    found = []
    for batch in constrained_batches(prompts, DECODED_TOKENS, strict=False):
        parts = constrained_batches(batch, ENCODED_TOKENS, strict=False)
        found.append(_decoded(network, list(flatten(_encoded(network, each) for each in parts))))
    return torch.cat(found)


def _encoded(network: Any, prompts: Sequence[Sequence[int]]) -> Sequence[Tensor]:
    encoder, lengths = network.encoder, list(map(len, prompts))
    bias = encoder.block[0].layer[0].SelfAttention.compute_bias(max(lengths), max(lengths))
    biases = [bias[..., :each, :each].contiguous() for each in lengths]
    states = encoder.embed_tokens(torch.tensor(list(flatten(prompts)), device=network.device))
    for block in encoder.block:
        own, feed_forward = block.layer
        attention, normal = own.SelfAttention, own.layer_norm(states)
        split = [
            layer(normal).view(1, len(states), attention.n_heads, -1).transpose(1, 2).split(lengths, 2)
            for layer in (attention.q, attention.k, attention.v)
        ]
        mixed = [
            torch.nn.functional.scaled_dot_product_attention(*each, scale=1.0)[0].transpose(0, 1).flatten(1)
            for each in zip(*split, biases, strict=True)
        ]
        states = feed_forward(states + attention.o(torch.cat(mixed)))
    return list(encoder.final_layer_norm(states).split(lengths))


def _decoded(network: Any, encoded: Sequence[Tensor]) -> Tensor:
    decoder, config, memory = network.decoder, network.config, pad_sequence(encoded, batch_first=True)
    hidden = pad_sequence([each.new_zeros(len(each)) for each in encoded], True, -torch.inf)[:, None]
    start = network.generation_config.decoder_start_token_id
    states = decoder.embed_tokens(torch.full((len(encoded),), start, device=network.device))
    for block in decoder.block:
        own, cross, feed_forward = block.layer
        states = states + own.SelfAttention.o(own.SelfAttention.v(own.layer_norm(states)))  # it sees only itself
        attention = cross.EncDecAttention
        keys, values = (each.weight.unflatten(0, (attention.n_heads, -1)) for each in (attention.k, attention.v))
        queries = attention.q(cross.layer_norm(states)).unflatten(1, (attention.n_heads, -1))
        shares = (torch.einsum("bhd,hdw->bhw", queries, keys) @ memory.mT + hidden).softmax(-1)
        mixed = torch.einsum("bhw,hdw->bhd", shares @ memory, values)
        states = feed_forward(states + attention.o(mixed.flatten(1)))
    is_scaled = getattr(config, "scale_decoder_outputs", config.tie_word_embeddings)  # only the first T5 is
    return network.lm_head(decoder.final_layer_norm(states) * config.d_model ** (-0.5 * is_scaled))
