"""Run an exported reader with ONNX Runtime."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from capwap_eval._models.reader.cpu_batches import Integers, run_side_by_side
from capwap_eval._models.reader.extractive import Logits
from capwap_eval._models.reader.windows import Window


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
    description = "ONNX Runtime, cpu, fp32"

    def __init__(self, model: Path) -> None:
        self._session = open_session(model)

    def run(self, windows: Sequence[Window]) -> Iterator[tuple[Window, Logits]]:
        return run_side_by_side(self._forward, windows)

    def _forward(self, ids: Integers, type_ids: Integers, wanted: Integers) -> Logits:
        inputs = {
            "ids": ids,
            "type_ids": type_ids,
            "positions": np.arange(ids.shape[1], dtype=np.int64),
            "wanted": wanted,
        }
        logits: Logits = self._session.run(None, inputs)[0]
        return logits
