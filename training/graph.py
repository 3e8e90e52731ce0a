"""The network of `network.py` as an ONNX graph. Its output is the probability."""

import math
from typing import Any

import numpy as np
import onnx

from ebbtide.adapters.models.changes import PAIR_TOKENS
from training.network import EPSILON, HEADS, LAYERS, WIDTH, position_rows
from training.onnx_graph import Graph

LONGEST = PAIR_TOKENS + 3  # with the start and the two separators


class Deberta(Graph):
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
        return self.weighed(self.op("Div", scores, np.float32(math.sqrt(3 * WIDTH / HEADS))), values)


def build(head_weight: Any, head_bias: Any) -> onnx.ModelProto:
    graph = Deberta(WIDTH, HEADS, EPSILON)
    table = graph.external("deberta.encoder.rel_embeddings.weight", 512, WIDTH)
    positions = graph.quantised(graph.norm("deberta.encoder", graph.op("Gather", table, position_rows(LONGEST))))
    states = graph.norm("deberta.embeddings", "words")
    for i in range(LAYERS):
        wanted = graph.op("Slice", states, [0], [1]) if i == LAYERS - 1 else states
        name = f"deberta.encoder.layer.{i}"
        states = graph.rest_of_layer(name, wanted, graph.attend(f"{name}.attention.self", wanted, states, positions))
    pooler = graph.external("pooler.dense.weight", WIDTH, WIDTH), graph.external("pooler.dense.bias", WIDTH)
    pooled = graph.op("Gelu", graph.op("Gemm", states, *pooler, transB=1))
    probability = graph.op("Sigmoid", graph.op("Gemm", pooled, head_weight, head_bias, transB=1))
    return graph.model("changes", probability, [1, 1])
