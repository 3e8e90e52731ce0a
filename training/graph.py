"""The network of `network.py` as an ONNX graph for one pair, with int8 matrix products and none of the base's weights.

Its input is the pair's word embeddings, and its output the probability. The weights are declared as external, and
`adapters/models/changes.py` supplies them by name.
"""

import math
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ebbtide.adapters.models.changes import PAIR_TOKENS
from training.network import EPSILON, HEADS, LAYERS, WIDTH, position_rows

LONGEST = PAIR_TOKENS + 3  # with the start and the two separators


class Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: dict[str, TensorProto] = {}

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"v{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def constant(self, value: Any) -> str:
        name = f"c{len(self.initializers)}"
        self.initializers[name] = numpy_helper.from_array(np.asarray(value), name)
        return name

    def external(self, name: str, *shape: int, kind: int = TensorProto.FLOAT) -> str:
        tensor = TensorProto(name=name, dims=shape, data_type=kind, data_location=TensorProto.EXTERNAL)
        tensor.external_data.add(key="location", value="supplied")
        self.initializers[name] = tensor
        return name

    def norm(self, name: str, rows: str) -> str:
        weight, bias = (self.external(f"{name}.LayerNorm.{part}", WIDTH) for part in ("weight", "bias"))
        return self.op("LayerNormalization", rows, weight, bias, epsilon=EPSILON)

    def quantised(self, rows: str) -> tuple[str, str]:
        """Bytes and scales. Each token has its own scale, because a few tokens have very large values."""
        largest = self.op("ReduceMax", self.op("Abs", rows), [1])
        scales = self.op("Div", self.op("Max", largest, np.float32(1e-6)), np.float32(127))
        return self.op("QuantizeLinear", self.op("Div", rows, scales), np.float32(1), np.uint8(128)), scales

    def linear(self, name: str, quantised: tuple[str, str], inputs: int = WIDTH, outputs: int = WIDTH) -> str:
        weight = self.external(f"{name}.weight", inputs, outputs, kind=TensorProto.INT8)
        sums = self.op("Cast", self.op("MatMulInteger", quantised[0], weight, np.uint8(128)), to=TensorProto.FLOAT)
        scaled = self.op("Mul", self.op("Mul", sums, quantised[1]), self.external(f"{name}.scale", outputs))
        return self.op("Add", scaled, self.external(f"{name}.bias", outputs))

    def heads(self, name: str, quantised: tuple[str, str], order: tuple[int, ...] = (1, 0, 2)) -> str:
        return self.op("Transpose", self.op("Reshape", self.linear(name, quantised), [0, HEADS, -1]), perm=order)

    def attend(self, name: str, wanted: str, states: str, positions: tuple[str, str]) -> str:
        length = self.op("Shape", states, end=1)
        first, end = self.op("Sub", [LONGEST], length), self.op("Add", [LONGEST - 1], length)

        def by_distance(tokens: str, part: str, index: str) -> str:
            # The projected positions are constant, so onnxruntime works them out once, as it loads.
            in_use = self.op("Slice", self.heads(f"{name}.{part}_proj", positions, (1, 2, 0)), first, end, [2])
            return self.op("GatherElements", self.op("MatMul", tokens, in_use), index, axis=2)

        def counted(rows: str) -> str:
            return self.op("Range", 0, self.op("Squeeze", self.op("Shape", rows, end=1)), 1)

        def swapped(scores: str) -> str:
            return self.op("Transpose", scores, perm=(0, 2, 1))

        distance = self.op("Sub", self.op("Unsqueeze", counted(wanted), [1]), counted(states))
        index = self.op("Expand", self.op("Add", distance, self.op("Sub", length, 1)), [HEADS, 1, 1])
        tokens = self.quantised(states)
        queries = self.heads(f"{name}.query_proj", tokens if wanted == states else self.quantised(wanted))
        keys, values = self.heads(f"{name}.key_proj", tokens), self.heads(f"{name}.value_proj", tokens)
        scores = self.op("Add", self.op("MatMul", queries, swapped(keys)), by_distance(queries, "key", index))
        scores = self.op("Add", scores, swapped(by_distance(keys, "query", swapped(index))))
        attention = self.op("Softmax", self.op("Div", scores, np.float32(math.sqrt(3 * WIDTH / HEADS))))
        return self.op("Reshape", self.op("Transpose", self.op("MatMul", attention, values), perm=(1, 0, 2)), [0, -1])

    def layer(self, name: str, wanted: str, states: str, positions: tuple[str, str]) -> str:
        attended = self.quantised(self.attend(f"{name}.attention.self", wanted, states, positions))
        output = f"{name}.attention.output"
        states = self.norm(output, self.op("Add", wanted, self.linear(f"{output}.dense", attended)))
        inner = self.op("Gelu", self.linear(f"{name}.intermediate.dense", self.quantised(states), outputs=4 * WIDTH))
        outer = self.linear(f"{name}.output.dense", self.quantised(inner), inputs=4 * WIDTH)
        return self.norm(f"{name}.output", self.op("Add", states, outer))


def build(head_weight: Any, head_bias: Any) -> onnx.ModelProto:
    graph = Graph()
    table = graph.external("deberta.encoder.rel_embeddings.weight", 512, WIDTH)
    positions = graph.quantised(graph.norm("deberta.encoder", graph.op("Gather", table, position_rows(LONGEST))))
    states = graph.norm("deberta.embeddings", "words")
    for i in range(LAYERS):
        wanted = graph.op("Slice", states, [0], [1]) if i == LAYERS - 1 else states
        states = graph.layer(f"deberta.encoder.layer.{i}", wanted, states, positions)
    pooler = graph.external("pooler.dense.weight", WIDTH, WIDTH), graph.external("pooler.dense.bias", WIDTH)
    pooled = graph.op("Gelu", graph.op("Gemm", states, *pooler, transB=1))
    probability = graph.op("Sigmoid", graph.op("Gemm", pooled, head_weight, head_bias, transB=1))
    inputs = [helper.make_tensor_value_info("words", TensorProto.FLOAT, ["tokens", WIDTH])]
    outputs = [helper.make_tensor_value_info(probability, TensorProto.FLOAT, [1, 1])]
    body = helper.make_graph(graph.nodes, "changes", inputs, outputs, list(graph.initializers.values()))
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
