"""A program may end while another of its threads is inside the model's native code."""

import subprocess
import sys

import pytest

from ebbtide.adapters.models.changes import PUBLISHED

# The last lines keep the interpreter in its shutdown until the other thread has come back from native code.
PROGRAM = """
import atexit, os, signal, sys, threading, time
from ebbtide import ModelError
from ebbtide.adapters.models.changes import PUBLISHED, ChangeModel
from ebbtide.adapters.models.minilm import MiniLM

entered = threading.Event()

def watch(frame, *_):
    if frame.f_code.co_name == {function!r} and "onnxruntime" in frame.f_code.co_filename:
        entered.set()

def work():
    sys.setprofile(watch)
    text = "the kiln fires on Mondays " * 40
    try:
        {work}
    except ModelError as error:
        assert str(error) == "the program is ending"

threading.Thread(target=work, daemon=True).start()
assert entered.wait(60)
{then}

class Lingering:
    def __del__(self, sleep=time.sleep):
        sleep(1)

sys.modules["lingering"] = Lingering()
"""


def run(function, then="", work="MiniLM().embed([text] * 1000)"):
    program = PROGRAM.format(function=function, then=then, work=work)
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", program], capture_output=True, text=True, timeout=120)
    return done.returncode, done.stderr


@pytest.mark.parametrize("function", ["_create_inference_session", "run"], ids=["loading", "embedding"])
def test_a_program_that_ends_while_the_model_is_busy_ends_cleanly(model, function):
    assert run(function) == (0, "")


def test_so_does_one_that_ends_while_the_change_model_is_busy():
    PUBLISHED.fetched()
    assert run("run", work="ChangeModel(PUBLISHED.fetched()).probabilities([(text, text)] * 1000)") == (0, "")


def test_a_forked_child_does_not_wait_for_a_thread_of_its_parent(model):
    child = "signal.alarm(20); atexit._run_exitfuncs(); os._exit(0)"
    assert run("run", f"if not os.fork(): {child}\nassert os.wait()[1] == 0") == (0, "")
