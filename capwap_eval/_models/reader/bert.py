"""The parts of a BERT-family model under one set of names, for the engines that run it their own way."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any

_BERT_PARTS = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "attention_out": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "contract": "output.dense",
    "norm": "output.LayerNorm",
}
_DISTILBERT_PARTS = {
    "query": "attention.q_lin",
    "key": "attention.k_lin",
    "value": "attention.v_lin",
    "attention_out": "attention.out_lin",
    "attention_norm": "sa_layer_norm",
    "expand": "ffn.lin1",
    "contract": "ffn.lin2",
    "norm": "output_layer_norm",
}
FAMILY = ("bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta")


@dataclass
class Layer:
    """The torch modules of one encoder layer."""

    query: Any
    key: Any
    value: Any
    attention_out: Any
    attention_norm: Any
    expand: Any
    contract: Any
    norm: Any


def layers_of(model: Any) -> list[Layer]:
    """Raises ValueError, saying why, for a model that is built in another way."""
    config, base = model.config, model.base_model
    if config.model_type not in FAMILY:
        raise ValueError(f"its architecture, {config.model_type}, is not of the BERT family")
    if config.model_type == "distilbert":
        activation, layers, parts = config.activation, base.transformer.layer, _DISTILBERT_PARTS
    else:
        activation, layers, parts = config.hidden_act, base.encoder.layer, _BERT_PARTS
    if activation != "gelu":
        raise ValueError(f"its activation, {activation}, is not gelu")
    if getattr(config, "is_decoder", False):
        raise ValueError("its attention is causal")
    return [Layer(**{name: attrgetter(path)(layer) for name, path in parts.items()}) for layer in layers]
