"""Load a transformers model and its tokenizer from safetensors, running none of the model's own code."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from capwap_eval._base.errors import InputError, SetupError, describe
from capwap_eval._models.files import ModelFiles, Role, find_model
from capwap_eval._models.hardware import choose_device
from capwap_eval._models.onednn import speed_up


@dataclass(frozen=True, eq=False)
class Model:
    """A network in fp32, ready to run, with its tokenizer. `signature` is for a metric's provenance."""

    network: Any
    tokenizer: Any
    signature: dict[str, str]
    image_processor: Any = None
    """Where the model has one."""


def load_model(name: str, auto_class: str, device: str | None = None) -> Model:
    """Load a hub name, name@revision or folder with a transformers class such as "AutoModelForCausalLM".

    The four models used last stay loaded. Raises SetupError if it cannot be had, and InputError if it does not fit.
    """
    role = Role("model", "the metric's model= option", f"a model that {auto_class} loads whole")
    files = find_model(os.path.expanduser(name), role=role)  # noqa: PTH111 (Path's raises on an unknown user)
    return _kept(files, auto_class, role, choose_device(device))


@functools.lru_cache(maxsize=4)
def _kept(files: ModelFiles, auto_class: str, role: Role, device: str) -> Model:
    network, tokenizer = load_weights(files, auto_class, role)
    signature = {"model": files.name, "revision": files.revision}
    return Model(speed_up(network.to(device)), tokenizer, signature, _image_processor(files))


def _image_processor(files: ModelFiles) -> Any:
    if not any(files.folder.glob("*processor_config.json")):
        return None
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    try:
        with _quiet_transformers():
            # Pillow's, so that a score does not depend on whether torchvision is installed.
            return AutoImageProcessor.from_pretrained(files.folder, backend="pil", trust_remote_code=False)
    except Exception as error:
        raise InputError(
            f"The image processor of {files.name} cannot be loaded ({describe(error)}). Download or save it again."
        ) from error


def load_weights(files: ModelFiles, auto_class: str, role: Role) -> tuple[Any, Any]:
    """The network and the tokenizer, which is None for a model that reads no text."""
    import torch
    import transformers

    loader = getattr(transformers, auto_class)
    try:
        with _quiet_transformers():
            tokenizer = None
            if role.reads_text:
                tokenizer = transformers.AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False)
            network, loading = loader.from_pretrained(
                files.folder,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
    except ImportError as error:
        raise SetupError(
            f"The {role.noun} {files.name} needs another package ({describe(error)}). Install it with pip."
        ) from error
    except Exception as error:  # transformers, safetensors and tokenizers each raise their own
        raise InputError(
            f"The {role.noun} {files.name} cannot be loaded from {files.folder} ({describe(error)}). "
            f"Give {role.kind}; if this is one, download or save it again."
        ) from error
    # An image classifier's checkpoint has no pooler, and features do not use one.
    if missing := [key for key in loading["missing_keys"] if role.reads_text or not key.startswith("pooler.")]:
        raise InputError(
            f"The {role.noun} {files.name} has no weights for {min(missing)}, "
            f"so it would answer at random. Give {role.kind}."
        )
    return network.eval(), tokenizer


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
