"""Run an exported reader with ONNX Runtime, one batch on each core."""

import itertools
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from capwap_eval._reader.extractive import Logits
from capwap_eval._reader.hardware import cpu_threads
from capwap_eval._reader.windows import Window

# Enough rows to keep the matrix products at full speed, and few enough to stay in a core's cache.
BATCH_TOKENS = 384


def open_session(model: Path | bytes, threads: int = 1) -> Any:
    # ONNX Runtime reports its use to Microsoft unless this is set before it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # it would keep a plan for each shape of batch
    # The graph is already fused by hand; the optimiser's fused layer norm is slower than the plain one.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class OnnxEngine:
    """Whole batches run side by side on single threads, so cores never wait for each other."""

    description = "ONNX Runtime, cpu, fp32"

    def __init__(self, model: Path) -> None:
        self._session = open_session(model)

    def run(self, windows: Sequence[Window]) -> Iterator[tuple[Window, Logits]]:
        threads = cpu_threads()
        tokens = sum(len(window.ids) for window in windows)
        batches = list(_batches(windows, min(BATCH_TOKENS, tokens // threads)))
        # A pool for each call leaves no thread behind, so the process can fork safely.
        pool = ThreadPoolExecutor(threads)
        try:
            for batch, logits in zip(batches, pool.map(self._forward, batches), strict=True):
                yield from zip(batch, logits, strict=True)
        finally:
            pool.shutdown(cancel_futures=True)

    def _forward(self, batch: Sequence[Window]) -> list[Logits]:
        length = len(batch[0].ids)
        wanted = [np.array([0, *window.caption]) + row * length for row, window in enumerate(batch)]
        inputs = {
            "ids": [window.ids for window in batch],
            "type_ids": [window.type_ids for window in batch],
            "positions": range(length),
            "wanted": np.concatenate(wanted),
        }
        (logits,) = self._session.run(None, {name: np.array(value, np.int64) for name, value in inputs.items()})
        return np.split(logits, np.cumsum([len(each) for each in wanted[:-1]], dtype=int))


def _batches(windows: Sequence[Window], budget: int) -> Iterator[list[Window]]:
    """Batches of one length each, longest first. With no padding, a pair's logits do not depend on its batch."""
    ordered = sorted(windows, key=lambda window: len(window.ids), reverse=True)
    for length, group in itertools.groupby(ordered, key=lambda window: len(window.ids)):
        alike = list(group)
        count = -(-len(alike) // max(1, budget // length))
        for index in range(count):
            yield alike[index::count]
