"""Writes a transformer as an ONNX graph for one text, with int8 matrix products and none of its publisher's weights.

The graph's input is the text's word embeddings. The weights are declared as external, and
`adapters/models/assembly.py` supplies them by name.
"""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, width: int, heads: int, epsilon: float) -> None:
        self.width, self.head_count, self.epsilon = width, heads, epsilon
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
        weight, bias = (self.external(f"{name}.LayerNorm.{part}", self.width) for part in ("weight", "bias"))
        return self.op("LayerNormalization", rows, weight, bias, epsilon=self.epsilon)

    def quantised(self, rows: str) -> tuple[str, str]:
        """Bytes and scales. Each token has its own scale, because a few tokens have very large values."""
        largest = self.op("ReduceMax", self.op("Abs", rows), [1])
        scales = self.op("Div", self.op("Max", largest, np.float32(1e-6)), np.float32(127))
        return self.op("QuantizeLinear", self.op("Div", rows, scales), np.float32(1), np.uint8(128)), scales

    def linear(self, name: str, quantised: tuple[str, str], inputs: int = 1, outputs: int = 1) -> str:
        """`inputs` and `outputs` are in widths."""
        inputs, outputs = inputs * self.width, outputs * self.width
        weight = self.external(f"{name}.weight", inputs, outputs, kind=TensorProto.INT8)
        sums = self.op("Cast", self.op("MatMulInteger", quantised[0], weight, np.uint8(128)), to=TensorProto.FLOAT)
        scaled = self.op("Mul", self.op("Mul", sums, quantised[1]), self.external(f"{name}.scale", outputs))
        return self.op("Add", scaled, self.external(f"{name}.bias", outputs))

    def heads(self, name: str, quantised: tuple[str, str], order: tuple[int, ...] = (1, 0, 2)) -> str:
        return self.op(
            "Transpose", self.op("Reshape", self.linear(name, quantised), [0, self.head_count, -1]), perm=order
        )

    def weighed(self, scores: str, values: str) -> str:
        """Attention's result, with the heads joined again."""
        mixed = self.op("MatMul", self.op("Softmax", scores), values)
        return self.op("Reshape", self.op("Transpose", mixed, perm=(1, 0, 2)), [0, -1])

    def rest_of_layer(self, name: str, states: str, attended: str) -> str:
        output = f"{name}.attention.output"
        states = self.norm(output, self.op("Add", states, self.linear(f"{output}.dense", self.quantised(attended))))
        inner = self.op("Gelu", self.linear(f"{name}.intermediate.dense", self.quantised(states), outputs=4))
        outer = self.linear(f"{name}.output.dense", self.quantised(inner), inputs=4)
        return self.norm(f"{name}.output", self.op("Add", states, outer))

    def model(self, name: str, result: str, shape: list[int | str]) -> onnx.ModelProto:
        inputs = [helper.make_tensor_value_info("words", TensorProto.FLOAT, ["tokens", self.width])]
        outputs = [helper.make_tensor_value_info(result, TensorProto.FLOAT, shape)]
        body = helper.make_graph(self.nodes, name, inputs, outputs, list(self.initializers.values()))
        return helper.make_model(body, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
