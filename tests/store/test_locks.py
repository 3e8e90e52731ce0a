"""Locks under Ctrl-C and fork."""

import subprocess
import sys
from contextlib import suppress
from itertools import count

from ebbtide.store import files
from ebbtide.store.files import FileLock

from support.stopping import in_a_thread

# The child leaves the `with` or stays in it, says so, and lives until its input ends. So does the parent.
FORKING = """
import os, sys, pathlib
from ebbtide.store.files import FileLock
with FileLock(pathlib.Path(sys.argv[1], "kept")):
    with FileLock(pathlib.Path(sys.argv[1], "left")):
        if os.fork():
            sys.stdin.read()
    print("the child has left one", flush=True)
    sys.stdin.read()
"""

# The fork comes while a thread is inside the stemmer.
FORKING_IN_THE_STEMMER = """
import os, signal, sys, threading, Stemmer
inside = threading.Event()
class Stuck(Stemmer.Stemmer):
    def stemWord(self, word):
        if word == "endless":
            inside.set()
            threading.Event().wait()
        return super().stemWord(word)
Stemmer.Stemmer = Stuck
from ebbtide import Memory
from ebbtide.text import words
threading.Thread(target=words.word_keys, args=["endless"], daemon=True).start()
assert inside.wait(30)
if not (child := os.fork()):
    signal.alarm(30)
    with Memory.open(sys.argv[1], embedder=None, background=False) as memory:
        memory.remember("Gardeners were pruning")
        print(memory.recall("gardening")[0].text, flush=True)
    os._exit(0)
os.waitpid(child, 0)
"""


def is_free(path):
    with FileLock(path).if_free() as held:
        return held


def test_a_forked_child_neither_frees_its_parents_lock_nor_keeps_it(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", FORKING, tmp_path], **pipes) as parent:
        assert parent.stdout.readline()
        assert not is_free(tmp_path / "left") and not is_free(tmp_path / "kept")
        parent.kill()
        parent.wait()
        assert is_free(tmp_path / "left") and is_free(tmp_path / "kept")


def test_a_child_forked_while_a_thread_is_stemming_can_save_and_recall(tmp_path):
    said = subprocess.check_output([sys.executable, "-c", FORKING_IN_THE_STEMMER, tmp_path / "store"], text=True)
    assert said == "Gardeners were pruning\n"


def test_the_writers_lock_is_free_between_writes_and_closed_with_the_store(open_memory):
    held = set(files._descriptors)
    with open_memory() as memory:
        for text in ("The van is green", "The depot is in Ghent"):
            memory.remember(text)
            assert is_free(memory.path / "writer.lock")
        with memory._store.log.writing():
            assert not is_free(memory.path / "writer.lock")
    assert set(files._descriptors) <= held


def was_interrupted(path, step):
    """Take and release the lock, with Ctrl-C where Python delivers it: as a function starts or a builtin returns."""
    steps, tracing = count(), sys.getprofile()

    def interrupt(frame, event, _):
        if event in ("call", "c_return") and frame.f_code.co_filename == files.__file__ and next(steps) == step:
            raise KeyboardInterrupt

    lock = FileLock(path)
    with suppress(KeyboardInterrupt):
        sys.setprofile(interrupt)
        try:
            with lock:
                pass
        finally:
            sys.setprofile(tracing)
        return False
    return True


def test_ctrl_c_at_any_step_leaves_the_lock_free(tmp_path):
    step = 0
    while was_interrupted(tmp_path / "lock", step):
        assert in_a_thread(lambda: is_free(tmp_path / "lock")).result(30), step
        step += 1
    assert step > 10
