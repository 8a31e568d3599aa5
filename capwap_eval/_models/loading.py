"""Load a transformers model and its tokenizer from safetensors, running none of the model's own code."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from capwap_eval._base.errors import InputError, SetupError, describe, raise_outside_cause, warn
from capwap_eval._models.files import ModelFiles, Role, cannot_load, find_model, lacks_weights
from capwap_eval._models.forks import keep_torch_usable, loading, running_batch
from capwap_eval._models.hardware import choose_device, require_torch
from capwap_eval._models.onednn import speed_up
from capwap_eval._models.sharding import is_partitioned, unsharded

if TYPE_CHECKING:
    from transformers import BaseImageProcessor, PreTrainedModel, PreTrainedTokenizerBase


@dataclass(frozen=True, eq=False)
class Model:
    """A model from `load_model`: its `network`, its `tokenizer`, and its `image_processor` if it has one.

    `signature` holds its name and revision, and its precision if that is not fp32, for a metric's provenance.
    """

    network: "PreTrainedModel"
    tokenizer: "PreTrainedTokenizerBase"
    signature: dict[str, str]
    image_processor: "BaseImageProcessor | None" = None


def load_model(name: str, auto_class: str, device: str | None = None, precision: str = "fp32") -> Model:
    """Load a transformers model from its safetensors. The four models used last stay loaded.

    Raises `SetupError` if it cannot be downloaded or torch is missing, and `InputError` if it does not fit the class.

    Args:
        name: A name on the Hugging Face hub, `name@revision`, or a folder.
        auto_class: The name of the transformers class that loads it, such as "AutoModelForCausalLM".
        device: "cpu", "cuda", "cuda:N" or "mps". The default is this process's CUDA GPU, where there is one.
        precision: The run's, from `corpus.precision`. With "fast", the linear layers are in 8 bits on a CPU, and the
            model is for inference alone. In every other case it is in fp32.

    Example:
        >>> load_model("deepset/roberta-base-squad2", "AutoModelForQuestionAnswering").signature["model"]
        'deepset/roberta-base-squad2'
    """
    require_torch(f"The model {name}")  # before it is downloaded
    role = Role("model", "the metric's model= option", f"a model that {auto_class} loads whole")
    with loading:
        files, device = find_model(name, role=role), choose_device(device)
        return _kept(files, auto_class, role, device, precision == "fast" and device == "cpu")


@functools.lru_cache(maxsize=4)
def _kept(files: ModelFiles, auto_class: str, role: Role, device: str, is_fast: bool) -> Model:
    network, tokenizer = load_weights(files, auto_class, role)
    signature = {"model": files.name, "revision": files.revision}
    image_processor = load_image_processor(files)
    if is_fast and _quantised(files, network, tokenizer, image_processor):
        signature["precision"] = "fast"
    else:
        network = speed_up(network.to(device))
    for name in ("forward", "get_image_features", "get_text_features"):
        if hasattr(network, name):
            setattr(network, name, running_batch()(getattr(network, name)))
    return Model(network, tokenizer, signature, image_processor)


def _quantised(files: ModelFiles, *parts: Any) -> bool:
    from capwap_eval._models.int8_torch import quantise

    try:
        quantise(*parts)
    except Exception as error:  # the products are not in every build of torch, and a model may want other inputs
        raise_outside_cause(f"The model {files.name}", error)
        warn(f"The model {files.name} runs in fp32. It will not run in 8 bits here ({describe(error)}).")
        return False
    return True


def load_image_processor(files: ModelFiles) -> Any:
    if not any(files.folder.glob("*processor_config.json")):
        return None
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    try:
        with quiet_transformers():
            # Pillow's, so that a score does not depend on whether torchvision is installed.
            return AutoImageProcessor.from_pretrained(files.folder, backend="pil", trust_remote_code=False)
    except Exception as error:
        raise_outside_cause(f"The image processor of {files.name}", error)
        raise InputError(
            f"The image processor of {files.name} cannot be loaded ({describe(error)}). Download or save it again."
        ) from error


def load_weights(files: ModelFiles, auto_class: str, role: Role, dtype: str = "float32") -> tuple[Any, Any]:
    """The network and the tokenizer, which is None for a model that reads no text."""
    require_torch(f"The {role.noun} {files.name}")
    import transformers

    keep_torch_usable()
    loader = getattr(transformers, auto_class)
    try:
        with unsharded(), quiet_transformers():
            tokenizer = None
            if role.reads_text:
                tokenizer = transformers.AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False)
            network, found = loader.from_pretrained(
                files.folder,
                dtype=dtype,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
    except Exception as error:  # transformers, safetensors and tokenizers each raise their own
        raise_outside_cause(f"The {role.noun} {files.name}", error)
        raise cannot_load(files, role, error) from error
    if is_partitioned(network):
        raise SetupError(
            f"DeepSpeed has partitioned the {role.noun} {files.name}. Make the reward outside `deepspeed.zero.Init()`."
        )
    # An image classifier's checkpoint has no pooler, and features do not use one.
    if missing := [key for key in found["missing_keys"] if role.reads_text or not key.startswith("pooler.")]:
        raise lacks_weights(files, role, min(missing))
    return network.eval(), tokenizer


@contextmanager
def quiet_transformers() -> Iterator[None]:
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
