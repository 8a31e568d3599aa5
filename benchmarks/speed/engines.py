"""The reader's own engines against stock ones: a traced ONNX export, and batched torch.

    python -m benchmarks.speed.engines FOLDER [--pairs N]

FOLDER holds human_captions.json and questions.jsonl. Every engine gets the same tokens, and the engines take turns on
slices of like length. The traced export runs with ONNX Runtime's optimiser and with the reader's own batching, so that
only the graph differs. The bf16 engines run only on a CPU that has bf16 instructions.
"""

import argparse
import statistics
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from more_itertools import divide
from tqdm import tqdm

from benchmarks.common import load_capvqa, record
from capwap_eval._models.files import find_model
from capwap_eval._models.hardware import cpu_has_bf16, cpu_threads
from capwap_eval._models.onednn import packed_linear, speed_up
from capwap_eval._models.reader import onednn_engine
from capwap_eval._models.reader.engines import open_reader
from capwap_eval._models.reader.extractive import (
    BATCH_TOKENS,
    Engine,
    ExtractiveReader,
    Integers,
    Logits,
    run_side_by_side,
)
from capwap_eval._models.reader.loading import DEFAULT_READER
from capwap_eval._models.reader.pretrained import Pretrained, load_pretrained
from capwap_eval._models.reader.torch_engine import TorchEngine
from capwap_eval._models.reader.windows import Window
from capwap_eval.toolkit import sentence_form

SLICES = 12
OURS, BATCHED = "ONNX, hand-built graph", "torch, batched"


class TracedEngine:
    description = "traced"

    def __init__(self, model: Any, folder: Path) -> None:
        import onnxruntime  # after the library's own import of it, which turns its telemetry off

        ids, path = torch.full((2, 8), 5), str(folder / "traced.onnx")
        inputs, outputs = ["input_ids", "attention_mask"], ["start", "end"]
        axes = {name: {0: "batch", 1: "length"} for name in inputs + outputs}
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                model,
                (ids, torch.ones_like(ids)),
                path,
                input_names=inputs,
                output_names=outputs,
                dynamic_axes=axes,
                opset_version=17,
                dynamo=False,
            )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def run(self, windows: Sequence[Window]) -> Iterator[tuple[Window, Logits]]:
        return run_side_by_side(self._forward, windows)

    def _forward(self, ids: Integers, type_ids: Integers, wanted: Integers) -> Logits:
        both = self._session.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids)})
        logits: Logits = np.stack(both, axis=-1).reshape(-1, 2)[wanted]
        return logits


def onednn_engine_in_fp32(pretrained: Pretrained) -> Engine:
    """The bf16 engine with fp32 products. It shows what the rest of its design is worth, on any x86 CPU."""

    def product(*modules: Any, activation: str = "none") -> Any:
        weight, bias = (torch.cat([getattr(each, name).detach() for each in modules]) for name in ("weight", "bias"))
        return packed_linear(weight, bias, BATCH_TOKENS, activation)

    with mock.patch.object(onednn_engine, "_product", product):
        return onednn_engine.OneDnnEngine(pretrained)


def other_engines(folder: Path) -> dict[str, Engine]:
    files = find_model(DEFAULT_READER)
    plain, packed = load_pretrained(files), load_pretrained(files)
    speed_up(packed.model)
    engines: dict[str, Engine] = {
        "ONNX, traced export": TracedEngine(load_pretrained(files).model, folder),
        BATCHED: TorchEngine(plain, "cpu", "fp32"),
        "torch, batched, with speed_up": TorchEngine(packed, "cpu", "fp32"),
        "oneDNN engine, in fp32": onednn_engine_in_fp32(plain),
    }
    if cpu_has_bf16():
        engines["oneDNN engine, bf16"] = onednn_engine.OneDnnEngine(plain)
        engines["torch, batched, bf16"] = TorchEngine(load_pretrained(files), "cpu", "bf16")
    return engines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pairs", type=int, default=960, help="how many each engine reads (default: 960)")
    arguments = parser.parse_args()
    captions, questions = load_capvqa(arguments.folder)
    pairs = [
        (sentence_form(each["question"], "?"), sentence_form(captions[each["image_id"]], ".")) for each in questions
    ]

    torch.set_num_threads(cpu_threads())
    ours: Any = open_reader(DEFAULT_READER, "cpu", "fp32")
    with tempfile.TemporaryDirectory() as folder:
        engines = {OURS: ours.engine} | other_engines(Path(folder))
    readers = {name: ExtractiveReader(ours.windower, engine, {}) for name, engine in engines.items()}
    for reader in readers.values():
        reader.read(pairs[:4])
    # Runs of neighbours in length give each engine the batches that it would make of the whole file.
    pairs.sort(key=lambda pair: len(ours.windower.windows([pair])[0].ids))
    slices = [list(part)[: arguments.pairs // SLICES] for part in divide(SLICES, pairs)]

    seconds: dict[str, float] = defaultdict(float)
    cpu_seconds: dict[str, float] = defaultdict(float)
    texts: dict[str, list[str]] = defaultdict(list)
    for chosen in tqdm(slices, unit="slice"):
        for name, reader in readers.items():
            start, cpu_start = time.perf_counter(), time.process_time()
            texts[name] += [answer.text for answer in reader.read(chosen)]
            seconds[name] += time.perf_counter() - start
            cpu_seconds[name] += time.process_time() - cpu_start

    count = len(texts[OURS])
    figures = {
        name: {
            "pairs_a_second": round(count / seconds[name], 1),
            "times_batched_torch": round(seconds[BATCHED] / seconds[name], 2),
            "pairs_a_cpu_second": round(count / cpu_seconds[name], 1),
            "same_answers": round(statistics.fmean(map(str.__eq__, texts[name], texts[BATCHED])), 4),
        }
        for name in readers
    }
    record({"pairs": count, "engines": figures}, suffix="_bf16" if cpu_has_bf16() else "")


if __name__ == "__main__":
    main()
