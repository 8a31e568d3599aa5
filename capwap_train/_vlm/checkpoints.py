"""`best`, which is an adapter as PEFT saves one, and `last.safetensors`, from which a run resumes.

Each file of tensors holds its own progress, so a kill cannot leave the two at odds.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from peft import get_peft_model_state_dict

from capwap_eval._base.disk import write_atomically
from capwap_eval._base.errors import InputError
from capwap_eval._models.chat.adapters import (
    CONFIG,
    FORMAT,
    FORMAT_VERSION,
    WEIGHTS,
    Progress,
    load_into,
    read_progress,
    read_tensors,
)
from capwap_train._vlm.policy import Policy

BEST, LAST = "best", "last.safetensors"


def best_of(out: Path) -> Progress | None:
    return read_progress(out / BEST / WEIGHTS) if (out / BEST / WEIGHTS).exists() else None


def save_best(out: Path, policy: Policy, step: int, dev: float) -> None:
    config = policy.model.peft_config["default"].to_dict() | {"inference_mode": True}
    write_atomically(out / BEST / CONFIG, [json.dumps(config, indent=2, default=sorted), "\n"])
    tensors = get_peft_model_state_dict(policy.model, save_embedding_layers=False)
    _save(out / BEST / WEIGHTS, tensors, policy, {"step": step, "dev": dev})


def load_best(out: Path, policy: Policy) -> None:
    load_into(policy.model, out / BEST / WEIGHTS)


def save_last(out: Path, policy: Policy, optimizer: Any, step: int, seconds: float) -> None:
    weights = policy.weights
    states = {f"{name}/{part}": x for name, each in weights.items() for part, x in optimizer.state[each].items()}
    _save(out / LAST, weights | states, policy, {"step": step, "seconds": seconds})


def load_last(out: Path, policy: Policy, optimizer: Any) -> Progress | None:
    if not (out / LAST).exists():
        return None
    tensors, weights = read_tensors(out / LAST), policy.weights
    if any(name not in tensors or tensors[name].shape != each.shape for name, each in weights.items()):
        raise InputError(f"{out / LAST} does not fit the model. Copy the whole folder again, or choose another `out`.")
    policy.model.load_state_dict({name: tensors.pop(name) for name in weights}, strict=False)
    places, state = {name: place for place, name in enumerate(weights)}, dict[int, dict[str, Any]]()
    for key, tensor in tensors.items():
        name, _, part = key.rpartition("/")
        state.setdefault(places[name], {})[part] = tensor
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return read_progress(out / LAST)


def _save(path: Path, tensors: Mapping[str, torch.Tensor], policy: Policy, progress: Mapping[str, Any]) -> None:
    about = {"format": FORMAT, "format_version": FORMAT_VERSION, **progress}
    about |= policy.settings.model_dump(include={"prompt", "max_tokens"})
    plain = {name: each.detach().cpu().contiguous() for name, each in tensors.items()}
    write_atomically(path, [safetensors.torch.save(plain, {"format": "pt", "capwap": json.dumps(about)})])
