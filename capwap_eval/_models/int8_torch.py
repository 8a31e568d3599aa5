"""Put a torch network's linear layers in 8-bit integers, on oneDNN."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from transformers.pytorch_utils import Conv1D

from capwap_eval._models.int8 import CALIBRATION, INPUT_LEVELS, INPUT_ZERO, TINY, Int8Linear, quantised

_FEWEST_ROWS = 100  # a pooler or a classifier meets one row of a text: too few to calibrate on, or to cost much
_TYPICAL_ROWS = 512


def quantise(network: Any, tokenizer: Any, image_processor: Any) -> None:
    """All or nothing: if this raises, the network is as it was."""
    products = {}
    for layer, seen in _inputs_of_layers(network, tokenizer, image_processor).items():
        if len(seen) >= _FEWEST_ROWS:
            weight = layer.weight.detach().numpy()
            bias = None if layer.bias is None else layer.bias.detach().numpy()
            products[layer] = _product(quantised(weight if type(layer) is Conv1D else weight.T, bias, seen))
            products[layer](torch.from_numpy(seen[:1]))  # raises here if it ever would
    if not products:
        raise ValueError("it has no linear layers")
    for layer, product in products.items():
        layer.forward = product


def _inputs_of_layers(network: Any, tokenizer: Any, image_processor: Any) -> dict[Any, Any]:
    met: dict[Any, list[Any]] = {}

    def note(layer: Any, inputs: tuple[Any, ...]) -> None:
        met.setdefault(layer, []).append(inputs[0].reshape(-1, inputs[0].shape[-1]).clone())

    with ExitStack() as undo, torch.inference_mode(), torch.autocast("cpu", enabled=False):
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)  # so that processes with other numbers of threads round the weights alike
        for layer in network.modules():
            if type(layer) in (torch.nn.Linear, Conv1D):
                undo.enter_context(layer.register_forward_pre_hook(note))
        _run_on_samples(network, tokenizer, image_processor)
    return {layer: torch.cat(rows).numpy() for layer, rows in met.items()}


def _run_on_samples(network: Any, tokenizer: Any, image_processor: Any) -> None:
    captions = [caption for _, caption in CALIBRATION]
    if hasattr(network, "get_image_features"):
        window = network.config.text_config.max_position_embeddings
        padding = {} if network.config.model_type == "clip" else {"padding": "max_length", "max_length": window}
        for caption in captions[::2]:
            network.get_text_features(tokenizer(caption.lower(), return_tensors="pt", **padding)["input_ids"])
        for seed in range(3):
            network.get_image_features(**image_processor(_drawn_picture(seed), return_tensors="pt"))
    elif "Classification" in type(network).__name__:
        for pair in zip(captions, [captions[-1], *captions[:-1]], strict=True):
            network(**tokenizer(*pair, return_tensors="pt"))
    else:
        for caption in captions:
            network(tokenizer(caption, return_tensors="pt")["input_ids"])


def _drawn_picture(seed: int) -> Any:
    """Overlapping discs of many sizes, whose edges and colours are distributed much as a photograph's are."""
    from PIL import Image, ImageDraw

    random, picture = np.random.RandomState(seed), Image.new("RGB", (256, 256), "grey")
    for radius in 150 / np.sqrt(np.arange(1, 300 * 3**seed)):
        centre, colour = random.uniform(0, 256, 2), random.normal(random.uniform(20, 235), 25, 3).clip(0, 255)
        ImageDraw.Draw(picture).ellipse([*(centre - radius), *(centre + radius)], tuple(map(int, colour)))
    return picture


def _product(layer: Int8Linear) -> Callable[[Any], Any]:
    factor, shift, scale, bias = map(torch.from_numpy, (layer.factor, layer.shift, layer.scale, layer.bias))
    packed = torch.ops.onednn.qlinear_prepack(torch.from_numpy(layer.weight.T.copy()), [_TYPICAL_ROWS, len(factor)])
    zeros = torch.zeros(len(scale), dtype=torch.int64)

    def forward(x: Any) -> Any:
        z = (x.reshape(-1, len(factor)) * factor).add_(shift)
        size = torch.maximum(z.amax(1, keepdim=True), -z.amin(1, keepdim=True)).add_(TINY)
        levels = z.mul_(INPUT_LEVELS / size).add_(INPUT_ZERO + 0.5).to(torch.uint8)
        sums = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, INPUT_ZERO, packed, scale, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return sums.mul_(size).add_(bias).view(*x.shape[:-1], len(scale))

    return forward
