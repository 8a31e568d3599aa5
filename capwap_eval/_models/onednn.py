"""Run a network's linear layers on oneDNN. Whether that beats torch's own product depends on the processor."""

import contextlib
import mmap
import platform
from collections.abc import Callable
from typing import Any

_TYPICAL_ROWS = 1024


def speed_up(network: Any, keep_weights: bool = True) -> Any:
    """For a network whose weights will not change. The results are the same up to rounding.

    Without `keep_weights` it takes half the memory, but then runs only in fp32, without gradients.
    """
    import torch
    from transformers.pytorch_utils import Conv1D

    if network.device.type != "cpu" or platform.machine().lower() not in ("x86_64", "amd64"):
        return network
    # The packed products are private to torch, and not in every build.
    with contextlib.suppress(AttributeError, RuntimeError, TypeError):
        for layer in network.modules():
            if type(layer) in (torch.nn.Linear, Conv1D):
                _pack(layer, layer.weight.detach().T if type(layer) is Conv1D else layer.weight.detach())
                if not keep_weights:
                    layer.weight = torch.nn.Parameter(torch.empty(0), requires_grad=False)
    return network


def off_the_heap(tensor: Any, dtype: Any) -> Any:
    """A passing copy, in pages that are given back once it is freed. On the heap, it would leave a hole."""
    import torch

    return (
        torch.frombuffer(mmap.mmap(-1, tensor.numel() * dtype.itemsize), dtype=dtype).view(tensor.shape).copy_(tensor)
    )


def packed_linear(weight: Any, bias: Any, rows: int, activation: str = "none") -> Callable[[Any], Any]:
    """A linear layer whose weight is laid out once, for inputs of about `rows` rows, and not on every call."""
    import torch

    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), rows)
    # The last argument asks for the exact gelu, not its tanh approximation.
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, activation, [], "none")


def _pack(layer: Any, weight: Any) -> None:
    import torch

    weight = weight if weight.dtype == torch.float32 else off_the_heap(weight, torch.float32)
    product = packed_linear(weight, None if layer.bias is None else layer.bias.detach().float(), _TYPICAL_ROWS)
    plain = layer.forward

    def forward(x: Any) -> Any:
        fits = x.is_cpu and x.dtype == torch.float32 and x.numel() and not torch.is_grad_enabled()
        return product(x.contiguous()) if fits else plain(x)

    product(torch.zeros(1, weight.shape[1]))  # raises here if it ever would
    layer.forward = forward
