"""Writes the graphs of the multilingual embedder and the reranker. Both are plain BERTs, and nothing is trained.

python -m training.bert
"""

import math

import numpy as np
import onnx

from ebbtide.adapters.models import multilingual, reranker
from ebbtide.adapters.models.assembly import WEIGHTS
from training.onnx_graph import Graph

HEADS, WIDTH, POSITIONS = 12, 384, 512


def build(name: str, layers: int, *, adds_segment: bool) -> onnx.ModelProto:
    """A text is one segment. For a pair, the caller adds each segment's embedding to its words."""
    graph = Graph(WIDTH, HEADS, epsilon=1e-12)
    positions = graph.external("embeddings.position_embeddings.weight", POSITIONS, WIDTH)
    placed = graph.op("Add", "words", graph.op("Slice", positions, [0], graph.op("Shape", "words", end=1)))
    if adds_segment:
        segments = graph.external("embeddings.token_type_embeddings.weight", 2, WIDTH)
        placed = graph.op("Add", placed, graph.op("Gather", segments, 0))
    states = graph.norm("embeddings", placed)
    for number in range(layers):
        layer, tokens = f"encoder.layer.{number}", graph.quantised(states)
        queries, values = (graph.heads(f"{layer}.attention.self.{part}", tokens) for part in ("query", "value"))
        scores = graph.op("MatMul", queries, graph.heads(f"{layer}.attention.self.key", tokens, (1, 2, 0)))
        attended = graph.weighed(graph.op("Div", scores, np.float32(math.sqrt(WIDTH / HEADS))), values)
        states = graph.rest_of_layer(layer, states, attended)
    return graph.model(name, states, ["tokens", WIDTH])


if __name__ == "__main__":
    (WEIGHTS / multilingual.GRAPH).write_bytes(build("multilingual", 12, adds_segment=True).SerializeToString())
    (WEIGHTS / reranker.GRAPH).write_bytes(build("reranker", 6, adds_segment=False).SerializeToString())
