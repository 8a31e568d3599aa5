"""Read a BERT-family reader's weights from its safetensors files, without torch."""

import json
import re
from typing import Any

import ml_dtypes  # noqa: F401 (it gives numpy a bfloat16 type)
import numpy as np
from safetensors import SafetensorError, safe_open

from capwap_eval._models.files import READER, ModelFiles, cannot_load, lacks_weights

POSITIONS, TYPES = "embeddings.position_embeddings.weight", "embeddings.token_type_embeddings.weight"


class Weights:
    """Gives each tensor in fp32, by its name in the base model. A tensor is read only when it is asked for."""

    def __init__(self, files: ModelFiles) -> None:
        if (files.folder / "adapter_config.json").exists():
            raise ValueError("it has an adapter")
        try:
            names = {"model.safetensors"}
            if not (files.folder / "model.safetensors").is_file():
                index = json.loads((files.folder / "model.safetensors.index.json").read_bytes())
                names = set(index["weight_map"].values())
            shards: list[Any] = [
                safe_open(path, "numpy") for path in sorted(files.folder.iterdir()) if path.name in names
            ]
        except (OSError, ValueError, SafetensorError) as error:
            raise cannot_load(files, READER, error) from error
        self._places = {_plain_name(name): (shard, name) for shard in shards for name in shard.keys()}  # noqa: SIM118
        if "qa_outputs.bias" not in self:
            raise lacks_weights(files, READER, "qa_outputs.bias")

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise ValueError(f"it has no weights for {name}")
        shard, stored_name = self._places[name]
        tensor = shard.get_tensor(stored_name)
        if tensor.dtype.name not in ("bfloat16", "float16", "float32", "float64"):
            raise ValueError(f"its weights are of the type {tensor.dtype}")
        return tensor.astype(np.float32, copy=False)


def _plain_name(name: str) -> str:
    """Checkpoints that came from TensorFlow call a norm's weight gamma and its bias beta."""
    name = re.sub(r"^(bert|distilbert|electra|roberta)\.", "", name)
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
