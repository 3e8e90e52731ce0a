"""For tests of calls that must not hang."""

import threading
from concurrent.futures import Future


def in_a_thread(work):
    """A future of the work's result. If the work hangs, it does not keep the tests from ending."""
    future = Future()

    def run():
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
