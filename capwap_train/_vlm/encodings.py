"""Run a frozen image encoder once for each picture. On a CPU, it would otherwise be most of the cost of a step."""

import hashlib
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from capwap_eval._base.disk import write_atomically

ARCHITECTURES = ("idefics3", "smolvlm")


def keep_encodings(network: Any, folder: Path, revision: str) -> None:
    """They are kept after the connector, which makes them twenty times smaller."""
    if network.config.model_type not in ARCHITECTURES or network.device.type != "cpu":
        return
    encoder, connector = network.model.vision_model, network.model.connector
    if any(each.requires_grad for part in (encoder, connector) for each in part.parameters()):
        return
    encode, connect = encoder.forward, connector.forward

    def encoded(pixels: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        digest = hashlib.sha256(f"{revision} {pixels.dtype} {pixels.shape}".encode())
        for each in (pixels, mask):
            digest.update(each.contiguous().view(torch.uint8).numpy())
        path = folder / f"{digest.hexdigest()[:32]}.safetensors"
        if not path.exists():
            with torch.no_grad(), torch.autocast("cpu", enabled=False):
                states = encode(pixel_values=pixels[None], patch_attention_mask=mask[None]).last_hidden_state
                write_atomically(path, [safetensors.torch.save({"encoding": connect(states)[0].contiguous()})])
        return safetensors.torch.load_file(path)["encoding"]

    def forward(pixel_values: torch.Tensor, patch_attention_mask: torch.Tensor, **_: object) -> Any:
        return BaseModelOutputWithPooling(torch.stack(list(map(encoded, pixel_values, patch_attention_mask))))

    encoder.forward, connector.forward = forward, lambda states: states
