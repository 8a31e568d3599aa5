"""Write a BERT-family reader as an ONNX graph, straight from its safetensors files.

A traced export would need torch. This graph is also built for its one job: a batch has one length, so there is no
padding and no mask, and the last layer is finished only for the tokens that can be part of an answer.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors import SafetensorError, safe_open

from capwap_eval._base.errors import raise_outside_cause
from capwap_eval._models.files import READER, ModelFiles, cannot_load, lacks_weights
from capwap_eval._models.int8 import INPUT_LEVELS, INPUT_ZERO, TINY, quantised
from capwap_eval._models.reader.bert import Architecture, Layer

POSITIONS, TYPES = "embeddings.position_embeddings.weight", "embeddings.token_type_embeddings.weight"
_PAGE = 65_536  # weights that start on a page are mapped, not copied
# The feed-forward block runs this many hidden units at a time. Rows of all 3,072 lie a multiple of 4 KiB apart, so they
# fall in one set of the first-level cache and evict each other.
_SLICE = 768


class Weights:
    """Gives each tensor in fp32, by its name in the base model. A tensor is read only when it is asked for."""

    def __init__(self, files: ModelFiles) -> None:
        if (files.folder / "adapter_config.json").exists():
            raise ValueError("it has an adapter")
        try:
            names = {"model.safetensors"}
            if not (files.folder / "model.safetensors").is_file():
                index = json.loads((files.folder / "model.safetensors.index.json").read_bytes())
                names = set(index["weight_map"].values())
            shards: list[Any] = [
                safe_open(path, "numpy") for path in sorted(files.folder.iterdir()) if path.name in names
            ]
        except (OSError, ValueError, SafetensorError) as error:
            raise_outside_cause(f"The reader {files.name}", error)
            raise cannot_load(files, READER, error) from error
        self._places = {_plain_name(name): (shard, name) for shard in shards for name in shard.keys()}  # noqa: SIM118
        if "qa_outputs.bias" not in self:
            raise lacks_weights(files, READER, "qa_outputs.bias")

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise ValueError(f"it has no weights for {name}")
        shard, stored_name = self._places[name]
        try:
            tensor = shard.get_tensor(stored_name)
        except BaseException as error:
            if "PyObject pointer is null" in str(error):  # safetensors panics where it cannot allocate
                raise MemoryError(f"there is no room for {name}") from None
            raise
        if tensor.dtype.name not in ("bfloat16", "float16", "float32", "float64"):
            raise ValueError(f"its weights are of the type {tensor.dtype}")
        return tensor.astype(np.float32, copy=False)


def _plain_name(name: str) -> str:
    """Checkpoints that came from TensorFlow call a norm's weight gamma and its bias beta."""
    name = re.sub(r"^(bert|distilbert|electra|roberta)\.", "", name)
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")


