"""DeBERTa-v3 with a low-rank adapter (LoRA) and one output, written out so that it trains quickly on one core."""

import math
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

LAYERS, HEADS, WIDTH = 12, 12, 768
FROZEN_LAYERS = 4  # the lowest layers get no adapter, so the backward pass stops above them
RANK = 16
EPSILON = 1e-7
LINEARS = (
    "attention.self.query_proj",
    "attention.self.key_proj",
    "attention.self.value_proj",
    "attention.output.dense",
    "intermediate.dense",
    "output.dense",
)


def position_rows(length: int) -> list[int]:
    """The row of the position table for each distance from 1 - length to length - 1. Far ones share rows."""

    def bucket(distance: int) -> int:
        return distance if distance <= 128 else 128 + math.ceil(math.log(distance / 128) / math.log(511 / 128) * 127)

    return [256 + (bucket(distance) if distance >= 0 else -bucket(-distance)) for distance in range(1 - length, length)]


class Network(nn.Module):
    def __init__(self, base: Path) -> None:
        super().__init__()
        self.base = {name: weight.float() for name, weight in load_file(base / "model.safetensors").items()}
        self.tuned: dict[str, Tensor] = {}
        for name in [f"deberta.encoder.layer.{i}.{part}" for i in range(FROZEN_LAYERS, LAYERS) for part in LINEARS]:
            outputs, inputs = self.base[f"{name}.weight"].shape
            self.tuned[f"{name}.down"] = torch.randn(RANK, inputs) / math.sqrt(3 * inputs)
            self.tuned[f"{name}.up"] = torch.zeros(outputs, RANK)
        # The output starts from the base's own sense of a contradiction, softened: it is sure far too often.
        _, neutral, contradiction = self.base["classifier.weight"]
        self.tuned["head.weight"], self.tuned["head.bias"] = 0.3 * (contradiction - neutral)[None], torch.zeros(1)
        self.tuned = {name: nn.Parameter(weight) for name, weight in self.tuned.items()}
        self.registered = nn.ParameterList(self.tuned.values())

    def forward(self, ids: Tensor) -> Tensor:
        """One logit for each row of token ids. Rows are padded with 0."""
        length = ids.shape[1]
        states = self._norm("deberta.embeddings", self.base["deberta.embeddings.word_embeddings.weight"][ids])
        table = self.base["deberta.encoder.rel_embeddings.weight"]
        positions = self._norm("deberta.encoder", table[position_rows(length)])
        padding = torch.where(ids == 0, -1e4, 0.0)[:, None, :]
        for i in range(LAYERS):
            layer = f"deberta.encoder.layer.{i}"
            wanted = states[:, :1] if i == LAYERS - 1 else states  # only the first token reaches the output
            attended = self._attend(f"{layer}.attention.self", wanted, states, positions, padding)
            output = f"{layer}.attention.output"
            states = self._norm(output, wanted + self._linear(f"{output}.dense", attended))
            inner = functional.gelu(self._linear(f"{layer}.intermediate.dense", states))
            states = self._norm(f"{layer}.output", states + self._linear(f"{layer}.output.dense", inner))
        pooled = functional.gelu(self._linear("pooler.dense", states[:, 0]))
        return functional.linear(pooled, self.tuned["head.weight"], self.tuned["head.bias"])[:, 0]

    def _attend(self, name: str, wanted: Tensor, states: Tensor, positions: Tensor, padding: Tensor) -> Tensor:
        def heads(part: str, rows: Tensor) -> Tensor:
            """Projected, with the heads as the first axis."""
            return self._linear(f"{name}.{part}_proj", rows).unflatten(-1, (HEADS, -1)).movedim(-2, 0).contiguous()

        def by_distance(tokens: Tensor, part: str, index: Tensor) -> Tensor:
            scores = (tokens.flatten(1, 2) @ heads(part, positions).mT).unflatten(1, tokens.shape[1:3])
            return scores.gather(-1, index.expand(*scores.shape[:2], -1, -1))

        queries, keys, values = heads("query", wanted), heads("key", states), heads("value", states)
        length = states.shape[1]
        distance = torch.arange(wanted.shape[1])[:, None] - torch.arange(length) + length - 1
        scores = queries @ keys.mT + by_distance(queries, "key", distance) + by_distance(keys, "query", distance.T).mT
        attention = padding.add(scores, alpha=1 / math.sqrt(3 * WIDTH / HEADS)).softmax(-1)
        return (attention @ values).movedim(0, -2).flatten(-2)

    def _linear(self, name: str, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        outputs = functional.linear(rows, self.base[f"{name}.weight"], self.base[f"{name}.bias"])
        if f"{name}.up" in self.tuned:
            outputs.addmm_(rows @ self.tuned[f"{name}.down"].T, self.tuned[f"{name}.up"].T)
        return outputs.unflatten(0, inputs.shape[:-1])

    def _norm(self, name: str, inputs: Tensor) -> Tensor:
        weight, bias = self.base[f"{name}.LayerNorm.weight"], self.base[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(inputs, (WIDTH,), weight, bias, EPSILON)
