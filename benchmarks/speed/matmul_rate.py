"""The rate at which this machine multiplies matrices, which bounds any reader's speed."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper

from capwap_eval._models.hardware import cpu_threads
from capwap_eval._models.onednn import packed_linear
from capwap_eval._models.reader.onednn_engine import use_one_thread
from capwap_eval._models.reader.onnx_engine import open_session

ROWS, INNER, COLUMNS = 384, 768, 768
REPEATS = 100


def products(bf16: bool) -> dict[str, Callable[[], Any]]:
    """One of the reader's products, with its weights in the cache, by each library that can run it."""
    random = np.random.default_rng(0)
    x, weight = (random.standard_normal(shape, np.float32) for shape in ((ROWS, INNER), (INNER, COLUMNS)))
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "weight"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [ROWS, INNER])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [ROWS, COLUMNS])],
        [numpy_helper.from_array(weight, "weight")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    session = open_session(model.SerializeToString())

    def onednn(dtype: Any) -> Callable[[], Any]:
        left = torch.from_numpy(x).to(dtype)
        linear = packed_linear(torch.from_numpy(weight.T).to(dtype), None, ROWS)
        return lambda: linear(left)

    found: dict[str, Callable[[], Any]] = {"fp32, ONNX Runtime": lambda: session.run(None, {"x": x})}
    if torch.backends.mkldnn.is_available():
        found["fp32, oneDNN"] = onednn(torch.float32)
        if bf16:
            found["bf16, oneDNN"] = onednn(torch.bfloat16)
    return found


def gigaflops(product: Callable[[], Any]) -> float:
    """With every core running the product on its own."""
    cores, threads = cpu_threads(), torch.get_num_threads()

    def one_core(_: int) -> float:
        use_one_thread()
        product()
        start = time.perf_counter()
        for _ in range(REPEATS):
            product()
        return 2 * ROWS * INNER * COLUMNS * REPEATS / (time.perf_counter() - start) / 1e9

    with ThreadPoolExecutor(cores) as pool:
        rate = sum(pool.map(one_core, range(cores)))
    torch.set_num_threads(threads)
    return rate
