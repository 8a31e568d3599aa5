"""Run a network's linear layers on oneDNN. torch's own fp32 product is several times slower on AMD processors."""

import contextlib
import platform
from typing import Any

_TYPICAL_ROWS = 1024


def speed_up(network: Any) -> Any:
    """For a network whose weights will not change. The results are the same up to rounding."""
    import torch
    from transformers.pytorch_utils import Conv1D

    if network.device.type != "cpu" or platform.machine().lower() not in ("x86_64", "amd64"):
        return network
    # The packed products are private to torch, and not in every build.
    with contextlib.suppress(AttributeError, RuntimeError, TypeError):
        for layer in network.modules():
            if type(layer) in (torch.nn.Linear, Conv1D):
                _pack(layer, layer.weight.detach().T if type(layer) is Conv1D else layer.weight.detach())
    return network


def _pack(layer: Any, weight: Any) -> None:
    import torch

    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _TYPICAL_ROWS)
    bias, plain = None if layer.bias is None else layer.bias.detach(), layer.forward

    def product(x: Any) -> Any:
        return torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")

    def forward(x: Any) -> Any:
        fits = x.is_cpu and x.dtype == torch.float32 and x.numel() and not torch.is_grad_enabled()
        return product(x.contiguous()) if fits else plain(x)

    product(torch.zeros(1, weight.shape[1]))  # raises here if it ever would
    layer.forward = forward
