"""T5's first token after each of many questions about one text, which goes through the network once.

An encoder lets every token see every other, so that nothing could be shared. Here the text does not see the questions,
and each question sees only the text and itself. transformers cannot keep an encoder's keys, so the layers are run here.
"""

from collections.abc import Sequence
from typing import Any

import torch
from more_itertools import constrained_batches
from torch import Tensor

ROW_TOKENS = 320

Memory = tuple[Tensor, Tensor]  # one layer's keys and values


class EncodedText:
    def __init__(self, network: Any, tokens: Sequence[int]) -> None:
        self._network, self._length = network, len(tokens)
        places = torch.arange(len(tokens), device=network.device)
        states, self._seen = self._encode(tokens, self._bias(places, places), [None] * len(network.encoder.block))
        self._read = [_memory(block.layer[1].EncDecAttention, states) for block in network.decoder.block]

    def first_logits(self, questions: Sequence[Sequence[int]]) -> Tensor:
        """A row for each question. Several go side by side in one row of the network, with no padding."""
        return torch.cat([self._answer(each) for each in constrained_batches(questions, ROW_TOKENS, strict=False)])

    def _answer(self, questions: Sequence[Sequence[int]]) -> Tensor:
        device, decoder = self._network.device, self._network.decoder
        owners = torch.tensor([number for number, each in enumerate(questions) for _ in each], device=device)
        places = torch.cat([torch.arange(len(each), device=device) for each in questions]) + self._length
        is_own = torch.arange(len(questions), device=device)[:, None] == owners
        mask = torch.nn.functional.pad(is_own.float().log(), (self._length, 0)).to(self._network.dtype)
        bias = self._bias(places, torch.cat([torch.arange(self._length, device=device), places])) + mask[owners]
        encoded, _ = self._encode([token for each in questions for token in each], bias, self._seen)

        start = self._network.generation_config.decoder_start_token_id
        states = decoder.embed_tokens(torch.full((len(questions),), start, device=device))
        for block, text in zip(decoder.block, self._read, strict=True):
            own, cross, feed_forward = block.layer
            states = states + own.SelfAttention.o(own.SelfAttention.v(own.layer_norm(states)))  # it sees only itself
            memory = _joined(text, _memory(cross.EncDecAttention, encoded))
            states = feed_forward(states + _attend(cross.EncDecAttention, cross.layer_norm(states), memory, mask))
        config = self._network.config  # the first T5 scales its outputs, and later ones do not
        is_scaled = getattr(config, "scale_decoder_outputs", config.tie_word_embeddings)
        return self._network.lm_head(decoder.final_layer_norm(states) * config.d_model ** (-0.5 * is_scaled))

    def _encode(self, tokens: Sequence[int], bias: Tensor, before: Sequence[Any]) -> tuple[Tensor, list[Memory]]:
        encoder, memories = self._network.encoder, []
        states = encoder.embed_tokens(torch.tensor(tokens, device=self._network.device))
        for block, earlier in zip(encoder.block, before, strict=True):
            own, feed_forward = block.layer
            normal = own.layer_norm(states)
            memories.append(_memory(own.SelfAttention, normal))
            memory = _joined(earlier, memories[-1]) if earlier else memories[-1]
            states = feed_forward(states + _attend(own.SelfAttention, normal, memory, bias))
        return encoder.final_layer_norm(states), memories

    def _bias(self, queries: Tensor, keys: Tensor) -> Tensor:
        first = self._network.encoder.block[0].layer[0].SelfAttention
        limits = first.relative_attention_num_buckets, first.relative_attention_max_distance
        buckets = first._relative_position_bucket(keys[None] - queries[:, None], True, *limits)
        return first.relative_attention_bias(buckets).permute(2, 0, 1).contiguous()


def _heads(attention: Any, states: Tensor) -> Tensor:
    return states.unflatten(1, (attention.n_heads, -1)).transpose(0, 1)[None]


def _memory(attention: Any, states: Tensor) -> Memory:
    return _heads(attention, attention.k(states)), _heads(attention, attention.v(states))


def _joined(first: Memory, second: Memory) -> Memory:
    return torch.cat([first[0], second[0]], 2), torch.cat([first[1], second[1]], 2)


def _attend(attention: Any, states: Tensor, memory: Memory, bias: Tensor) -> Tensor:
    queries, bias = _heads(attention, attention.q(states)), bias.view(1, -1, *bias.shape[-2:])
    mixed = torch.nn.functional.scaled_dot_product_attention(queries, *memory, attn_mask=bias, scale=1.0)
    return attention.o(mixed[0].transpose(0, 1).flatten(1))
