"""Run a frozen image encoder once for each picture. On a CPU, it would otherwise be most of the cost of a step."""

import hashlib
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from capwap_eval._base.disk import write_atomically

ARCHITECTURES = ("idefics3", "smolvlm")


def keep_resizings(image_processor: Any) -> None:
    """TRL prepares a picture three times for each of its candidates, and SmolVLM's way goes through 2,048 pixels."""
    resize, kept = image_processor.resize, deque[tuple[Any, Any]](maxlen=4)

    def resized(image: Any, *arguments: Any, **options: Any) -> Any:
        for (pixels, *settings), result in kept:
            if settings == [arguments, options] and (pixels is image or np.array_equal(pixels, image)):
                return result
        kept.append(((image, arguments, options), resize(image, *arguments, **options)))
        return kept[-1][1]

    image_processor.resize = resized


def keep_encodings(network: Any, folder: Path, revision: str) -> None:
    """They are kept after the connector, which makes them twenty times smaller."""
    encoder, connector = network.model.vision_model, network.model.connector
    is_tuned = any(each.requires_grad for part in (encoder, connector) for each in part.parameters())
    if is_tuned or network.device.type != "cpu":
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
