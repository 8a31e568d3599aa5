"""Write a BERT-family reader as an ONNX graph.

Tracing the torch model would give a general graph. This one is faster for knowing its job: a batch has one length, so
there is no padding and no mask, and the last layer is finished only for the tokens that can be part of an answer.
"""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from capwap_eval._models.reader.bert import Layer, layers_of
from capwap_eval._models.reader.pretrained import Pretrained

_PAGE = 65_536  # weights that start on a page are mapped, not copied
# The feed-forward block runs this many hidden units at a time. Rows of all 3,072 lie a multiple of 4 KiB apart, so they
# fall in one set of the first-level cache and evict each other.
_SLICE = 768


class _Graph:
    def __init__(self, weights: BinaryIO) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._weights = weights

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input that is not a node's name becomes a constant."""
        names = [each if isinstance(each, str) else self._constant(np.asarray(each)) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"node{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def linear(self, x: str, module: Any) -> str:
        return self.op("Add", self.op("MatMul", x, _array(module.weight).T), _array(module.bias))

    def norm(self, x: str, module: Any) -> str:
        return self.op("LayerNormalization", x, _array(module.weight), _array(module.bias), epsilon=module.eps)

    def _constant(self, array: Any) -> str:
        name = f"constant{len(self.constants)}"
        if array.ndim < 2:
            self.constants.append(numpy_helper.from_array(array, name))
            return name
        self._weights.write(bytes(-self._weights.tell() % _PAGE))
        tensor = TensorProto(
            name=name, data_type=TensorProto.FLOAT, dims=array.shape, data_location=TensorProto.EXTERNAL
        )
        for key, value in {"location": "weights.bin", "offset": self._weights.tell(), "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        self._weights.write(array.astype("<f4").tobytes())
        self.constants.append(tensor)
        return name


def write_graph(pretrained: Pretrained, folder: Path) -> None:
    """Write model.onnx and weights.bin.

    Inputs: `ids` and `type_ids` (batch, length); `positions` (length); `wanted`, indices into the flattened batch.
    Output: the (start, end) logits of the wanted tokens.
    """
    model = pretrained.model
    layers = layers_of(model)
    with (folder / "weights.bin").open("wb") as weights:
        graph = _Graph(weights)
        x = _embed(graph, pretrained)
        for layer in layers:
            mixed = _attend(graph, x, layer, model.config.num_attention_heads)
            if layer is layers[-1]:
                x, mixed = (graph.op("Gather", graph.op("Flatten", each, axis=2), "wanted") for each in (x, mixed))
            x = graph.norm(graph.op("Add", graph.linear(mixed, layer.attention_out), x), layer.attention_norm)
            x = graph.norm(_add_feed_forward(graph, x, layer), layer.norm)
        logits = graph.linear(x, model.qa_outputs)
    shapes = {
        "ids": ["batch", "length"],
        "type_ids": ["batch", "length"],
        "positions": ["length"],
        "wanted": ["wanted"],
    }
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, shape) for name, shape in shapes.items()]
    outputs = [helper.make_tensor_value_info(logits, TensorProto.FLOAT, ["wanted", 2])]
    proto = helper.make_model(
        helper.make_graph(graph.nodes, "reader", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
        ir_version=9,
    )
    (folder / "model.onnx").write_bytes(proto.SerializeToString())


def _embed(graph: _Graph, pretrained: Pretrained) -> str:
    base = pretrained.model.base_model
    embeddings = base.embeddings
    x = graph.op("Gather", _array(embeddings.word_embeddings.weight), "ids")
    if hasattr(embeddings, "token_type_embeddings"):
        types = _array(embeddings.token_type_embeddings.weight)
        x = graph.op("Add", x, graph.op("Gather", types, "type_ids") if pretrained.uses_type_ids else types[0])
    first_position = getattr(embeddings, "padding_idx", -1) + 1
    x = graph.op(
        "Add", x, graph.op("Gather", _array(embeddings.position_embeddings.weight)[first_position:], "positions")
    )
    x = graph.norm(x, embeddings.LayerNorm)
    return graph.linear(x, base.embeddings_project) if hasattr(base, "embeddings_project") else x


def _attend(graph: _Graph, x: str, layer: Layer, heads: int) -> str:
    def by_head(projected: str) -> str:
        return graph.op("Transpose", graph.op("Reshape", projected, [0, 0, heads, -1]), perm=[0, 2, 1, 3])

    query, value = by_head(graph.linear(x, layer.query)), by_head(graph.linear(x, layer.value))
    key = by_head(graph.op("MatMul", x, _array(layer.key.weight).T))  # its bias cancels in the softmax
    scale = (layer.query.out_features // heads) ** -0.5
    scores = graph.op("FusedMatMul", query, key, transB=1, alpha=scale, domain="com.microsoft")
    mixed = graph.op("MatMul", graph.op("Softmax", scores), value)
    return graph.op("Reshape", graph.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])


def _add_feed_forward(graph: _Graph, x: str, layer: Layer) -> str:
    expand, bias, contract = _array(layer.expand.weight).T, _array(layer.expand.bias), _array(layer.contract.weight).T
    total = graph.op("Add", x, _array(layer.contract.bias))
    for start in range(0, len(bias), _SLICE):
        units = slice(start, start + _SLICE)
        hidden = graph.op("BiasGelu", graph.op("MatMul", x, expand[:, units]), bias[units], domain="com.microsoft")
        total = graph.op("Add", graph.op("MatMul", hidden, contract[units]), total)
    return total


def _array(parameter: Any) -> Any:
    return parameter.detach().numpy()
