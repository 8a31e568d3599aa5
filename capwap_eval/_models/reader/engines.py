"""Put a reader together, on the fastest engine that fits the model and the machine."""

import json
import shutil

from capwap_eval._base.errors import InputError, describe, warn
from capwap_eval._base.progress import announce
from capwap_eval._models.files import ModelFiles, find_model
from capwap_eval._models.hardware import choose_device, cpu_has_bf16
from capwap_eval._models.reader.export import export_folder, open_export, probe, write_export
from capwap_eval._models.reader.extractive import Engine, ExtractiveReader
from capwap_eval._models.reader.pretrained import Pretrained, load_pretrained
from capwap_eval._models.reader.protocol import Reader
from capwap_eval._models.reader.windows import Windower


def open_reader(name: str, device: str | None, precision: str) -> Reader:
    device = choose_device(device)
    if device == "cpu" and precision == "fp16":
        raise InputError("precision 'fp16' needs a GPU. On a CPU, use fp32 or bf16.")
    files = find_model(name)
    if _is_generative(files):
        if precision == "fp16":
            raise InputError(f"The generative reader {files.name} overflows in fp16. Use fp32 or bf16.")
        from capwap_eval._models.reader.generative import GenerativeReader

        return GenerativeReader(files, device, precision)
    if device == "cpu" and precision == "fp32":
        windower, engine = _on_onnx_runtime(files)
    elif device == "cpu" and cpu_has_bf16():
        windower, engine = _on_onednn(files)
    else:
        windower, engine = _on_torch(load_pretrained(files), device, precision)
    return ExtractiveReader(windower, engine, {"model": files.name, "revision": files.revision, "precision": precision})


def _is_generative(files: ModelFiles) -> bool:
    """Read from the file, since importing transformers would slow every start."""
    try:
        config = json.loads((files.folder / "config.json").read_bytes())
        return bool(config["is_encoder_decoder"]) and "QuestionAnswering" not in str(config.get("architectures"))
    except (KeyError, TypeError, ValueError, RecursionError):  # loading the model names a damaged file
        return False


def _on_onnx_runtime(files: ModelFiles) -> tuple[Windower, Engine]:
    cached = export_folder(files)
    if (cached / "settings.json").is_file():
        try:
            return open_export(cached)
        except Exception as error:  # ONNX Runtime's errors have no common class
            announce(f"The cached reader in {cached} is unusable ({describe(error)}).")
    shutil.rmtree(cached, ignore_errors=True)
    announce(f"Preparing the reader {files.name} for this machine; later runs start faster.")
    pretrained = load_pretrained(files)
    try:
        return open_export(write_export(files, pretrained))
    except Exception as error:
        shutil.rmtree(cached, ignore_errors=True)
        warn(f"The reader {files.name} runs on plain torch, which is slower. It will not export to ONNX: {error}.")
        return _on_torch(pretrained, "cpu", "fp32")


def _on_onednn(files: ModelFiles) -> tuple[Windower, Engine]:
    from capwap_eval._models.reader.onednn_engine import OneDnnEngine

    pretrained = load_pretrained(files)
    windower = Windower(pretrained.tokenizer_json, pretrained.window)
    try:
        engine = OneDnnEngine(pretrained)
        probe(windower, engine)
    except Exception as error:  # the packed products are private to torch, and not in every build
        warn(f"The reader {files.name} runs on plain torch, which is slower. It will not run on oneDNN: {error}.")
        return _on_torch(pretrained, "cpu", "bf16")
    return windower, engine


def _on_torch(pretrained: Pretrained, device: str, precision: str) -> tuple[Windower, Engine]:
    from capwap_eval._models.reader.torch_engine import TorchEngine

    return Windower(pretrained.tokenizer_json, pretrained.window), TorchEngine(pretrained, device, precision)
