"""Writes the graph of the multilingual embedder, a plain BERT. Nothing is trained: the weights are its publisher's.

python -m training.multilingual
"""

import math

import numpy as np
import onnx

from ebbtide.adapters.models.assembly import WEIGHTS
from ebbtide.adapters.models.multilingual import GRAPH
from training.onnx_graph import Graph

LAYERS, HEADS, WIDTH, POSITIONS = 12, 12, 384, 512


def build() -> onnx.ModelProto:
    graph = Graph(WIDTH, HEADS, epsilon=1e-12)
    positions = graph.external("embeddings.position_embeddings.weight", POSITIONS, WIDTH)
    placed = graph.op("Add", "words", graph.op("Slice", positions, [0], graph.op("Shape", "words", end=1)))
    kind = graph.op("Gather", graph.external("embeddings.token_type_embeddings.weight", 2, WIDTH), 0)
    states = graph.norm("embeddings", graph.op("Add", placed, kind))
    for layer in range(LAYERS):
        name, tokens = f"encoder.layer.{layer}", graph.quantised(states)
        queries, values = (graph.heads(f"{name}.attention.self.{part}", tokens) for part in ("query", "value"))
        scores = graph.op("MatMul", queries, graph.heads(f"{name}.attention.self.key", tokens, (1, 2, 0)))
        attended = graph.weighed(graph.op("Div", scores, np.float32(math.sqrt(WIDTH / HEADS))), values)
        states = graph.rest_of_layer(name, states, attended)
    return graph.model("multilingual", states, ["tokens", WIDTH])


if __name__ == "__main__":
    (WEIGHTS / GRAPH).write_bytes(build().SerializeToString())
