"""The cache of exported readers. Once a model is in it, reading needs neither torch nor transformers."""

import atexit
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from capwap_eval._base.disk import cache_folder
from capwap_eval._base.errors import describe, warn
from capwap_eval._models.files import ModelFiles
from capwap_eval._models.reader.extractive import Engine
from capwap_eval._models.reader.onnx_engine import OnnxEngine
from capwap_eval._models.reader.pretrained import Pretrained
from capwap_eval._models.reader.windows import Windower

# Raise it with any change to the graph or the files: older exports are then made again.
EXPORT_VERSION = 1

_PROBE = [("What is the dog lying on?", "A black dog sleeps on a red sofa.")]
_TOLERANCE = 1e-3


def export_folder(files: ModelFiles) -> Path:
    return cache_folder() / "readers" / f"{files.revision}-v{EXPORT_VERSION}"


def open_export(folder: Path) -> tuple[Windower, Engine]:
    """Load an export, and check it against the logits that the torch model gave."""
    settings = json.loads((folder / "settings.json").read_text(encoding="utf-8"))
    windower = Windower((folder / "tokenizer.json").read_text(encoding="utf-8"), settings["window"])
    engine = OnnxEngine(folder / "model.onnx")
    if not np.allclose(probe(windower, engine), settings["probe"], rtol=_TOLERANCE, atol=_TOLERANCE):
        raise ValueError("its exported form gives other logits than the model")
    return windower, engine


def write_export(files: ModelFiles, pretrained: Pretrained) -> Path:
    """Export into the cache, or into a temporary folder where the cache cannot be written."""
    target = export_folder(files)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = _write_draft(pretrained, target.parent)
    except OSError as error:
        warn(
            f"Cannot write to the cache {cache_folder()} ({describe(error)}), so every run will prepare the reader "
            "again. Set CAPWAP_CACHE to a writable folder."
        )
        return _write_draft(pretrained, None)
    try:
        return draft.rename(target)
    except OSError:  # another process got there first
        return draft


def _write_draft(pretrained: Pretrained, parent: Path | None) -> Path:
    from capwap_eval._models.reader.onnx_graph import write_graph
    from capwap_eval._models.reader.torch_engine import TorchEngine

    draft = Path(tempfile.mkdtemp(prefix="capwap-draft-", dir=parent))
    atexit.register(shutil.rmtree, draft, ignore_errors=True)
    try:
        write_graph(pretrained, draft)
        windower = Windower(pretrained.tokenizer_json, pretrained.window)
        settings = {
            "window": pretrained.window,
            "probe": probe(windower, TorchEngine(pretrained, "cpu", "fp32")).tolist(),
        }
        (draft / "tokenizer.json").write_text(pretrained.tokenizer_json, encoding="utf-8")
        (draft / "settings.json").write_text(json.dumps(settings), encoding="utf-8")
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise
    draft.chmod(0o755)  # a cache may be made by one user and read by others
    return draft


def probe(windower: Windower, engine: Engine) -> Any:
    return np.concatenate([logits for _, logits in engine.run(windower.windows(_PROBE))])
