"""Export a reader from its safetensors into the cache, without torch, and run it with ONNX Runtime.

The cache holds the weights transposed, sliced and in fp32, so that ONNX Runtime can map them. Taking them from the
safetensors at each start would take about three times as long, and more memory.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from capwap_eval._base.causes import is_out_of_memory
from capwap_eval._base.disk import cache_folder
from capwap_eval._base.drafts import draft_in, remove_abandoned
from capwap_eval._base.errors import describe, warn
from capwap_eval._models.files import ModelFiles
from capwap_eval._models.hardware import require_torch
from capwap_eval._models.int8 import CALIBRATION
from capwap_eval._models.reader.bert import architecture_of
from capwap_eval._models.reader.extractive import Engine, Integers, Logits, run_side_by_side
from capwap_eval._models.reader.pretrained import load_pretrained
from capwap_eval._models.reader.windows import Tokenization, Window, Windower

# Raise it with any change to the graph or the files: older exports are then made again.
# One of version 1 may hold the blank weights that FSDP gives to a model that transformers loads.
EXPORT_VERSION = 2

_PROBE = [("What is the dog lying on?", "A black dog sleeps on a red sofa.")]
_TOLERANCES = {"fp32": 1e-3, "fast": 0.3}  # in 8 bits, another CPU's last digits can move a value by a whole level


def open_session(model: Path | bytes) -> Any:
    # ONNX Runtime reports its use to Microsoft unless this is set before it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # it would keep a plan for each shape of batch
    # The graph is already fused by hand; the optimiser's fused layer norm is slower than the plain one.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class OnnxEngine:
    def __init__(self, model: Path, precision: str = "fp32") -> None:
        self.description = f"ONNX Runtime, cpu, {precision}"
        self._session = open_session(model)

    def run(self, windows: Sequence[Window]) -> Iterator[tuple[Window, Logits]]:
        return run_side_by_side(self._forward, windows)

    def outputs(self, ids: Integers, type_ids: Integers, wanted: Integers) -> list[Logits]:
        positions = np.arange(ids.shape[1], dtype=np.int64)
        inputs = {"ids": ids, "type_ids": type_ids, "positions": positions, "wanted": wanted}
        return list(self._session.run(None, inputs))

    def _forward(self, ids: Integers, type_ids: Integers, wanted: Integers) -> Logits:
        return self.outputs(ids, type_ids, wanted)[0]


def export_folder(files: ModelFiles, precision: str = "fp32") -> Path:
    return cache_folder() / "readers" / f"{files.revision}{'-int8' * (precision == 'fast')}-v{EXPORT_VERSION}"


def open_export(folder: Path, precision: str) -> tuple[Windower, Engine]:
    """Load an export, and check it against the logits that it gave when it was made."""
    settings = json.loads((folder / "settings.json").read_text(encoding="utf-8"))
    windower = Windower((folder / "tokenizer.json").read_text(encoding="utf-8"), settings["window"])
    engine, tolerance = OnnxEngine(folder / "model.onnx", precision), _TOLERANCES[precision]
    if not np.allclose(probe(windower, engine), settings["probe"], rtol=_TOLERANCES["fp32"], atol=tolerance):
        raise ValueError("its logits are not numbers, or have changed since the export")
    return windower, engine


def remove_leftovers(files: ModelFiles) -> None:
    """The drafts of killed runs, and this model's older exports."""
    parent = export_folder(files).parent
    remove_abandoned(parent)
    for version in range(1, EXPORT_VERSION):
        shutil.rmtree(parent / f"{files.revision}-v{version}", ignore_errors=True)


def write_export(files: ModelFiles, config: Mapping[str, Any], precision: str) -> tuple[Windower, Engine]:
    """Export into the cache, or into a temporary folder where the cache cannot be written, and open the export."""
    target = export_folder(files, precision)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft_in(target.parent, is_folder=True) as draft:
            _write_draft(files, config, precision, draft)
            try:
                written = draft.rename(target)
            except OSError:  # another process got there first
                written = draft
            return open_export(written, precision)
    except OSError as error:
        if is_out_of_memory(error):
            raise
        warn(
            f"Cannot write to the cache {cache_folder()} ({describe(error)}), so every run will prepare the reader "
            "again. Set CAPWAP_CACHE to a writable folder."
        )
    with draft_in(Path(tempfile.gettempdir()), is_folder=True) as draft:
        draft.chmod(0o700)
        _write_draft(files, config, precision, draft)
        return open_export(draft, precision)  # the session keeps its weights when their file is removed


def _write_draft(files: ModelFiles, config: Mapping[str, Any], precision: str, draft: Path) -> None:
    from capwap_eval._models.reader.onnx_graph import POSITIONS, TYPES, Weights, write_graph

    architecture, weights = architecture_of(config), Weights(files)
    tokenization = _tokenization(files, config).fitted(
        len(weights[POSITIONS]) - architecture.first_position, len(weights[TYPES]) if TYPES in weights else 0
    )
    graph = architecture, weights, tokenization.uses_type_ids, draft
    write_graph(*graph, shows_inputs=precision == "fast")
    if precision == "fast":
        write_graph(*graph, seen=_inputs_of_layers(tokenization.windower(), OnnxEngine(draft / "model.onnx")))
    del graph, weights  # closes their files, whose pages count as memory in use
    logits = probe(tokenization.windower(), OnnxEngine(draft / "model.onnx"))
    settings = {"window": tokenization.window, "probe": logits.tolist()}
    (draft / "tokenizer.json").write_text(tokenization.tokenizer_json, encoding="utf-8")
    (draft / "settings.json").write_text(json.dumps(settings), encoding="utf-8")


def _inputs_of_layers(windower: Windower, engine: OnnxEngine) -> list[Any]:
    found = [
        engine.outputs(*(np.array(part, np.int64) for part in ([each.ids], [each.type_ids], [0, *each.caption])))
        for each in windower.windows(CALIBRATION)
    ]
    return [np.concatenate([each.reshape(-1, each.shape[-1]) for each in own]) for own in zip(*found, strict=True)]


def _tokenization(files: ModelFiles, config: Mapping[str, Any]) -> Tokenization:
    from capwap_eval._models.reader.tokenizer import build_tokenizer

    try:
        return build_tokenizer(files.folder, config)
    except Exception as error:  # the tokenizers library raises bare Exceptions
        if is_out_of_memory(error):
            raise
        require_torch(
            f"The tokenizer of {files.name} is damaged, or is neither BERT's nor RoBERTa's ({describe(error)}). It"
        )
        return load_pretrained(files).tokenization


def probe(windower: Windower, engine: Engine) -> Any:
    return np.concatenate([logits for _, logits in engine.run(windower.windows(_PROBE))])