class _Graph:
    def __init__(self, weights: Weights, epsilon: float, file: BinaryIO) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.multiplied: list[str] = []  # the input of each call of `products`
        self.weights, self._epsilon, self._file = weights, epsilon, file

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input that is not a node's name becomes a constant."""
        names = [each if isinstance(each, str) else self._constant(np.asarray(each)) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"node{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def module(self, name: str) -> tuple[Any, Any]:
        """Its weight, with a row for each input, and its bias."""
        return self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"]

    def linear(self, x: str, name: str) -> str:
        weight, bias = self.module(name)
        return self.op("Add", self.op("MatMul", x, weight), bias)

    def products(self, x: str, *modules: tuple[Any, Any]) -> list[str]:
        """The large linear layers over one input. A bias may be None."""
        self.multiplied.append(x)
        found = [(self.op("MatMul", x, weight), bias) for weight, bias in modules]
        return [product if bias is None else self.op("Add", product, bias) for product, bias in found]

    def norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, *self.module(name), epsilon=self._epsilon)

    def _constant(self, array: Any) -> str:
        name = f"constant{len(self.constants)}"
        if array.ndim < 2:
            self.constants.append(numpy_helper.from_array(array, name))
            return name
        self._file.write(bytes(-self._file.tell() % _PAGE))
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=name, data_type=kind, dims=array.shape, data_location=TensorProto.EXTERNAL)
        for key, value in {"location": "weights.bin", "offset": self._file.tell(), "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        self._file.write(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
        self.constants.append(tensor)
        return name


class _Int8Graph(_Graph):
    def __init__(self, weights: Weights, epsilon: float, file: BinaryIO, seen: Iterator[Any]) -> None:
        super().__init__(weights, epsilon, file)
        self._seen = seen

    def products(self, x: str, *modules: tuple[Any, Any]) -> list[str]:
        biases = [np.zeros(weight.shape[1]) if bias is None else bias for weight, bias in modules]
        layer = quantised(np.hstack([weight for weight, _ in modules]), np.concatenate(biases), next(self._seen))
        z = self.op("Add", self.op("Mul", x, layer.factor), layer.shift)
        size = self.op("Add", self.op("ReduceMax", self.op("Abs", z), axes=[-1]), np.float32(TINY))
        zero = np.uint8(INPUT_ZERO)
        levels = self.op("QuantizeLinear", self.op("Div", z, size), np.float32(1 / INPUT_LEVELS), zero)
        ends = np.cumsum(list(map(len, biases)))[:-1]
        parts = (np.split(each, ends, -1) for each in (layer.weight, layer.scale, layer.bias))
        found = []
        for weight, scale, bias in zip(*parts, strict=True):
            sums = self.op("MatMulIntegerToFloat", levels, weight, np.float32(1), scale, zero, domain="com.microsoft")
            found.append(self.op("Add", self.op("Mul", sums, size), bias))
        return found


def write_graph(
    architecture: Architecture,
    weights: Weights,
    uses_type_ids: bool,
    folder: Path,
    *,
    shows_inputs: bool = False,
    seen: Sequence[Any] | None = None,
) -> None:
    """Write model.onnx and weights.bin.

    Inputs: `ids` and `type_ids` (batch, length); `positions` (length); `wanted`, indices into the flattened batch.
    Output: the (start, end) logits of the wanted tokens; or, if it `shows_inputs`, what each large layer is given.
    With the rows of those that were `seen` on some samples, the layers are in 8 bits.
    """
    if len(weights["qa_outputs.bias"]) != 2:
        raise ValueError("its head does not give a start and an end")
    with (folder / "weights.bin").open("wb") as file:
        parts = weights, architecture.epsilon, file
        graph = _Graph(*parts) if seen is None else _Int8Graph(*parts, iter(seen))
        x = _embed(graph, architecture.first_position, uses_type_ids)
        for layer in architecture.layers:
            mixed = _attend(graph, x, layer, architecture.heads)
            if layer is architecture.layers[-1]:
                x, mixed = (graph.op("Gather", graph.op("Flatten", each, axis=2), "wanted") for each in (x, mixed))
            [attended] = graph.products(mixed, graph.module(layer["attention_out"]))
            x = graph.norm(graph.op("Add", attended, x), layer["attention_norm"])
            x = graph.norm(_add_feed_forward(graph, x, layer), layer["norm"])
        logits = graph.linear(x, "qa_outputs")
    batch = ["batch", "length"]
    shapes = {"ids": batch, "type_ids": batch, "positions": ["length"], "wanted": ["wanted"]}
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, shape) for name, shape in shapes.items()]
    outputs = [helper.make_tensor_value_info(logits, TensorProto.FLOAT, ["wanted", 2])]
    if shows_inputs:
        outputs = [helper.make_tensor_value_info(each, TensorProto.FLOAT, None) for each in graph.multiplied]
    proto = helper.make_model(
        helper.make_graph(graph.nodes, "reader", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
        ir_version=9,
    )
    (folder / "model.onnx").write_bytes(proto.SerializeToString())


def _embed(graph: _Graph, first_position: int, uses_type_ids: bool) -> str:
    x = graph.op("Gather", graph.weights["embeddings.word_embeddings.weight"], "ids")
    if TYPES in graph.weights:
        types = graph.weights[TYPES]
        x = graph.op("Add", x, graph.op("Gather", types, "type_ids") if uses_type_ids else types[0])
    x = graph.op("Add", x, graph.op("Gather", graph.weights[POSITIONS][first_position:], "positions"))
    x = graph.norm(x, "embeddings.LayerNorm")
    return graph.linear(x, "embeddings_project") if "embeddings_project.weight" in graph.weights else x


def _attend(graph: _Graph, x: str, layer: Layer, heads: int) -> str:
    def by_head(projected: str) -> str:
        return graph.op("Transpose", graph.op("Reshape", projected, [0, 0, heads, -1]), perm=[0, 2, 1, 3])

    key_weight, _ = graph.module(layer["key"])  # its bias cancels in the softmax
    modules = graph.module(layer["query"]), graph.module(layer["value"]), (key_weight, None)
    query, value, key = map(by_head, graph.products(x, *modules))
    scale = (key_weight.shape[1] // heads) ** -0.5
    scores = graph.op("FusedMatMul", query, key, transB=1, alpha=scale, domain="com.microsoft")
    mixed = graph.op("MatMul", graph.op("Softmax", scores), value)
    return graph.op("Reshape", graph.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])


def _add_feed_forward(graph: _Graph, x: str, layer: Layer) -> str:
    (expand, bias), (contract, last_bias) = graph.module(layer["expand"]), graph.module(layer["contract"])
    total = graph.op("Add", x, last_bias)
    slices = [slice(start, start + _SLICE) for start in range(0, len(bias), _SLICE)]
    for units, wide in zip(slices, graph.products(x, *((expand[:, each], None) for each in slices)), strict=True):
        hidden = graph.op("BiasGelu", wide, bias[units], domain="com.microsoft")
        total = graph.op("Add", *graph.products(hidden, (contract[units], None)), total)
    return total
