"""Run a BERT-family reader in bf16 with oneDNN, on a CPU that has bf16 instructions.

The weights are packed once, where torch's own linear layer packs them on every call. Only the matrix products are in
bf16: the residual stream, the attention and the logits stay in fp32, which costs little and keeps more of the answers.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention

from capwap_eval._models.onednn import packed_linear
from capwap_eval._models.reader.bert import Layer, architecture_of
from capwap_eval._models.reader.extractive import BATCH_TOKENS, Integers, Logits, run_side_by_side
from capwap_eval._models.reader.pretrained import Pretrained
from capwap_eval._models.reader.windows import Window


def _product(*modules: Any, activation: str = "none") -> Callable[[Any], Any]:
    """One or more linear layers over the same input, as a single product."""
    weight = torch.cat([module.weight.detach() for module in modules]).bfloat16()
    bias = torch.cat([module.bias.detach() for module in modules]).bfloat16()
    linear = packed_linear(weight, bias, BATCH_TOKENS, activation)
    return lambda x: linear(x.bfloat16())


class _PackedLayer:
    def __init__(self, base: Any, layer: Layer, heads: int) -> None:
        parts = {part: base.get_submodule(name) for part, name in layer.items()}
        self._heads = heads
        self._project = _product(parts["query"], parts["key"], parts["value"])
        self._attention_out = _product(parts["attention_out"])
        self._expand = _product(parts["expand"], activation="gelu")
        self._contract = _product(parts["contract"])
        self._attention_norm, self._norm = parts["attention_norm"], parts["norm"]

    def __call__(self, x: Any, shape: tuple[int, ...], wanted: Any) -> Any:
        query, key, value = self._project(x).float().view(*shape, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
        mixed = scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(len(x), -1)
        x = self._attention_norm(x[wanted] + self._attention_out(mixed[wanted]))
        return self._norm(x + self._contract(self._expand(x)))


class OneDnnEngine:
    description = "oneDNN, cpu, bf16"

    def __init__(self, pretrained: Pretrained) -> None:
        model = pretrained.model
        architecture = architecture_of(model.config.to_dict())
        self._layers = [_PackedLayer(model.base_model, layer, architecture.heads) for layer in architecture.layers]
        self._embed = model.base_model.embeddings
        self._widen = getattr(model.base_model, "embeddings_project", torch.nn.Identity())
        self._head = model.qa_outputs
        self._uses_type_ids = pretrained.tokenization.uses_type_ids

    def run(self, windows: Sequence[Window]) -> Iterator[tuple[Window, Logits]]:
        threads = torch.get_num_threads()
        try:
            yield from run_side_by_side(self._forward, windows, use_one_thread)
        finally:
            torch.set_num_threads(threads)  # or the caller's later threads would start with one too

    def _forward(self, ids: Integers, type_ids: Integers, wanted: Integers) -> Logits:
        with torch.inference_mode():
            types = {"token_type_ids": torch.from_numpy(type_ids)} if self._uses_type_ids else {}
            x = self._widen(self._embed(torch.from_numpy(ids), **types)).flatten(0, 1)
            for layer in self._layers:
                x = layer(x, ids.shape, torch.from_numpy(wanted) if layer is self._layers[-1] else slice(None))
            # Not a matrix product, whose rounding would depend on the number of rows.
            logits: Logits = ((x[:, None] * self._head.weight).sum(-1) + self._head.bias).numpy()
            return logits


def use_one_thread() -> None:
    torch.get_num_threads()  # torch sets a thread up on first use, which would undo the next line
    torch.set_num_threads(1)
