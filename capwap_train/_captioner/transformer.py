"""The Transformer of the CapWAP paper's appendices A and C.

It reads [IMG] regions ([Q] question [A] answer) [CLS] words. The prompt never attends to the words, so it is encoded
once and shared by all of its captions. Padding is left out of everything but attention.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from capwap_train._captioner.network import CAPTION_SEGMENT, Network, Prompts
from capwap_train._captioner.vocabulary import PAD, START
from capwap_train._recipe.schema import Model

KeysAndValues = list[tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class KVCache:
    """For each prompt and layer, the keys and values of the prompt and of several captions so far."""

    prompt: KeysAndValues  # [prompt, head, position, channel]
    visible: Tensor
    words: KeysAndValues  # [prompt, caption, head, position, channel]

    def select(self, kept: Tensor) -> "KVCache":
        prompt, words = ([(keys[kept], values[kept]) for keys, values in each] for each in (self.prompt, self.words))
        return KVCache(prompt, self.visible[kept], words)

    def reorder(self, parents: Tensor) -> "KVCache":
        """`parents` has, for each prompt, the captions that go on."""
        rows = torch.arange(len(parents), device=parents.device)[:, None]
        return replace(self, words=[(keys[rows, parents], values[rows, parents]) for keys, values in self.words])


class Layer(nn.Module):
    def __init__(self, size: Model) -> None:
        super().__init__()
        self.heads = size.heads
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(size.width), nn.LayerNorm(size.width)
        self.attention_in, self.attention_out = nn.Linear(size.width, 3 * size.width), nn.Linear(size.width, size.width)
        self.expand, self.contract = nn.Linear(size.width, size.feed_forward), nn.Linear(size.feed_forward, size.width)
        self.dropout = nn.Dropout(size.dropout)

    def project(self, states: Tensor) -> Tensor:
        """[..., query key or value, head, channel]"""
        return self.attention_in(self.attention_norm(states)).unflatten(-1, (3, self.heads, -1))

    def project_packed(self, states: Tensor, present: Tensor) -> Tensor:
        """[query key or value, row, head, position, channel], with the packed states put back where `present` is."""
        packed = self.project(states)
        spread = packed.new_zeros(present.numel(), *packed.shape[1:]).index_put((_places(present),), packed)
        return spread.unflatten(0, present.shape).permute(2, 0, 3, 1, 4)

    def finish(self, states: Tensor, attended: Tensor) -> Tensor:
        states = states + self.dropout(self.attention_out(attended))
        return states + self.dropout(self.contract(functional.gelu(self.expand(self.feed_forward_norm(states)))))


class Transformer(Network):
    def build(self, size: Model) -> None:
        self.layers = nn.ModuleList(Layer(size) for _ in range(size.layers))

    def encode(self, prompts: Prompts) -> KVCache:
        embedded, visible = self._embed_prompts(prompts)
        states, cached = self.dropout(self.input_norm(_packed(embedded, visible))), []
        for layer in self.layers:
            queries, keys, values = layer.project_packed(states, visible)
            cached.append((keys.contiguous(), values.contiguous()))
            if layer is not self.layers[-1]:  # nothing reads the last layer's output for the prompt
                attended = functional.scaled_dot_product_attention(queries, keys, values, visible[:, None, None])
                states = layer.finish(states, _packed(attended.transpose(1, 2), visible).flatten(1))
        return KVCache(cached, visible, [])

    def read(self, prompts: Prompts, targets: Tensor, owners: Tensor) -> Tensor:
        cache, present = self.encode(prompts), targets != PAD
        tokens = functional.pad(targets[:, :-1], (1, 0), value=START)
        states = self.dropout(self.input_norm(_packed(self._embed_text(tokens, CAPTION_SEGMENT), present)))
        rows, length = targets.shape
        earlier = torch.ones(length, length, dtype=torch.bool, device=targets.device).tril().expand(rows, -1, -1)
        visible = torch.cat([cache.visible[owners, None].expand(-1, length, -1), earlier], -1)[:, None]
        for layer, prompt in zip(self.layers, cache.prompt, strict=True):
            queries, *own = layer.project_packed(states, present)
            keys, values = (torch.cat([a.index_select(0, owners), b], 2) for a, b in zip(prompt, own, strict=True))
            attended = functional.scaled_dot_product_attention(queries, keys, values, visible)
            states = layer.finish(states, _packed(attended.transpose(1, 2), present).flatten(1))
        return states

    def step(self, cache: KVCache, tokens: Tensor) -> tuple[Tensor, KVCache]:
        position = cache.words[0][0].shape[3] if cache.words else 0
        states = self.input_norm(self._embed_text(tokens[..., None], CAPTION_SEGMENT, position)[:, :, 0])
        words = []
        for index, (layer, (prompt_keys, prompt_values)) in enumerate(zip(self.layers, cache.prompt, strict=True)):
            query, keys, values = layer.project(states)[..., None, :].unbind(2)
            if cache.words:
                keys, values = (torch.cat(pair, 3) for pair in zip(cache.words[index], (keys, values), strict=True))
            words.append((keys, values))
            # The two halves of attention are worked out apart, so that the prompt is not copied for each caption.
            query = query * query.shape[-1] ** -0.5
            to_prompt = (query[..., 0, :].transpose(1, 2) @ prompt_keys.mT).transpose(1, 2)
            to_prompt = to_prompt.masked_fill(~cache.visible[:, None, None], -torch.inf)
            weights = torch.cat([to_prompt, (query * keys).sum(-1)], -1).softmax(-1)
            on_prompt, on_words = weights.split([to_prompt.shape[-1], position + 1], -1)
            from_prompt = (on_prompt.transpose(1, 2) @ prompt_values).transpose(1, 2)
            states = layer.finish(states, (from_prompt + (on_words[..., None] * values).sum(-2)).flatten(2))
        return self.logits(states), replace(cache, words=words)


def _places(present: Tensor) -> Tensor:
    return present.flatten().nonzero()[:, 0]


def _packed(padded: Tensor, present: Tensor) -> Tensor:
    return padded.flatten(0, 1).index_select(0, _places(present))
