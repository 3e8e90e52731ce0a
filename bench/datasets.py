"""Readers for the public data sets, in their upstream formats."""

import csv
import json
import random
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple


class Question(NamedTuple):
    text: str
    evidence: frozenset[int]  # places among the dialogue's turns
    answer: str = ""


class Dialogue(NamedTuple):
    name: str
    turns: list[dict[str, Any]]  # arguments of `remember`
    questions: list[Question]


class Pair(NamedTuple):
    first: str
    second: str
    same_meaning: bool


def locomo(path: Path) -> Iterator[Dialogue]:
    """LoCoMo (Maharana et al., ACL 2024): `locomo10.json`, or a part of it. Categories 1 to 4 are scored."""
    for number, sample in enumerate(json.loads(path.read_text(encoding="utf-8"))):
        talk, turns, places = sample["conversation"], [], {}
        for sitting in sorted(int(name[8:]) for name in talk if re.fullmatch(r"session_\d+", name)):
            at = datetime.strptime(talk[f"session_{sitting}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
            for turn in talk[f"session_{sitting}"]:
                photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
                places[turn["dia_id"]] = len(turns)
                text = f"{turn['speaker']}: {turn['text']}{photo}"
                turns.append({"text": text, "author": turn["speaker"], "conversation": str(sitting), "at": at})
        questions = []
        for asked in sample["qa"]:
            cited = re.findall(r"D\d+:\d+", " ".join(asked["evidence"]))
            if asked["category"] <= 4 and (evidence := frozenset(places[name] for name in cited if name in places)):
                questions.append(Question(asked["question"], evidence, str(asked.get("answer", ""))))
        yield Dialogue(f"locomo/{number}", turns, questions)


def as_messages(talk: Dialogue) -> Dialogue:
    """A LoCoMo dialogue as people would text it: most sentences are messages of their own, and some words have typos.

    Of an evidence turn, the message that shares most words with the answer and the question is the evidence.
    """
    chance, messages = random.Random(1), list[dict[str, Any]]()
    parts: list[dict[int, str]] = []

    def typed(word: str) -> str:
        if len(word) < 4 or chance.random() > 0.04:
            return word
        at = chance.randrange(1, len(word) - 1)
        return word[:at] + word[at + 1] + word[at] * (chance.random() < 0.5) + word[at + 2 :]

    for turn in talk.turns:
        first, *others = re.split(r"(?<=[.!?])\s+", turn["text"].partition(": ")[2])
        texts = [first]
        for sentence in others:
            texts.append(f"{texts.pop()} {sentence}" if chance.random() < 0.3 else sentence)
        parts.append(dict(enumerate(texts, len(messages))))
        for text in texts:
            messages.append(turn | {"text": f"{turn['author']}: {' '.join(map(typed, text.split())).rstrip('.')}"})

    def stems(text: str) -> set[str]:
        return {word[:5] for word in re.findall(r"\w{4,}", text.lower())}

    def telling(part: dict[int, str], question: Question) -> int:
        def worth(place: int) -> tuple[int, int]:
            held = stems(part[place])
            return 2 * len(held & stems(question.answer)) + len(held & stems(question.text)), len(part[place])

        return max(part, key=worth)

    questions = [
        each._replace(evidence=frozenset(telling(parts[place], each) for place in each.evidence))
        for each in talk.questions
    ]
    return Dialogue(talk.name.replace("/", "-texted/"), messages, questions)


def _integers(value: object) -> Iterator[int]:
    if isinstance(value, int):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _integers(part)


def beam(folder: Path) -> Iterator[Dialogue]:
    """BEAM (Tavakoli et al.): the folder `chats/100K`, or a part of it."""
    for chat in sorted(path.parent for path in folder.glob("*/chat.json")):
        turns, places = [], {}
        for batch in json.loads((chat / "chat.json").read_text(encoding="utf-8")):
            messages = [message for exchange in batch["turns"] for message in exchange]
            anchor = next((message["time_anchor"] for message in messages if message.get("time_anchor")), None)
            at = datetime.strptime(anchor, "%B-%d-%Y").replace(tzinfo=UTC) if anchor else None
            for message in messages:
                places[message["id"]] = len(turns)
                text = re.sub(r"\s*->->[^\n]*\s*$", "", message["content"])
                turns.append(
                    {"text": text, "author": message["role"], "conversation": str(batch["batch_number"]), "at": at}
                )
        probes = json.loads((chat / "probing_questions" / "probing_questions.json").read_text(encoding="utf-8"))
        questions = [
            # Evidence that names no turn still counts, as missed.
            Question(probe["question"], frozenset(places.get(cited, -1 - cited) for cited in sources))
            for kind in probes.values()
            for probe in kind
            if (sources := list(_integers(probe.get("source_chat_ids"))))
        ]
        yield Dialogue(f"beam/{chat.name}", turns, questions)


def paws(path: Path) -> list[Pair]:
    """PAWS-Wiki (Google LLC): a tab-separated file such as `dev.tsv`."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [Pair(row["sentence1"], row["sentence2"], row["label"] == "1") for row in rows]
