"""What this machine offers, found without importing torch where that can be avoided."""

import ctypes
import importlib.util
import math
import os
import re
import sys
from pathlib import Path
from typing import Protocol, TypeAlias

from capwap_eval._base.errors import InputError, SetupError, show
from capwap_eval._base.extras import require

PRECISIONS = ("fp32", "fast", "bf16", "fp16")
TORCH_PACKAGES = ("torch", "transformers")  # what capwap-lite lacks


class TorchDevice(Protocol):
    """Stands for `torch.device`, so that torch need not be imported."""

    @property
    def type(self) -> str: ...


Device: TypeAlias = str | int | TorchDevice


def has_torch() -> bool:
    return all(map(importlib.util.find_spec, TORCH_PACKAGES))


def require_torch(needed_by: str) -> None:
    for package in TORCH_PACKAGES:
        require(package, needed_by)


def choose_device(requested: str | None) -> str:
    """A GPU is named with its number, since what a bare "cuda" means changes with the time and the thread."""
    if requested == "cpu" or (requested is None and not (_has_gpu_driver() and has_torch())):
        return "cpu"
    require_torch(f"The device {requested!r}")
    import torch

    if requested is None:
        return _own_gpu() if torch.cuda.is_available() else "cpu"
    kind, _, index = requested.partition(":")
    available = torch.cuda.device_count() if kind == "cuda" else int(torch.backends.mps.is_available())
    if int(index or 0) >= available:
        raise SetupError(
            f"The device {requested!r} is not available: torch {torch.__version__} finds {available} of that kind. "
            "Install its driver and a torch built for it, or use device='cpu'."
        )
    return _own_gpu() if requested == "cuda" else requested


def _own_gpu() -> str:
    """torch's current GPU. A reward is often made before the trainer sets that, so the launcher's rank counts too."""
    import torch

    rank = os.environ.get("LOCAL_RANK", "")
    return f"cuda:{torch.cuda.current_device() or (int(rank) % torch.cuda.device_count() if rank.isdecimal() else 0)}"


def _has_gpu_driver() -> bool:
    if "torch" in sys.modules or Path("/dev/kfd").exists():  # asking torch is then free; /dev/kfd is AMD's driver
        return True
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def cpu_has_bf16() -> bool:
    require("torch", "precision 'bf16'")
    import torch

    if hasattr(torch.cpu, "get_capabilities"):
        return any(present for name, present in torch.cpu.get_capabilities().items() if "bf16" in name)
    return bool(torch.cpu._is_avx512_bf16_supported())


def cpu_threads() -> int:
    """OMP_NUM_THREADS, or else the cores that this process may use, within its container's quota."""
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    if chosen.isdecimal() and int(chosen):
        return int(chosen)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):  # no such file, or the quota is "max"
        return cores


def checked_device(device: object, precision: str) -> str | None:
    if precision not in PRECISIONS:
        raise InputError(f"precision is {show(precision)}. Choose one of {', '.join(PRECISIONS)}.")
    if device is None or device == "auto":
        return None
    name = f"cuda:{device}" if isinstance(device, int) else str(device)
    if not re.fullmatch(r"cpu|mps|cuda(:[0-9]+)?", name):
        raise InputError(f"device is {show(device)}. Choose cpu, cuda, cuda:N or mps.")
    return name
