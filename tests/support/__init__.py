"""Small real parts that tests share."""

import re
import subprocess
import sys
import threading
import time
import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
START = datetime(2026, 1, 5, 9, tzinfo=UTC)


class Clock:
    def __init__(self, now=START):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, **span):
        self.now += timedelta(**span)


class WordEmbedder:
    """A bag of words: instant, and the same on every machine."""

    def __init__(self, name="words", dimensions=128):
        self.name, self.dimensions = name, dimensions

    def embed(self, texts):
        vectors = np.zeros((len(texts), self.dimensions), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in re.findall(r"\w+", text.lower()) or [text]:
                vector += np.random.default_rng(zlib.crc32(f"{self.name}{word}".encode())).normal(size=len(vector))
        return vectors


def wait_for(condition, seconds=30):
    """Poll until the condition gives something true, and return that."""
    deadline, pause = time.monotonic() + seconds, threading.Event()
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        pause.wait(0.01)
    return found


def run_cli(*arguments, expect=0, **options):
    """Run the real command in its own process."""
    command = [sys.executable, "-m", "ebbtide", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def texts(records):
    return [record.text for record in records]


def kinds(events):
    return [event.kind for event in events]
