"""A LoRA adapter as PEFT saves one, and what `capwap-train` notes inside its file of weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors
from pydantic import NonNegativeInt, PositiveInt

from capwap_eval._base.documents import Document, read_versioned
from capwap_eval._base.errors import InputError, describe, raise_outside_cause
from capwap_eval._base.extras import require
from capwap_eval._base.parsing import parse_values, read_document

FORMAT, FORMAT_VERSION = "capwap-adapter", 1
CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
_RESTORE = "Copy or save it again."


class Progress(Document):
    step: NonNegativeInt
    prompt: str
    max_tokens: PositiveInt
    dev: float | None = None
    seconds: float = 0.0


def base_of(folder: Path) -> str:
    """The name of the model that the adapter is for."""
    if not (folder / WEIGHTS).is_file():
        raise InputError(
            f"The adapter {folder} has no {WEIGHTS} (pickled weights could run code, and are never opened). "
            "Save it again with PEFT."
        )
    config = read_document(folder / CONFIG)
    config = config if isinstance(config, dict) else {}
    name, revision = config.get("base_model_name_or_path"), config.get("revision")
    if config.get("peft_type") != "LORA" or config.get("megatron_config") or not isinstance(name, str):
        raise InputError(f"{folder / CONFIG} does not name a plain LoRA adapter and its model. Merge it with PEFT.")
    return f"{name}@{revision}" if revision else name


def merged(network: Any, folder: Path) -> Any:
    require("peft", f"The adapter {folder}")
    from peft import LoraConfig, get_peft_model

    with _reading(folder / CONFIG):
        tuned = get_peft_model(network, LoraConfig.from_pretrained(folder))
    load_into(tuned, folder / WEIGHTS)
    return tuned.merge_and_unload().eval()


def load_into(tuned: Any, path: Path) -> None:
    """PEFT would only warn of weights that do not fit, and the model would answer as if it had not been tuned."""
    from peft import set_peft_model_state_dict

    tensors = read_tensors(path)
    with _reading(path):
        found = set_peft_model_state_dict(tuned, tensors)
    if unfit := [*found.unexpected_keys, *(each for each in found.missing_keys if "lora_" in each)]:
        raise InputError(f"The weights of {path} do not fit its model, as at {unfit[0]}. {_RESTORE}")


def read_tensors(path: Path) -> dict[str, Any]:
    from safetensors.torch import load_file

    with _reading(path):
        return dict(load_file(path))


def read_progress(path: Path) -> Progress | None:
    """None for an adapter that was trained elsewhere."""
    with _reading(path), safetensors.safe_open(path, "np") as file:
        text = (file.metadata() or {}).get("capwap")
    if not text:
        return None
    document = parse_values(text, str(path))[0][0]
    return read_versioned(document, str(path), FORMAT, FORMAT_VERSION, Progress, f"is damaged. {_RESTORE}", _RESTORE)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # PEFT, torch and safetensors each raise their own
        raise_outside_cause(f"Reading {path}", error)
        raise InputError(f"Cannot use {path} ({describe(error)}). {_RESTORE}") from error
