"""Put a reader together, on the fastest engine that fits the model and the machine."""

import json
import os
import shutil
from typing import Any

from capwap_eval._base.causes import is_out_of_memory
from capwap_eval._base.errors import CLEAR_ERRORS, InputError, describe, warn
from capwap_eval._base.progress import announce
from capwap_eval._models.chat.model import load_chat_model
from capwap_eval._models.files import READER, ModelFiles, cannot_load, find_model
from capwap_eval._models.hardware import choose_device, cpu_has_bf16, require_torch
from capwap_eval._models.reader.chat import ChatReader
from capwap_eval._models.reader.extractive import Engine, ExtractiveReader
from capwap_eval._models.reader.onnx_engine import (
    OnnxEngine,
    export_folder,
    open_export,
    probe,
    remove_leftovers,
    write_export,
)
from capwap_eval._models.reader.pretrained import Pretrained, load_pretrained
from capwap_eval._models.reader.protocol import Reader
from capwap_eval._models.reader.windows import Windower


def open_reader(name: str, device: str | None, precision: str) -> Reader:
    device = choose_device(device)
    if device == "cpu" and precision == "fp16":
        raise InputError("precision 'fp16' needs a GPU. On a CPU, use fp32 or bf16.")
    if precision in ("bf16", "fp16"):
        require_torch(f"precision {precision!r}")
    if precision == "fast" and device != "cpu":
        precision = "fp32"  # half precision would make an answer depend on its batch
    files = find_model(name)
    config = _read_config(files)
    if config.get("is_encoder_decoder") and "QuestionAnswering" not in str(config.get("architectures")):
        if precision == "fp16":
            raise InputError(f"The generative reader {files.name} overflows in fp16. Use fp32 or bf16.")
        require_torch(f"The generative reader {files.name}")
        from capwap_eval._models.reader.generative import GenerativeReader

        return GenerativeReader(files, device, "fp32" if precision == "fast" else precision)
    if _is_chat_model(config):
        if precision in ("bf16", "fp16"):
            warn(f"precision {precision!r} does not apply to the chat model {files.name}.")
        return ChatReader(load_chat_model(name, device))
    if device == "cpu" and precision in ("fp32", "fast"):
        windower, engine = _on_onnx_runtime(files, config, precision)
        precision = precision if isinstance(engine, OnnxEngine) else "fp32"
    elif device == "cpu" and cpu_has_bf16():
        windower, engine = _on_onednn(files)
    else:
        windower, engine = _on_torch(load_pretrained(files), device, precision)
    return ExtractiveReader(windower, engine, {"model": files.name, "revision": files.revision, "precision": precision})


def _is_chat_model(config: dict[str, Any]) -> bool:
    kinds = str(config.get("architectures"))
    return "QuestionAnswering" not in kinds and any(
        each in kinds for each in ("CausalLM", "ConditionalGeneration", "LMHead")
    )


def _read_config(files: ModelFiles) -> dict[str, Any]:
    """From the file, since importing transformers would slow every start."""
    try:
        return dict(json.loads((files.folder / "config.json").read_bytes()))
    except (OSError, TypeError, ValueError, RecursionError) as error:
        raise cannot_load(files, READER, error) from error


def _on_onnx_runtime(files: ModelFiles, config: dict[str, Any], precision: str) -> tuple[Windower, Engine]:
    cached = export_folder(files, precision)
    remove_leftovers(files)
    if os.path.exists(cached):  # noqa: PTH110 (Path's raises where the cache cannot be read)
        try:
            return open_export(cached, precision)
        except Exception as error:  # ONNX Runtime's errors have no common class
            if is_out_of_memory(error):
                raise
            announce(f"The cached reader in {cached} is unusable ({describe(error)}).")
        shutil.rmtree(cached, ignore_errors=True)
    announce(f"Preparing the reader {files.name} for this machine; later runs start faster.")
    try:
        return write_export(files, config, precision)
    except CLEAR_ERRORS:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise
        shutil.rmtree(cached, ignore_errors=True)
        require_torch(f"The reader {files.name} will not export to ONNX ({describe(error)}), so it")
        pretrained = load_pretrained(files)
        warn(f"The reader {files.name} runs on plain torch, which is slower. It will not export to ONNX: {error}.")
        return _on_torch(pretrained, "cpu", "fp32")


def _on_onednn(files: ModelFiles) -> tuple[Windower, Engine]:
    from capwap_eval._models.reader.onednn_engine import OneDnnEngine

    pretrained = load_pretrained(files)
    windower = pretrained.tokenization.windower()
    try:
        engine = OneDnnEngine(pretrained)
        probe(windower, engine)
    except Exception as error:  # the packed products are private to torch, and not in every build
        if is_out_of_memory(error):
            raise
        warn(f"The reader {files.name} runs on plain torch, which is slower. It will not run on oneDNN: {error}.")
        return _on_torch(pretrained, "cpu", "bf16")
    return windower, engine


def _on_torch(pretrained: Pretrained, device: str, precision: str) -> tuple[Windower, Engine]:
    from capwap_eval._models.reader.torch_engine import TorchEngine

    return pretrained.tokenization.windower(), TorchEngine(pretrained, device, precision)
