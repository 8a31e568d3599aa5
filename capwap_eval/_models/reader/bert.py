"""The shape of a BERT-family model under one set of names, for the engines that run it their own way."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

FAMILY = ("bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta")
_ROBERTAS = ("camembert", "roberta", "xlm-roberta")  # these number their positions from one past the padding id
# Each part of a layer, as BERT and as DistilBERT name it.
_PARTS = {
    "query": ("attention.self.query", "attention.q_lin"),
    "key": ("attention.self.key", "attention.k_lin"),
    "value": ("attention.self.value", "attention.v_lin"),
    "attention_out": ("attention.output.dense", "attention.out_lin"),
    "attention_norm": ("attention.output.LayerNorm", "sa_layer_norm"),
    "expand": ("intermediate.dense", "ffn.lin1"),
    "contract": ("output.dense", "ffn.lin2"),
    "norm": ("output.LayerNorm", "output_layer_norm"),
}
# The engines implement only these values, which are also the defaults.
_SETTINGS = {
    "is_decoder": False,
    "is_causal": False,
    "position_embedding_type": "absolute",
    "pruned_heads": {},
    "quantization_config": None,
    "transformers_weights": None,
}

Layer = Mapping[str, str]  # the module name of each of a layer's parts


@dataclass(frozen=True)
class Architecture:
    layers: list[Layer]
    heads: int
    epsilon: float
    first_position: int


def architecture_of(config: Mapping[str, Any]) -> Architecture:
    """From the keys of config.json. Raises ValueError, saying why, for a model that is built in another way."""
    kind = config.get("model_type")
    if kind not in FAMILY:
        raise ValueError(f"its architecture, {kind}, is not of the BERT family")
    distilled = kind == "distilbert"
    for key, usual in (_SETTINGS | {"activation" if distilled else "hidden_act": "gelu"}).items():
        if config.get(key) not in (usual, None):
            raise ValueError(f"its {key} is {config[key]}")
    stack = "transformer" if distilled else "encoder"
    layers: list[Layer] = [
        {part: f"{stack}.layer.{index}.{names[distilled]}" for part, names in _PARTS.items()}
        for index in range(config.get("num_hidden_layers") or config["n_layers"])
    ]
    return Architecture(
        layers,
        heads=config.get("num_attention_heads") or config["n_heads"],
        epsilon=1e-12 if distilled else float(config.get("layer_norm_eps", 1e-12)),
        first_position=config.get("pad_token_id", 1) + 1 if kind in _ROBERTAS else 0,
    )
