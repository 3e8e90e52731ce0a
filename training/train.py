"""Trains the adapter on `pairs/*.txt`.

python -m training.train CHECKPOINT
"""

import random
import sys
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import nn

from ebbtide.adapters.models.changes import PairTokenizer
from training import families
from training.families import Example
from training.network import Network
from training.score import base_folder

PAIRS = Path(__file__).parent / "pairs"
SEED = 0
FIRST_RATE, SECOND_RATE = 7e-4, 3.5e-4
WARM_UP_STEPS = 20
BATCH_TOKENS = 512
CHANGE_WEIGHT = 1.5


def batches(rows: list[list[int]]) -> Iterator[list[int]]:
    """The rows' numbers in batches of like length, so that little work is spent on padding."""
    batch: list[int] = []
    for i in sorted(range(len(rows)), key=lambda i: (len(rows[i]), random.random())):
        if len(batch) >= 8 and len(rows[i]) * len(batch) >= BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(i)
    yield batch


def one_pass(network: Network, tokenizer: PairTokenizer, examples: list[Example], rate: float) -> dict[Example, float]:
    """Trains on each pair once, as the rate falls to nothing. Gives how far out the network was on each."""
    rows = [tokenizer.ids(example.older, example.newer) for example in examples]
    labels = [example.changed for example in examples]
    print(f"{len(rows)} pairs, of which {sum(labels)} are changes", flush=True)
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98))
    criterion = nn.BCEWithLogitsLoss(pos_weight=torch.tensor(CHANGE_WEIGHT))
    targets, errors, losses = torch.tensor(labels).float(), torch.ones(len(rows)), []
    steps = list(batches(rows))
    random.shuffle(steps)
    for step, batch in enumerate(steps, 1):
        optimiser.param_groups[0]["lr"] = rate * min(step / WARM_UP_STEPS, 1 - (step - 1) / len(steps))
        logits = network(nn.utils.rnn.pad_sequence([torch.tensor(rows[i]) for i in batch], batch_first=True))
        loss = criterion(logits, targets[batch])
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        errors[batch] = (logits.detach().sigmoid() - targets[batch]).abs()
        losses.append(loss.item())
        if step % 25 == 0:
            print(f"step {step} of {len(steps)}: loss {sum(losses[-25:]) / 25:.3f}", flush=True)
    return dict(zip(examples, errors.tolist(), strict=True))


def worth_another_look(examples: list[Example], errors: dict[Example, float]) -> list[Example]:
    """Most of the pairs that the first pass got wrong, some that it did not see, and a few of the easy ones."""
    return [example for example in examples if random.random() < 0.1 + 1.5 * errors.get(example, 0.15)]


def train(checkpoint: Path) -> None:
    random.seed(SEED)
    torch.manual_seed(SEED)
    base = base_folder()
    tokenizer, network = PairTokenizer(base), Network(base)
    errors = one_pass(network, tokenizer, families.examples(PAIRS, random.Random(SEED)), FIRST_RATE)
    again = worth_another_look(families.examples(PAIRS, random.Random(SEED + 1)), errors)
    one_pass(network, tokenizer, again, SECOND_RATE)
    torch.save({name: weight.detach() for name, weight in network.tuned.items()}, checkpoint)


if __name__ == "__main__":
    train(Path(sys.argv[1]))
